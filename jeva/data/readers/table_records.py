"""A table's rows as records that all share the same questions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jeva.data.readers.columns import Columns
from jeva.data.readers.labels import SPREADSHEET_ERRORS, GoldReader, labels_in, usual_spellings
from jeva.data.readers.limits import check_row_length
from jeva.data.readers.names import cell_text
from jeva.data.readers.read_log import ReadLog
from jeva.data.readers.table import Table
from jeva.decisions import Choice, Content, Question, Record, parse_question
from jeva.decisions.content import check_content
from jeva.errors import JevaError, suggestion

QUESTION_NAME = "label"
DEFAULT_QUESTION = "Which option fits this request?"


@dataclass(frozen=True)
class TableQuestions:
    """What each row is asked: a model's own questions, the user's changes to them, or neither."""

    remembered: Mapping[str, Question] | None
    instructions: str | None
    options: Mapping[str, Content | None] | None
    none_label: str | None
    expects_none_rows: bool

    @property
    def has_options(self) -> bool:
        return bool(self.remembered or self.options)

    def questions(self, labels: list[str]) -> Mapping[str, Question]:
        changes: dict[str, Any] = {} if self.instructions is None else {"instructions": self.instructions}
        if self.options or not self.remembered:
            options = self.options or dict.fromkeys(usual_spellings(labels))
            changes["criteria"] = {key: options[key] for key in sorted(options) if key != self.none_label}
            if not changes["criteria"]:
                raise JevaError(
                    "No row has a label other than none, so there are no options. Pass --options."
                )
        if not self.remembered:
            default = {"type": "choice", "instructions": DEFAULT_QUESTION, "allow_null": True}
            return {QUESTION_NAME: parse_question(default | changes)}
        if not changes:
            return self.remembered
        name = labelled_question(self.remembered)
        if name is None or (self.options and not isinstance(self.remembered[name], Choice)):
            raise JevaError("--options and --question need a model that remembers one choice. Use records.")
        return {**self.remembered, name: parse_question(dict(self.remembered[name]) | changes)}


def labelled_question(questions: Mapping[str, Question]) -> str | None:
    """The question that a label column answers: the only one, or else the only Choice."""
    names = [name for name in questions if len(questions) == 1 or isinstance(questions[name], Choice)]
    return names[0] if len(names) == 1 else None


def records_from_table(
    table: Table, columns: Columns, asked: TableQuestions, log: ReadLog, *, check_labels: bool
) -> tuple[Mapping[str, Question] | None, list[tuple[int, Record]]]:
    """Without `check_labels`, a row whose label is blank or unknown is kept, and has no gold."""
    label_faults = log if check_labels else ReadLog(log.name)
    labels = _read_labels(table, columns, asked.none_label, label_faults)
    if not labels and not asked.has_options:
        if not label_faults.problems or not check_labels:
            raise JevaError(f"{log.name} has no labels to take the options from. Pass --options.")
        return None, []
    questions = asked.questions([label for row in labels.values() for label in row])
    name = labelled_question(questions)
    if name is None and labels and check_labels:
        raise JevaError(f"{log.name}: one label column cannot answer {', '.join(questions)}. Use records.")

    gold = {}
    if name is not None:
        gold_reader = GoldReader(questions[name])
        for number, row_labels in labels.items():
            with label_faults.checking(number):
                gold[number] = {name: gold_reader.read(row_labels)}
    if check_labels and labels and asked.none_label and asked.expects_none_rows and () not in labels.values():
        known = Counter(label for row in labels.values() for label in row)
        log.warn(f"No row has the --none-label {asked.none_label!r}. {suggestion(asked.none_label, known)}")

    records = []
    for number, cells in table.rows:
        with log.checking(number):
            record = Record(
                _state(cells, columns), questions, gold.get(number, {}), _id(cells, columns, number)
            )
            if record.gold or columns.label is None or not check_labels:
                records.append((number, record))
    return questions, records


def _read_labels(
    table: Table, columns: Columns, none_label: str | None, log: ReadLog
) -> dict[int, tuple[str, ...]]:
    labels = {}
    if columns.label is not None:
        for number, cells in table.rows:
            with log.checking(number, table.columns[columns.label]):
                labels[number] = labels_in(cells[columns.label], none_label)
    return labels


def _state(cells: list[Any], columns: Columns) -> Content:
    parts = {
        name: cell if isinstance(cell := cells[position], dict | list) else cell_text(cell)
        for name, position in columns.text.items()
    }
    try:
        if not any(parts.values()):
            raise JevaError("the text is blank. Fill it in, or delete the row")
        check_row_length(sum(map(len, parts.values())))
        for part in parts.values():
            if isinstance(part, str) and part in SPREADSHEET_ERRORS:
                raise JevaError(f"the text is the spreadsheet error {part}")
        return check_content(parts if len(parts) > 1 else next(iter(parts.values())))
    except JevaError as error:
        raise JevaError(f"{', '.join(parts)}: {error}") from None


def _id(cells: list[Any], columns: Columns, number: int) -> str | int:
    value = None if columns.id is None else cells[columns.id]
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    check_content(text := cell_text(value))
    return text or number
