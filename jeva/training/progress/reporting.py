"""What a run shows and records: the progress bar, `metrics.jsonl`, the tracker and the stage table."""

import logging
import time
import uuid
from collections.abc import Sequence
from datetime import timedelta
from importlib.util import find_spec
from statistics import fmean, harmonic_mean
from typing import Any, Self

from accelerate import Accelerator
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from jeva.artifacts.checkpoints import KEPT, CheckpointState, Validation
from jeva.artifacts.run_index import run_id
from jeva.errors import JevaError
from jeva.terminal import console, print_table, printable
from jeva.training.progress.run_folder import RunFolder
from jeva.training.recipe import TrackingSettings
from jeva.training.validation import FEWEST_TO_JUDGE

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30
SHOWN_QUESTIONS = 6  # a source with more has them only in metrics.jsonl


def check_tracker(settings: TrackingSettings) -> None:
    if settings.wandb and find_spec("wandb") is None:  # accelerate would go on without it
        raise JevaError("tracking.wandb needs wandb: install jeva with the [wandb] extra.")


class Reporter:
    """Only the main rank uses one. Without a terminal, the bar becomes a line now and then."""

    def __init__(
        self, folder: RunFolder, accelerator: Accelerator, state: CheckpointState, steps: int
    ) -> None:
        self._folder, self._accelerator, self._steps = folder, accelerator, steps
        self._name, self._batch_size = state.metadata.name, state.recipe["train"]["batch_size"]
        folder.begin(state)
        if state.recipe["tracking"]["wandb"]:
            self._start_tracker(state)
        terminal = console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(20), MofNCompleteColumn()
        self._bar = Progress(
            *columns, TextColumn("{task.fields[status]}"), console=terminal, disable=not terminal.is_terminal
        )
        self._task = self._bar.add_task("", total=steps, completed=state.step, status="")
        self._last_line = time.monotonic()
        self._recent: list[dict[str, Any]] = []

    def _start_tracker(self, state: CheckpointState) -> None:
        """wandb keeps the first value of a step, so after a crash the log is copied into a new run of it."""
        folder, known = self._folder, self._folder.tracker_id()
        identifier = known or uuid.uuid4().hex[:12]
        wandb = {"id": identifier, "group": run_id(folder.path), "resume": "allow"}
        wandb |= {"name": self._name, "dir": str(folder.path)}
        try:
            self._accelerator.init_trackers(
                state.recipe["tracking"]["project"], state.recipe, {"wandb": wandb}
            )
        except Exception as error:  # wandb's own errors, which cannot be named without importing it
            raise JevaError(f"wandb did not start: {error}") from error
        if not known:
            for line in folder.logged():
                self._track(line)
            folder.set_tracker_id(identifier)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        for tracker in self._accelerator.trackers:
            tracker.finish()

    def step(self, line: dict[str, Any]) -> None:
        self._record(line)
        if "skipped" in line:
            return
        self._recent = [*self._recent[-19:], line]
        loss = fmean(past["loss"] for past in self._recent)
        speed = harmonic_mean([past["rows_per_second"] for past in self._recent])
        now, step = time.monotonic(), line["step"]
        left = timedelta(seconds=round((self._steps - step) * self._batch_size / speed))
        tokens = harmonic_mean([past["tokens_per_second"] for past in self._recent])
        status = (
            f"loss {loss:.3f}  {speed:,.1f} rows/s  {tokens:,.0f} tokens/s  "
            f"{line['utilisation']:.0%} utilisation  {line['peak_memory_gib']:.1f} GiB  {left} left"
        )
        self._bar.update(self._task, completed=step, description=printable(line["stage"]), status=status)
        if self._bar.disable and (now - self._last_line >= SECONDS_BETWEEN_LINES or step == self._steps):
            logger.info("%s  step %d/%d  %s", line["stage"], step, self._steps, status)
            self._last_line = now

    def validation(self, history: Sequence[Validation]) -> None:
        latest = history[-1]
        self._record({"after_step": latest.step, "after": latest.label, "validation": latest.tasks})
        if latest.step == 0:
            print_own_answers(latest)
        else:
            self._folder.draw_curves(self._name, history)

    def _record(self, line: dict[str, Any]) -> None:
        self._folder.log(line)
        self._track(line)

    def _track(self, line: dict[str, Any]) -> None:
        if "skipped" not in line:  # it names rows, which stay on this machine
            self._accelerator.log(line, step=line.get("step", line.get("after_step")))


def print_stage_table(history: Sequence[Validation]) -> None:
    shown = [one for one in history if one.ends_stage or one.step == 0 or one.label == KEPT]
    rows = []
    for name, metrics in history[-1].tasks.items():
        columns = [validation.tasks.get(name, {}) for validation in shown]
        rows.append([name, metrics["rows"], _percent(metrics["majority"]), *map(_accuracy, columns)])
        if "micro_f1" in metrics:
            rows.append(["  micro F1", "", "", *(_percent(column.get("micro_f1")) for column in columns)])
        if len(questions := metrics.get("questions", {})) <= SHOWN_QUESTIONS:
            for question, own in questions.items():
                cells = (_accuracy(column.get("questions", {}).get(question, {})) for column in columns)
                rows.append([f"  {question}", own["rows"], "", *cells])
    few = any(metrics["rows"] < FEWEST_TO_JUDGE for metrics in history[-1].tasks.values())
    baseline = "majority or chance" if few else "majority"
    labels = [validation.label for validation in shown]  # an extended stage ends more than once
    header = [
        "task",
        "rows",
        baseline,
        *(one.label + f" to {one.step}" * (labels.count(one.label) > 1) for one in shown),
    ]
    print_table("Top-1 accuracy on validation rows after each stage, %", header, rows, stderr=True)


def print_own_answers(start: Validation) -> None:
    rows = [
        [name, nouls["rows"], _percent(nouls["own"]), _percent(nouls["accuracy"])]
        for name, metrics in start.tasks.items()
        if (nouls := metrics.get("nouls"))
    ]
    if rows:
        header = ["task", "rows", "language model", "step 0"]
        print_table("Accuracy on validation Nouls, %", header, rows, stderr=True)


def _accuracy(metrics: dict[str, Any]) -> str:
    return _percent(metrics.get("accuracy"))


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"
