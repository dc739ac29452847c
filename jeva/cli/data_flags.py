"""The flags that say how to read a user's file. Each fills the `UserData` field of the same name."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from jeva.settings import validate

if TYPE_CHECKING:
    from jeva.data.user_data import UserData

FILE_HELP = "A table, records, plain text, a BEIR folder or a hub id; - is standard input."


def _flag(name: str, metavar: str, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text, show_default=False)


TextColumn = Annotated[
    list[str] | None, _flag("--text-column", "NAME", "The column with the request. Repeat it to use several.")
]
LabelColumn = Annotated[str | None, _flag("--label-column", "NAME", "The column with the right option.")]
Options = Annotated[
    str | None,
    _flag("--options", "FILE", "The options and their definitions: a table, a mapping, a list or tool JSON."),
]
NoneLabel = Annotated[str | None, _flag("--none-label", "LABEL", "The label of rows that no option fits.")]
QuestionText = Annotated[str | None, _flag("--question", "TEXT", "What is asked about each row.")]
Split = Annotated[
    str | None, _flag("--split", "NAME", "The split of a hub data set or BEIR folder. Default: train.")
]
Sheet = Annotated[str | None, _flag("--sheet", "NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, _flag("--encoding", "NAME", "The file's encoding, such as cp1251.")]
Delimiter = Annotated[str | None, _flag("--delimiter", "CHAR", "What separates cells: a character, or tab.")]
HeaderLine = Annotated[
    int | None, _flag("--header-line", "N", "The line with the column names; 0 if there is none.")
]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Warn about each bad row and go on without it.")
]


def user_data(file: object, context: typer.Context) -> "UserData":
    """Settings for `file` from whichever of these flags the running command has."""
    from jeva.data.user_data import UserData

    given = {name: value for name, value in context.params.items() if value is not None}
    flags = {name: given[name] for name in UserData.model_fields if name in given}
    return validate(UserData, {**flags, "file": str(file)}, "flags")
