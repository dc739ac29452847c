"""Rows that must stay on one side of a split, as the turns of one conversation do."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from jeva.data.formats.files import ReadLog, Rows
from jeva.data.formats.grid import Table, cell_text, column_key
from jeva.data.tables.paths import with_paths
from jeva.decisions import Record
from jeva.decisions.content import text_key
from jeva.decisions.conversations import USER, as_conversation, request_text
from jeva.errors import JevaError, suggestion

GROUP_KEY = "split_group"  # under which a record keeps its group
FEWEST_OPENINGS = 5  # with fewer, they are greetings, and tell no conversation from another


def by_column(rows: Table | Rows, numbers: Sequence[int], column: str | None, log: ReadLog) -> list[str]:
    """For each of the rows `numbers`. One with a blank cell is a group of its own."""
    if isinstance(rows, Table):
        rows = with_paths(rows, [column]).as_objects() if column else []
    objects = {number: row for number, row in rows if isinstance(row, dict)}
    names = {column_key(name): name for name in {name: None for row in objects.values() for name in row}}
    if name := names.get(column_key(column or GROUP_KEY)):
        groups = {number: cell_text(objects[number].get(name)) for number in set(numbers)}
        return [groups[number] or f"{log.unit} {number}" for number in numbers]
    if column and numbers:
        hint = suggestion(column, list(names.values()))
        raise JevaError(f"{log.name}: --group-column: no column is {column!r}. {hint}")
    return []


def by_opening(records: Sequence[Record]) -> list[str]:
    """A state's first user turn tells which conversation it is from. Empty if no state has two."""
    conversations = (as_conversation(record.state) for record in records)
    openings = [
        next((turn.text for turn in own.earlier if turn.role == USER), None) if own else None
        for own in conversations
    ]
    if not any(openings):
        return []
    keys = [text_key(text or request_text(row.state)) for text, row in zip(openings, records, strict=True)]
    return keys if len(set(keys)) >= FEWEST_OPENINGS else []


def hold_out_groups(
    groups: Sequence[Hashable], indices: Sequence[int], count: int, rng: np.random.Generator
) -> set[int]:
    """Whole groups, until there are `count` rows. Training keeps at least half."""
    rows_of = defaultdict(list)
    for index in indices:
        rows_of[groups[index]].append(index)
    members, held_out = list(rows_of.values()), set[int]()
    for position in rng.permutation(len(members)):
        if len(held_out) < count and 2 * (len(held_out) + len(members[position])) <= len(indices):
            held_out.update(members[position])
    return held_out
