from typing import Annotated

import typer

from jeva.cli.flags import DeferBelow, Device, Dtype, Memory, Model, Truncate
from jeva.errors import require_packages

EXTRA_PACKAGES = ["starlette", "uvicorn", "zstandard", "prometheus_client"]


def run(
    model: Model,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    device: Device = None,
    dtype: Dtype = None,
    truncate: Truncate = False,
    memory: Memory = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Who answers where the model is not sure.")
    ] = None,
    defer_below: DeferBelow = 0.8,
) -> None:
    """Answer System One requests over HTTP. Set JEVA_API_KEY to require a key."""
    require_packages("Serving", EXTRA_PACKAGES, extra="serve")
    from jeva.inference.model import Jeva
    from jeva.serving.server import key_from_environment, listen, serve

    key = key_from_environment()
    with listen(host, port) as listener:  # first, so that a taken port is reported before a long load
        loaded = Jeva.from_pretrained(model, device=device, dtype=dtype, truncate=truncate)
        if memory:
            loaded.load_memory(memory)
        deferral = None
        if teacher:
            from jeva.evaluation.settings import EvalSettings
            from jeva.labelling.deferral import Deferral
            from jeva.labelling.teacher import Teacher

            settings = EvalSettings(shortlister=model, device=device, truncate=truncate)
            deferral = Deferral(Teacher(teacher, settings), defer_below)
        serve(loaded, listener, key, deferral)
