"""From a path to text, within limits on size, with a log of what was read."""

import gzip
import io
import logging
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from jeva.config import data_dir
from jeva.errors import JevaError, LimitError, raise_problems
from jeva.terminal import printable

logger = logging.getLogger(__name__)

# Keyed by line number, which is what a message or an id shows.
Rows = list[tuple[int, Any]]

MIB = 2**20
MAX_FILE_BYTES = 4096 * MIB
MAX_ROW_CHARACTERS = 32_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
MAX_UNPACKING_RATIO = 200
FREELY_UNPACKED_BYTES = 32 * MIB

STANDARD_INPUT = "-"

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Nearly any bytes decode as Windows-1252. Text that is something else shows as runs of accents, as
# capitals and symbols inside a word, or as the bytes of a UTF-8 accent or quote.
_GARBLED = re.compile(
    rb"[\x80-\x9f\xa1-\xff]{4}|[a-z][\x83\x86-\x8f\x98\x9b\x9f\xa1-\xa8\xb9\xb3\xbc-\xde][a-z]"
    rb"|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}"
)


@dataclass
class ReadLog:
    """Readers collect bad rows here and carry on, so that one run reports them all."""

    name: str
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    row_names: dict[int, str] = field(default_factory=dict)  # where a row's number would not find it
    _faults: list[tuple[int, str]] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.name}, {self._row(number)}"

    def _row(self, number: int) -> str:
        return f"{self.unit} {self.row_names.get(number, number)}"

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
        return [printable(f"{self._row(number)}: {reason}") for number, reason in sorted(self._faults)]

    @property
    def bad_rows(self) -> set[int]:
        return {number for number, _ in self._faults}

    def take_problems(self, other: "ReadLog") -> None:
        self._faults += other._faults

    def forgive_problems(self) -> None:
        for problem in self.problems:
            self.warn(f"Skipped {problem}")
        self._faults.clear()

    def raise_problems(self) -> None:
        raise_problems(self.name, self.problems)


def check_size(size: int, packed_size: int, name: str) -> None:
    """Refuse a file of `packed_size` bytes that turns out to hold `size`."""
    if size > MAX_FILE_BYTES:
        raise LimitError(f"{name} holds more than the limit of {MAX_FILE_BYTES // MIB:,} MiB. Split it.")
    if size > max(FREELY_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed_size):
        raise LimitError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKING_RATIO} times its size. "
            "If it is sound, save it as plain CSV or JSON Lines."
        )


def check_row_length(characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise LimitError(f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters a row")


def check_shape(name: str, rows: int, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise LimitError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    if columns > MAX_COLUMNS:
        raise LimitError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Remove unused ones.")
    if rows * columns > MAX_CELLS:
        raise LimitError(f"{name} has more than the limit of {MAX_CELLS:,} cells. Remove unused columns.")


def locate(name: Path | str) -> Path:
    """A relative path that does not exist here is also looked up under JEVA_DATA_DIR."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on "~$book.xlsx")
    folder = data_dir()
    if folder and not os.path.lexists(path) and os.path.lexists(folder / path):
        return folder / path
    return path


def display_name(name: Path | str) -> str:
    return "standard input" if name == STANDARD_INPUT else str(name)


def suffix_of(name: Path | str) -> str:
    return Path(str(name).lower().removesuffix(".gz")).suffix


def read_bytes(name: Path | str) -> bytes:
    """The contents of a file or of standard input, unpacked if they are gzip."""
    shown = display_name(name)
    try:
        if name == STANDARD_INPUT:
            data = _read_within_limits(sys.stdin.buffer, sys.maxsize, shown)
        else:
            with locate(name).open("rb") as file:
                check_size(os.fstat(file.fileno()).st_size, sys.maxsize, shown)
                data = _read_within_limits(file, sys.maxsize, shown)
    except OSError as error:
        raise JevaError(f"Cannot read {shown}: {error.strerror or error}.") from None
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _read_within_limits(gzip.GzipFile(fileobj=io.BytesIO(data)), len(data), shown)
    except (OSError, EOFError, zlib.error) as error:
        raise JevaError(f"{shown} is a damaged or incomplete gzip file: {error}.") from None


def _read_within_limits(stream: BinaryIO | gzip.GzipFile, packed_size: int, name: str) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(MIB):
        data.write(chunk)
        check_size(data.tell(), packed_size, name)
    return data.getvalue()


def decode(data: bytes, log: ReadLog, given: str | None = None) -> str:
    """Text in which every line ends with a line feed, whatever wrote it."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise JevaError(f"{log.name} is an old or password-protected workbook. Save it as xlsx or CSV.")
    try:
        candidates = [*_UNICODE, given or "cp1252"]  # one code page only, because the detector confuses them
        found = chardet.detect(
            data, max_bytes=len(data) + 1, compat_names=False, include_encodings=candidates
        )
        encoding = found["encoding"] if found["encoding"] in _UNICODE else given
        if encoding is None:
            encoding = "utf-8" if data.isascii() or _GARBLED.search(data) else "cp1252"
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise JevaError(
            f"{log.name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding}. "
            "Save the file as UTF-8, or pass its --encoding (such as cp1252, cp1251 or shift_jis)."
        ) from None
    except (LookupError, ValueError):
        raise JevaError(f"--encoding: {given!r} is not an encoding such as utf-8 or cp1251.") from None
    if encoding == "cp1252" and not given:
        log.warn("Not UTF-8, so read as Windows-1252. If accents look wrong, pass --encoding.")
    log.notes.append(f"Encoding: {encoding}.")
    text = text.rstrip("\0\x1a")  # padding, and the end mark of DOS
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise JevaError(
            f"{log.name}, line {line}: holds a NUL byte, so this is not text. "
            "Save it as CSV, xlsx, JSON Lines or Parquet, or pass its --encoding."
        )
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n")  # joined files have a mark at each seam
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # pasted with its Markdown fence
        return text[text.index("\n") : text.rindex("```")]
    return text
