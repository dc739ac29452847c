"""Any file that a user brings, as records."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass

from jeva.data.readers.files import decode, display_name, read_bytes
from jeva.data.readers.json_rows import looks_like_json, read_json_rows
from jeva.data.readers.reading import Reading
from jeva.data.readers.records import parse_records
from jeva.decisions import Choice, Gold, Question, Record
from jeva.settings import Settings


class UserData(Settings):
    file: str
    text_column: list[str] = []
    label_column: str | None = None
    options: str | None = None
    none_label: str | None = None
    question: str | None = None
    split: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None


@dataclass
class LoadedData:
    records: list[Record]
    places: list[str]
    questions: Mapping[str, Question] | None
    notes: list[str]


def load_user_data(
    settings: UserData, *, questions: Mapping[str, Question] | None = None, need_gold: bool = True
) -> LoadedData:
    """So far: records, and a clean CSV file whose first columns are the text and the label."""
    reading = Reading(display_name(settings.file))
    text = decode(read_bytes(settings.file), reading)
    if looks_like_json(text):
        numbered = parse_records(read_json_rows(text, reading), reading)
        reading.raise_problems()
        return LoadedData([r for _, r in numbered], [reading.place(n) for n, _ in numbered], None, [])
    rows = list(csv.reader(io.StringIO(text)))[1:]
    criteria = dict.fromkeys(sorted({row[1] for row in rows}))
    questions = questions or {
        "label": Choice(instructions="Which option fits this request?", criteria=criteria, allow_null=True)
    }
    name = next(iter(questions))
    records = [Record(row[0].strip(), questions, {name: Gold((row[1],))}, n) for n, row in enumerate(rows, 2)]
    return LoadedData(records, [reading.place(n + 2) for n in range(len(rows))], questions, reading.notes)
