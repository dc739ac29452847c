"""A run's folder: who may write to it, what it can resume from, and what it keeps."""

import base64
import html
import io
import json
import logging
import math
import os
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from filelock import FileLock, Timeout
from matplotlib import rc_context
from matplotlib.figure import Figure
from torch import Tensor

from jeva.artifacts import checkpoints
from jeva.artifacts.checkpoints import Checkpoint, CheckpointState, Validation
from jeva.errors import JevaError
from jeva.files import PARTIAL_SUFFIX, read_versioned_json, remove, to_json, write_text

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MARKER, RECIPE, METRICS = "run.json", "recipe.yaml", "metrics.jsonl"
CURVES, LOCK = "curves.html", ".lock"
OVERWRITTEN = (RECIPE, METRICS, "checkpoints")

Curves = Mapping[str, Sequence[tuple[float, float]]]

COLUMNS = 5
LOSS_POINTS = 60
_STYLE: Any = {"font.size": 8, "text.parse_math": False, "svg.fonttype": "none"}  # users' names stay text


class RunFolder:
    """Only the main rank uses one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / LOCK)

    def claim(self) -> Checkpoint | None:
        """Lock the folder, and return the checkpoint to resume from. The lock ends with the process."""
        taken = [name for name in OVERWRITTEN if (self.path / name).exists()]
        if taken and not (self.path / MARKER).exists() and not checkpoints.checkpoint_folders(self.path):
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
        is_used = any((self.path / name).exists() for name in (LOCK, *OVERWRITTEN))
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

    def begin(self, state: CheckpointState) -> str:
        """Put the folder back to `state`, and return an id that stays the same across resumes."""
        if not (self.path / MARKER).exists():
            write_text(
                self.path / MARKER, to_json({"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex[:12]})
            )
        write_text(self.path / RECIPE, yaml.safe_dump(state.recipe, sort_keys=False, allow_unicode=True))
        with self._writing():
            for leftover in self.path.glob(f"checkpoints/.*{PARTIAL_SUFFIX}"):
                remove(leftover)
            for folder in checkpoints.checkpoint_folders(self.path):
                if checkpoints.step_of(folder) > state.step:  # resuming passed over it, so it is damaged
                    folder.rename(folder.with_name(f"damaged-{folder.name}-{uuid.uuid4().hex[:4]}"))
            with (self.path / METRICS).open("ab") as file:
                file.truncate(min(state.metrics_bytes, file.tell()))
        return read_versioned_json(self.path / MARKER, FORMAT_VERSION)["id"]

    def log(self, line: Mapping[str, Any]) -> None:
        with self._writing(), (self.path / METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def draw_curves(self, name: str, validations: Sequence[Validation]) -> None:
        with self._writing(), (self.path / METRICS).open(encoding="utf-8") as file:
            write_text(self.path / CURVES, render_curves(name, map(json.loads, file), validations))

    def save(self, state: CheckpointState, parts: dict[str, dict[str, Tensor]], keep: int) -> None:
        with self._writing(), (self.path / METRICS).open("ab") as file:
            os.fsync(file.fileno())
            state = state.model_copy(update={"metrics_bytes": file.tell()})
        checkpoints.write_checkpoint(self.path, state, parts)
        stage_ends = {validation.step for validation in state.validations if validation.ends_stage}
        kept = {*stage_ends, checkpoints.best_step(state.validations)}
        with self._writing():
            for folder in checkpoints.checkpoint_folders(self.path)[:-keep]:
                if checkpoints.step_of(folder) not in kept:  # renamed first, so that none is ever half there
                    remove(folder.rename(folder.with_name(f".{folder.name}{PARTIAL_SUFFIX}")))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            comfort = " Its checkpoints are unchanged." if os.path.lexists(self.path / "checkpoints") else ""
            raise JevaError(f"Cannot write to {self.path}: {error.strerror}.{comfort}") from error


def render_curves(name: str, lines: Iterable[Mapping[str, Any]], validations: Sequence[Validation]) -> str:
    """`lines` are those of `metrics.jsonl`. The page has no scripts and no outside files."""
    losses, accuracies = defaultdict(list), defaultdict(list)
    for line in lines:
        for source, loss in line.get("source_loss", {}).items():
            losses[source].append((line["step"], loss))
    for validation in validations:
        for task, figures in validation.tasks.items():
            if figures["accuracy"] is not None:
                accuracies[task].append((validation.step, 100 * figures["accuracy"]))
    ends = [validation.step for validation in validations if validation.ends_stage]
    smoothed = {source: _smoothed(points) for source, points in losses.items()}
    return f"""<!doctype html>
<meta charset="utf-8"><title>{html.escape(name)}</title>
<body style="font-family: sans-serif; max-width: 70em; margin: 2em auto">
<h1>{html.escape(name)}</h1>
<p>By step. Upright lines are the ends of stages, and a dashed line is the accuracy at step 0.</p>
<h2>Top-1 accuracy on validation rows, %</h2>{_panels(accuracies, ends, "o")}
<h2>Training loss</h2>{_panels(smoothed, ends, "")}
"""


def _smoothed(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    return [tuple(part.mean(0)) for part in np.array_split(np.array(points), min(LOSS_POINTS, len(points)))]


def _panels(curves: Curves, stage_ends: Sequence[int], marker: str) -> str:
    if not curves:
        return ""
    columns, svg = min(COLUMNS, len(curves)), io.BytesIO()
    rows = math.ceil(len(curves) / columns)
    with rc_context(_STYLE):
        figure = Figure(figsize=(2.4 * columns, 1.8 * rows), layout="constrained")
        for number, (name, points) in enumerate(curves.items(), 1):
            axes = figure.add_subplot(rows, columns, number, title=name)
            for step in stage_ends:
                axes.axvline(step, color="#dddddd", linewidth=1)
            if points[0][0] == 0:
                axes.axhline(points[0][1], color="#888888", linewidth=1, linestyle="--")
            axes.plot(*zip(*points, strict=True), marker=marker, markersize=3)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    address = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return f'<img style="max-width: 100%" alt="A curve for each task" src="{address}">'
