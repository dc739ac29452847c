"""Converters turn the rows of a data set into records. A source's YAML names one."""

from typing import Any

from jeva.config import validate
from jeva.data.converters.base import Converter, LeftOut
from jeva.data.converters.labelled import Classes, LabelQuestions, Pairs, Ratings, YesNo
from jeva.data.converters.mind2web import Mind2Web
from jeva.data.converters.reading import Instructions, MultipleChoice, Sentences
from jeva.data.converters.records import Records, Synthetic, UserFunction
from jeva.data.converters.retrieval import Beir, Retrieval, ToolRet, Triplets
from jeva.errors import JevaError, suggestion

__all__ = ["LeftOut"]

CONVERTERS: dict[str, type[Converter]] = {
    "classes": Classes,
    "pairs": Pairs,
    "yes_no": YesNo,
    "label_questions": LabelQuestions,
    "ratings": Ratings,
    "multiple_choice": MultipleChoice,
    "sentences": Sentences,
    "retrieval": Retrieval,
    "beir": Beir,
    "triplets": Triplets,
    "toolret": ToolRet,
    "mind2web": Mind2Web,
    "instructions": Instructions,
    "records": Records,
    "synthetic": Synthetic,
}


def make_converter(name: str, settings: dict[str, Any], origin: str) -> Converter:
    """A built-in converter, or a user's function given as `package.module:name`."""
    if ":" in name:
        return UserFunction(function=name, keywords=settings)
    if name not in CONVERTERS:
        raise JevaError(
            f"{origin}: converter: {name!r} is not built in. {suggestion(name, CONVERTERS)} "
            "Write your own as package.module:name."
        )
    return validate(CONVERTERS[name], settings, f"{origin}, settings")
