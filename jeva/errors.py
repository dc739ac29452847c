"""The one exception for faults that a user can mend, and helpers that find and word them."""

import sys
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

FOR_A_SMALL_INSTALL = (
    "docs/deploying.md lists what to add to an install without torch, "
    "and `pip install .` in jeva's folder brings everything."
)

Item = TypeVar("Item")
Result = TypeVar("Result")


class JevaError(ValueError):
    """Bad input or set-up. The command line prints the message and exits with status 2."""


class LimitError(JevaError):
    """Well-formed input that is too long, too large or too deep."""


class EchoedError(JevaError):
    """A fault of a run with several ranks, which the main one has already logged."""


class Stopped(KeyboardInterrupt):
    """A run was told to stop, and has saved its place."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or the first few of them."""
    names = list(known)
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def raise_problems(heading: str, problems: Sequence[str]) -> None:
    """Raise one error that lists every problem, if there are any."""
    if len(problems) == 1:
        raise JevaError(f"{heading}: {problems[0]}")
    if problems:
        raise JevaError("\n  ".join([f"{heading}: {len(problems)} problems", *problems]))


def first_missing(messages: Sequence[str]) -> list[str]:
    """One line for them all, since a source may have dozens of files."""
    return [f"{messages[0]} ({len(messages) - 1} more are missing.)"] if len(messages) > 1 else [*messages]


def excerpt(text: str, length: int = 60) -> str:
    """A user's text, quoted and short enough for a message."""
    return repr(text if len(text) <= length else text[:length] + "...")


def damaged_file(path: Path, error: Exception) -> JevaError:
    reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return JevaError(f"Cannot read {path}: {reason.rstrip('.')}. Copy the whole folder again.")


def installed(package: str) -> str | None:
    """Its version."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def missing_packages(purpose: str, packages: Iterable[str], extra: str | None = None) -> JevaError:
    """`extra` is the one that brings them, if a plain install does not."""
    remedy = (
        f"Install the extra: pip install '.[{extra}]' in jeva's folder." if extra else FOR_A_SMALL_INSTALL
    )
    return JevaError(f"{purpose} needs {', '.join(packages)}. {remedy}")


def require_packages(purpose: str, packages: Iterable[str], extra: str | None = None) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise missing_packages(purpose, missing, extra)


def isolating_failures(
    attempt: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    on_failure: Callable[[Exception], Result],
) -> list[Result]:
    """A result for each item. A batch that fails is tried again in halves, down to the items at fault."""
    if not items:
        return []
    try:
        return attempt(items)
    except Exception as error:
        if len(items) == 1:
            return [on_failure(error)]
    middle = len(items) // 2
    halves = items[:middle], items[middle:]
    return [result for half in halves for result in isolating_failures(attempt, half, on_failure)]


def is_out_of_memory(error: Exception) -> bool:
    torch = sys.modules.get("torch")  # it is never imported for an ONNX export
    return isinstance(error, (MemoryError, torch.OutOfMemoryError) if torch else MemoryError)
