"""Writing CSV that a spreadsheet opens with its accents intact, and without running any cell."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jeva import escaping
from jeva.data.readers.files import locate
from jeva.data.readers.labels import as_number
from jeva.data.readers.names import cell_text
from jeva.decisions import render_content
from jeva.disk import atomic_path
from jeva.errors import JevaError


def check_destination(path: Path, source: str, *, overwrite: bool) -> None:
    """Before the work, so that none is lost."""
    if path.suffix.lower() != ".csv":
        raise JevaError(f"--out writes CSV, so {path} must end in .csv.")
    if path.is_dir() or path.resolve() == locate(source).resolve():
        raise JevaError(f"{path} is {'a folder' if path.is_dir() else 'the input'}. Choose another --out.")
    if path.exists() and not overwrite:
        raise JevaError(f"{path} exists. Pass --overwrite, or choose another --out.")


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> str:
    text = render_content(value) if isinstance(value, str | dict | list) else cell_text(value)
    is_number = isinstance(value, int | float) or (text.startswith("-") and as_number(text) is not None)
    return text if is_number else escaping.spreadsheet(text)
