import logging
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from jeva.cli import data_flags as flags
from jeva.cli.model_flags import Truncate
from jeva.errors import JevaError, Stopped

logger = logging.getLogger(__name__)

STOPPED_STATUS = 143  # as after SIGTERM, so that a script does not go on to export half a run


@flags.reads_file
def run(
    context: typer.Context,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RECIPE] [KEY=VALUE]...", help="A recipe's name or path, then overrides."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Default: checkpoints/<recipe>.")] = None,
    nproc: Annotated[int, typer.Option(min=1, help="Ranks to start on this machine.")] = 1,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and sizes, and load no weights.")
    ] = False,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Continue from a model.")
    ] = None,
    truncate: Truncate = False,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Train on your own file, with no recipe.")
    ] = None,
    holdout_options: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Keep this share of the options out of training.")
    ] = None,
) -> None:
    """Train a recipe or your own file. The same command again resumes."""
    from jeva.training.distributed.launch import launch
    from jeva.training.distributed.zero import deepspeed_config
    from jeva.training.setup.recipe_files import OWN_DATA_RECIPE, load_recipe, parse_overrides

    words = list(arguments or [])
    name = words.pop(0) if words and ("=" not in words[0] or Path(words[0]).is_file()) else None
    if name is None and data is None:
        raise JevaError(
            "Name a recipe, as in `jeva train quickstart`, or give your own file with --data FILE."
        )
    overrides: dict[str, Any] = (
        {"name": Path(data).name.partition(".")[0] or "data"} if data and not name else {}
    )
    reading = flags.user_data(data, context).model_dump(exclude_defaults=True, exclude={"file"})
    given = {f"data.{key}": value for key, value in reading.items()}
    given |= {"data.file": data, "data.holdout_options": holdout_options, "start_from": start_from}
    overrides |= {
        key: value
        for key, value in (given | {"train.truncate": truncate or None}).items()
        if value is not None
    }
    recipe = load_recipe(name or OWN_DATA_RECIPE, overrides | parse_overrides(words))

    if dry_run:
        from jeva.training.distributed.ranks import world_size
        from jeva.training.setup.dry_run import print_plan

        ranks = max(nproc, world_size())
        print_plan(recipe, ranks, deepspeed_config(recipe, ranks))
    elif nproc > 1 and "WORLD_SIZE" not in os.environ:
        deepspeed_config(recipe, nproc)  # so that a mistake in it is reported once
        raise typer.Exit(launch(context.obj, nproc))
    else:
        from jeva.training.api import run_recipe

        try:
            run_recipe(recipe, out or recipe.default_folder())
        except Stopped as stop:
            logger.info("%s", stop)
            raise typer.Exit(STOPPED_STATUS) from None
