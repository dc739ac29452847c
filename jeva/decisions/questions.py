"""The three question types. Each offers its options as a mapping from label to definition."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from jeva.decisions.content import Content, check_content, render_content
from jeva.errors import JevaError, LimitError, excerpt
from jeva.settings import explain

MAX_OPTIONS = 1_000_000

CheckedContent = Annotated[Content, PlainValidator(check_content)]


def _check_options(criteria: Any) -> dict[str, Content | None]:
    if not isinstance(criteria, Mapping) or not criteria:
        raise JevaError("expected a non-empty object that maps each label to its definition, or to null")
    if len(criteria) > MAX_OPTIONS:
        raise LimitError(f"has {len(criteria):,} options, and the limit is {MAX_OPTIONS:,}")
    for label, definition in criteria.items():
        try:
            if not isinstance(label, str):
                raise JevaError("a label must be a string")
            check_content(label)
            if definition is not None:
                check_content(definition)
        except JevaError as error:
            raise JevaError(f"option {excerpt(str(label))}: {error}") from None
    return dict(criteria)


class _Question(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    instructions: CheckedContent | None = None


class Choice(_Question):
    """Pick one of `criteria`'s labels or, with `allow_null`, none of them."""

    type: Literal["choice"] = "choice"
    criteria: Annotated[dict[str, Content | None], PlainValidator(_check_options)]
    allow_null: bool = False

    @property
    def options(self) -> Mapping[str, Content | None]:
        return self.criteria


class Noul(_Question):
    """True or false. `criteria` may define either side."""

    type: Literal["noul"] = "noul"
    criteria: dict[Literal["true", "false"], CheckedContent | None] | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.instructions is None and all(side is None for side in self.options.values()):
            raise ValueError("a noul needs instructions, or criteria for true or false")
        return self

    @property
    def options(self) -> Mapping[str, Content | None]:
        sides = self.criteria or {}
        return {"false": sides.get("false"), "true": sides.get("true")}


class Score(_Question):
    """Rate on the levels in `criteria`, lowest first. They are worth `values`, by default 0, 1, 2..."""

    type: Literal["score"] = "score"
    criteria: list[CheckedContent] = Field(min_length=1, max_length=MAX_OPTIONS)
    values: list[Annotated[float, Field(ge=-1e100, le=1e100)]] | None = None

    @model_validator(mode="after")
    def _values_fit_levels(self) -> Self:
        if len(self.level_values) != len(self.criteria):
            raise ValueError(f"values: expected one for each of the {len(self.criteria)} levels")
        if any(low >= high for low, high in pairwise(self.level_values)):
            raise ValueError("values: each must be larger than the one before")
        return self

    @property
    def options(self) -> Mapping[str, Content | None]:
        return {str(level): definition for level, definition in enumerate(self.criteria)}

    @property
    def level_values(self) -> list[float]:
        return [float(level) for level in range(len(self.criteria))] if self.values is None else self.values


Question = Choice | Noul | Score

_TYPES: dict[str, type[Question]] = {"choice": Choice, "noul": Noul, "score": Score}


def parse_question(values: Any) -> Question:
    if isinstance(values, Question):
        return values
    if not isinstance(values, Mapping):
        raise JevaError("expected an object with a type, instructions and criteria")
    kind = values.get("type")
    if not isinstance(kind, str) or kind not in _TYPES:
        raise JevaError(f"type: expected choice, noul or score, not {excerpt(str(kind))}")
    try:
        return _TYPES[kind].model_validate(values)
    except ValidationError as error:
        raise JevaError("; ".join(explain(error, _TYPES[kind]))) from None


def allows_none(question: Question) -> bool:
    return isinstance(question, Choice) and question.allow_null


def option_text(label: str, definition: Content | None) -> str:
    """The definition alone, or the label made readable where there is none."""
    if definition is None or definition == "":
        return label.replace("_", " ")
    return render_content(definition)
