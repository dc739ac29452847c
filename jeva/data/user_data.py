"""Any file that a user brings, as records."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator

from jeva.config import Location, Locations, Settings, Texts, validate
from jeva.data.formats import beir
from jeva.data.formats.class_folders import read_class_folders
from jeva.data.formats.contents import FRAME_NAME, Frame, read_file, read_frame
from jeva.data.formats.decision_log import is_decision_log, read_decision_log
from jeva.data.formats.delimited import begins_with_a_sentence, names_in_header
from jeva.data.formats.files import STANDARD_INPUT, ReadLog, Rows, display_name, locate
from jeva.data.formats.grid import (
    LABEL_NAMES,
    TEXT_NAMES,
    Layout,
    Table,
    cell_text,
    column_key,
    table_from_grid,
    table_from_lines,
    table_from_objects,
)
from jeva.data.formats.hub import is_hub_id, read_hub
from jeva.data.formats.json_rows import read_json_rows
from jeva.data.formats.rasa import read_rasa
from jeva.data.formats.records import are_records, parse_records
from jeva.data.groups import GROUP_KEY, by_column
from jeva.data.tables.annotations import read_export
from jeva.data.tables.columns import ColumnFinder, Columns
from jeva.data.tables.marks import with_indicators_joined
from jeva.data.tables.options import OptionList, read_options
from jeva.data.tables.paths import with_paths
from jeva.data.tables.questions import ColumnTypes, TableQuestions, TableSchema, labelled_question
from jeva.data.tables.records import records_from_table
from jeva.data.tables.traces import (
    Traces,
    read_traces,
    records_from_traces,
    replies_as_table,
    trace_column,
    with_listed_tools,
)
from jeva.decisions import Question, Record, Tags
from jeva.decisions.conversations import messages_in
from jeva.errors import JevaError, excerpt, raise_problems

DEFAULT_SPLIT = "train"
NO_SCHEMA, NO_COLUMNS = TableSchema(), Columns({}, {}, None)
_TABLE_FLAGS = (
    "text_column",
    "label_column",
    "kind",
    "levels",
    "label_separator",
    "blank_labels",
    "options",
    "add_options",
    "none_label",
)

# Whether a file must have gold, may go without but must have it right, or is only being asked.
GoldUse = Literal["required", "checked", "unused"]


class UserData(Settings):
    """A file and how to read it. Each field has a flag of the same name."""

    file: Location
    """A table, records, another tool's export, a folder or a hub id."""
    text_column: Texts = Field(default_factory=list)
    """The column with the text, or a path into one. Several make the state an object."""
    label_column: Texts = Field(default_factory=list)
    """The column with the label. Several make a question each."""
    kind: Texts = Field(default_factory=list)
    """`COLUMN=choice`, `COLUMN=noul`, `COLUMN=score` or `COLUMN=tags`."""
    levels: Texts = Field(default_factory=list)
    """`COLUMN=low,medium,high` makes that column a Score."""
    label_separator: str | None = Field(default=None, min_length=1)
    """What joins several labels in a cell, or `none`. By default it is found, or asked for."""
    blank_labels: Literal["none", "skip"] | None = None
    """What a row with no label means: `none` if no label applies, `skip` if it is not labelled yet."""
    options: Locations = Field(default_factory=list)
    """Files of options and their definitions."""
    add_options: Locations = Field(default_factory=list)
    """Files of options or examples to add to those that the model has."""
    none_label: str | None = None
    """The label of rows that no option fits."""
    group_column: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Rows that share its value stay on one side of the validation split. A trace's rows always do."""
    question: str | None = None
    """What is asked about each row."""
    split: str | None = None
    """The split of a hub data set or a BEIR folder. By default, `train`."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The encoding of a file that is neither Unicode nor Windows-1252."""
    delimiter: str | None = None
    """One character, or `tab`. By default it is detected."""
    header_line: int | None = Field(default=None, ge=0)
    """The line with the column names, or 0 if there is none. By default it is detected."""
    skip_bad_rows: bool = False
    """Warn about each bad row and go on without it."""

    _rows: Rows | None = PrivateAttr(default=None)  # a frame's, in place of the file's

    def holding(self, frame: Frame) -> Self:
        copy = self.model_copy(update={"file": FRAME_NAME})
        copy._rows = read_frame(frame)
        return copy

    @property
    def inputs(self) -> list[Path | int]:
        """Every file that is read. Standard input is its descriptor."""
        names = [self.file, *self.options, *self.add_options]
        return [0 if name == STANDARD_INPUT else locate(name) for name in names]

    @property
    def holds_no_rows(self) -> bool:
        return self._rows == []

    @field_validator("label_column", mode="before")
    @classmethod
    def _null_is_no_column(cls, names: object) -> object:
        return [] if names is None else names

    @field_validator("kind", "levels", mode="before")
    @classmethod
    def _from_mapping(cls, settings: object) -> object:
        """As in {"priority": ["low", "high"]}."""
        if not isinstance(settings, Mapping):
            return settings
        texts = (value if isinstance(value, list | tuple) else [value] for value in settings.values())
        return [f"{name}={','.join(map(str, text))}" for name, text in zip(settings, texts, strict=True)]

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", "\\t"):
            return "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '" \r\n'):
            raise ValueError("expected tab, or one character other than a quote, a space or a line end")
        return delimiter


@dataclass
class LoadedData:
    """`places` has one entry a record. `questions` are those all share, unless records bring their own."""

    records: list[Record]
    places: list[str]
    questions: Mapping[str, Question] | None
    notes: list[str]
    problems: list[str] = field(default_factory=list)
    table: Table | None = None  # if the records were made from one
    row_numbers: list[int] = field(default_factory=list)  # of each record
    label_columns: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    objects: Rows = field(default_factory=list)  # the rows as they were read, where they are no table
    groups: Sequence[str] = ()  # of each record, if some must stay on one side of a split
    has_traces: bool = False
    tools: dict[str, Any] = field(default_factory=dict)  # the JSON of the options that are tools, by label

    def to_dicts(self) -> Iterator[dict[str, Any]]:
        for index, record in enumerate(self.records):
            yield record.to_dict() | ({GROUP_KEY: self.groups[index]} if self.groups else {})


def user_data_from(source: str | Path | Frame, flags: Mapping[str, Any]) -> UserData:
    """For the Python interface, which takes a frame wherever it takes a file."""
    if isinstance(source, str | Path):
        return validate(UserData, {**flags, "file": source}, "data")
    return validate(UserData, {**flags, "file": FRAME_NAME}, "data").holding(source)


def load_user_data(
    settings: UserData, schema: TableSchema = NO_SCHEMA, *, need_gold: bool = True
) -> LoadedData:
    """Read any supported input, or raise one error that lists every bad row.

    Without `need_gold`, labels may be absent, blank or unknown.
    """
    data = inspect_user_data(settings, schema, "required" if need_gold else "unused")
    raise_problems(display_name(settings.file), data.problems)
    return data


def inspect_user_data(
    settings: UserData, schema: TableSchema = NO_SCHEMA, gold: GoldUse = "checked"
) -> LoadedData:
    """The sound rows, with the others listed in `problems`. Raises only if no row can be read."""
    if [settings.file, *settings.options, *settings.add_options].count(STANDARD_INPUT) > 1:
        raise JevaError("The rows and --options cannot both come from standard input.")
    if _is_beir(settings.file):
        return _load_beir(settings)
    log = ReadLog(display_name(settings.file))
    is_asked = bool(schema.questions or settings.options)
    content = _read(settings, log, allow_plain_text=is_asked and gold != "required")
    rows = content if isinstance(content, list) else _json_cells(content)

    shared = table = traces = asked = None
    columns = NO_COLUMNS
    if is_decision_log(rows):
        _refuse(settings, "is a decision log, which brings its own questions", *_TABLE_FLAGS, "question")
        present = schema.questions or schema.continued
        numbered = read_decision_log(rows, log, present, need_gold=gold == "required")
    elif are_records(rows):
        _refuse(settings, "holds records, which bring their own questions", *_TABLE_FLAGS, "question")
        numbered = parse_records(rows, log)
        if gold == "required" and numbered and not any(record.gold for _, record in numbered):
            raise JevaError(f'{log.name}: no record has gold. Add "gold": {{QUESTION: {{"label": ...}}}}.')
    else:
        table = content if isinstance(content, Table) else _as_table(content, log)
        asked = _asked(settings, schema, log)
        if gold != "unused" and (traces := _traces_in(table, settings, schema, log)):
            asked = with_listed_tools(asked, traces)
            shared, numbered = _ask_traces(traces, settings, asked, log)
        else:
            table, settings = _plain_table(table, settings, schema, gold, log)
            shared, numbered, columns = (
                _ask_table(table, settings, asked, gold, log) if table.rows else (None, [], columns)
            )
    numbers = [number for number, _ in numbered]
    groups = by_column(table or rows, numbers, settings.group_column, log)
    groups = groups or (traces.groups(numbers) if traces else [])
    if settings.skip_bad_rows and numbered:
        log.forgive_problems()
    if not numbered and not log.problems:
        raise JevaError(f"{log.name} has no rows of data.")
    return LoadedData(
        [record for _, record in numbered],
        list(map(log.place, numbers)),
        shared,
        log.notes,
        log.problems,
        table,
        numbers,
        list(columns.labels),
        list(columns.text),
        [] if table else rows,
        groups,
        traces is not None,
        asked.tools if asked else {},
    )


def has_splits(file: str) -> bool:
    return _is_beir(file) or _is_on_hub(file)


def _is_beir(file: str) -> bool:
    parts = ("qrels", "corpus.jsonl", "corpus.jsonl.gz")
    return _is_folder(file) and any(os.path.lexists(locate(file) / name) for name in parts)


def _is_folder(file: str) -> bool:
    return file != STANDARD_INPUT and os.path.isdir(locate(file))  # noqa: PTH112 (Path.is_dir can raise)


def _is_on_hub(file: str) -> bool:
    return is_hub_id(file) and not os.path.lexists(locate(file))


def _refuse(settings: UserData, reason: str, *fields: str) -> None:
    if given := [
        f"--{name.replace('_', '-')}" for name in fields if getattr(settings, name) not in (None, [])
    ]:
        raise JevaError(f"{display_name(settings.file)} {reason}. Leave out {' and '.join(given)}.")


def _load_beir(settings: UserData) -> LoadedData:
    splits = beir.beir_splits(locate(settings.file))
    _refuse(settings, "is a BEIR folder, whose options are its corpus", *_TABLE_FLAGS, "group_column")
    split = settings.split or (splits[0] if len(splits) == 1 else DEFAULT_SPLIT)
    if split not in splits:
        raise JevaError(
            f"{settings.file} has no split {split!r}. Pass --split with one of: {', '.join(splits)}."
        )
    records = beir.read_beir(settings.file, split, settings.question or beir.DEFAULT_QUESTION)
    places = [f"{settings.file}, query {record.id}" for record in records]
    return LoadedData(records, places, records[0].questions, [f"Format: BEIR folder, split {split}."])


def _read(settings: UserData, log: ReadLog, allow_plain_text: bool) -> Table | Rows:
    if settings._rows is not None:
        log.unit = "row"
        return settings._rows
    if _is_on_hub(settings.file):
        return read_hub(settings.file, settings.split or DEFAULT_SPLIT, log)
    is_there = settings.file == STANDARD_INPUT or os.path.lexists(locate(settings.file))
    if is_there:  # of an absent file, its reader has the better message
        _refuse(settings, "has no splits: only hub data sets and BEIR folders do", "split")
    if _is_folder(settings.file):
        return read_class_folders(locate(settings.file), log, settings.encoding)
    text_names = _header_keys(settings.text_column) or TEXT_NAMES
    label_names = _header_keys(settings.label_column) or LABEL_NAMES
    layout = Layout(
        settings.encoding, settings.delimiter, settings.sheet, settings.header_line, (text_names, label_names)
    )
    is_table = settings.delimiter or settings.label_column or settings.header_line is not None

    def is_list(text: str) -> bool:
        has_tabs = 2 * text.count("\t") > text.count("\n") + 1
        if not allow_plain_text or is_table or has_tabs:
            return False
        names, first_line = names_in_header(text, layout), excerpt(text.strip().partition("\n")[0])
        if names == 1 and begins_with_a_sentence(text):
            log.warn(f"Took {first_line} as a request. If it is a header, pass --header-line 1.")
            return True
        if names == 1 and " " in first_line:
            log.warn(f"Took {first_line} as a header. If it is a request, give the rows as JSON Lines.")
        return not names

    match read_file(settings.file, log, layout, is_list, allow_yaml=True):
        case "cells", grid:
            return table_from_grid(grid, log, layout)
        case "lines", lines:
            return table_from_lines(lines, log)
        case "json", text:
            return read_json_rows(text, log)
        case "yaml", text:
            return read_rasa(text, log)
        case contents:  # objects are not yet a table, because they may be records
            return contents.value


def _header_keys(names: Sequence[str]) -> set[str]:
    """A name may be a path, of which the header has only the first step."""
    return {column_key(part) for name in names for part in (name, name.partition(".")[0])}


def _plain_table(
    table: Table, settings: UserData, schema: TableSchema, gold: GoldUse, log: ReadLog
) -> tuple[Table, UserData]:
    """With paths followed and an annotation tool's export flattened, and the settings that read it."""
    names = [*(settings.text_column or schema.text_column), *settings.label_column]
    table, label_columns, unlabelled = read_export(with_paths(table, names), set(map(column_key, names)), log)
    if label_columns and not settings.label_column and (gold != "unused" or len(label_columns) == 1):
        settings = settings.model_copy(update={"label_column": list(label_columns)})
    if unlabelled and gold != "unused" and len(unlabelled) < len(table.rows):
        place = log.place(min(unlabelled))
        log.warn(f"Left out {len(unlabelled):,} rows that add no accepted label, such as {place}.")
        table = table.without(unlabelled)
    return table, settings


def _json_cells(table: Table) -> Rows:
    """A table may hold records too, with its questions and gold as JSON strings."""
    return table.as_objects() if {"state", "questions"} <= set(table.columns) else []


def _trained_columns(names: Sequence[str], table: Table, log: ReadLog) -> Sequence[str]:
    if {column_key(name) for name in names} <= {column_key(name) for name in table.columns}:
        return names
    present = set(map(column_key, table.columns))
    if len(lacking := [name for name in names if column_key(name) not in present]) < len(names):
        raise JevaError(
            f"{log.name} lacks the column {' and '.join(lacking)}, which the model reads beside its others. "
            "Add it, or name the columns to read with --text-column."
        )
    if len(names) > 1 or len(table.columns) > 1:
        log.warn(f"The model was trained on the column {' and '.join(names)}, which this table lacks.")
    return []


def _read_options(files: Sequence[str], encoding: str | None, log: ReadLog) -> OptionList | None:
    if not files:
        return None
    definitions, examples = options = read_options(files, encoding)
    defined = sum(definition is not None for definition in definitions.values())
    names = " and ".join(files)
    shown = f" {len(examples):,} have examples." if examples else ""
    log.notes.append(f"Options: {len(definitions):,} from {names}, {defined:,} of them defined.{shown}")
    return options


def _as_table(rows: Rows, log: ReadLog) -> Table:
    """A line may be a bare list of messages. A lone row's messages are no column of rows."""
    rows = [(n, {"messages": row} if isinstance(row, list) and messages_in(row) else row) for n, row in rows]
    cells = (cell for _, row in rows[:1] if isinstance(row, dict) for cell in row.values())
    return table_from_objects(rows, log, may_be_columns=not any(map(messages_in, cells)))


def _traces_in(table: Table, settings: UserData, schema: TableSchema, log: ReadLog) -> Traces | None:
    """Where neither calls nor replies can be the answers, conversations are only a table's texts."""
    known = schema.questions or schema.continued or {}
    if (position := trace_column(table, settings.text_column, settings.label_column, known)) is None:
        return None
    traces = read_traces(table, position, trial := ReadLog(log.name, log.unit))
    is_only_source = len(table.columns) == 1 or settings.label_column or settings.options
    fits_model = not (schema.questions and traces.tool_names.isdisjoint(_labels(known)))
    is_answered = fits_model if traces.tool_names else replies_as_table(traces, _labels(known))
    if not (is_only_source or is_answered):
        return None
    log.take_problems(trial)
    return traces


def _labels(questions: Mapping[str, Question]) -> set[str]:
    return {label for question in questions.values() for label in question.options}


def _ask_traces(
    traces: Traces, settings: UserData, asked: TableQuestions, log: ReadLog
) -> tuple[Mapping[str, Question] | None, list[tuple[int, Record]]]:
    if not traces.traces:
        return None, []
    if traces.tool_names:
        unused = "kind", "levels", "label_separator", "blank_labels", "none_label"
        _refuse(settings, "holds traces, whose answers are their calls", *unused)
        return records_from_traces(traces, asked, log)
    labels = {*_labels(asked.schema.questions or asked.schema.continued or {}), *asked.known_labels(None)}
    if not (table := replies_as_table(traces, labels)):
        raise JevaError(
            f"{log.name}: the conversations in {excerpt(traces.column)} call no tool, and do not end in "
            "replies that recur, as labels would. Add a label column, or list the labels in --options."
        )
    log.notes.append(f"Chats: the last reply in {excerpt(traces.column)} is the label.")
    return records_from_table(table, Columns({"text": 0}, {"reply": 1}, 2), asked, log, check_labels=True)


def _asked(settings: UserData, schema: TableSchema, log: ReadLog) -> TableQuestions:
    is_given = settings.none_label is not None
    none_label = settings.none_label if is_given else schema.none_label
    return TableQuestions(
        schema,
        settings.question,
        _read_options(settings.options, settings.encoding, log),
        _read_options(settings.add_options, settings.encoding, log),
        ColumnTypes(settings.kind, settings.levels),
        none_label and cell_text(none_label),
        is_given,
        settings.label_separator,
        settings.blank_labels,
    )


def _ask_table(
    table: Table, settings: UserData, asked: TableQuestions, gold: GoldUse, log: ReadLog
) -> tuple[Mapping[str, Question] | None, list[tuple[int, Record]], Columns]:
    """The questions, the records by row number, and the columns that were read."""
    schema = asked.schema
    known = schema.questions or {}
    lone = known.get(labelled_question(known) or "")
    if (
        schema.inspects_labels
        and not settings.label_column
        and (not known or (isinstance(lone, Tags) and len(known) == 1))
    ):
        table = with_indicators_joined(table, asked.known_labels(lone), log, is_gold=gold != "unused")
    finder = ColumnFinder(table, log, is_settled=bool(schema.begun))
    needs_labels = gold == "required" or not asked.has_options
    if needs_labels and len(table.columns) == 1:
        raise JevaError(
            f"{log.name} has a single column, so it has no labels. "
            + ("Add a label column" if gold == "required" else "Pass --options to say what to choose from")
            + ", or check --delimiter."
        )
    text_columns = settings.text_column or _trained_columns(schema.text_column, table, log)
    text_keys = set(map(column_key, text_columns)) or TEXT_NAMES
    others = [name for name in table.columns if column_key(name) not in text_keys]
    label_columns = settings.label_column or asked.columns_among(others)
    columns = finder.find(text_columns, label_columns, guess_label=needs_labels or gold == "checked")
    if not columns.labels and needs_labels:
        raise finder.missing_label()
    return *records_from_table(table, columns, asked, log, check_labels=gold != "unused"), columns
