import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from jeva.cli import flags as flags
from jeva.cli.flags import Device, Dtype, Memory, Model, Overwrite, Truncate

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
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write FILE's columns with the answers beside them."),
    ] = None,
    overwrite: Overwrite = False,
    top_k: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Give only a Choice's N likeliest options.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Choose only among these. Repeatable.")
    ] = None,
) -> None:
    """Print one line of JSON, with an id and answers, for each record or row."""
    from jeva.artifacts.opening import open_model
    from jeva.data.sheets import check_sheet_destination, write_answers
    from jeva.inference.model import Jeva
    from jeva.inference.requests import bounded_requests, load_requests

    settings = flags.user_data(file, context)
    if out:
        check_sheet_destination(out, settings, overwrite=overwrite)
    saved = open_model(model)
    data = load_requests(saved, settings, need_gold=False, truncate=truncate)
    requests = bounded_requests(data, top_k, only or None)
    loaded = Jeva.from_opened(saved, device=device, dtype=dtype, truncate=truncate)
    if memory:
        loaded.load_memory(memory)
    responses = loaded.predict(requests)
    if out:
        none_label = settings.none_label or saved.metadata.table_schema().none_label or ""
        write_answers(out, data, responses, none_label, overwrite=overwrite)
        logger.info("Wrote %s.", out)
    else:
        for record, response in zip(data.records, responses, strict=True):
            print(json.dumps({"id": record.id, "answers": response.model_dump(mode="json")["answers"]}))
    if loaded.truncated:
        logger.warning("%d texts were truncated.", loaded.truncated)
