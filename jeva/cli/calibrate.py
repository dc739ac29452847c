from pathlib import Path
from typing import Annotated

import typer

from jeva.cli import data_flags as flags
from jeva.cli.model_flags import Device, Dtype, Model, Overwrite, Truncate
from jeva.errors import JevaError
from jeva.terminal import print_table


@flags.reads_file
def run(
    context: typer.Context,
    model: Model,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Labelled rows that the model was not trained on.")
    ],
    false_alarm: Annotated[
        float, typer.Option(metavar="RATE", help="The share of answerable requests to answer none.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder for the calibrated copy.")],
    overwrite: Overwrite = False,
    device: Device = None,
    dtype: Dtype = None,
    truncate: Truncate = False,
) -> None:
    """Set the none threshold to a false-alarm rate that you choose."""
    from jeva.data.user_data import has_splits
    from jeva.inference.calibration import calibrate
    from jeva.metrics.intervals import proportion_interval

    settings = flags.user_data(file, context)
    if settings.split is None and has_splits(file):  # the default would be the rows that it was trained on
        raise JevaError(f"Name a held-out split of {file} with --split.")
    in_place = out.resolve() == Path(model).resolve()  # naming it twice is asking for that
    report = calibrate(
        model,
        settings,
        false_alarm,
        out,
        overwrite=overwrite or in_place,
        device=device,
        dtype=dtype,
        truncate=truncate,
    )
    counts = {
        "false alarms: answerable rows": report.false_alarms,
        "catches: rows labelled none": report.catches,
        "catches: rows with the answer removed": report.catches_when_removed,
    }
    rows = [
        [name, total, f"{none / total:.1%}", "{:.1%} to {:.1%}".format(*proportion_interval(none, total))]
        for name, (none, total) in counts.items()
        if total
    ]
    print_table(
        f"Wrote {out}. On rows that were not fitted on:", ["", "rows", "answered none", "95% interval"], rows
    )
