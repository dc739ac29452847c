"""JSON Lines, a JSON array, or JSON objects one after another, each with the line that it starts on."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from jeva.data.formats.files import ReadLog, Rows, check_row_length, check_shape, decode, read_bytes
from jeva.decisions.content import BadSyntax, parse_json, scan_json, skip_space
from jeva.decisions.conversations import messages_in
from jeva.errors import JevaError, LimitError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_WRAPPER_KEYS = {"data", "rows", "records", "items", "examples", "results"}
_FILLED_LINE = re.compile(r"\S[^\n]*")


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*(\]\s*$|"[^\n]*"\s*[,\]])', text) is not None


def filled_lines(text: str, log: ReadLog) -> Iterator[tuple[int, str]]:
    number, position = 1, 0
    for match in _FILLED_LINE.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        check_shape(log.name, number)
        yield number, match[0].rstrip()


def read_json_file(path: Path | str, log: ReadLog) -> Rows:
    return read_json_rows(decode(read_bytes(path), log), log)


def read_json_rows(text: str, log: ReadLog) -> Rows:
    if _has_one_value_a_line(text):
        log.notes.append("Format: JSON Lines.")
        rows = _read_lines(text, log)
    else:
        log.notes.append("Format: JSON.")
        rows = _read_document(text, log)
    if len(rows) == 1 and not log.problems and (wrapped := _wrapped_rows(rows[0][1])):
        return _by_position(wrapped, log)
    return rows


def _has_one_value_a_line(text: str) -> bool:
    """Judged by the shape of the first lines, any of which may be damaged."""
    lines = [match[0].rstrip() for match in islice(re.finditer(r"(?m)^\S.*", text.lstrip()), 20)]
    if len(lines) < 2:
        return False
    if lines[0].startswith("["):
        return lines[0].endswith("]")
    return any(line.startswith("{") and line.endswith("}") for line in lines)


def _read_lines(text: str, log: ReadLog) -> Rows:
    rows = []
    for number, line in filled_lines(text, log):
        with log.checking(number):
            check_row_length(len(line))
            rows.append((number, parse_json(line)))
    return rows


def _read_document(text: str, log: ReadLog) -> Rows:
    rows: Rows = []
    number, counted = 1, 0
    position = skip_space(text, 0)
    if in_array := text.startswith("[", position):
        position = skip_space(text, position + 1)
    try:
        while position < len(text) and not (in_array and text[position] == "]"):
            number, counted = number + text.count("\n", counted, position), position
            check_shape(log.name, len(rows))
            position = _read_item(text, position, number, rows, log)
            if in_array and text.startswith(",", position):
                position = skip_space(text, position + 1)
            elif in_array and not text.startswith("]", position):
                break
        if in_array and text[position:].strip() != "]":
            raise BadSyntax(json.JSONDecodeError("Expecting ',' or a final ']'", text, position))
    except JevaError as error:
        line = error.line if isinstance(error, BadSyntax) else number
        log.reject(line, f"{error}. Nothing after this could be read")
    if len({line for line, _ in rows}) < len(rows) and not log.problems:  # lines do not tell them apart
        return _by_position([value for _, value in rows], log)
    return rows


def _read_item(text: str, start: int, number: int, rows: Rows, log: ReadLog) -> int:
    try:
        value, end = scan_json(text, start)
    except (BadSyntax, LimitError):
        raise
    except JevaError as repeated_key:  # the syntax may be sound, and then the next item can be found
        log.reject(number, str(repeated_key))
        return scan_json(text, start, json.JSONDecoder())[1]
    with log.checking(number):
        if _wrapped_rows(value) is None:
            check_row_length(end - start)
        rows.append((number, value))
    return end


def _wrapped_rows(value: Any) -> list[Any] | None:
    """The array in an export such as {"data": [...]}."""
    if not isinstance(value, dict) or "state" in value or any(map(messages_in, value.values())):
        return None
    arrays = [
        rows
        for key, rows in value.items()
        if (key in _WRAPPER_KEYS or len(value) == 1) and isinstance(rows, list) and rows
    ]
    return arrays[0] if len(arrays) == 1 and isinstance(arrays[0][0], dict) else None


def _by_position(values: list[Any], log: ReadLog) -> Rows:
    log.unit = "row"
    return list(enumerate(values, start=1))
