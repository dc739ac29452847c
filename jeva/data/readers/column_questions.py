"""A question for each of a table's label columns, with its type taken from the column's values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jeva.data.readers.labels import TRUTH, as_number, usual_spellings
from jeva.data.readers.names import cell_text, column_key, folded, readable
from jeva.decisions import Choice, Question, Score, parse_question
from jeva.errors import JevaError, excerpt, suggestion

KINDS = ("choice", "noul", "score")
MOST_LEVELS = 20


@dataclass(frozen=True)
class ColumnTypes:
    """What the user has said about label columns, as `COLUMN=VALUE` texts."""

    kinds: Sequence[str] = ()
    levels: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.kinds or self.levels)

    def questions(self, labels: Mapping[str, list[str]]) -> dict[str, Question]:
        """`labels` has each column's values, without blanks and nones."""
        kinds, levels = _by_column(self.kinds, labels, "--kind"), _by_column(self.levels, labels, "--levels")
        questions = {}
        for name, values in labels.items():
            try:
                questions[name] = _question(name, values, kinds.get(name), levels.get(name))
            except JevaError as error:
                raise JevaError(f"The column {excerpt(name)}: {error}") from None
        return questions


def describe(name: str, question: Question) -> str:
    if isinstance(question, Choice):
        ways = f"If they have an order, pass --levels {name}=LOWEST,...,HIGHEST."
        return f"{excerpt(name)} is a choice among {len(question.criteria):,} options. {ways}"
    levels = f" from {' to '.join(map(str, question.criteria))}" if isinstance(question, Score) else ""
    return f"{excerpt(name)} is a {question.type}{levels}. For a choice, pass --kind {name}=choice."


def _by_column(settings: Sequence[str], columns: Collection[str], flag: str) -> dict[str, str]:
    known, found = {column_key(name): name for name in columns}, {}
    for setting in settings:
        column, equals, value = setting.partition("=")
        if not equals:
            raise JevaError(
                f"{flag}: write the column's name, then =, then the value, and not {excerpt(setting)}."
            )
        if column_key(column) not in known:
            raise JevaError(f"{flag}: no --label-column is {excerpt(column)}. {suggestion(column, columns)}")
        found[known[column_key(column)]] = value
    return found


def _question(name: str, values: list[str], kind: str | None, levels: str | None) -> Question:
    if not values:
        raise JevaError("it has no labels.")
    kind = folded(kind) if kind else "score" if levels is not None else _usual_kind(values)
    if kind not in KINDS:
        raise JevaError(f"--kind: {excerpt(kind)} is not a type of question. {suggestion(kind, KINDS)}")
    if levels is not None and kind != "score":
        raise JevaError(f"--levels makes it a score, and --kind a {kind}. Give one of them.")
    topic = readable(name).rstrip("?")
    fields: dict[str, Any] = {"type": kind, "instructions": f"{topic}?"}
    if kind == "noul":  # with the bare words, several columns would share two option vectors
        fields["criteria"] = {"true": f"{topic}: yes", "false": f"{topic}: no"}
    elif kind == "score":
        fields |= _scale(values, levels)
    else:
        fields |= {"criteria": dict.fromkeys(sorted(usual_spellings(values))), "allow_null": True}
    return parse_question(fields)


def _usual_kind(values: list[str]) -> str:
    """A few stray cells do not make a column a choice: they are then reported, by line."""
    truths = [value for value in values if value.lower() in TRUTH]
    if len(truths) == len(values) or (len(truths) > 0.9 * len(values) and any(map(str.isalpha, truths))):
        return "noul"
    numbers = sum(as_number(value.replace(",", ".")) is not None for value in values)
    return "score" if numbers > len(values) / 2 else "choice"


def _scale(values: list[str], levels: str | None) -> dict[str, Any]:
    texts = list(set(values)) if levels is None else [cell_text(level) for level in levels.split(",")]
    numbers = [number for text in texts if (number := as_number(text)) is not None]
    scale = sorted(set(numbers))
    if numbers and (levels is None or (len(numbers) == len(texts) and numbers == scale)):
        if len(scale) > MOST_LEVELS and levels is None:
            raise JevaError(
                f"its {len(scale):,} different numbers are too many for a scale. "
                "Name a few with --levels, or pass --kind to make it a choice."
            )
        return {"criteria": list(map(cell_text, scale)), "values": scale}
    if levels is None:
        raise JevaError("its labels are not plain numbers, so give their order with --levels.")
    if len(set(map(folded, texts)) - {""}) < max(2, len(texts)):
        raise JevaError("--levels takes two or more different levels, lowest first, with commas between.")
    return {"criteria": texts}
