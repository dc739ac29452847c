"""What a model knows about itself, apart from its settings and weights."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from jeva.decisions import Question, parse_question

# A stored key never changes, though its field may be renamed.
STORED_BY_ALIAS = ConfigDict(serialize_by_alias=True, validate_by_name=True)


class Calibration(BaseModel):
    """How the temperatures and the none threshold were last fitted."""

    rows: int
    false_alarm: float | None = None
    option_count: int | None = None  # set by `jeva calibrate`, as is the next
    option_checksums: list[int] = []


class ModelMetadata(BaseModel):
    """A model's origin, remembered questions and calibration. It travels from run to export."""

    name: str = "jeva"
    base_model: str | None = None
    step: int | None = None
    questions: dict[str, Any] | None = None  # asked when a request brings none
    reading: dict[str, Any] = {}  # how its table was read: text columns, none label and `named_columns`
    wordings: list[str] | None = None  # all that a single-question model was trained to answer
    calibration: Calibration | None = None
    trained_on: list[dict[str, Any]] | None = None
    training_sketch: list[int] = []
    validation: dict[str, dict[str, Any]] = {}
    recipe: dict[str, Any] | None = None

    def remembered_questions(self) -> dict[str, Question] | None:
        return {name: parse_question(raw) for name, raw in (self.questions or {}).items()} or None
