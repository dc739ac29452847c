"""Whether a checkpoint belongs to the run that is being asked for."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from jeva.artifacts.checkpoints import CheckpointState
from jeva.errors import raise_problems
from jeva.training.setup.recipe import Recipe, drop_removed_keys, source_key

# These change how a run is carried out, and not what it computes. Files are compared by content instead.
MAY_CHANGE = (
    "name",
    "parallel",
    "checkpoint",
    "tracking",
    "train.chunk_tokens",
    "train.kept_chunks",
    "train.checkpoint_layers",
    "data.file",
    "data.options",
    "data.add_options",
)


def check_same_run(saved: CheckpointState, wanted: CheckpointState, run: Path) -> None:
    before, now = _comparable(saved), _comparable(wanted)
    if saved.start_hash and saved.start_hash == wanted.start_hash:  # the same model, wherever it is now
        now["start_from"] = before["start_from"]
    differences = list(_differences(before, now, ""))
    if not differences:
        names = sorted(saved.data.keys() | wanted.data.keys())
        differences += [
            f"the rows of {name} have changed"
            for name in names
            if saved.data.get(name) != wanted.data.get(name)
        ]
        if saved.base_hash != wanted.base_hash:
            differences.append(f"the weights of {wanted.model.encoder} have changed")
    raise_problems(
        f"{run} holds a different run (resume it from its own recipe.yaml, or choose another --out)",
        differences,
    )


def _comparable(state: CheckpointState) -> dict[str, Any]:
    """Without folders, and parsed again, so that keys which a release added or removed do not count."""
    drop_removed_keys(stored := deepcopy(state.recipe))
    recipe = Recipe.model_validate(stored).model_dump(mode="json")
    for stage in recipe["stages"]:
        stage["sources"] = {source_key(name): weight for name, weight in stage["sources"].items()}
    recipe["validation"]["sources"] = list(map(source_key, recipe["validation"]["sources"]))
    holdout = recipe["validation"]["holdout_options"]
    recipe["validation"]["holdout_options"] = {source_key(name): part for name, part in holdout.items()}
    if Path(state.model.encoder).is_absolute():  # its weights are compared instead
        recipe["model"]["encoder"] = Path(recipe["model"]["encoder"]).name
    return recipe


def _differences(before: Any, now: Any, key: str) -> Iterator[str]:
    if key in MAY_CHANGE:
        return
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        before, now = dict(enumerate(before)), dict(enumerate(now))
    if isinstance(before, dict) and isinstance(now, dict) and list(before) == list(now):
        for part in before:
            yield from _differences(before[part], now[part], f"{key}.{part}".lstrip("."))
    elif key == "stages":
        old, new = ([stage["name"] for stage in stages] for stages in (before, now))
        yield f"stages were {old} and are now {new}"
    elif repr(before) != repr(now):  # by their text, because the order of a stage's sources matters
        yield f"{key} was {before!r} and is now {now!r}"
