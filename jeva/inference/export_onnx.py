"""Writing an ONNX export, checking it against torch, and quantising it as far as it bears."""

import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np

from jeva.artifacts.manifest import ENCODER_GRAPH, ENCODER_WEIGHTS, read_manifest, write_manifest
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.onnx_exports import checksums, read_onnx_export
from jeva.artifacts.onnx_graphs import write_onnx_export
from jeva.artifacts.onnx_int8 import with_block_scales, with_one_scale
from jeva.decisions.templates import Text
from jeva.errors import JevaError
from jeva.inference.export_checks import (
    probabilities,
    requests_of_other_sizes,
    require_close,
    sample_requests,
    sample_texts,
)
from jeva.inference.onnx_runtime import OnnxRuntime
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.network import Network

logger = logging.getLogger(__name__)

TOLERANCE = 1e-4
QUANTIZERS = {"one scale a layer": with_one_scale, "a scale a block": with_block_scales}  # fastest first
MAX_VECTOR_ERROR = 0.15


def write_checked(folder: Path, network: Network, metadata: ModelMetadata, *, int8: bool) -> np.ndarray:
    """The export's probabilities on the sample requests. The network must be merged, and in float32."""
    requests = sample_requests() + requests_of_other_sizes()
    expected = probabilities(TorchRuntime(network), requests)
    write_onnx_export(folder, network, metadata)
    require_close(probabilities(_load(folder), requests), expected, TOLERANCE)
    if int8:
        quantize_export(folder)
    return probabilities(_load(folder), sample_requests())


def quantize_export(folder: Path) -> None:
    """Judged by vectors, since probabilities near 0 and 1 would hide the damage."""
    expected, graph = _sample_vectors(folder), folder / ENCODER_GRAPH
    files = graph, folder / ENCODER_WEIGHTS
    manifest = read_manifest(folder).model_copy(update={"dtype": "int8"})
    assert manifest.onnx
    with tempfile.TemporaryDirectory(dir=folder) as float32:
        for path in files:
            shutil.move(path, float32)
        for name, quantize in QUANTIZERS.items():
            quantize(Path(float32, graph.name), graph)
            manifest.onnx.sha256 = checksums(folder)
            write_manifest(folder, manifest)
            distances = np.linalg.norm(_sample_vectors(folder) - expected, axis=1)
            error = float(np.mean(distances / np.linalg.norm(expected, axis=1)))
            logger.info("In int8 with %s, a text's vector moves by %.1f%%.", name, 100 * error)
            if error <= MAX_VECTOR_ERROR:
                return
            for path in files:
                path.unlink()
    raise JevaError(
        f"int8 moves this encoder's vectors by over {MAX_VECTOR_ERROR:.0%}, so the export was not kept. "
        "Leave out --int8."
    )


def _sample_vectors(folder: Path) -> np.ndarray:
    runtime = _load(folder)
    return runtime.states(
        runtime.tokenize([Text("", text, "") for text in sample_texts()], "state", truncate=True)
    )


def _load(folder: Path) -> OnnxRuntime:
    return OnnxRuntime(read_onnx_export(folder, read_manifest(folder)))
