"""A system's folder in an evaluation: every prediction, as it arrives, and what is known of the system.

Predictions are kept by the system's fingerprint and keyed by the whole request, so neither another
model nor another setting can meet them. Times are kept apart, and each run replaces them.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from jeva.artifacts.metadata import ModelMetadata
from jeva.config import validate
from jeva.decisions import Choice
from jeva.decisions.answers import top_label
from jeva.decisions.rules import likeliest
from jeva.decisions.templates import Templates
from jeva.errors import JevaError
from jeva.evaluation.cases import Case
from jeva.files import check_format_version, read_versioned_json
from jeva.systems.base import Reply, Unanswered, digest, failed_unless_finite
from jeva.systems.wrappers import option_slots
from jeva.writing import write_text

CARD_VERSION = 1
PREDICTIONS_VERSION = 2  # in version 1, the gold was part of a key
SAVED_OPTIONS = 100
SHOWN_DIFFERENCES = 3

Status = Literal["answered", "unsupported", "failed", "unasked"]


class SavedPrediction(BaseModel):
    """One line of a predictions file."""

    key: str
    status: Status = "answered"
    reason: str | None = None
    top: str | None = None
    abstains: bool = False
    shares: dict[str, float] = Field(default_factory=dict)
    """Of a large Choice, only the likeliest options and the right ones."""
    none: float | None = None
    doubt: float | None = None
    notes: dict[str, float] = Field(default_factory=dict)


class SystemInfo(BaseModel):
    """What the results say of a system."""

    name: str
    spec: str
    fingerprint: str
    hardware: str = ""
    option_budget: int | None = None
    truncated: int = 0
    run: str | None = None
    step: int | None = None
    """Of a checkpoint that was graded beside the others of its run."""
    recipe: str | None = None
    """A digest that the seeds of one recipe share."""
    seed: int | None = None
    is_named: bool = False
    """Whether the user chose its name."""
    differences: dict[str, str] = Field(default_factory=dict)
    """Its values of the recipe keys on which the evaluation's models differ."""

    @property
    def title(self) -> str:
        """What tables call it."""
        shown = [f"{key}={value}" for key, value in self.differences.items()]
        if len(shown) > SHOWN_DIFFERENCES:
            shown[SHOWN_DIFFERENCES:] = [f"and {len(shown) - SHOWN_DIFFERENCES} more"]
        return f"{self.name} ({', '.join(shown)})" if shown and not self.is_named else self.name


class LearntOptions(BaseModel):
    """The options that a model had training rows for, by the checksums of their texts."""

    templates: Templates
    checksums: set[int]


class SystemCard(SystemInfo):
    """What `system.json` holds."""

    format_version: int = CARD_VERSION
    is_model: bool = False
    place: int = 0
    """In the command that it last ran in."""
    trained_on: list[dict[str, Any]] | None = None
    learnt: LearntOptions | None = None
    has_second_look: bool = False
    recipe_keys: dict[str, str] | None = None
    asking: ModelMetadata = ModelMetadata()
    """How a user's table was read and asked."""
    seen: float = 0
    """The fraction of that table's texts that the system was trained on."""
    seconds: dict[str, dict[str, list[float]]] = Field(default_factory=dict)
    """By experiment, then by variant."""


class PredictionCache:
    """One system's saved predictions, by request."""

    def __init__(self, folder: Path, card: SystemCard) -> None:
        self.folder, self.card = folder, card
        self._path = folder / f"predictions-{card.fingerprint}.jsonl"
        self._saved = _read_predictions(self._path)

    @classmethod
    def open(cls, out: Path, card: SystemCard) -> "PredictionCache":
        """The cache of a system that is about to run."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", card.spec).strip("-")[-80:]
        folder = out / "systems" / f"{slug}-{digest(card.spec)[:6]}"
        cache = cls(folder, card)
        card.seconds = cache._last_card().seconds
        cache.save_card()
        return cache

    @classmethod
    def saved_in(cls, out: Path) -> list["PredictionCache"]:
        """Every system that has run into `out`, each as it last ran; models come before baselines."""
        folders = sorted(path.parent for path in out.glob("systems/*/system.json"))
        caches = (cls(folder, _read_card(folder)) for folder in folders)
        return sorted(caches, key=lambda cache: (not cache.card.is_model, cache.card.place))

    def get(self, case: Case) -> SavedPrediction:
        budget, count = self.card.option_budget, len(case.question.options)
        if budget is not None and count > budget:
            return SavedPrediction(
                key=case.key, status="unsupported", reason=f"more than the budget of {budget} options"
            )
        saved = self._saved.get(case.key) or self._saved.get(case.format_1_key)
        return saved or SavedPrediction(key=case.key, status="unasked", reason="no saved prediction")

    def needs(self, case: Case) -> bool:
        return self.get(case).status in ("unasked", "failed")

    def add(self, cases: list[Case], replies: list[Reply]) -> None:
        lines = [_to_saved(case, reply) for case, reply in zip(cases, replies, strict=True)]
        text = "".join(line.model_dump_json(exclude_defaults=True) + "\n" for line in lines)
        with self._writing():
            if not self._path.exists():
                header = {"format_version": PREDICTIONS_VERSION, "spec": self.card.spec}
                write_text(self._path, json.dumps(header) + "\n")
            with self._path.open("r+b") as file:
                file.seek(-1, os.SEEK_END)
                ends_mid_line = file.read() != b"\n"  # as a killed process may leave it
                file.write(b"\n" * ends_mid_line + text.encode())
        self._saved.update({line.key: line for line in lines})

    def save_card(self, newly_truncated: int = 0) -> None:
        with self._writing():
            self.card.truncated = self._last_card().truncated + newly_truncated
            write_text(self.folder / "system.json", self.card.model_dump_json(indent=2) + "\n", replace=True)

    def _last_card(self) -> SystemCard:
        """What an earlier run or another rank saved of this very system, or else this card."""
        last = _read_card(self.folder) if (self.folder / "system.json").exists() else self.card
        return last if last.fingerprint == self.card.fingerprint else self.card

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Ranks share the files, and take turns."""
        try:
            with FileLock(self.folder / ".lock"):
                yield
        except OSError as error:
            raise JevaError(
                f"Cannot write in {self.folder}: {error.strerror}. The same command resumes."
            ) from None


def _read_card(folder: Path) -> SystemCard:
    path = folder / "system.json"
    return validate(SystemCard, read_versioned_json(path, CARD_VERSION), str(path))


def _read_predictions(path: Path) -> dict[str, SavedPrediction]:
    if not path.exists():
        return {}
    saved = {}
    with path.open("rb") as file:
        line = file.readline()
        try:
            version = json.loads(line)["format_version"]
        except (ValueError, LookupError, TypeError):
            version = None
        check_format_version(version, PREDICTIONS_VERSION, path)
        for line in file:
            try:
                prediction = SavedPrediction.model_validate_json(line)
            except ValidationError:
                continue  # its request counts as unasked, so the next run asks it
            saved[prediction.key] = prediction
    return saved


def _to_saved(case: Case, reply: Reply) -> SavedPrediction:
    if isinstance(reply := failed_unless_finite(reply), Unanswered):
        return SavedPrediction(key=case.key, status=reply.status, reason=str(reply))
    question = case.question
    shares = dict(zip(question.options, reply.shares.tolist(), strict=True))
    top, abstains = max(shares, key=shares.__getitem__), False
    if isinstance(question, Choice):
        (top,) = likeliest(question, shares, 1)
        abstains = top_label(reply.as_answer(question)) is None
        if len(shares) > SAVED_OPTIONS:
            right = case.gold.target(question).mass if case.gold else ()
            wanted = {*likeliest(question, shares, SAVED_OPTIONS), *right}
            shares = {label: share for label, share in shares.items() if label in wanted}
    notes = {**reply.notes, "option_slots": option_slots(question, reply)}
    return SavedPrediction(
        key=case.key,
        top=top,
        abstains=abstains,
        shares=shares,
        none=reply.none,
        doubt=reply.doubt,
        notes=notes,
    )
