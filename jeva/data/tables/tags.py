"""Telling when a table has several labels a row: in lists, in joined cells or in indicator columns."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import ID_NAMES, LABEL_NAMES, TEXT_NAMES, Table, cell_text, column_key
from jeva.data.tables.labels import TRUTH, as_number
from jeva.errors import JevaError, excerpt

SEPARATORS = ("\n", ";", "|", "#", ",")
NO_SEPARATOR = "none"
MOSTLY = 2 / 3
LONGEST_NAME = 8  # pieces

MARKS = TRUTH | {"x": "true", "✓": "true", "": "false"}
_RANGE = re.compile(r"\[-?[\d.]+, ?-?[\d.]+\]")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


@dataclass(frozen=True)
class Splitter:
    """From a cell to its labels. A known option stays whole, though it holds a separator."""

    separators: Sequence[str] = ()
    known: Collection[str] = ()
    is_listed: bool = False  # whether `known` is in the user's own order, as a model's labels are not

    def __call__(self, cell: Any) -> list[Any]:
        if (items := _as_list(cell)) is not None and cell_text(cell) not in self.known:
            return self._marked(items) if _is_vector(items, self.known) else items
        if not self.separators:
            return [cell] if cell_text(cell) else []
        pieces = re.split(f"({'|'.join(map(re.escape, self.separators))})", cell_text(cell))
        labels, start = [], 0
        while start < len(pieces):
            ends = range(min(len(pieces), start + 2 * LONGEST_NAME - 1), start + 1, -2)
            end = next((end for end in ends if "".join(pieces[start:end]).strip() in self.known), start + 1)
            labels.append("".join(pieces[start:end]).strip())
            start = end + 1
        return list(filter(None, labels))

    def _marked(self, marks: list[Any]) -> list[str]:
        if len(marks) != len(self.known) or not self.is_listed:
            raise JevaError(f"these are {len(marks)} marks. Name their labels, in order, with --options")
        return [label for label, mark in zip(self.known, marks, strict=True) if _mark(mark) == "true"]


def _mark(cell: Any) -> str | None:
    return MARKS.get(unicodedata.normalize("NFKC", cell_text(cell)).lower())


def _is_vector(items: list[Any], known: Collection[str]) -> bool:
    """As [1, 0, 1] is. [0, 1] may be two labels."""
    texts = [cell_text(item) for item in items]
    if len(texts) < 2 or not set(texts) <= {"0", "1", "0.0", "1.0", "true", "false"}:
        return False
    return len(set(texts)) < len(texts) or bool(known and not set(texts) <= set(known))


def _as_list(cell: Any) -> list[Any] | None:
    """A list, or the text that Python, NumPy or JSON would write for one."""
    if isinstance(cell, list):
        return cell
    if not (isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(text))
    if quoted := _QUOTED.findall(text) if text[1:].lstrip().startswith(("'", '"')) else []:
        return [single or double for single, double in quoted]
    inner = text[1:-1]
    is_numbers = all(as_number(word) is not None for word in inner.split())
    return inner.split() if is_numbers else [item.strip() for item in inner.split(",")]


def find_splitter(
    cells: Sequence[Any], labels: Sequence[str], separator: str | None, *, is_certain: bool
) -> Splitter | None:
    """None for a column with one label a row. With `is_certain`, it is known to have several."""
    known = dict.fromkeys(labels)
    if separator == NO_SEPARATOR:
        return Splitter((), known) if is_certain else None
    if separator:
        return Splitter([separator], known)
    lists = [_as_list(cell) for cell in cells if cell_text(cell) not in known]
    texts = Counter(text for cell in cells if _as_list(cell) is None and (text := cell_text(cell)))
    if known:
        splitter = Splitter(SEPARATORS, known)
        is_joined = any(len(parts := splitter(text)) > 1 and set(parts) <= set(known) for text in texts)
    else:
        splitter = Splitter(_separators_of(texts))
        is_joined = bool(splitter.separators)
    if not (known or is_certain):
        _refuse_unclear(cells, splitter, is_joined=is_joined)
    has_several = any(items is not None and len(items) != 1 for items in lists)
    return splitter if is_certain or is_joined or has_several else None


def _one_or_several(text: str, separator: str) -> JevaError:
    return JevaError(
        f"{excerpt(text)} may be one label or several. Pass --label-separator {separator!r} or "
        f"--label-separator {NO_SEPARATOR}, or list the labels with --options."
    )


def _refuse_unclear(cells: Sequence[Any], splitter: Splitter, *, is_joined: bool) -> None:
    """Ranges look like lists. And beside a stray joined cell, blanks are more likely unlabelled rows."""
    if cells and all(isinstance(cell, str) and _RANGE.fullmatch(cell.strip()) for cell in cells):
        raise _one_or_several(cells[0], ",")
    joined = [cell for cell in cells if len(splitter(cell)) > 1] if is_joined else []
    if 0 < len(joined) < min(len(cells) / 10, sum(not cell_text(cell) for cell in cells)):
        raise _one_or_several(cell_text(joined[0]), splitter.separators[0])


def _separators_of(texts: Counter[str]) -> list[str]:
    """Those that join labels which also stand alone, or in another place."""
    doubts = []
    for separator in SEPARATORS:
        split = {text: [*filter(None, map(str.strip, text.split(separator)))] for text in texts}
        if not (joined := {text: parts for text, parts in split.items() if len(parts) > 1}):
            continue
        is_first: dict[str, set[bool]] = defaultdict(set)
        for parts in split.values():
            for place, part in enumerate(parts):
                is_first[part] |= {True, False} if len(parts) == 1 else {place == 0}
        free = {part for part, places in is_first.items() if len(places) == 2}
        uses = [part in free for parts in joined.values() for part in parts]
        is_decimal = all(as_number(text.replace(",", ".")) is not None for text in joined)
        if sum(uses) >= MOSTLY * len(uses) and not is_decimal:
            _refuse_cut_names(split, texts, free, separator)
            pieces = Counter[str]()
            for text, parts in split.items():
                pieces.update(dict.fromkeys(parts, texts[text]))
            return [separator, *_separators_of(pieces)]
        recurs = Counter(part for parts in joined.values() for part in parts)
        if any(uses) or min(recurs.values()) > 1:
            doubts.append((max(joined, key=lambda text: len(free & set(joined[text]))), separator))
    if doubts:
        raise _one_or_several(*doubts[0])
    return []


def _refuse_cut_names(
    split: dict[str, list[str]], rows: Counter[str], free: set[str], separator: str
) -> None:
    """Two pieces that only ever follow each other are probably one name."""
    alone, together = Counter[str](), Counter[tuple[str, str]]()
    for text, parts in split.items():
        alone.update(dict.fromkeys(parts, rows[text]))
        together.update(dict.fromkeys(pairwise(parts), rows[text]))
    for (first, second), count in together.items():
        if second not in free and 1 < count == alone[first] == alone[second]:
            raise JevaError(
                f"{excerpt(first)} and {excerpt(second)} may be one label or two. "
                f"List the labels with --options, or pass --label-separator {separator!r}."
            )


def with_indicators_joined(table: Table, known: Collection[str], log: ReadLog, *, is_gold: bool) -> Table:
    """Columns of marks become one column of lists, unless another column could be the label."""
    keys = [column_key(name) for name in table.columns]
    option_of = {column_key(label): label for label in known}
    names = {
        position: option_of.get(key, table.columns[position])
        for position, key in enumerate(keys)
        if (key in option_of if known else key not in ID_NAMES and _holds_marks(table, position))
    }
    rest = [position for position in range(len(keys)) if position not in names]
    if len(names) < 2 or not rest or any(keys[position] in LABEL_NAMES for position in rest):
        return table
    if not known and any(_holds_classes(table, position) for position in rest):
        return table
    if is_gold and (lacking := set(known) - set(names.values())):
        raise JevaError(f"{log.name} has columns of marks, but none for the label {excerpt(min(lacking))}.")
    log.notes.append(f"Labels: {len(names)} columns of marks, from {excerpt(next(iter(names.values())))} on.")
    rows = []
    for number, cells in table.rows:
        for position in (position for position in names if _mark(cells[position]) is None):
            log.reject(
                number, f"{names[position]}: expected 1 or 0, not {excerpt(cell_text(cells[position]))}"
            )
        marked = [name for position, name in names.items() if _mark(cells[position]) == "true"]
        rows.append((number, [*(cells[position] for position in rest), marked]))
    return Table([*(table.columns[position] for position in rest), "labels"], rows)


def _holds_marks(table: Table, position: int) -> bool:
    """A few stray cells are reported, and do not hide a label."""
    marks = Counter(_mark(cells[position]) for _, cells in table.rows if cell_text(cells[position]))
    return marks.total() > 0 and marks[None] <= min(max(1, marks.total() // 20), marks.total() // 3)


def _holds_classes(table: Table, position: int) -> bool:
    values = [text for _, cells in table.rows if (text := cell_text(cells[position]))]
    return column_key(table.columns[position]) not in TEXT_NAMES and 1 < len(set(values)) <= len(values) / 2
