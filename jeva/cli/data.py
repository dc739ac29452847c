"""`jeva data`: check, audit, convert and fetch."""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jeva.cli import flags as flags
from jeva.cli.command import Command
from jeva.cli.flags import Device
from jeva.config import preset_names, read_yaml
from jeva.errors import JevaError, excerpt, first_missing, raise_problems, suggestion
from jeva.terminal import discard_output, print_table

if TYPE_CHECKING:
    from jeva.artifacts.opening import OpenedModel
    from jeva.data.user_data import LoadedData
    from jeva.tools.check import Preview

if TYPE_CHECKING:
    from jeva.data.converters.base import Split

    Wanted = dict[str, list[Split] | None]

app = typer.Typer(help="Check, convert and fetch data.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[str, typer.Argument(metavar="FILE", help=flags.FILE_HELP, show_default=False)]

SHOWN = 10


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
    if sources := named_by(file):
        if (
            against
            or model
            or flags.user_data(file, context).model_dump(exclude_defaults=True, exclude={"file"})
        ):
            raise JevaError(f"{file} is a source or a recipe, so only --json applies to it.")
        _print_source_reports(file, sources, as_json=as_json)
        return

    from jeva.data.formats.files import display_name
    from jeva.tools.check import check_file
    from jeva.tools.check_display import print_report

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
    from jeva.tools.check import TextPreview

    # Training on rows that all share one question leaves that question out of the text.
    return TextPreview(model, reads_question=len(data.questions or ()) != 1)


@app.command("audit", cls=Command)
@flags.reads_file
def audit_file(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help=flags.FILE_HELP)],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write all doubtful rows here.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
    encoder: Annotated[
        str | None, typer.Option(metavar="ID", help="The text encoder. Default: all-MiniLM-L6-v2.")
    ] = None,
    device: Device = None,
) -> None:
    """List the rows most likely to be mislabelled, and the options that are confused most."""
    from jeva.data.user_data import load_user_data
    from jeva.decisions import render_content
    from jeva.model.config import ModelConfig
    from jeva.tools.audit import audit, confused_pairs
    from jeva.tools.sheets import check_sheet_destination, write_sheet

    if out:
        check_sheet_destination(out, file, overwrite=overwrite)
    settings = flags.user_data(file, context)
    judged = audit(load_user_data(settings), encoder or ModelConfig().encoder, device)

    def named(label: str | None) -> str:
        return (settings.none_label or "(none)") if label is None else label

    header = [
        "id",
        "text",
        "question",
        "label",
        "suggested",
        "label_probability",
        "suggested_probability",
        "place",
    ]
    rows = [
        [
            *(
                doubt.id,
                render_content(doubt.state),
                doubt.question,
                named(doubt.label),
                named(doubt.suggested),
            ),
            *(
                round(float(doubt.label_probability), 3),
                round(float(doubt.suggested_probability), 3),
                doubt.place,
            ),
        ]
        for doubt in judged
        if doubt.is_doubtful
    ]
    if out:
        write_sheet(out, header, rows)
    print_table(
        f"For {len(rows):,} of {len(judged):,} labels, another is likelier. The most doubtful:",
        header[:5],
        ([row[0], excerpt(str(row[1])), *row[2:5]] for row in rows[:SHOWN]),
    )
    pairs = confused_pairs(judged).most_common(SHOWN)
    print_table(
        "Confused most",
        ["question", "option", "option", "rows"],
        ([question, *sorted(map(named, pair)), count] for (question, pair), count in pairs),
    )
    print(f"\nWrote {out}." if out else "\n--out FILE.csv writes them all.")


@app.command(cls=Command)
@flags.reads_file
def convert(
    context: typer.Context,
    file: File,
) -> None:
    """Print FILE as records, one JSON object a line."""
    from jeva.data.formats.files import display_name
    from jeva.data.user_data import inspect_user_data

    data = inspect_user_data(flags.user_data(file, context))
    raise_problems(display_name(file), data.problems)
    _write_lines(json.dumps(record.to_dict(), ensure_ascii=False) for record in data.records)


@app.command("fetch", cls=Command)
def fetch_named(name: Annotated[str, typer.Argument(metavar="RECIPE_SUITE_OR_SOURCE")]) -> None:
    """Put a source, or all that a recipe or suite reads, under JEVA_DATA_DIR, for offline machines."""
    from jeva.config import preset_names, read_yaml
    from jeva.evaluation.api import suite_needs
    from jeva.tools.fetch import fetch
    from jeva.training.setup.recipe import OWN_SOURCE, load_recipe

    is_suite_file = Path(name).is_file() and not {"stages", "extends"} & read_yaml(Path(name)).keys()
    # A recipe may have its source's name, and then it covers the source too.
    is_source = name in preset_names("data_pipelines") and name not in preset_names("configs")
    if is_suite_file or is_source or name in ("all", *preset_names("eval")):
        fetch(suite_needs(name), [])
    else:
        recipe = load_recipe(name)
        model = (
            (recipe.start_from, None) if recipe.start_from else (recipe.model.encoder, recipe.model.revision)
        )
        fetch(
            [source for source in recipe.sources + recipe.validation.sources if source != OWN_SOURCE], [model]
        )


def _write_lines(lines: Iterable[str]) -> None:
    """As UTF-8, whatever the locale."""
    try:
        for line in lines:
            sys.stdout.buffer.write(line.encode(errors="backslashreplace") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has what it wants
        discard_output()


def named_by(name: str) -> "Wanted | None":
    """The sources and their splits, or None for a data file. A file goes before a built-in name."""
    path = Path(name)
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    if path.is_file() and not is_yaml:
        return None
    keys = read_yaml(path).keys() if is_yaml else set()
    if "converter" in keys or name in preset_names("data_pipelines"):
        return {name: None}
    if {"stages", "extends"} & keys or name in preset_names("configs"):
        from jeva.training.setup.recipe import load_recipe

        recipe = load_recipe(name)
        if recipe.data and not recipe.splits_read:
            raise JevaError(f"{name} reads only a file. Check that: jeva data check {recipe.data.file}")
        # Those that are only validated may be absent from a run.
        return {source: splits for source, splits in recipe.splits_read.items() if source in recipe.sources}
    is_bare_word = not path.exists() and name == path.stem
    known = [*preset_names("data_pipelines"), *preset_names("configs")]
    if is_bare_word and get_close_matches(name, known):
        raise JevaError(f"No file, source or recipe is named {name!r}. {suggestion(name, known)}")
    return None


def _print_source_reports(name: str, wanted: "Wanted", *, as_json: bool) -> None:
    from jeva.data.sources import check_sources

    reports = list(check_sources(wanted))
    if as_json:
        print(json.dumps([asdict(report) for report in reports], indent=2))
    else:
        rows = (
            [
                report.name,
                split,
                f"{figures['records']:,}",
                f"{figures['questions']:,}",
                " to ".join(f"{count:,}" for count in dict.fromkeys(figures["options"])),
                ", ".join(f"{count:,} ({reason})" for reason, count in figures["left_out"].items()),
            ]
            for report in reports
            for split, figures in report.splits.items()
        )
        print_table(name, ["source", "split", "records", "questions", "options", "left out"], rows)
    raise_problems(
        name, [fault for report in reports for fault in (*first_missing(report.missing), *report.unreadable)]
    )
