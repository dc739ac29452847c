"""Writing the decision log, and joining feedback to it.

A line's id ends with its place in the file. So a line is found with no index, by any server that shares the
file, and after a restart.
"""

import hashlib
import json
import os
import re
import secrets
import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from cachetools import LRUCache
from filelock import FileLock

from jeva.data.formats.decision_log import (
    AllowedLine,
    DecisionLine,
    FeedbackLine,
    Line,
    QuestionLine,
    parse_feedback,
    parse_line,
)
from jeva.decisions import Answer, Question, Record, parse_question
from jeva.decisions.records import bounded
from jeva.errors import JevaError
from jeva.inference.model import Jeva
from jeva.serving.answers import with_likeliest
from jeva.serving.requests import Asked, Refusal, refusing
from jeva.writing import PRIVATE

LOGGED_PROBABILITIES = 5  # of each answer
REMEMBERED_LINES = 2**16  # of questions and allowed labels. One that is forgotten is written again
PARSED_QUESTIONS = 8
LOCK_SECONDS = 2
_ID = re.compile(r"[0-9a-f]{20}(?P<place>[0-9a-f]{12})")
_LINE_START = re.compile(rb'\{"id":"[0-9a-f]{32}","format_version":\d+,"jeva_log":')

Kind = TypeVar("Kind", bound=Line)


class DecisionLog:
    """It is thread-safe. The file is opened for each write, so it may be moved away at any time."""

    def __init__(self, path: Path) -> None:
        self._path, self._turn = path, threading.Lock()
        self._lock = FileLock(f"{path}.lock", timeout=LOCK_SECONDS, mode=PRIVATE)
        self._written: LRUCache[Hashable, str] = LRUCache(REMEMBERED_LINES)  # ids, by content
        self._parsed: LRUCache[str, Question] = LRUCache(PARSED_QUESTIONS)
        try:
            if os.path.lexists(path) and not _is_log(path):
                raise JevaError(f"{path} exists and is not a decision log. Choose another --decision-log.")
            with self._opened():
                pass
        except OSError as error:
            raise JevaError(f"Cannot write {path}: {error.strerror or error}.") from None

    def add_decision(self, model: Jeva, asked: Asked, answers: Mapping[str, Answer]) -> str:
        """Returns the request's id."""
        record = asked.record
        whole = (asked.remembered and model.questions) or record.questions
        is_narrowed = any(len(record.questions[name].options) < len(whole[name].options) for name in whole)
        with self._opened() as file:
            questions = {
                name: self._once(file, one, (model.catalogue_fingerprint, name) if asked.remembered else None)
                for name, one in whole.items()
            }
            decision = DecisionLine(
                time=_now(),
                model=model.fingerprint,
                state=record.state,
                questions=questions,
                remembered=asked.remembered,
                allowed=self._once(file, sorted({*asked.only})) if is_narrowed else None,
                answers={name: _in_short(answer, whole[name]) for name, answer in answers.items()},
            )
            return _append(file, decision)

    def add_feedback(self, request_id: str, values: Any) -> tuple[Record, DecisionLine]:
        """Returns the request with this gold, and how it was answered. A refusal writes nothing."""
        with self._opened() as file:
            decision = _find(file, request_id, DecisionLine)
            questions = {name: self._question(file, key) for name, key in decision.questions.items()}
            allowed = _find(file, decision.allowed, AllowedLine).labels if decision.allowed else None
        record = bounded(Record(decision.state, questions), only=allowed)
        with refusing("gold"):  # outside the lock, for which answers wait
            gold = parse_feedback(values, record.questions)
        given = {name: one.to_dict() for name, one in gold.items()}
        with self._opened() as file:
            _find(file, request_id, DecisionLine)  # the log may have been moved meanwhile
            _append(file, FeedbackLine(time=_now(), request_id=request_id, gold=given))
        return replace(record, gold=gold), decision

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with (
            self._turn,
            self._lock.acquire(poll_interval=0.001),
            open(self._path, "a+b", opener=partial(os.open, mode=PRIVATE)) as file,
        ):
            if not file.seek(0, os.SEEK_END):  # another program may have made it
                self._path.chmod(PRIVATE)
            yield file

    def _once(self, file: BinaryIO, value: Question | list[str], key: Hashable = None) -> str:
        """The id of its line, which is written unless the file has it. A `key` saves hashing a catalogue."""
        key = key or hashlib.sha256(repr(value).encode()).digest()
        if key not in self._written or not _seek_line(file, self._written[key]):
            line = (
                AllowedLine(labels=value)
                if isinstance(value, list)
                else QuestionLine(question=value.model_dump(exclude_none=True))
            )
            self._written[key] = _append(file, line)
        return self._written[key]

    def _question(self, file: BinaryIO, line_id: str) -> Question:
        if line_id not in self._parsed:
            self._parsed[line_id] = parse_question(_find(file, line_id, QuestionLine).question)
        return self._parsed[line_id]


def _is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not (start := file.read(100)) or bool(_LINE_START.match(start))


def _append(file: BinaryIO, line: Line) -> str:
    """Whole or not at all. Returns its id."""
    end = file.seek(0, os.SEEK_END)
    file.seek(max(0, end - 1))
    gap = b"" if file.read(1) in (b"", b"\n") else b"\n"  # a power cut may have left half a line
    line.id = f"{secrets.token_hex(10)}{end + len(gap):012x}"
    data = gap + line.model_dump_json().encode() + b"\n"
    try:
        while data:  # past the buffer, which would try a failed write again
            data = data[os.write(file.fileno(), data) :]
    except OSError:
        os.ftruncate(file.fileno(), end)
        raise
    return line.id


def _seek_line(file: BinaryIO, line_id: str) -> bool:
    if not (parts := _ID.fullmatch(line_id)) or (place := int(parts["place"], 16)) > file.seek(
        0, os.SEEK_END
    ):
        return False
    file.seek(place)
    start = f'{{"id":"{line_id}"'.encode()
    is_there = file.read(len(start)) == start
    file.seek(place)
    return is_there


def _find(file: BinaryIO, line_id: str, kind: type[Kind]) -> Kind:
    with suppress(ValueError):  # half a line
        if _seek_line(file, line_id) and isinstance(line := parse_line(json.loads(file.readline())), kind):
            return line
    raise Refusal(
        404,
        "not_found_error",
        "The decision log has no request with this id. Send the x-typesafe-request-id of an answer that was "
        "given since the log was last moved or edited.",
    )


def _in_short(answer: Answer, question: Question) -> dict[str, Any]:
    return with_likeliest(answer, question, LOGGED_PROBABILITIES).model_dump(exclude={"legend"})


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
