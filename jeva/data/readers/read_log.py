"""What has been read from one file, and everything that its owner should be told."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from jeva.errors import JevaError, raise_problems
from jeva.terminal import printable

logger = logging.getLogger(__name__)

# Keyed by line number, which is what a message or an id shows.
Rows = list[tuple[int, Any]]


@dataclass
class ReadLog:
    """Readers collect bad rows here and carry on, so that one run reports them all."""

    name: str
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    _faults: list[tuple[int, str]] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def warn(self, note: str) -> None:
        """A note about a guess or an omission, which is shown even where notes are not."""
        self.notes.append(note)
        logger.warning("%s", printable(f"{self.name}: {note}"))

    def reject(self, number: int, reason: str) -> None:
        self._faults.append((number, reason))

    @contextmanager
    def checking(self, number: int, field_name: str | None = None) -> Iterator[None]:
        """A JevaError raised inside becomes a problem of this row."""
        try:
            yield
        except JevaError as error:
            self.reject(number, f"{field_name}: {error}" if field_name else str(error))

    @property
    def problems(self) -> list[str]:
        return [printable(f"{self.unit} {number}: {reason}") for number, reason in sorted(self._faults)]

    @property
    def bad_rows(self) -> set[int]:
        return {number for number, _ in self._faults}

    def forgive_problems(self) -> None:
        for problem in self.problems:
            self.warn(f"Skipped {problem}")
        self._faults.clear()

    def raise_problems(self) -> None:
        raise_problems(self.name, self.problems)
