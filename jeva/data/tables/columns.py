"""Which columns of a table hold the text, the label and the id."""

import random
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import ID_NAMES, LABEL_NAMES, TEXT_NAMES, Table, cell_text, column_key
from jeva.decisions.conversations import as_conversation, messages_in
from jeva.decisions.records import BOUNDS
from jeva.errors import JevaError, excerpt, suggestion

_SAMPLE_ROWS = 500
_NOT_LABELS = {"id", "code", "text", "name", "description", "answer", "probability", "score"}
_HEADINGS = {"subject", "title", "summary", "headline", "betreff", "titel", "objet", "sujet", "onderwerp"}
_HEADINGS |= {"asunto", "件名", "标题"}
# Columns of the sheets in which jeva itself has put the whole request under `text`.
_OWN_SHEETS = {"labelled by", "teacher's probability", "suggested probability"}
_PROSE_WORDS = 3
_PROSE_CHARACTERS = 12  # for scripts that put no spaces between words


@dataclass(frozen=True)
class Columns:
    """Positions in a row. `text` has the keys of an object state, and `labels` the headers."""

    text: dict[str, int]
    labels: dict[str, int]
    id: int | None
    repeats: dict[int, list[int]] = field(default_factory=dict)  # a label's further columns of one name

    def label_cell(self, cells: list[Any], position: int) -> Any:
        if not self.repeats.get(position):
            return cells[position]
        own = (cell_text(cells[index]) for index in (position, *self.repeats[position]))
        return list(dict.fromkeys(filter(None, own))) or None


class ColumnFinder:
    """Takes a column by the user's flag, else by its name, else by being the only one that could be it."""

    def __init__(self, table: Table, log: ReadLog, *, is_settled: bool = False) -> None:
        """With `is_settled`, a column of a known name is taken whatever stands beside it."""
        self.table, self.log, self.is_settled = table, log, is_settled
        self.sample = random.Random(0).sample(table.rows, min(len(table.rows), _SAMPLE_ROWS))
        self.filled = [
            at for at in range(len(table.columns)) if any(cell_text(row[at]) for _, row in table.rows)
        ]
        self.repeats: dict[int, list[int]] = {}
        self.keys = [column_key(name) for name in table.columns]
        self.taken: set[int] = set()
        self.label_keys: set[str] = set()
        self.may_ask = False
        self.has_known_name = any(
            not self._holds_own_name(position)
            for position in self._named({*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES})
        )

    def find(self, text_flags: Sequence[str], label_flags: Sequence[str], *, guess_label: bool) -> Columns:
        """Without `guess_label`, a label column that is not plain to see is left alone."""
        self.has_known_name |= bool(text_flags or label_flags)
        self.label_keys, self.may_ask = set(map(column_key, label_flags)), guess_label and not self.is_settled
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
        if not (text_flags or self.is_settled):
            if label is not None and self.may_ask:
                self._refuse_replies(min(text.values()), label)
            self._refuse_second_text(*text.values())
        positions = flagged or ([] if label is None else [label])
        columns = Columns(
            text, {self.table.columns[position]: position for position in positions}, identifier, self.repeats
        )
        if len(columns.labels) < len(positions):
            raise JevaError(f"{self.log.name}: two label columns have one name. Rename one of them.")
        self._describe(columns)
        return columns

    def _flagged(self, name: str, flag: str) -> int:
        names, is_label = self.table.columns, flag == "--label-column"
        found = [index for index, column in enumerate(names) if column == name]
        found = found or [index for index, key in enumerate(self.keys) if key == column_key(name)]
        if not found and name in (positions := [str(index + 1) for index in range(len(names))]):
            found, is_label = [positions.index(name)], False  # that column alone
        if not found:
            raise JevaError(f"{self.log.name}: {flag}: no column is {name!r}. {suggestion(name, names)}")
        if found[0] in self.taken:
            raise JevaError(f"{self.log.name}: {flag}: the column {name!r} is named twice in the flags.")
        found = self._with_repeats(found) if is_label else found
        return self._only(found, f"be {name!r}", f"{flag} and its position, counted from 1")

    def _with_repeats(self, positions: list[int]) -> list[int]:
        """Label columns of one name are one list, as Jira writes it. pandas numbers them: Labels.1."""
        repeat = re.compile(re.escape(self.table.columns[positions[0]]) + r"(\.\d+)?")
        repeats = [
            index
            for index, name in enumerate(self.table.columns)
            if index != positions[0] and index not in self.taken and repeat.fullmatch(name)
        ]
        if not self._are_one_list(positions[0], repeats):
            repeats = [at for at in repeats if self.table.columns[at] == self.table.columns[positions[0]]]
        if set(positions[1:]) <= set(repeats):
            self.repeats[positions[0]] = repeats
            self.taken.update(repeats)
        return [index for index in positions if index not in self.taken]

    def _are_one_list(self, first: int, others: list[int]) -> bool:
        """A survey has Q1 and Q1.1 too. A list's columns share their values, and no row has one twice."""
        names = self.table.columns
        others = [at for at in others if at in self.filled and names[at] != names[first]]
        if not others or any(self.keys[at] in self.label_keys for at in others):
            return not others
        rows = [[cell_text(cells[at]) for at in (first, *others)] for _, cells in self.table.rows]
        if any(row[0] and row[0] in row[1:] for row in rows):
            return False
        is_shared = bool({row[0] for row in rows} & {text for row in rows for text in row[1:] if text})
        if not is_shared and self.may_ask and not all(map(all, rows)):
            raise JevaError(
                f"{self.log.name}: {self._list(others)} may hold further labels, or answer another question. "
                f"Give the columns one name to join them, or pass --label-column {first + 1} "
                f"to read {self._list([first])} alone."
            )
        return is_shared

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
        found = found and self._with_repeats(found)
        if len(found) == 1 and not self.is_settled:
            found += [index for index in self._unused() if index != found[0] and self._qualifies_label(index)]
        if not found or (len(found) > 1 and not must_choose):
            return None
        return self._only(found, "hold the label", "--label-column")

    def _qualifies_label(self, position: int) -> bool:
        """As `correct team` does."""
        words = re.findall(r"\w+", self.keys[position])
        return len(words) > 1 and not LABEL_NAMES.isdisjoint(words) and _NOT_LABELS.isdisjoint(words)

    def _refuse_replies(self, position: int, label: int) -> None:
        """They may be what is judged, or give the answer away."""
        if any(own and own.later for own in (as_conversation(row[position]) for _, row in self.sample)):
            name = self._list([position])
            raise JevaError(
                f"{self.log.name}: the conversations in {name} go on after the last user turn. "
                f"Pass --label-column {name} to learn the assistant's calls or replies, "
                f"or --text-column {name} to read them whole and learn {self._list([label])}."
            )

    def _refuse_second_text(self, position: int) -> None:
        """A subject may hold the request, and the body only "see the screenshot"."""
        is_own = self.keys[position] == "text" and not _OWN_SHEETS.isdisjoint(self.keys)
        answers = {f"{key.partition(' probability')[0]} answer" for key in self.keys if " probability" in key}
        others = [
            index
            for index in self._unused()
            if (not _HEADINGS.isdisjoint(self.keys[index].split()) and self._varies(index))
            or (not is_own and self.keys[index] not in answers and self._is_written(index))
        ]
        if others:
            found = sorted([position, *others])
            flags = " ".join(f"--text-column {excerpt(self.table.columns[index])}" for index in found)
            raise JevaError(
                f"{self.log.name}: several columns could hold the text: {self._list(found)}. "
                f"Pass {flags} to read them together, or only one of those flags."
            )

    def _text(self) -> int:
        if "state" in (names := self.table.columns) and not BOUNDS.isdisjoint(names):  # rows of requests
            return self._only([names.index("state")], "hold the text", "--text-column")
        found = self._named({"text"}) or self._named(TEXT_NAMES)
        found = found or [at for at in conversation_columns(self.table) if at not in self.taken]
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
        position = self._only(found := self._with_repeats(found), "hold the label", "--label-column")
        if len(self.table.columns) > 2:
            self.log.warn(f"Took {self._list(found)} as the label. If that is wrong, pass --label-column.")
        return position

    def _values(self, position: int) -> list[str]:
        return [text for _, cells in self.sample if (text := cell_text(cells[position]))]

    def _unused(self) -> list[int]:
        return [index for index in self.filled if index not in self.taken]

    def _repeats(self, position: int) -> bool:
        values = [text for _, cells in self.table.rows if (text := cell_text(cells[position]))]
        return 1 < len(set(values)) < len(values)

    def _is_prose(self, position: int) -> bool:
        values = self._values(position)
        return 2 * sum(map(reads_as_prose, values)) > len(values) and self._varies(position)

    def _varies(self, position: int) -> bool:
        return 2 * len(set(values := self._values(position))) > len(values)

    def _is_written(self, position: int) -> bool:
        """Whether most rows have sentences here, as against dates or JSON."""
        written = [
            text
            for text in self._values(position)
            if reads_as_prose(text) and text[0] not in "[{" and 4 * sum(map(str.isdigit, text)) < len(text)
        ]
        return 2 * len(written) > len(self.sample) and self._varies(position)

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


def conversation_columns(table: Table) -> list[int]:
    rows = table.rows[:_SAMPLE_ROWS]
    return [at for at in range(len(table.columns)) if any(messages_in(cells[at]) for _, cells in rows)]


def reads_as_prose(text: str) -> bool:
    if not any(character.isalpha() for character in text[:100]):
        return False
    has_wide_script = any(character >= "\u0e00" for character in text[:100])
    return len(text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS or (
        has_wide_script and len(text) >= _PROSE_CHARACTERS
    )
