"""Reading a thing once while a run's data is loaded, and anew at any other time."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_known: ContextVar[dict[Hashable, Any] | None] = ContextVar("known", default=None)


@contextmanager
def reading_once() -> Iterator[dict[Hashable, Any]]:
    """Yields what has been read so far, by key. An inner block shares the outer one's."""
    known = outer if (outer := _known.get()) is not None else {}
    token = _known.set(known)
    try:
        yield known
    finally:
        _known.reset(token)


def once(key: Hashable, read: Callable[[], Value]) -> Value:
    with reading_once() as known:
        if key not in known:
            known[key] = read()
        return known[key]
