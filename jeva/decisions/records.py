"""A record is a System One request, with gold answers where they are known."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from jeva.decisions.content import Content, check_content, parse_json
from jeva.decisions.conversations import as_json
from jeva.decisions.gold import Gold, parse_gold
from jeva.decisions.questions import Choice, Question, Tags, parse_question, with_options
from jeva.errors import JevaError, LimitError, excerpt, suggestion

BOUNDS = frozenset({"top_k", "only"})


@dataclass(frozen=True, slots=True)
class Record:
    """Records share equal question objects, so a large option set is held once."""

    state: Content
    questions: Mapping[str, Question]
    gold: Mapping[str, Gold] = field(default_factory=dict)
    id: str | int | None = None
    negatives: Sequence[str] = ()  # options of its one Choice that its source names as hard to rule out
    top_k: int | None = None  # how many of a Choice's probabilities its answer gives

    def to_dict(self) -> dict[str, Any]:
        questions = {
            name: {"type": question.type, **question.model_dump(exclude_defaults=True)}
            for name, question in self.questions.items()
        }
        gold = {name: gold.to_dict() for name, gold in self.gold.items()}
        return {"id": self.id, "state": self.state, "questions": questions, "gold": gold}


def parse_record(values: Any, known_questions: dict[str, Question] | None = None) -> Record:
    """Check one JSON object. Pass the same `known_questions` for a whole file to share its questions."""
    if not isinstance(values, Mapping):
        raise JevaError("expected an object with a state and questions")
    with _inside("state"):
        if "state" not in values:
            raise JevaError("missing; it holds the text that the questions are about")
        state = check_state(values["state"])
    identifier = values.get("id")
    if not isinstance(identifier, str | int | None):
        raise JevaError("id: expected a string or a whole number")

    questions = {}
    for name, question in _by_name(values.get("questions"), "questions").items():
        with _inside(f"questions.{name}"):
            questions[name] = _shared_question(question, known_questions)
    if not questions:
        raise JevaError("questions: expected at least one question")

    request = bounded(Record(state, questions, id=identifier), values.get("top_k"), values.get("only"))
    gold = {}
    for name, answer in _by_name(values.get("gold"), "gold").items():
        with _inside(f"gold.{name}"):
            if name not in questions:
                raise JevaError(f"no question has this name. {suggestion(name, questions)}")
            if answer is not None:
                gold[name] = parse_gold(answer, request.questions[name])
    return replace(request, gold=gold) if gold else request


def bounded(record: Record, top_k: Any = None, only: Any = None) -> Record:
    """With at most `top_k` probabilities for each Choice, and with each Choice or Tags narrowed to `only`.

    A label that a question lacks is passed over, since a list of permissions may outlive a tool.
    """
    if top_k is not None:
        if isinstance(top_k, bool) or not isinstance(top_k, Integral) or top_k < 1:
            raise JevaError(f"top_k: expected a whole number of 1 or more, not {excerpt(str(top_k))}")
        record = replace(record, top_k=int(top_k))
    if only is None:
        return record
    labels, questions = check_labels(only, "only"), dict(record.questions)
    for name, question in questions.items():
        if isinstance(question, Choice | Tags):
            if not (kept := [label for label in labels if label in question.criteria]):
                raise JevaError(f"only: names no option of {excerpt(name)}, so nothing is left to choose")
            questions[name] = with_options(question, kept)
    return replace(record, questions=questions)


def check_state(value: Any) -> Content:
    refuse_misplaced_only(state := check_content(value))
    return state


def refuse_misplaced_only(state: Content) -> None:
    """A list of permissions that is put in the wrong place must not be passed over."""
    if isinstance(whole := as_json(state), dict) and {"messages", "only"} <= whole.keys():
        raise JevaError("holds only, which narrows nothing there. Put it beside the state")


def check_labels(labels: Any, field_name: str) -> Collection[str]:
    is_listed = isinstance(labels, Collection) and not isinstance(labels, str | Mapping)
    if not is_listed or not all(isinstance(label, str) for label in labels):
        raise JevaError(f"{field_name}: expected a list of labels")
    return labels


@contextmanager
def _inside(field_path: str) -> Iterator[None]:
    try:
        yield
    except JevaError as error:
        kind = LimitError if isinstance(error, LimitError) else JevaError
        raise kind(f"{field_path}: {error}") from None


def _by_name(values: Any, field_name: str) -> Mapping[str, Any]:
    with _inside(field_name):
        if isinstance(values, str):
            values = parse_json(values, limit_nesting=False) if values.strip() else None
        if values is None:
            return {}
        if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
            raise JevaError("expected an object keyed by question name")
        check_content(list(values))
    return values


def _shared_question(values: Any, known: dict[str, Question] | None) -> Question:
    if known is None or isinstance(values, Question):
        return parse_question(values)
    key = repr(values)
    if key not in known:
        known[key] = parse_question(values)
    return known[key]
