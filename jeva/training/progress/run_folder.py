"""A run's folder: who may write to it, what it can resume from, and what it keeps."""

import json
import logging
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from jeva.artifacts import checkpoints, run_rows
from jeva.artifacts.checkpoints import Checkpoint, CheckpointState, Validation
from jeva.artifacts.manifest import MANIFEST
from jeva.artifacts.run_index import MARKER, MARKER_VERSION, run_id
from jeva.errors import JevaError
from jeva.files import read_versioned_json, to_json
from jeva.training.progress.curves import render_curves
from jeva.writing import Ledger, remove, write_text

logger = logging.getLogger(__name__)

RECIPE, METRICS = "recipe.yaml", "metrics.jsonl"
CURVES, LOCK = "curves.html", ".lock"
OVERWRITTEN = (MARKER, RECIPE, METRICS, CURVES, "checkpoints", run_rows.FOLDER)


class RunFolder:
    """Only the main rank uses one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / LOCK)

    def claim(self) -> Checkpoint | None:
        """Lock the folder, and return the checkpoint to resume from. The lock ends with the process."""
        if os.path.lexists(self.path / MANIFEST):  # it would go on answering, and be published with the rows
            raise JevaError(
                f"{self.path} is an export, and a run needs a folder of its own. Choose another --out."
            )
        taken = [name for name in OVERWRITTEN if os.path.lexists(self.path / name)]
        taken += [LOCK] if os.path.isfile(self.path / LOCK) and (self.path / LOCK).read_bytes() else []  # noqa: PTH113
        if taken and not run_id(self.path) and not any(self.path.glob(f"checkpoints/*/{checkpoints.STATE}")):
            raise JevaError(
                f"{self.path} is not a run's folder, and its {taken[0]} would be lost. Choose another --out."
            )
        self._probe()
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=2)
            except Timeout:
                raise JevaError(
                    f"Another run is writing to {self.path}. Stop it, or choose another --out."
                ) from None
        return checkpoints.newest_checkpoint(self.path)

    def inspect(self) -> Checkpoint | None:
        """What `claim` would find or refuse. It adds nothing to a folder that no run has used."""
        self._probe()
        is_used = any((self.path / name).exists() for name in (LOCK, MANIFEST, *OVERWRITTEN))
        try:
            return self.claim() if is_used else None
        finally:
            self.close()

    def nearest_existing(self) -> Path:
        """On the way to the checkpoints."""
        inner = self.path.absolute() / "checkpoints"
        return next(folder for folder in (inner, *inner.parents) if os.path.lexists(folder))

    def _probe(self) -> None:
        with self._writing():
            tempfile.TemporaryFile(dir=self.nearest_existing()).close()

    def close(self) -> None:
        self._lock.release()

    def begin(self, state: CheckpointState) -> None:
        """Put the folder back to `state`."""
        self._mark()
        self._write_editable(RECIPE, yaml.safe_dump(state.recipe, sort_keys=False, allow_unicode=True))
        with self._writing():
            for leftover in self.path.glob("checkpoints/.step-*.partial"):
                remove(leftover)
            for folder in checkpoints.checkpoint_folders(self.path):
                if checkpoints.step_of(folder) > state.step:  # resuming passed over it, so it is damaged
                    folder.rename(folder.with_name(f"damaged-{folder.name}-{uuid.uuid4().hex[:4]}"))
            with (self.path / METRICS).open("ab") as file:
                if file.tell() > state.metrics_bytes:
                    self.set_tracker_id(None)
                    file.truncate(state.metrics_bytes)

    def tracker_id(self) -> str | None:
        """That of the tracker's run which has the same steps as this log, if one has."""
        marker = read_versioned_json(self.path / MARKER, MARKER_VERSION)
        return marker.get("tracker_id", marker["id"])

    def set_tracker_id(self, identifier: str | None) -> None:
        marker = read_versioned_json(self.path / MARKER, MARKER_VERSION) | {"tracker_id": identifier}
        write_text(self.path / MARKER, to_json(marker), replace=True)

    def copy_log(self, branch: Checkpoint) -> None:
        """A branch's curves begin with those of the run that it came from."""
        self._mark()
        self.set_tracker_id(None)
        if (theirs := branch.folder.parents[1] / METRICS).is_file():
            with self._writing():
                (self.path / METRICS).write_bytes(theirs.read_bytes()[: branch.state.metrics_bytes])

    def _mark(self) -> None:
        if not (self.path / MARKER).exists():
            write_text(
                self.path / MARKER, to_json({"format_version": MARKER_VERSION, "id": uuid.uuid4().hex[:12]})
            )

    def log(self, line: Mapping[str, Any]) -> None:
        with self._writing(), (self.path / METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def logged(self) -> Iterator[dict[str, Any]]:
        with (self.path / METRICS).open(encoding="utf-8") as file:
            yield from map(json.loads, file)

    def draw_curves(self, name: str, validations: Sequence[Validation]) -> None:
        with self._writing():
            self._write_editable(CURVES, render_curves(name, self.logged(), validations))

    def _write_editable(self, name: str, text: str) -> None:
        ledger = Ledger(self.path, "run")
        if not ledger.is_kept and (self.path / CURVES).is_file():  # an earlier release drew it
            ledger.adopt([self.path / CURVES])
        if not (self.path / name).is_file() or (self.path / name).read_bytes() != text.encode():
            ledger.write_text(ledger.spare_name(name), text)

    def save(self, state: CheckpointState, parts: dict[str, dict[str, Tensor]], keep: int) -> None:
        with self._writing(), (self.path / METRICS).open("ab") as file:
            os.fsync(file.fileno())
            state = state.model_copy(update={"metrics_bytes": file.tell()})
        checkpoints.write_checkpoint(self.path, state, parts)
        stage_ends = {validation.step for validation in state.validations if validation.ends_stage}
        kept = {0, *stage_ends, checkpoints.best_step(state.validations)}
        with self._writing():
            for folder in checkpoints.checkpoint_folders(self.path)[:-keep]:
                ours = {checkpoints.STATE, *(f"{part}.safetensors" for part in checkpoints.PARTS)}
                if (
                    checkpoints.step_of(folder) not in kept
                    and {path.name for path in folder.iterdir()} <= ours
                ):
                    remove(folder.rename(folder.with_name(f".{folder.name}.partial")))  # never half there

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            comfort = " Its checkpoints are unchanged." if os.path.lexists(self.path / "checkpoints") else ""
            raise JevaError(f"Cannot write to {self.path}: {error.strerror}.{comfort}") from error
