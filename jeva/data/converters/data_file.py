"""A user's file, which a stage names as it would a source."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from jeva.data.converters.base import Converter, LeftOut, SourceReader
from jeva.data.formats.hub import HubTable, once
from jeva.data.formats.parquet import RawRow
from jeva.data.groups import by_opening, hold_out_groups
from jeva.data.holdout import hold_out_rows
from jeva.data.schedule import generator
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import Record
from jeva.errors import JevaError

VALIDATION_SHARE, MOST_VALIDATED = 0.1, 500


def is_data_file(path: Path) -> bool:
    """As against a source's YAML."""
    return path.suffix.lower() not in ("", ".yaml", ".yml")


class DataFile(Converter):
    """Its splits are `train` and `validation`. The reader's folder is the file itself."""

    def row_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        return [reader.folder]

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        splits = once(("data file", reader.folder), lambda: _read_splits(reader.folder))
        return ({"record": record} for record in splits[split])

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        return (row["record"] for row in rows)


def _read_splits(file: Path) -> dict[str, list[Record]]:
    from jeva.data.copies import copy_groups  # SciPy is slow to import, and most sources do without

    try:
        data = load_user_data(UserData(file=str(file)))
    except JevaError as error:
        raise JevaError(
            f"{error}\nA recipe's sources take no flags. If this file needs some, name the records "
            "that `jeva data convert` makes of it with them."
        ) from None
    records, rows = data.records, list(range(len(data.records)))
    count = min(MOST_VALIDATED, math.ceil(VALIDATION_SHARE * len(rows)))
    rng = generator(0, "validation rows")
    if groups := data.groups or by_opening(records):
        held_out = hold_out_groups(groups, rows, count, rng)
    else:
        held_out = hold_out_rows(records, copy_groups([record.state for record in records]), rows, count, rng)
    if not 0 < len(held_out) < len(rows):
        raise JevaError(f"{file} has too few different rows to hold any out for validation.")
    return {
        "train": [records[row] for row in rows if row not in held_out],
        "validation": [records[row] for row in sorted(held_out)],
    }
