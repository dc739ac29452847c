"""The systems of one evaluation, in order and with their names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jeva.errors import JevaError
from jeva.evaluation.specs import Spec, parse_spec


class Entrant(NamedTuple):
    """A system, before it is loaded. Only a checkpoint has a run and a step."""

    spec: Spec
    name: str
    is_model: bool
    run: str | None = None
    step: int | None = None


def line_up(
    models: Sequence[str], baselines: Sequence[str], names: Sequence[str], *, checkpoints: bool
) -> list[Entrant]:
    """The models, then the baselines. A run's checkpoints take its place, the newest first."""
    models = list(dict.fromkeys(models))
    texts = [*(f"jeva:{model}" for model in models), *baselines]
    if len(set(texts)) < len(texts):
        raise JevaError("The same system is named twice.")
    if names and not len(names) == len(set(names)) == len(texts):
        raise JevaError(f"names: give each of the {len(texts)} systems a name of its own.")
    entrants = []
    for number, (text, name) in enumerate(zip(texts, names or texts, strict=True)):
        entrant = Entrant(parse_spec(text), name, is_model=number < len(models))
        entrants += (checkpoints and entrant.is_model and _kept_checkpoints(entrant)) or [entrant]
    if checkpoints and not any(entrant.run for entrant in entrants):
        raise JevaError(
            "--checkpoints needs a --model that is a run's folder, and found none with checkpoints."
        )
    return entrants


def _kept_checkpoints(run: Entrant) -> list[Entrant]:
    from jeva.artifacts.checkpoints import checkpoint_folders, step_of  # it imports torch

    return [
        Entrant(
            parse_spec(f"jeva:{folder}"),
            f"{run.name}, step {step_of(folder)}",
            True,
            run.name,
            step_of(folder),
        )
        for folder in reversed(checkpoint_folders(Path(run.spec.location).expanduser()))
    ]
