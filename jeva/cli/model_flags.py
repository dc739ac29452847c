"""The arguments that say which model to load, and how."""

from pathlib import Path
from typing import Annotated

import typer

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
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an export that is already at --out.")]
