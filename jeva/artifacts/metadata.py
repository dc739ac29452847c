"""What a model knows about itself, apart from its settings and weights."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from jeva.data.tables.questions import TableSchema
from jeva.decisions import parse_question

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
    reading: dict[str, Any] = {}  # the rest of its `TableSchema`
    wordings: list[str] | None = None  # all that a single-question model was trained to answer
    calibration: Calibration | None = None
    trained_on: list[dict[str, Any]] | None = None
    training_sketch: list[int] = []
    validation: dict[str, dict[str, Any]] = {}
    recipe: dict[str, Any] | None = None

    def table_schema(self) -> TableSchema:
        questions = {name: parse_question(raw) for name, raw in (self.questions or {}).items()}
        text_column, none_label = self.reading.get("text_column", ()), self.reading.get("none_label")
        return TableSchema(
            questions or None, text_column, none_label, bool(self.reading.get("named_columns"))
        )
