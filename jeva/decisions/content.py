"""What states, questions and definitions are made of: a string, an object or an array, and its JSON."""

import json
import re
from collections import Counter
from hashlib import blake2b
from typing import Any

from jeva.errors import JevaError, LimitError, excerpt

Content = str | dict[str, Any] | list[Any]

MAX_NESTING = 64

_SPACE = re.compile(r"\s*")


def check_content(value: Any) -> Content:
    """Return `value` if it can be rendered and tokenised."""
    if not isinstance(value, str | dict | list):
        kind = "null" if value is None else type(value).__name__
        raise JevaError(f"expected a string, an object or an array, not {kind}")
    if not isinstance(value, str):
        check_nesting(value)
    try:
        render_content(value).encode()
    except UnicodeEncodeError:
        raise JevaError("holds half of a Unicode surrogate pair, which is not text") from None
    except (TypeError, ValueError) as error:
        raise JevaError(f"is not JSON: {error}") from None
    return value


def check_nesting(value: Any, limit: int = MAX_NESTING) -> None:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    raise LimitError(f"is nested more than {limit} levels deep")


def render_content(content: Content) -> str:
    """Keys are sorted, so that equal objects give equal text."""
    if isinstance(content, str):
        return content
    return json.dumps(content, sort_keys=True, ensure_ascii=False, allow_nan=False)


def text_key(content: Content) -> str:
    """Equal for texts that differ only in case and spacing."""
    return " ".join(render_content(content).casefold().split())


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


def text_hash(content: Content) -> int:
    """64 bits that ignore case and spacing, and are equal on every machine and in every release."""
    return int.from_bytes(blake2b(text_key(content).encode(errors="surrogatepass"), digest_size=8).digest())
