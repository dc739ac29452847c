"""Reading a file or a frame as requests to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from jeva.artifacts.opening import OpenedModel
from jeva.data.formats.contents import Frame
from jeva.data.formats.grid import column_key
from jeva.data.tables.paths import parsed
from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import LoadedData, UserData, load_user_data, user_data_from
from jeva.decisions import Question, Record
from jeva.decisions.records import BOUNDS, bounded, refuse_misplaced_only
from jeva.decisions.templates import OptionSet
from jeva.errors import JevaError, raise_problems
from jeva.inference.competence import Competence
from jeva.model.legibility import length_problems


def frame_requests(frame: Frame, schema: TableSchema, text_column: str | Sequence[str]) -> list[Record]:
    settings = user_data_from(frame, {"text_column": text_column})
    return (
        [] if settings.holds_no_rows else bounded_requests(load_user_data(settings, schema, need_gold=False))
    )


def bounded_requests(
    data: LoadedData, top_k: int | None = None, only: Sequence[str] | None = None
) -> list[Record]:
    """A row may have a `top_k` and an `only` of its own. These two apply to all."""
    unread = set(data.table.columns if data.table else ()) - {*data.text_columns, *data.label_columns}
    columns = {name: column for name in BOUNDS for column in unread if column_key(column) == column_key(name)}
    rows = dict(data.table.as_objects()) if data.table and columns else {}
    narrowed: dict[int, Mapping[str, Question]] = {}  # records go on sharing their questions
    requests, problems = [], []
    for record, place, number in zip_longest(data.records, data.places, data.row_numbers):
        own = {name: _bound(name, rows[number][column]) for name, column in columns.items()}
        try:
            refuse_misplaced_only(record.state)
            if (key := id(record.questions)) not in narrowed:
                narrowed[key] = bounded(record, only=only).questions
            requests.append(
                bounded(replace(record, questions=narrowed[key], top_k=record.top_k or top_k), **own)
            )
        except JevaError as error:
            problems.append(f"{place}: {error}")
    raise_problems("Bad request", problems)
    return requests


def _bound(name: str, cell: Any) -> Any:
    """A sheet holds both as text. A blank `only` stays, to be refused: it may mean all or none."""
    if name == "top_k" and isinstance(cell, str):
        return int(cell) if cell.isdecimal() else cell or None
    return parsed(cell)


def load_requests(saved: OpenedModel, settings: UserData, *, need_gold: bool, truncate: bool) -> LoadedData:
    """Every row that would be refused is reported before the encoder loads, so no output is half done."""
    data = load_user_data(settings, saved.metadata.table_schema(), need_gold=need_gold)
    rows = (
        (place, record.state, question, ())
        for record, place in zip(data.records, data.places, strict=True)
        for question in record.questions.values()
    )
    tokenize = saved.text_tokenizer()
    raise_problems("Over-long text", length_problems(rows, tokenize, truncate=truncate))
    competence, checked, problems = Competence(tokenize, saved.metadata), set(), []
    for record, place in zip(data.records, data.places, strict=True):
        for question in record.questions.values():
            try:
                if id(question) not in checked:
                    checked.add(id(question))
                    competence.check_question(question, OptionSet(question, tokenize.templates))
                competence.can_read(record.state, question)
            except JevaError as error:
                problems.append(f"{place}: {error}")
    raise_problems("The model cannot answer", problems)
    return data
