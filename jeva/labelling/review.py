"""The sheet of rows on which a person's check helps most, and the labels that come back on it."""

import glob
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jeva.data.user_data import UserData
from jeva.decisions import Gold, Record
from jeva.decisions.content import text_hash
from jeva.errors import JevaError, excerpt
from jeva.labelling.rows import cell_of, is_by_model, read_rows
from jeva.tools.sheets import sheet_text

REVIEWED_ROWS = 50
KEY_COLUMN = "row key"


def _key(record: Record) -> str:
    """Spreadsheets change texts and numbers when they save, but leave a word alone."""
    return f"row{text_hash(record.state):016x}"


def review_sheet(rows: Sequence[Record], none_label: str | None) -> str:
    """Those that the teacher was least sure of."""
    questions = rows[0].questions
    doubted = sorted((row for row in rows if _top_probability(row) < math.inf), key=_top_probability)
    theirs = [f"teacher's {name}" for name in questions]
    return sheet_text(
        ["text", *questions, *theirs, "teacher's probability", KEY_COLUMN],
        (
            [row.state, *[""] * len(questions)]
            + [cell_of(question, row.gold.get(name), none_label) for name, question in questions.items()]
            + [round(_top_probability(row), 2), _key(row)]
            for row in doubted[:REVIEWED_ROWS]
        ),
    )


def _top_probability(row: Record) -> float:
    taught = [list((gold.probabilities or {}).values()) for gold in row.gold.values() if is_by_model(gold)]
    return min((max([*chances, 1 - sum(chances)]) for chances in taught), default=math.inf)


def with_reviews(records: Sequence[Record], out: Path, none_label: str | None) -> list[Record]:
    """With the labels that people have filled in on the review sheets beside `out`."""
    keys, questions = list(map(_key, records)), records[0].questions
    given: dict[str, dict[str, Gold]] = {key: {} for key in keys}
    for key, record in zip(keys, records, strict=True):
        given[key] |= record.gold
    for sheet in sorted(out.parent.glob(f"{glob.escape(out.stem)}.review*.csv")):
        settings = UserData(
            file=str(sheet), text_column=[KEY_COLUMN], label_column=list(questions), none_label=none_label
        )
        reviewed = read_rows(settings, questions)
        for row, place in zip(reviewed.records, reviewed.places, strict=True):
            if row.gold and row.state not in given:
                raise JevaError(f"{place}: this row is no longer in the file to label. Clear its label.")
            for name, gold in row.gold.items():
                if (other := given[str(row.state)].setdefault(name, gold)) != gold:
                    cell = excerpt(cell_of(questions[name], other, none_label))
                    raise JevaError(f"{place}: a person has labelled this row {cell} elsewhere. Clear one.")
    # A repeated text shares its label too.
    return [
        replace(record, gold=given[key] | dict(record.gold))
        for key, record in zip(keys, records, strict=True)
    ]
