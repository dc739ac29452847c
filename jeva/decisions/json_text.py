"""Strict JSON for files and requests: a repeated key would silently replace a question or an option."""

import json
import re
from collections import Counter
from typing import Any

from jeva.decisions.content import MAX_NESTING, check_nesting
from jeva.errors import JevaError, LimitError, excerpt

_SPACE = re.compile(r"\s*")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise JevaError(f"the key {excerpt(repeated)} is repeated in one object; keep one of them")
    return values


_STRICT = json.JSONDecoder(object_pairs_hook=_without_repeats)


class BadSyntax(JevaError):
    """Text that is not JSON, with the line of the fault."""

    def __init__(self, error: json.JSONDecodeError) -> None:
        super().__init__(f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}")
        self.line = error.lineno


def scan_json(
    text: str, start: int, decoder: json.JSONDecoder = _STRICT, *, limit_nesting: bool = True
) -> tuple[Any, int]:
    """The value that begins at `start`, and the position of whatever follows it."""
    try:
        value, end = decoder.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise BadSyntax(error) from None
    except RecursionError:
        raise LimitError(f"is nested more than {MAX_NESTING} levels deep") from None
    except JevaError:
        raise
    except ValueError:
        raise BadSyntax(json.JSONDecodeError("a number has thousands of digits", text, start)) from None
    if limit_nesting and text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING:
        check_nesting(value)
    return value, skip_space(text, end)


def skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def parse_json(text: str, *, limit_nesting: bool = True) -> Any:
    """Like `json.loads`, but a repeated key is an error."""
    value, end = scan_json(text, skip_space(text, 0), limit_nesting=limit_nesting)
    if end < len(text):
        raise BadSyntax(json.JSONDecodeError("Extra data", text, end))
    return value
