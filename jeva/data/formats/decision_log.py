"""The log of `jeva serve --decision-log`, as records: each decision, with its feedback as gold.

Every line has an `id`, a `format_version`, and its kind under `jeva_log`. A question, and a list of allowed
labels, is written once on a line of its own, and the decisions that use it hold that line's id.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from jeva.data.formats.files import ReadLog, Rows
from jeva.decisions import Choice, Gold, Question, Record, Tags, parse_question, parse_record
from jeva.decisions.questions import allows_none
from jeva.errors import JevaError
from jeva.files import check_format_version

FORMAT_VERSION = 1
MARK = "jeva_log"


class _Line(BaseModel):
    id: str = ""  # the writer gives it, and finds a line by it, so it comes first
    format_version: int = FORMAT_VERSION


class QuestionLine(_Line):
    jeva_log: Literal["question"] = "question"
    question: dict[str, Any]


class AllowedLine(_Line):
    jeva_log: Literal["allowed"] = "allowed"
    labels: list[str]


class DecisionLine(_Line):
    """Its id is the request's."""

    jeva_log: Literal["decision"] = "decision"
    time: str
    model: str  # its fingerprint
    state: Any
    questions: dict[str, str]
    remembered: bool  # whether those are the model's own
    allowed: str | None
    answers: dict[str, Any]


class FeedbackLine(_Line):
    jeva_log: Literal["feedback"] = "feedback"
    time: str
    request_id: str
    gold: dict[str, Any]


Line = QuestionLine | AllowedLine | DecisionLine | FeedbackLine
_LINE: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator=MARK)])


def is_decision_log(rows: Rows) -> bool:
    return any(isinstance(row, dict) and MARK in row for _, row in rows)


def parse_line(values: Any) -> Line:
    try:
        return _LINE.validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        field = "".join(f"{part}: " for part in fault["loc"][1:])
        raise JevaError(f"is not a line of a decision log: {field}{fault['msg']}") from None


def read_decision_log(
    rows: Rows, log: ReadLog, present: Mapping[str, Question] | None, *, need_gold: bool
) -> list[tuple[int, Record]]:
    """A decision among the model's own options is asked again among all those of today.

    Those are `present`, or else the log's last. So old lines bring back no option that has been retired.
    """
    questions: dict[str, Question] = {}
    decisions: dict[str, tuple[int, DecisionLine]] = {}
    gold: dict[str, dict[str, Gold]] = {}

    def asked(decision: DecisionLine) -> dict[str, Question]:
        return {name: questions[key] for name, key in decision.questions.items()}

    for number, row in rows:
        if isinstance(row, dict) and isinstance(version := row.get("format_version"), int):
            check_format_version(version, FORMAT_VERSION, Path(log.name))
        with log.checking(number):
            match line := parse_line(row):
                case QuestionLine():
                    questions[line.id] = parse_question(line.question)
                case DecisionLine():
                    if not all(key in questions for key in line.questions.values()):
                        raise JevaError("the line with its question is not above it. Give the whole log")
                    parse_record({"state": line.state, "questions": asked(line)})
                    decisions[line.id] = number, line
                case FeedbackLine() if line.request_id in decisions:  # its owner may have erased that line
                    given = parse_feedback(line.gold, asked(decisions[line.request_id][1]))
                    gold[line.request_id] = gold.get(line.request_id, {}) | given

    own = [line for _, line in decisions.values() if line.remembered]
    present = present or (asked(own[-1]) if own else {})
    records = []
    for key, (number, line) in decisions.items():
        record = Record(line.state, asked(line), gold.get(key, {}), key)
        records.append((number, _asked_today(record, present, line) if line.remembered else record))
    answered = [(number, record) for number, record in records if record.gold]
    log.notes.append(f"A decision log: {len(records):,} decisions, {len(gold):,} of them with feedback.")
    if stale := len(gold) - len(answered):
        log.warn(
            f"Left out the feedback on {stale:,} decisions. It names an option that has since gone, "
            "or says none where only some options were allowed."
        )
    if need_gold and not answered and not log.problems:
        raise JevaError(
            f"{log.name} has no feedback to learn from. Send the right answers to POST /v1/feedback, "
            "or let a teacher give them with `jeva label`."
        )
    return answered if need_gold else records


def parse_feedback(values: Any, questions: Mapping[str, Question]) -> dict[str, Gold]:
    """It is a record's gold."""
    if not isinstance(values, dict) or all(gold is None for gold in values.values()):
        example = f'{{"{next(iter(questions))}": {{"label": ...}}}}'
        raise JevaError(f"expected the right answers by question name, as in {example}")
    return dict(parse_record({"state": "", "questions": questions, "gold": values}).gold)


def _asked_today(record: Record, present: Mapping[str, Question], line: DecisionLine) -> Record:
    def holds(name: str, gold: Gold) -> bool:
        then, now = record.questions[name], present.get(name)
        if now is None or now.type != then.type:
            return False
        if not isinstance(then, Choice | Tags):
            return now.options == then.options
        if not (right := gold.target(then).mass):  # an option that was not allowed may have fitted
            return not line.allowed and (allows_none(now) or isinstance(now, Tags))
        return all(label in now.options for label in (*right, *(gold.labels or ())))

    kept = {name: gold for name, gold in record.gold.items() if holds(name, gold)}
    return replace(record, questions=present, gold=kept)
