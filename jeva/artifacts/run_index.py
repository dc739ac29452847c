"""Finding the run that a model came from. An export names it only by a random id."""

import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from jeva.artifacts.metadata import ModelMetadata
from jeva.errors import JevaError
from jeva.files import read_versioned_json
from jeva.writing import write_text

MARKER, MARKER_VERSION = "run.json", 1


def run_id(run: Path) -> str | None:
    with suppress(JevaError):
        return read_versioned_json(run / MARKER, MARKER_VERSION).get("id")
    return None


def run_around(origin: Path) -> Path | None:
    """The run that a checkpoint's folder is in."""
    run = origin.resolve().parent.parent
    return run if origin.resolve().parent.name == "checkpoints" and run_id(run) else None


def _index_entry(identifier: str) -> Path:
    return user_state_path("jeva") / "runs" / re.sub(r"\W", "", identifier)


def register_run(run: Path) -> None:
    """So that its owner's commands can find it by its id."""
    with suppress(JevaError):  # a cluster's home folder may be read-only
        write_text(_index_entry(run_id(run) or ""), str(run), replace=True)


def find_run(origin: Path, metadata: ModelMetadata) -> Path | None:
    """The run that a model came from, if it is at hand."""
    if (run := run_around(origin)) or not metadata.run_id:
        return run
    with suppress(OSError):
        run = Path(_index_entry(metadata.run_id).read_text(encoding="utf-8"))
    return run if run and run_id(run) == metadata.run_id else None
