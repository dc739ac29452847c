"""Run checkpoints: whole tensors by parameter name, so they do not depend on ranks or on DeepSpeed."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from torch import Tensor

from jeva.artifacts.metadata import STORED_BY_ALIAS, ModelMetadata
from jeva.artifacts.run_index import run_around, run_id
from jeva.artifacts.saved import SavedModel, read_tensors, write_tensors
from jeva.artifacts.upgrade import FORMAT_VERSION, read_upgraded, upgrade_checkpoint
from jeva.errors import JevaError
from jeva.files import NewerFormatError, file_sha256, to_json
from jeva.model.config import ModelConfig
from jeva.writing import atomic_path

logger = logging.getLogger(__name__)

STATE = "checkpoint.json"
PARTS = ("weights", "optimizer", "mined", "banks")  # only a stage with a bank has the last


FITTED, KEPT = "fitted", "kept"  # the validations after a fit of labels, and after a round has been undone


class Validation(BaseModel):
    """The metrics of one round of validation, by task."""

    step: int
    label: str  # the stage that had just ended, or the step
    ends_stage: bool
    tasks: dict[str, dict[str, Any]]
    loss: float | None = Field(default=None, exclude_if=lambda loss: loss is None)  # that judges a round


class Rules(BaseModel):
    """How a run draws its rows, where its recipe has no key. It keeps those that it began with."""

    source_keys: dict[str, str] = {}  # by file name, what seeds a source's batches in its place
    groups_records: bool = True  # a long state's questions share a decoder's batch
    inspects_labels: bool = True  # for Tags and stray rows
    settled_questions: bool = False  # those of the run decide what its file leaves open
    replays: bool = True  # the starting model's rows. Otherwise the file is asked the run's questions
    retires_options: bool = True  # that `--options` leaves out
    screens_rows: bool = True  # a text's copies stay on one side of the split, and lone classes stay out


class CheckpointState(BaseModel):
    """What `checkpoint.json` holds: all that a run needs to resume, apart from tensors."""

    model_config = STORED_BY_ALIAS

    format_version: int = FORMAT_VERSION
    step: int  # with the recipe's seed, this is the curriculum position and the whole random state
    finished: bool = False
    model: ModelConfig
    tokenizer: str | None = None
    base_hash: str
    start_hash: str | None = None  # of the trained weights that `start_from` brought
    start_false_alarm: float | None = None  # that model's rate, which the run keeps
    recipe: dict[str, Any]
    chosen: dict[str, Any] = {}  # the dotted keys that the run has set, each with what its recipe gave
    rules: Rules = Rules()
    data: dict[str, str]  # a fingerprint for each split of each source
    metadata: ModelMetadata = Field(validation_alias="facts", serialization_alias="facts")
    validations: list[Validation] = []
    spans: list[tuple[str, int]] = []  # each stage's name and steps. An extended one is there twice
    skipped: list[int] = []  # the steps that made no update
    losses: list[float] = []  # the stage's first and latest
    uncalibrated: dict[str, float] = {}  # the scalars that calibration replaced, for training to go on from
    truncated: int = 0
    metrics_bytes: int = 0
    sha256: dict[str, str] = {}

    @property
    def is_at_stage_end(self) -> bool:
        return any(one.ends_stage and one.step == self.step for one in self.validations)


@dataclass(frozen=True)
class Checkpoint:
    """One checkpoint's folder. Its tensors are read on demand."""

    folder: Path
    state: CheckpointState

    def tensors(self, part: str) -> dict[str, Tensor]:
        """One of `PARTS`."""
        return read_tensors(self.folder / f"{part}.safetensors")

    def verify(self) -> None:
        for name, expected in self.state.sha256.items():
            if not (self.folder / name).is_file() or file_sha256(self.folder / name) != expected:
                raise JevaError(f"{self.folder / name} is missing or does not match its checksum.")

    def as_model(self) -> SavedModel:
        state, run = self.state, run_around(self.folder)
        known = {"run_id": run and run_id(run)}
        if Path(state.model.encoder).is_absolute() and not state.recipe.get("start_from"):
            known["base_model"] = state.model.encoder  # the recipe's relative path could pass for a hub id
        metadata = state.metadata.model_copy(update=known)
        weights = self.tensors("weights")
        return SavedModel(self.folder, state.model, weights, metadata, state.tokenizer, state.base_hash)


def checkpoint_folder(run: Path, step: int) -> Path:
    return run / "checkpoints" / f"step-{step:06d}"


def step_of(folder: Path) -> int:
    return int(folder.name.removeprefix("step-"))


def checkpoint_folders(run: Path) -> list[Path]:
    """Oldest first."""
    folders = [folder for folder in run.glob("checkpoints/*") if re.fullmatch(r"step-\d+", folder.name)]
    return sorted(folders, key=step_of)


def write_checkpoint(run: Path, state: CheckpointState, parts: dict[str, dict[str, Tensor]]) -> None:
    with atomic_path(checkpoint_folder(run, state.step)) as folder:
        folder.mkdir()
        for part, tensors in parts.items():
            write_tensors(folder / f"{part}.safetensors", tensors)
        sums = {path.name: file_sha256(path) for path in sorted(folder.iterdir())}
        values = state.model_copy(update={"sha256": sums}).model_dump(mode="json")
        (folder / STATE).write_text(to_json(values), encoding="utf-8")


def read_checkpoint(folder: Path, *, verify: bool = True) -> Checkpoint:
    checkpoint = Checkpoint(folder, read_upgraded(CheckpointState, folder / STATE, upgrade_checkpoint))
    if verify:
        checkpoint.verify()
    return checkpoint


def newest_checkpoint(run: Path) -> Checkpoint | None:
    """The newest one that is whole. It is an error if there are some, and none is."""
    folders = checkpoint_folders(run)
    for folder in reversed(folders):
        try:
            return read_checkpoint(folder)
        except NewerFormatError:
            raise
        except JevaError as error:
            if folder == folders[0]:
                raise JevaError(
                    f"{run} has no whole checkpoint: {error} Restore one, or use another --out."
                ) from None
            logger.warning("The checkpoint %s is damaged, so an earlier one is used: %s", folder.name, error)
    return None


def best_step(validations: list[Validation]) -> int | None:
    """The highest mean accuracy, among the validations that cover the most tasks."""

    def merit(validation: Validation) -> tuple[int, float, int]:
        return (
            len(validation.tasks),
            sum(task["accuracy"] or 0 for task in validation.tasks.values()),
            validation.step,
        )

    trained = [one for one in validations if one.step > 0 or one.label == FITTED]
    return max(trained, key=merit).step if trained else None


def named_checkpoint(run: Path, which: str) -> Path:
    """The folder of a step, of a stage's end, or of the best."""
    if not (newest := newest_checkpoint(run)):
        raise JevaError(f"{run} is not a run's folder: it has no checkpoints.")
    validations = newest.state.validations
    ends = {one.label: one.step for one in validations if one.ends_stage or one.label == FITTED}
    step = int(which) if which.isdecimal() else best_step(validations) if which == "best" else ends.get(which)
    if step is None or not checkpoint_folder(run, step).is_dir():
        known = [*ends, *(str(step_of(folder)) for folder in checkpoint_folders(run))]
        raise JevaError(f"{run} has no checkpoint {which!r}. It has: {', '.join(known)}.")
    return checkpoint_folder(run, step)
