"""From a path to bytes, and from bytes to text."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from jeva.data.readers.limits import MIB, check_size
from jeva.data.readers.read_log import ReadLog
from jeva.errors import JevaError
from jeva.settings import data_dir

STANDARD_INPUT = "-"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Nearly any bytes decode as Windows-1252. Other code pages then show as runs of accents, or as
# capitals and symbols inside a word.
_NOT_WESTERN = re.compile(
    rb"[\x80-\x9f\xa1-\xff]{4}|[a-z][\x83\x86-\x8f\x98\x9b\x9f\xa1-\xa8\xb9\xb3\xbc-\xde][a-z]"
)
_UTF8_ACCENT_OR_QUOTE = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}")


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


def decode(data: bytes, log: ReadLog, encoding: str | None = None) -> str:
    """Text in which every line ends with a line feed, whatever wrote it.

    `encoding` is for bytes that do not show their own, so one flag serves a table and its options file.
    """
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise JevaError(f"{log.name} is an old or password-protected workbook. Save it as xlsx or CSV.")
    encoding = _marked_encoding(data) or (None if _is_utf8(data) else encoding or _unmarked_utf16(data))
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        text = _decode_as_western(data, error, log, guess=encoding is None)
    except (LookupError, ValueError):
        raise JevaError(f"--encoding: {encoding!r} is not an encoding such as utf-8 or cp1251.") from None
    else:
        log.notes.append(f"Encoding: {encoding or 'utf-8'}.")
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


def _marked_encoding(data: bytes) -> str | None:
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)


def _is_utf8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _unmarked_utf16(data: bytes) -> str | None:
    """Spaces, commas and line ends put a zero in every other byte."""
    head = data[:4096].rstrip(b"\0")
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 20, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_as_western(data: bytes, error: UnicodeDecodeError, log: ReadLog, guess: bool) -> str:
    # A file with some sound UTF-8 in it is damaged or mixed, and no one code page reads it.
    if guess and not _UTF8_ACCENT_OR_QUOTE.search(data):
        text = data.decode("cp1252", "replace")
        if "\ufffd" not in text and not _NOT_WESTERN.search(data):
            log.warn("Not UTF-8, so read as Windows-1252. If accents look wrong, pass --encoding.")
            return text
    line = data.count(b"\n", 0, error.start) + 1
    raise JevaError(
        f"{log.name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding}. "
        "Save the file as UTF-8, or pass its --encoding (such as cp1252, cp1251 or shift_jis)."
    )
