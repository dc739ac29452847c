"""Cells as text, and the names by which people call their columns."""

import math
import re
import unicodedata
from typing import Any

TEXT_NAMES = frozenset(
    {"text", "utterance", "query", "request", "message", "question", "sentence", "prompt", "input"}
    | {"body", "content", "description", "comment", "review"}
)
LABEL_NAMES = frozenset(
    {"label", "label text", "label name", "labels", "gold", "gold label", "category", "class", "intent"}
    | {"queue", "team", "department", "tool", "route", "topic", "option", "target"}
)
ID_NAMES = ("id", "uid", "idx", "row id", "request id", "query id", "ticket id", "message id", "case id")

_INVISIBLE = "\ufeff\u200b"
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def cell_text(value: Any) -> str:
    """The same text for a value whichever format held it. A missing value is the empty string."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().strip(_INVISIBLE).strip())
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def readable(name: str) -> str:
    """`getWeather_v2` as `get Weather v2`."""
    return " ".join(re.sub(r"[_.-]", " ", _WORD_START.sub(" ", name)).split())


def folded(name: str) -> str:
    """What is left of a name once case, width, word separators and a final full stop are set aside."""
    plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
    return " ".join(re.sub(r"_|(?<=\w)-", " ", plain).split())


def column_key(name: str) -> str:
    return folded(readable(name)) if len(name) < 200 else name
