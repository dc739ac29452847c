"""Record files, and the Jeva authors' rows, which hold one question each and give its answer by position."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jeva.data.formats.files import ReadLog, Rows, display_name
from jeva.data.formats.json_rows import read_json_file
from jeva.decisions import Question, Record, parse_record, render_content
from jeva.decisions.content import check_content
from jeva.decisions.gold import SUM_TOLERANCE
from jeva.errors import JevaError, excerpt

AUTHORS_QUESTION_NAME = "decision"


def read_records(path: Path | str) -> list[Record]:
    """Read JSON or JSON Lines, gzipped or not; "-" is standard input. One error lists every bad row."""
    log = ReadLog(display_name(path))
    records = parse_records(read_json_file(path, log), log)
    log.raise_problems()
    if not records:
        raise JevaError(f"{log.name} holds no records.")
    return [record for _, record in records]


def are_records(rows: Rows) -> bool:
    """Whether the rows bring their own questions, as a table's do not."""
    return any(
        {"state", "questions"} <= row.keys() or isinstance(row.get("questions"), dict) or is_authors_row(row)
        for _, row in rows
        if isinstance(row, dict)
    )


def parse_records(rows: Iterable[tuple[int, Any]], log: ReadLog) -> list[tuple[int, Record]]:
    known_questions: dict[str, Question] = {}
    records = []
    for number, row in rows:
        with log.checking(number):
            if isinstance(row, dict) and is_authors_row(row):
                row = record_from_authors_row(row)
            records.append((number, parse_record(row, known_questions)))
    return records


def is_authors_row(row: dict[str, Any]) -> bool:
    return "questions" not in row and len(row.keys() & {"state", "question", "options", "decision_type"}) >= 3


def record_from_authors_row(row: dict[str, Any]) -> dict[str, Any]:
    kind = row.get("decision_type") or "choice"
    builders = {"choice": _choice, "noul": _noul, "score": _score}
    if not isinstance(kind, str) or kind.lower() not in builders:
        raise JevaError(f"decision_type: expected choice, noul or score, not {excerpt(str(kind))}")
    question, labels = builders[kind.lower()](row)
    return {
        **{key: row[key] for key in ("id", "state") if key in row},
        "questions": {
            AUTHORS_QUESTION_NAME: {"type": kind.lower(), "instructions": row.get("question"), **question}
        },
        "gold": {AUTHORS_QUESTION_NAME: _gold(row, labels) or None},
    }


def _options(row: dict[str, Any]) -> dict[str, Any]:
    """A listed option is its own definition, and its own label unless it is repeated."""
    options = row.get("options")
    if isinstance(options, dict) and options:
        return options
    if not isinstance(options, list) or not options:
        raise JevaError("options: expected a non-empty array or object")
    try:
        texts = [render_content(check_content(option)) for option in options]
    except JevaError as error:
        raise JevaError(f"options: {error}") from None
    counts = Counter(texts)
    labels = [text if counts[text] == 1 else f"{text} #{index}" for index, text in enumerate(texts)]
    if len(set(labels)) < len(labels):
        labels = [str(index) for index in range(len(labels))]
    return dict(zip(labels, options, strict=True))


def _choice(row: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    criteria = _options(row)
    return {"criteria": criteria, "allow_null": row.get("allow_null") or False}, list(criteria)


def _noul(row: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    options = _options(row) if row.get("options") else {"false": None, "true": None}
    if len(options) != 2:
        raise JevaError(f"options: a noul has two, not {len(options)}")
    positive = row.get("positive_index")
    if positive is None:
        positive = 0 if next(iter(options)).lower() in ("true", "yes") else 1
    labels = ["true", "false"] if _index(positive, 2, "positive_index") == 0 else ["false", "true"]
    sides = zip(labels, options.values(), strict=True)
    criteria = {label: text for label, text in sides if text not in (None, label)}
    return {"criteria": criteria or None}, labels


def _score(row: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    levels = [label if text is None else text for label, text in _options(row).items()]
    return {"criteria": levels, "values": row.get("values")}, [str(level) for level in range(len(levels))]


def _index(value: Any, count: int, field: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or value not in range(count):
        raise JevaError(f"{field}: expected a whole number from 0 to {count - 1}, not {excerpt(str(value))}")
    return int(value)


def _gold(row: dict[str, Any], labels: list[str]) -> dict[str, Any]:
    gold: dict[str, Any] = {}
    if row.get("target_probs") is not None:
        gold["probabilities"] = _probabilities(row["target_probs"], labels)
    elif (p_true := row.get("p_true")) is not None:
        if not isinstance(p_true, int | float) or not 0 <= p_true <= 1:
            raise JevaError(f"p_true: expected a number from 0 to 1, not {excerpt(str(p_true))}")
        gold["probabilities"] = {"false": 1.0 - p_true, "true": float(p_true)}
    if row.get("score") is not None:
        gold["score"] = row["score"]
    if row.get("target_index") is not None:
        gold["label"] = labels[_index(row["target_index"], len(labels), "target_index")]
    elif "target_index" in row and not gold:
        gold["label"] = None
    return gold


def _probabilities(shares: Any, labels: list[str]) -> dict[str, Any]:
    if not isinstance(shares, list) or len(shares) not in (len(labels), len(labels) + 1):
        raise JevaError(
            f"target_probs: expected none's probability, then one for each of {len(labels)} options"
        )
    if not all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares):
        raise JevaError("target_probs: expected numbers from 0 to 1")
    if abs(sum(shares) - 1) > SUM_TOLERANCE:
        raise JevaError(f"target_probs: they sum to {sum(shares):.4g}, not 1")
    return dict(zip(labels, shares[-len(labels) :], strict=True))
