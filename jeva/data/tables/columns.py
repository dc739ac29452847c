"""Which columns of a table hold the text, the label and the id."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import ID_NAMES, LABEL_NAMES, TEXT_NAMES, Table, cell_text, column_key
from jeva.errors import JevaError, excerpt, suggestion

_SAMPLE_ROWS = 500
_VERDICTS = {"correct", "corrected", "right", "true", "actual", "real", "final", "reviewed", "expected"}
_NOT_LABELS = {
    "id",
    "code",
    "text",
    "name",
    "description",
    "answer",
    "probability",
    "score",
}  # as a last word
_PROSE_WORDS = 3
_PROSE_CHARACTERS = 12  # for scripts that put no spaces between words


@dataclass(frozen=True)
class Columns:
    """Positions in a row. `text` has the keys of an object state, and `labels` the headers."""

    text: dict[str, int]
    labels: dict[str, int]
    id: int | None


class ColumnFinder:
    """Takes a column by the user's flag, else by its name, else by being the only one that could be it."""

    def __init__(self, table: Table, log: ReadLog) -> None:
        self.table, self.log = table, log
        self.keys = [column_key(name) for name in table.columns]
        self.taken: set[int] = set()
        self.has_known_name = any(
            not self._holds_own_name(position)
            for position in self._named({*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES})
        )

    def find(self, text_flags: Sequence[str], label_flags: Sequence[str], *, guess_label: bool) -> Columns:
        """Without `guess_label`, a label column that is not plain to see is left alone."""
        self.has_known_name |= bool(text_flags or label_flags)
        text = {name: self._flagged(name, "--text-column") for name in text_flags}
        flagged = [self._flagged(name, "--label-column") for name in label_flags]
        label = next(iter(flagged), None)
        identifier = next((found[0] for name in ID_NAMES if (found := self._named({name}))), None)
        if identifier is not None:
            self.taken.add(identifier)
        if label is None:
            label = self._named_label(guess_label)
        if not text:
            position = self._text()
            text = {self.table.columns[position]: position}
        if label is None and guess_label:
            label = self._unnamed_label()
        positions = flagged or ([] if label is None else [label])
        columns = Columns(
            text, {self.table.columns[position]: position for position in positions}, identifier
        )
        if len(columns.labels) < len(positions):
            raise JevaError(f"{self.log.name}: two label columns have one name. Rename one of them.")
        self._describe(columns)
        return columns

    def _flagged(self, name: str, flag: str) -> int:
        names = self.table.columns
        found = [index for index, column in enumerate(names) if column == name]
        found = found or [index for index, key in enumerate(self.keys) if key == column_key(name)]
        if not found and name in (positions := [str(index + 1) for index in range(len(names))]):
            found = [positions.index(name)]
        if not found:
            raise JevaError(f"{self.log.name}: {flag}: no column is {name!r}. {suggestion(name, names)}")
        if found[0] in self.taken:
            raise JevaError(f"{self.log.name}: {flag}: the column {name!r} is named twice in the flags.")
        return self._only(found, f"be {name!r}", f"{flag} and its position, counted from 1")

    def _named(self, names: Collection[str]) -> list[int]:
        return [index for index, key in enumerate(self.keys) if key in names and index not in self.taken]

    def _only(self, positions: list[int], role: str, flag: str) -> int:
        if len(positions) > 1:
            raise JevaError(
                f"{self.log.name}: several columns could {role}: {self._list(positions)}. Choose with {flag}."
            )
        self.taken.add(positions[0])
        return positions[0]

    def _named_label(self, must_choose: bool) -> int | None:
        found = (
            self._named({"label text", "label name"}) or self._named({"label"}) or self._named(LABEL_NAMES)
        )
        found += self._rivals(found[0]) if len(found) == 1 else []
        if not found or (len(found) > 1 and not must_choose):
            return None
        return self._only(found, "hold the label", "--label-column")

    def _rivals(self, label: int) -> list[int]:
        """Columns such as `correct team`, which call a label right, or hold some of its values."""
        own = self._values(label)
        return [
            index
            for index in self._unused()
            if index != label
            and len(words := re.findall(r"\w+", self.keys[index])) > 1
            and not LABEL_NAMES.isdisjoint(words)
            and words[-1] not in _NOT_LABELS
            and (values := self._values(index)) != own
            and not (_VERDICTS.isdisjoint(words) and set(values).isdisjoint(own))
        ]

    def _text(self) -> int:
        found = self._named({"text"}) or self._named(TEXT_NAMES)
        if not found:
            unnamed = self._unused()
            found = [index for index in unnamed if self._is_prose(index)] or unnamed
            if len(found) == 1:
                self._check_is_name(found[0])
        if not found:
            raise self._missing("text", "--text-column")
        return self._only(found, "hold the text", "--text-column, repeated if you want several")

    def _unnamed_label(self) -> int | None:
        found = [index for index in self._unused() if self.keys[index] not in TEXT_NAMES]
        found = [index for index in found if self._repeats(index)] or found
        if not found:
            return None
        self._check_is_name(found[0])
        position = self._only(found, "hold the label", "--label-column")
        if len(self.table.columns) > 2:
            self.log.warn(f"Took {self._list(found)} as the label. If that is wrong, pass --label-column.")
        return position

    def _values(self, position: int) -> list[str]:
        stride = max(1, len(self.table.rows) // _SAMPLE_ROWS)
        return [text for _, cells in self.table.rows[::stride] if (text := cell_text(cells[position]))]

    def _unused(self) -> list[int]:
        return [index for index in range(len(self.keys)) if index not in self.taken and self._values(index)]

    def _repeats(self, position: int) -> bool:
        values = [text for _, cells in self.table.rows if (text := cell_text(cells[position]))]
        return 1 < len(set(values)) < len(values)

    def _is_prose(self, position: int) -> bool:
        values = self._values(position)
        return 2 * sum(map(reads_as_prose, values)) > len(values) and 2 * len(set(values)) > len(values)

    def _holds_own_name(self, position: int) -> bool:
        return any(cells[position] == self.table.columns[position] for _, cells in self.table.rows)

    def _check_is_name(self, position: int) -> None:
        """In a file with no header, the first row would be lost as one."""
        name = self.table.columns[position]
        if self.has_known_name or name == str(position + 1):
            return
        if len(self.table.columns) == 1:
            self.log.warn(f"Took {excerpt(name)} as the header. If it is a row, pass --header-line 0.")
        if reads_as_prose(name) or self._holds_own_name(position):
            raise JevaError(
                f"{self.log.name}: {excerpt(name)} looks like data, not a column name. "
                "Add a header such as text,label, or pass --header-line 0. "
                "If it is a name, pass --text-column."
            )

    def _missing(self, role: str, flag: str) -> JevaError:
        everything = self._list(range(len(self.keys)))
        return JevaError(f"{self.log.name}: found no {role} column among {everything}. Pass {flag}.")

    def missing_label(self) -> JevaError:
        return self._missing("label", "--label-column")

    def _list(self, positions: Collection[int]) -> str:
        return ", ".join(excerpt(self.table.columns[position]) for position in positions)

    def _describe(self, columns: Columns) -> None:
        roles = {
            "Text": list(columns.text.values()),
            "Label": list(columns.labels.values()),
            "Id": [] if columns.id is None else [columns.id],
            "Not used": self._unused(),
        }
        self.log.notes += [f"{role}: {self._list(found)}." for role, found in roles.items() if found]


def reads_as_prose(text: str) -> bool:
    if not any(character.isalpha() for character in text[:100]):
        return False
    has_wide_script = any(character >= "\u0e00" for character in text[:100])
    return len(text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS or (
        has_wide_script and len(text) >= _PROSE_CHARACTERS
    )
