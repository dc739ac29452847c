"""The rows to label, the labels that people have given, and the files that the labelled rows go into."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jeva import markup
from jeva.config import read_yaml
from jeva.data.formats.grid import LABEL_NAMES, cell_text, column_key
from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import LoadedData, UserData, load_user_data
from jeva.decisions import Choice, Gold, Question, Record, Score, parse_question, render_content
from jeva.decisions.content import text_key
from jeva.errors import JevaError, excerpt, raise_problems
from jeva.tools.sheets import sheet_text

BY_MODEL, BY_PERSON = "model", "person"


def read_questions(path: Path) -> dict[str, Question]:
    questions = {}
    for name, values in read_yaml(path).items():  # JSON is YAML
        try:
            questions[str(name)] = parse_question(values)
        except JevaError as error:
            raise JevaError(f"{path}: {name}: {error}") from None
    return questions


def read_rows(settings: UserData, questions: Mapping[str, Question] | None) -> LoadedData:
    """Any gold that they have is a person's. A blank cell is a row to label."""
    schema = TableSchema(questions, named_columns=bool(questions))
    data = load_user_data(settings, schema, need_gold=False)
    if data.table is None or not data.questions:
        return data
    keys = {column_key(name): name for name in data.table.columns}
    columns = settings.label_column or [keys[key] for key in keys if key in map(column_key, data.questions)]
    if not columns and len(data.questions) == 1:
        columns = [keys[key] for key in keys if key in LABEL_NAMES][:1]
    if columns:
        data = load_user_data(settings.model_copy(update={"label_column": columns}), schema, need_gold=False)
        _refuse_unknown_labels(
            data, [data.table.columns.index(keys[column_key(name)]) for name in columns] if data.table else []
        )
    if questions or settings.none_label is not None:
        return data
    # Without a name for it, none is no answer that the teacher can give.
    asked = {
        name: one.model_copy(update={"allow_null": False}) for name, one in (data.questions or {}).items()
    }
    return replace(
        data, questions=asked, records=[replace(record, questions=asked) for record in data.records]
    )


def _refuse_unknown_labels(data: LoadedData, positions: Sequence[int]) -> None:
    """Or the teacher would overrule a person who misspelt one."""
    cells = dict(data.table.rows if data.table else ())
    problems = []
    for record, number, place in zip(data.records, data.row_numbers, data.places, strict=True):
        if len(filled := [text for at in positions if (text := cell_text(cells[number][at]))]) > len(
            record.gold
        ):
            problems.append(
                f"{place}: {excerpt(', '.join(filled))} is not among the answers. Correct it, or clear it."
            )
    raise_problems("A person's label cannot be read", problems)


def with_reviews(records: Sequence[Record], sheets: Sequence[Path], none_label: str | None) -> list[Record]:
    """With the labels that people have filled in on review sheets, which name each row by its text."""
    given: dict[str, dict[str, Gold]] = {}
    questions = records[0].questions
    for sheet in sheets:
        settings = UserData(
            file=str(sheet), text_column=["text"], label_column=list(questions), none_label=none_label
        )
        for row in read_rows(settings, questions).records:
            given.setdefault(text_key(row.state), {}).update(row.gold)
    keys = (text_key(markup.spreadsheet(render_content(record.state))) for record in records)
    return [
        replace(record, gold={**record.gold, **given.get(key, {})})
        for record, key in zip(records, keys, strict=True)
    ]


def cell_of(question: Question, gold: Gold | None, none_label: str | None) -> str:
    if gold is None or not gold.labels:
        return "" if gold is None else none_label or ""
    if isinstance(question, Score):
        return render_content(question.criteria[int(gold.labels[0])])
    return gold.labels[0] if isinstance(question, Choice) else {"true": "yes", "false": "no"}[gold.labels[0]]


def as_records(rows: Sequence[Record]) -> str:
    def lines() -> Iterator[str]:
        for row in rows:
            values = row.to_dict()
            for name, gold in row.gold.items():
                values["gold"][name]["labelled_by"] = _labeller(gold)
            yield json.dumps(values, ensure_ascii=False) + "\n"

    return "".join(lines())


def as_sheet(rows: Sequence[Record], none_label: str | None) -> str:
    questions = rows[0].questions
    return sheet_text(
        ["id", "text", *questions, "labelled_by"],
        (
            [
                row.id,
                row.state,
                *(cell_of(question, row.gold.get(name), none_label) for name, question in questions.items()),
                " and ".join(sorted(set(map(_labeller, row.gold.values())))),
            ]
            for row in rows
        ),
    )


def _labeller(gold: Gold) -> str:
    return BY_MODEL if gold.teacher and gold.teacher.is_gold else BY_PERSON
