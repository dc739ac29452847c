from pathlib import Path
from typing import Annotated

import typer

from jeva.cli.flags import Overwrite


def run(
    options: Annotated[
        list[str],
        typer.Option(metavar="FILE", help="Tool JSON, a table, a mapping or a list of options. Repeatable."),
    ],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="The folder to write. It may be that of --from.")
    ],
    start_from: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Keep this export's weights, and replace its options."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="ID", help="An embedding model. Default: all-MiniLM-L6-v2.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The files' encoding, such as cp1251.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a model from a catalogue of tools or other options, with no training rows."""
    from jeva.exporting.init import init

    init(options, out, start_from=start_from, encoder=encoder, overwrite=overwrite, encoding=encoding)
