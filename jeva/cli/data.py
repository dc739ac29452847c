"""`jeva data`: see how a file is read, or print it as records."""

import json
import sys
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from jeva.cli import audit, check_sources, fetch
from jeva.cli import data_flags as flags
from jeva.cli.command import Command
from jeva.errors import JevaError, raise_problems
from jeva.terminal import discard_output

if TYPE_CHECKING:
    from jeva.artifacts.opening import OpenedModel
    from jeva.data.check import Preview
    from jeva.data.user_data import LoadedData

app = typer.Typer(help="Check, convert and fetch data.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[str, typer.Argument(metavar="FILE", help=flags.FILE_HELP, show_default=False)]


@app.command(cls=Command)
@flags.reads_file
def check(
    context: typer.Context,
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="An evaluation file to search for the same texts.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Use this model's tokenizer, limits, question and columns."),
    ] = None,
) -> None:
    """Show how FILE is read: labels, lengths, duplicates and bad rows. It takes a source or a recipe too."""
    if sources := check_sources.named_by(file):
        if (
            against
            or model
            or flags.user_data(file, context).model_dump(exclude_defaults=True, exclude={"file"})
        ):
            raise JevaError(f"{file} is a source or a recipe, so only --json applies to it.")
        check_sources.run(file, sources, as_json=as_json)
        return

    from jeva.data.check import check_file
    from jeva.data.check_display import print_report
    from jeva.data.readers.files import display_name

    saved = None
    if model:
        from jeva.artifacts.opening import open_model

        saved = open_model(model)
    report = check_file(
        flags.user_data(file, context),
        partial(_load_preview, saved),
        questions=saved.metadata.remembered_questions() if saved else None,
        usual=saved.metadata.reading if saved else None,
        against=against,
    )
    if as_json:
        _write_lines([json.dumps(report, indent=2, ensure_ascii=False)])
    else:
        print_report(report)
    if report["problems"]:
        raise JevaError(
            f"{display_name(file)} has problems ({len(report['problems']):,}); the report lists them."
        )


def _load_preview(model: "OpenedModel | None", data: "LoadedData") -> "Preview":
    from jeva.inference.texts import TextPreview

    # Training on rows that all share one question leaves that question out of the text.
    return TextPreview(model, reads_question=len(data.questions or ()) != 1)


app.command("audit", cls=Command)(audit.run)


@app.command(cls=Command)
@flags.reads_file
def convert(
    context: typer.Context,
    file: File,
) -> None:
    """Print FILE as records, one JSON object a line."""
    from jeva.data.readers.files import display_name
    from jeva.data.user_data import inspect_user_data

    data = inspect_user_data(flags.user_data(file, context))
    raise_problems(display_name(file), data.problems)
    _write_lines(json.dumps(record.to_dict(), ensure_ascii=False) for record in data.records)


app.command("fetch", cls=Command)(fetch.run)


def _write_lines(lines: Iterable[str]) -> None:
    """As UTF-8, whatever the locale."""
    try:
        for line in lines:
            sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has what it wants
        discard_output()
