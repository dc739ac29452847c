"""Times single calls in whichever install runs it. Each line of input is a list of requests."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def jeva(folder: str) -> Callable[[dict[str, Any]], Any]:
    from jeva import Jeva

    model = Jeva.from_pretrained(folder)
    return lambda request: model.system_one(**request)


def sentence_transformers(folder: str, quantization: str = "") -> Callable[[dict[str, Any]], Any]:
    """It only embeds the state."""
    import onnxruntime
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    model = SentenceTransformer(folder, backend="onnx", model_kwargs={"session_options": options})
    if quantization:
        model.save(saved := f"{folder}-{quantization}")
        export_dynamic_quantized_onnx_model(model, quantization, saved, file_suffix="int8")
        settings = {"session_options": options, "file_name": "onnx/model_int8.onnx"}
        model = SentenceTransformer(saved, backend="onnx", model_kwargs=settings)
    return lambda request: model.encode(request["state"])


if __name__ == "__main__":
    results, sys.stdout = sys.stdout, sys.stderr  # the libraries print too
    call = {"jeva": jeva, "sentence-transformers": sentence_transformers}[sys.argv[1]](*sys.argv[2:])
    for line in sys.stdin:
        seconds = []
        for request in json.loads(line):
            began = time.perf_counter()
            call(request)
            seconds.append(time.perf_counter() - began)
        print(json.dumps(seconds), file=results, flush=True)
