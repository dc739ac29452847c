"""Content is what a state, a question or a definition is made of: a string, an object or an array."""

import json
from typing import Any

from jeva.errors import JevaError, LimitError

Content = str | dict[str, Any] | list[Any]

MAX_NESTING = 64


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
