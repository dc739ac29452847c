"""A suite is a versioned YAML file of parts. A source or a user's file is a suite of one part."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator, PositiveInt, ValidationError

from jeva.config import Settings, explain, read_yaml, validate
from jeva.errors import JevaError, suggestion
from jeva.evaluation.suites.answers import Answers
from jeva.evaluation.suites.labels import Labels, Negation
from jeva.evaluation.suites.open_set import OpenSet
from jeva.evaluation.suites.order import Order
from jeva.evaluation.suites.part import Part
from jeva.evaluation.suites.reuse import Reuse
from jeva.evaluation.suites.scale import Scale

KINDS: dict[str, type[Part]] = {
    "answers": Answers,
    "order": Order,
    "open-set": OpenSet,
    "scale": Scale,
    "labels": Labels,
    "negation": Negation,
    "reuse": Reuse,
}


def _parse_part(values: Any) -> Part:
    kind = str(values.get("kind")) if isinstance(values, Mapping) else ""
    if kind not in KINDS:
        raise JevaError(f"kind: {kind!r} is not a kind of part. {suggestion(kind, KINDS)}")
    try:
        return KINDS[kind].model_validate(values)
    except ValidationError as error:
        raise JevaError("; ".join(explain(error, KINDS[kind]))) from None


class Suite(Settings):
    version: PositiveInt
    """Raise it whenever a change would move the suite's results."""
    description: str = ""
    """Shown in the report."""
    parts: dict[str, Annotated[Part, PlainValidator(_parse_part)]] = Field(min_length=1)
    """The experiments, by name."""
    published: list[str] = Field(default_factory=list)
    """Results from papers, which the report shows apart, as context."""


def read_suite(path: Path) -> Suite:
    return validate(Suite, read_yaml(path), str(path))
