"""`jeva data audit`."""

from pathlib import Path
from typing import Annotated

import typer

from jeva.cli import data_flags as flags
from jeva.cli.model_flags import Device
from jeva.errors import excerpt
from jeva.terminal import print_table

SHOWN = 10


@flags.reads_file
def run(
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
    from jeva.data.sheets import check_destination, write_sheet
    from jeva.data.user_data import load_user_data
    from jeva.decisions import render_content
    from jeva.inference.audit import audit, confused_pairs
    from jeva.model.config import ModelConfig

    if out:
        check_destination(out, file, overwrite=overwrite)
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
