"""What a model knows about itself, apart from its settings and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from jeva.data.tables.questions import TableSchema
from jeva.decisions import Question, parse_question
from jeva.decisions.templates import OptionSet, Templates

# A stored key never changes, though its field may be renamed.
STORED_BY_ALIAS = ConfigDict(serialize_by_alias=True, validate_by_name=True)


class LookWeights(BaseModel):
    """How a second look is joined to the first pass. Each weight is given for two options, and for many."""

    first: tuple[float, float] = (1, 1)  # of the first pass's log share
    second: tuple[float, float] = (1, 1)  # of the look's log odds
    reach: float = 5  # the largest difference in log odds that a look is expected to bring

    def _at(self, option_count: int) -> tuple[float, float]:
        first, second = (
            many + (two - many) * 2 / max(option_count, 2) for two, many in (self.first, self.second)
        )
        return first, second

    def logits(self, option_count: int, log_shares: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        first, second = self._at(option_count)
        return first * log_shares + second * log_odds

    def margin(self, option_count: int) -> float:
        """An option whose log share is further behind the best cannot catch up, so it gets no look."""
        first, second = self._at(option_count)
        return self.reach * second / first


class Calibration(BaseModel):
    """All that was fitted on held-out rows. It adjusts the head's output, and changes no weight."""

    rows: int = 0  # 0 if it has not been fitted for these weights
    false_alarm: float | None = None
    option_count: int | None = None
    temperature: float = 1  # divides the log shares
    gate_threshold: float = 0  # on the coverage logit
    gate_temperature: float = 1
    int8_shift: float = 0  # taken off that logit, so that int8 answers none as often as float32
    shifts: list[tuple[int, float]] = []  # for a Choice of so many options, what the logit loses
    allowance: float = 0  # what it gains when the answer is an option that training never saw
    shifts_tags: bool = False  # whether those two apply to Tags too, whose threshold was then set to suit
    look: LookWeights = Field(default=LookWeights(), exclude_if=lambda look: look == LookWeights())

    def gate(self, coverage_logits: np.ndarray) -> np.ndarray:
        return (coverage_logits - self.gate_threshold) / self.gate_temperature - self.int8_shift

    def shift(self, option_count: int) -> float:
        counts, shifts = zip(*self.shifts, strict=True)
        return float(np.interp(np.log(option_count), np.log(counts), shifts))


class ModelMetadata(BaseModel):
    """A model's origin, remembered questions and calibration. It travels from run to export."""

    name: str = "jeva"
    base_model: str | None = None
    licence: str | None = None  # the base model's
    step: int | None = None
    questions: dict[str, Any] | None = None  # asked when a request brings none
    reading: dict[str, Any] = {}  # the rest of its `TableSchema`
    # By label, the JSON of those of its options that were given as tools.
    tools: dict[str, Any] = Field(default={}, exclude_if=lambda tools: not tools)
    # Whether it began as a catalogue. Any Choice then asks which option fits, however it is worded.
    is_router: bool = Field(default=False, exclude_if=lambda routes: not routes)
    wordings: list[str] | None = None  # all that a single-question model was trained to answer
    calibration: Calibration | None = None
    trained_on: list[dict[str, Any]] | None = None
    learnt_options: list[int] | None = None  # checksums of the remembered options that had training rows
    scripts: list[str] | None = None  # the writing systems of its training texts
    # Whether it was held as it is, for skills that no rows teach. Then so is a model that continues it.
    has_other_skills: bool = Field(default=False, exclude_if=lambda has: not has)
    run_id: str | None = None
    file_sizes: list[tuple[int, int]] = []  # the rows and characters of each file that it was trained on
    # Earlier releases stored these checksums of training texts. Only a run's checkpoint may pass them on.
    training_sketch: list[int] = Field(default=[], exclude_if=lambda sketch: not sketch)
    validation: dict[str, dict[str, Any]] = {}
    recipe: dict[str, Any] | None = None

    def temperatures(self) -> Calibration:
        """The calibration without any rate, as a continued model keeps it until it has been fitted again."""
        kept = {"temperature", "gate_threshold", "gate_temperature", "look"}
        return Calibration(**(self.calibration or Calibration()).model_dump(include=kept))

    def table_schema(self) -> TableSchema:
        questions = {name: parse_question(raw) for name, raw in (self.questions or {}).items()}
        text_column, none_label = self.reading.get("text_column", ()), self.reading.get("none_label")
        is_named = bool(self.reading.get("named_columns"))
        return TableSchema(questions or None, text_column, none_label, is_named, tools=self.tools)

    def tools_among(self, questions: Mapping[str, Question]) -> dict[str, Any]:
        """Those that `questions` still define as they were. Any other's JSON would be out of date."""
        before, after = (
            {label: text for one in asked.values() for label, text in one.options.items()}
            for asked in (self.table_schema().questions or {}, questions)
        )
        return {label: tool for label, tool in self.tools.items() if after.get(label) == before.get(label)}

    def learnt_checksums(self, templates: Templates) -> set[int]:
        """An earlier release did not record them, so there all remembered options count."""
        if self.learnt_options is not None:
            return set(self.learnt_options)
        questions = (self.table_schema().questions or {}).values()
        return {checksum for question in questions for checksum in OptionSet(question, templates).checksums()}
