import logging
from pathlib import Path
from typing import Annotated

import typer

from jeva.cli.flags import DeferBelow, Device, Dtype, Memory, Model, Truncate
from jeva.packages import require_packages

logger = logging.getLogger(__name__)

EXTRA_PACKAGES = ["starlette", "uvicorn", "zstandard", "prometheus_client"]


def run(
    model: Model,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_anyone: Annotated[
        bool, typer.Option("--allow-anyone", help="Serve other machines without a key.")
    ] = False,
    device: Device = None,
    dtype: Dtype = None,
    truncate: Truncate = False,
    memory: Memory = None,
    decision_log: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep each request's text, its answer and any feedback here."),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Who answers where the model is not sure.")
    ] = None,
    defer_below: DeferBelow = 0.8,
    teacher_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="After this, the model's own answer stands.")
    ] = 8,  # the official client gives up after 10
) -> None:
    """Answer System One requests over HTTP. Set JEVA_API_KEY to require a key."""
    require_packages("Serving", EXTRA_PACKAGES, extra="serve")
    from jeva.inference.model import Jeva
    from jeva.serving.decision_log import DecisionLog
    from jeva.serving.requests import Limits
    from jeva.serving.server import address_of, build_server, key_from_environment, listen
    from jeva.serving.warm_up import warm_up
    from jeva.serving.watch import ExportWatch

    key = key_from_environment()
    # First, so that a taken port is reported before a long load.
    with listen(host, port, loopback_only=not (key or allow_anyone)) as listener:
        log = DecisionLog(decision_log) if decision_log else None
        watch = ExportWatch(Path(model).expanduser())
        loaded = Jeva.from_pretrained(model, device=device, dtype=dtype, truncate=truncate)
        if memory:
            loaded.load_memory(memory)
        deferral = None
        if teacher:
            from jeva.labelling.deferral import Deferral
            from jeva.labelling.teacher import Teacher
            from jeva.systems.export import Export
            from jeva.systems.settings import SystemSettings

            student = Export(loaded, loaded.name, loaded.runtime.describe_hardware())
            settings = SystemSettings(shortlister=model, device=device, truncate=truncate)
            deferral = Deferral(Teacher(teacher, settings, student=student), defer_below, teacher_timeout)
        warm_up(loaded.runtime)
        server = build_server(loaded, key, Limits(), deferral, log, watch)
        logger.info("Serving %s at %s", loaded.name, address_of(listener))
        server.run([listener])
