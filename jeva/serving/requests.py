"""From the bytes of a request to a record, within the server's limits."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import zstandard

from jeva.decisions import Question, Record, parse_question, render_content
from jeva.decisions.content import check_content, parse_json
from jeva.decisions.records import bounded, check_state
from jeva.errors import JevaError, LimitError, excerpt

MAX_MESSAGE_CHARACTERS = 1000
MAX_QUESTION_FIELDS = 16
NO_IMAGES = "this model reads text only, so it takes no image assets and answers no box question"

UNPACKERS: dict[str, Callable[[io.BytesIO], Any]] = {
    "identity": lambda packed: packed,
    "gzip": gzip.open,
    "zstd": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True),
}


@dataclass(frozen=True)
class Limits:
    """What one request, and all waiting requests, may ask of the server."""

    body_bytes: int = 8 * 2**20  # both as sent and once decompressed
    body_seconds: float = 30
    questions: int = 256
    options: int = 2**17  # and their examples, over all of a request's questions
    state_characters: int = 4_000_000  # counted once for each question, as it is tokenised
    queue: int = 64  # requests that are arriving, waiting or being answered


class Asked(NamedTuple):
    record: Record
    remembered: bool  # whether its questions are the model's own
    only: Sequence[str]  # the labels that it allows, if it names any
    is_tool_search: bool = False  # whether the record is a restatement of FastMCP's


class Refusal(Exception):
    """An error response in the protocol's shape: a list of faults for 422, otherwise a type and a message."""

    def __init__(self, status: int, kind: str, message: str, *location: str) -> None:
        self.status = status
        message = message[:MAX_MESSAGE_CHARACTERS]
        fault = {"loc": ["body", *location], "msg": message, "type": kind}
        self.detail = [fault] if status == 422 else {"error_type": kind, "message": message}


def refusal_of(error: JevaError, *location: str) -> Refusal:
    """For an error about the field at `location`."""
    if isinstance(error, LimitError):
        prefix = f"{'.'.join(location)}: " if location else ""
        return Refusal(400, "limit_error", f"{prefix}{error}")
    return Refusal(422, "value_error", str(error), *location)


@contextmanager
def refusing(*location: str) -> Iterator[None]:
    try:
        yield
    except JevaError as error:
        raise refusal_of(error, *location) from None


def check_body_size(size: int, limits: Limits) -> None:
    if size > limits.body_bytes:
        message = f"The body is over the limit of {limits.body_bytes:,} bytes, compressed or not. Split it."
        raise Refusal(413, "limit_error", message)


def read_request(body: bytes, limits: Limits, remembered: Mapping[str, Question] | None = None) -> Asked:
    """Fields that the protocol does not define are ignored, so a line of a record file is a request too."""
    values = _parse_object(body, "a state and questions", "state")
    if values.get("assets"):
        raise Refusal(422, "unsupported", NO_IMAGES, "assets")
    if not isinstance(values.get("model", ""), str):
        raise Refusal(422, "value_error", "expected a string", "model")
    if values.get("questions") is not None:
        questions: Mapping[str, Question] = _read_questions(values["questions"], limits)
    elif remembered:
        questions = remembered
    else:
        raise Refusal(
            422, "missing", "this model remembers no question, so this field is required", "questions"
        )

    with refusing("state"):
        state = check_state(values["state"])
        characters = len(render_content(state)) * len(questions)
        _check_count(characters, limits.state_characters, "characters, counted once for each question")
    with refusing("only"):
        record = bounded(Record(state, questions), only=values.get("only"))
        check_content(only := values.get("only") or [])
    with refusing("top_k"):
        return Asked(bounded(record, top_k=values.get("top_k")), questions is remembered, only)


def read_feedback(body: bytes) -> tuple[str, Any]:
    """The request's id, and the gold, which only its questions can check."""
    values = _parse_object(body, "a request_id and gold", "request_id", "gold")
    if not isinstance(values["request_id"], str):
        raise Refusal(422, "value_error", "expected a string", "request_id")
    return values["request_id"], values["gold"]


def unpack(body: bytes, encoding: str, limits: Limits) -> bytes:
    encoding = encoding.strip().lower() or "identity"
    if encoding not in UNPACKERS:
        message = f"Content-Encoding {excerpt(encoding)} is not supported. Use zstd, gzip or none."
        raise Refusal(415, "unsupported", message)
    try:
        with UNPACKERS[encoding](io.BytesIO(body)) as stream:
            unpacked = stream.read(limits.body_bytes + 1)  # whatever lies beyond is never inflated
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise Refusal(422, "encoding_invalid", f"the body is not valid {encoding}: {error}") from None
    check_body_size(len(unpacked), limits)
    return unpacked


def _parse_object(body: bytes, contents: str, *required: str) -> dict[str, Any]:
    try:
        values = parse_json(body.decode("utf-8-sig"), limit_nesting=False)  # each field has its own limit
    except LimitError as error:
        raise Refusal(400, "limit_error", f"The body {error}.") from None
    except ValueError as error:
        raise Refusal(422, "json_invalid", f"the body is not valid JSON in UTF-8: {error}") from None
    if not isinstance(values, dict):
        raise Refusal(422, "value_error", f"expected an object with {contents}")
    for name in required:
        if name not in values:
            raise Refusal(422, "missing", "this field is required", name)
    return values


def _read_questions(values: Any, limits: Limits) -> dict[str, Question]:
    with refusing("questions"):
        if not isinstance(values, dict) or not values:
            raise JevaError("expected an object with at least one question, keyed by name")
        _check_count(len(values), limits.questions, "questions")
        _check_count(sum(map(_option_count, values.values())), limits.options, "options")
        check_content(list(values))
    questions = {}
    for name, question in values.items():
        with refusing("questions", name):
            if isinstance(question, dict):
                _check_count(len(question), MAX_QUESTION_FIELDS, "fields")
                if question.get("type") == "box":
                    raise Refusal(422, "unsupported", NO_IMAGES, "questions", name)
            questions[name] = parse_question(question)
    return questions


def _option_count(question: Any) -> int:
    """Taken before validation, whose cost grows with the number of entries."""
    if not isinstance(question, dict):
        return 0
    parts, examples = [question.get("criteria"), question.get("values")], question.get("examples")
    groups = examples.values() if isinstance(examples, dict) else ()
    options = max((len(part) for part in parts if isinstance(part, dict | list)), default=0)
    return options + sum(max(1, len(texts)) if isinstance(texts, list) else 1 for texts in groups)


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"holds {count:,} {what}, and the limit is {limit:,}. Split the request.")
