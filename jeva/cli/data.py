"""`jeva data`: check, audit, convert and fetch."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jeva.cli import flags
from jeva.config import kind_of, preset_names
from jeva.errors import JevaError, excerpt, first_missing, raise_problems, suggestion
from jeva.terminal import discard_output, print_table

if TYPE_CHECKING:
    from jeva.data.converters.base import Split

SHOWN_DOUBTS = 10

app = typer.Typer(help="Check, convert and fetch data.", no_args_is_help=True, rich_markup_mode=None)
File = Annotated[str, typer.Argument(metavar="FILE", help=flags.FILE_HELP, show_default=False)]


@app.command()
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
    from jeva.artifacts.opening import open_model
    from jeva.data.formats.files import display_name
    from jeva.inspection.check import check_file
    from jeva.inspection.check_display import print_report

    known = [*preset_names("source"), *preset_names("recipe")]
    # A file goes before a built-in name here, as it does wherever a command takes a FILE.
    if kind := kind_of(f"./{file}" if file in known and Path(file).is_file() else file, "source", "recipe"):
        if against or model or flags.reading_flags(context):
            raise JevaError(f"{file} is a source or a recipe, so only --json applies to it.")
        _check_sources(file, is_recipe=kind == "recipe", as_json=as_json)
        return
    if file == Path(file).stem and get_close_matches(file, known) and not Path(file).exists():
        raise JevaError(f"No file, source or recipe is named {file!r}. {suggestion(file, known)}")

    report = check_file(flags.user_data(file, context), open_model(model) if model else None, against)
    if as_json:
        _write_lines([json.dumps(report, indent=2, ensure_ascii=False)])
    else:
        print_report(report)
    if problems := report["problems"]:
        raise JevaError(f"{display_name(file)} has problems ({len(problems):,}); the report lists them.")


def _check_sources(name: str, *, is_recipe: bool, as_json: bool) -> None:
    from jeva.data.sources import check_sources
    from jeva.inspection.check_display import print_source_reports

    wanted: Mapping[str, Sequence[Split] | None] = {name: None}
    if is_recipe:
        from jeva.training.recipe import load_recipe

        recipe = load_recipe(name)
        if recipe.data and not recipe.splits_read:
            raise JevaError(f"{name} reads only a file. Check that: jeva data check {recipe.data.file}")
        # Those that are only validated may be absent from a run.
        wanted = {source: splits for source, splits in recipe.splits_read.items() if source in recipe.sources}
    reports = list(check_sources(wanted))
    if as_json:
        print(json.dumps([asdict(report) for report in reports], indent=2))
    else:
        print_source_reports(name, reports)
    raise_problems(
        name, [fault for report in reports for fault in (*first_missing(report.missing), *report.unreadable)]
    )


@app.command()
@flags.reads_file
def audit(
    context: typer.Context,
    file: File,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write all doubtful rows here.")
    ] = None,
    overwrite: flags.Overwrite = False,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The text encoder. By default, one for the texts' language."),
    ] = None,
    device: flags.Device = None,
) -> None:
    """List the rows most likely to be mislabelled, and the options that are confused most."""
    from jeva.data.sheets import check_sheet_destination, write_sheet
    from jeva.data.user_data import load_user_data
    from jeva.inspection.audit import SHEET_HEADER, audit, confused_pairs, sheet_rows

    settings = flags.user_data(file, context)
    if out:
        check_sheet_destination(out, settings, overwrite=overwrite)
    judged = audit(load_user_data(settings), encoder, device)
    none_label = settings.none_label or "(none)"
    rows = sheet_rows(judged, none_label)
    if out:
        write_sheet(out, SHEET_HEADER, rows, overwrite=overwrite)
    print_table(
        f"For {len(rows):,} of {len(judged):,} labels, another is likelier. The most doubtful:",
        SHEET_HEADER[:5],
        ([row[0], excerpt(row[1]), *row[2:5]] for row in rows[:SHOWN_DOUBTS]),
    )
    print_table(
        "Confused most",
        ["question", "option", "option", "rows"],
        (
            [question, *sorted(none_label if label is None else label for label in pair), count]
            for (question, pair), count in confused_pairs(judged).most_common(SHOWN_DOUBTS)
        ),
    )
    print(f"\nWrote {out}." if out else "\n--out FILE.csv writes them all.")


@app.command()
@flags.reads_file
def convert(context: typer.Context, file: File) -> None:
    """Print FILE as records, one JSON object a line."""
    from jeva.data.formats.files import display_name
    from jeva.data.user_data import inspect_user_data

    data = inspect_user_data(flags.user_data(file, context))
    raise_problems(display_name(file), data.problems)
    _write_lines(json.dumps(row, ensure_ascii=False) for row in data.to_dicts())


@app.command()
def fetch(name: Annotated[str, typer.Argument(metavar="RECIPE_SUITE_OR_SOURCE")]) -> None:
    """Put a source, or all that a recipe or suite reads, under JEVA_DATA_DIR, for offline machines."""
    from jeva.artifacts.fetch import fetch
    from jeva.evaluation.plan import suite_files, suite_sources
    from jeva.training.recipe import OWN_SOURCE, load_recipe

    if suite_files(name):
        fetch(suite_sources(name), [])
    elif kind_of(name, "recipe", "source") == "source":  # a recipe with its source's name covers it too
        fetch([name], [])
    else:
        recipe = load_recipe(name)
        model = (
            (recipe.start_from, None) if recipe.start_from else (recipe.model.encoder, recipe.model.revision)
        )
        fetch([name for name in recipe.sources + recipe.validation.sources if name != OWN_SOURCE], [model])


def _write_lines(lines: Iterable[str]) -> None:
    """As UTF-8, whatever the locale."""
    try:
        for line in lines:
            sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has what it wants
        discard_output()
