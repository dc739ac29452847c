"""The flags that several commands share: which model to load, and how to read a user's file."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jeva.config import validate

if TYPE_CHECKING:
    from jeva.data.user_data import UserData

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="An export's folder, a run's folder or a hub id.")
]
Device = Annotated[
    str | None, typer.Option("--device", metavar="NAME", help="Default: a GPU if there is one.")
]
Dtype = Annotated[
    str | None, typer.Option("--dtype", metavar="NAME", help="float32, bfloat16, float16 or auto.")
]
Truncate = Annotated[bool, typer.Option("--truncate", help="Cut over-long texts instead of refusing them.")]
Memory = Annotated[Path | None, typer.Option("--memory", metavar="FILE", help="Precomputed options to load.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already at --out.")]

Rate = Annotated[
    float | None, typer.Option("--rate", metavar="N", help="The most requests a minute. Default: no limit.")
]
MaxRequests = Annotated[
    int | None, typer.Option("--max-requests", metavar="N", help="A hard cap on requests, with retries.")
]
DeferBelow = Annotated[
    float,
    typer.Option(
        "--defer-below", metavar="P", min=0, max=1, help="A cascade sends on an answer less likely than this."
    ),
]

FILE_HELP = "A table, records, plain text, another tool's export, a folder or a hub id; - is standard input."


def _flag(name: str, metavar: str, help_text: str, kind: Any = str | None) -> Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=help_text, show_default=False)
    default = False if kind is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


_FLAGS = [
    _flag(
        "text_column",
        "NAME",
        "The column with the request, or a path such as data.text. Repeat it to use several.",
        list[str] | None,
    ),
    _flag(
        "label_column", "NAME", "The column with the answer. Repeat it for a question each.", list[str] | None
    ),
    _flag("kind", "COLUMN=TYPE", "Make a label column a choice, a noul, a score or tags.", list[str] | None),
    _flag("levels", "COLUMN=A,B,C", "A label column's levels, lowest first.", list[str] | None),
    _flag("label_separator", "TEXT", "What joins several labels in a cell, or none."),
    _flag(
        "blank_labels",
        "MEANING",
        "A row with no label: none if no label applies, or skip if it is not labelled yet.",
    ),
    _flag(
        "options",
        "FILE",
        "The options and their definitions: a table, a mapping, a list or tool JSON. Repeatable.",
        list[str] | None,
    ),
    _flag(
        "add_options",
        "FILE",
        "More options, or examples for them, beside those that the model has. Repeatable.",
        list[str] | None,
    ),
    _flag("none_label", "LABEL", "The label of rows that no option fits."),
    _flag("group_column", "NAME", "Rows that share its value stay on one side of the validation split."),
    _flag("question", "TEXT", "What is asked about each row."),
    _flag("split", "NAME", "The split of a hub data set or BEIR folder. Default: train."),
    _flag("sheet", "NAME", "The sheet of a workbook."),
    _flag("encoding", "NAME", "The file's encoding, such as cp1251."),
    _flag("delimiter", "CHAR", "What separates cells: a character, or tab."),
    _flag("header_line", "N", "The line with the column names; 0 if there is none.", int | None),
    _flag("skip_bad_rows", "", "Warn about each bad row and go on without it.", bool),
]


def reads_file(command: Callable[..., None]) -> Callable[..., None]:
    """Add to a command those of the flags that it does not declare itself. `reading_flags` collects them."""
    own = signature(command).parameters

    @wraps(command)
    def with_flags(**values: Any) -> None:
        command(**{name: values[name] for name in own})

    parameters = [*own.values(), *(flag for flag in _FLAGS if flag.name not in own)]
    with_flags.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def reading_flags(context: typer.Context) -> dict[str, Any]:
    """The reading flags that were passed, by field name."""
    given = {flag.name: context.params[flag.name] for flag in _FLAGS}
    return {
        name: value
        for name, value in given.items()
        if value is not None and value is not False and value != ()
    }


def user_data(file: str, context: typer.Context) -> "UserData":
    from jeva.data.user_data import UserData

    return validate(UserData, reading_flags(context) | {"file": file}, "flags")
