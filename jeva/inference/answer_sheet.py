"""The user's own columns, with the answers beside them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jeva.data.sheets import write_sheet
from jeva.data.user_data import LoadedData
from jeva.decisions import Answer, ChoiceAnswer, NoulAnswer, Response


def write_answers(path: Path, data: LoadedData, responses: Iterable[Response], none_label: str) -> None:
    """A skipped row keeps its place, with no answers, unless its cells could not be told apart."""
    answered = [
        {
            f"{name}_{part}": value
            for name, answer in response.answers.items()
            for part, value in _cells(answer, none_label).items()
        }
        for response in responses
    ]
    if data.table:
        by_number = dict(zip(data.row_numbers, answered, strict=True))
        header, rows = (
            data.table.columns,
            [(cells, by_number.get(number, {})) for number, cells in data.table.rows],
        )
    else:
        header = ["id", "state"]
        rows = [
            ([record.id, record.state], cells) for record, cells in zip(data.records, answered, strict=True)
        ]
    added = list(dict.fromkeys(column for cells in answered for column in cells))
    write_sheet(
        path,
        [*header, *(_unused(column, header) for column in added)],
        ([*own, *map(cells.get, added)] for own, cells in rows),
    )


def _cells(answer: Answer, none_label: str) -> dict[str, Any]:
    cells: dict[str, Any]
    if isinstance(answer, NoulAnswer):
        cells = {
            "answer": "yes" if answer.noul > 0.5 else "no",
            "probability": max(answer.noul, 1 - answer.noul),
        }
    elif isinstance(answer, ChoiceAnswer) and answer.choice is None:
        cells = {"answer": none_label, "probability": answer.null_probability}
    elif isinstance(answer, ChoiceAnswer):
        cells = {"answer": answer.choice, "probability": answer.probabilities[str(answer.choice)]}
    else:
        level = max(answer.probabilities, key=answer.probabilities.__getitem__)
        cells = {
            "answer": answer.legend[level],
            "probability": answer.probabilities[level],
            "score": answer.score,
        }
    return {part: round(value, 4) if isinstance(value, float) else value for part, value in cells.items()}


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"new_{name}", taken) if name in taken else name
