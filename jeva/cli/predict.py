import json
import logging
from typing import Annotated

import typer

from jeva.cli import data_flags as flags
from jeva.cli.model_flags import Device, Dtype, Memory, Model, Truncate

logger = logging.getLogger(__name__)


@flags.reads_file
def run(
    context: typer.Context,
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help=flags.FILE_HELP)],
    device: Device = None,
    dtype: Dtype = None,
    truncate: Truncate = False,
    memory: Memory = None,
) -> None:
    """Print one line of JSON, with an id and answers, for each record or row."""
    from jeva.artifacts.opening import open_model
    from jeva.inference.files import load_requests
    from jeva.inference.model import Jeva, load_network

    saved = open_model(model)
    data = load_requests(saved, flags.user_data(file, context), need_gold=False, truncate=truncate)
    loaded = Jeva(load_network(saved, device, dtype), saved.metadata, truncate=truncate)
    if memory:
        loaded.load_memory(memory)
    for record, response in zip(data.records, loaded.predict(data.records), strict=True):
        print(json.dumps({"id": record.id, "answers": response.model_dump(mode="json")["answers"]}))
    if loaded.truncated:
        logger.warning("%d texts were truncated.", loaded.truncated)
