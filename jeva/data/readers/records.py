"""Record files, and the training rows of the Jeva authors."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jeva.data.readers.authors import is_authors_row, record_from_authors_row
from jeva.data.readers.files import display_name
from jeva.data.readers.json_rows import read_json_file
from jeva.data.readers.read_log import ReadLog, Rows
from jeva.decisions import Question, Record, parse_record
from jeva.errors import JevaError


def read_records(path: Path | str) -> list[Record]:
    """Read JSON or JSON Lines, gzipped or not; "-" is standard input. One error lists every bad row."""
    log = ReadLog(display_name(path))
    records = parse_records(read_json_file(path, log), log)
    log.raise_problems()
    if not records:
        raise JevaError(f"{log.name} holds no records.")
    return [record for _, record in records]


def are_records(rows: Rows) -> bool:
    """Whether the rows bring their own questions, as a table's do not."""
    return any(
        {"state", "questions"} <= row.keys() or isinstance(row.get("questions"), dict) or is_authors_row(row)
        for _, row in rows
        if isinstance(row, dict)
    )


def parse_records(rows: Iterable[tuple[int, Any]], log: ReadLog) -> list[tuple[int, Record]]:
    known_questions: dict[str, Question] = {}
    records = []
    for number, row in rows:
        with log.checking(number):
            if isinstance(row, dict) and is_authors_row(row):
                row = record_from_authors_row(row)
            records.append((number, parse_record(row, known_questions)))
    return records
