"""Whether a checkpoint belongs to the run that is being asked for, and how that run goes on from it."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from jeva.artifacts.checkpoints import Checkpoint, CheckpointState, named_checkpoint, read_checkpoint
from jeva.data.schedule import apportion
from jeva.errors import JevaError, raise_problems
from jeva.training.own_data.rounds import MOST_ROUNDS
from jeva.training.recipe import Recipe, source_key

Lengths = list[tuple[str, int]]  # each stage's name and steps

# These change how a run is carried out, and not what it computes. Files are compared by content instead.
MAY_CHANGE = (
    "name",
    "stop",
    "parallel",
    "checkpoint",
    "tracking",
    "validation.max_options",
    "train.chunk_tokens",
    "train.kept_chunks",
    "train.checkpoint_layers",
    "data.file",
    "data.options",
    "data.add_options",
)


def branch_point(recipe: Recipe) -> Checkpoint | None:
    if recipe.branch_from is None:
        return None
    run, _, stage = recipe.branch_from.rpartition(":")
    checkpoint = read_checkpoint(named_checkpoint(Path(run).expanduser(), stage))
    if not checkpoint.state.is_at_stage_end:
        raise JevaError(f"A run branches at the end of a stage, and {stage!r} is none.")
    return checkpoint


def chosen_keys(asked: Recipe, resolved: dict[str, Any]) -> dict[str, Any]:
    """The keys that a run has changed, each with what its recipe gave, if anything."""
    whole, given = (
        dict(_leaves(asked.model_dump(mode="json", exclude_unset=only_given))) for only_given in (False, True)
    )
    return {key: given.get(key) for key, value in _leaves(resolved) if value != whole.get(key)}


def _leaves(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if name == "stages" or isinstance(value, dict):
            yield from _leaves(
                value if isinstance(value, dict) else dict(enumerate(value)), f"{prefix}{name}."
            )
        else:
            yield f"{prefix}{name}", value


def as_begun(asked: Recipe, begun: CheckpointState) -> Recipe:
    """With what the run chose when it began, wherever the recipe leaves it the same choice."""
    recipe, stored = asked, Recipe.model_validate(begun.recipe)
    for key, given in begun.chosen.items():
        if not (key == "stages.0.steps" and asked.stages[0].epochs):
            recipe = _with_stored(recipe, stored, key.split("."), given)
    now, then = ((Path(one.model.encoder).name, one.model.architecture) for one in (recipe, stored))
    return recipe if now == then else asked  # another run, which `check_same_run` refuses


def _with_stored(section: Any, stored: Any, path: list[str], given: Any) -> Any:
    name, *rest = path
    if isinstance(section, list):
        return [
            _with_stored(item, stored[index], rest, given)
            if str(index) == name and index < len(stored)
            else item
            for index, item in enumerate(section)
        ]
    now, then = getattr(section, name), getattr(stored, name)
    if rest:
        return section.model_copy(update={name: now and _with_stored(now, then, rest, given)})
    is_open = name not in section.model_fields_set or now in (None, given)
    return section.model_copy(update={name: then}) if is_open else section


def stage_lengths(
    recipe: Recipe, planned: Lengths, begun: CheckpointState | None, *, is_branch: bool
) -> Lengths:
    """The steps that were taken stay. A finished run may gain stages, and more steps of its last one."""
    if recipe.has_rounds and not (begun and begun.spans):
        return [(stage.name, stage.round_steps or 0) for stage in recipe.stages] * MOST_ROUNDS
    if begun is None or not (is_branch or begun.finished):
        return begun.spans if begun and begun.spans else planned
    ends = [(one.label, one.step) for one in begun.validations if one.ends_stage]
    done = [(name, end - start) for (_, start), (name, end) in pairwise([("", 0), *ends])]
    names = [name for name, _ in planned]
    if not done or not set(dict(done)) <= set(names):  # another recipe, which `check_same_run` refuses
        return planned
    last, rest = done[-1][0], planned[names.index(done[-1][0]) + 1 :]
    rest = [(name, length) for name, length in rest if is_branch or name not in dict(begun.spans)]
    if (most := recipe.train.max_steps) is None:
        is_over = is_branch or recipe.stages[names.index(last)].is_open_ended
        more = 0 if is_over else dict(planned)[last] - sum(length for name, length in done if name == last)
    elif rest and most <= begun.step:
        raise JevaError(
            f"train.max_steps is {most}, and {begun.step} steps are done, so {rest[0][0]} would get none."
        )
    elif rest:
        lengths = apportion(most - begun.step, [length or 1e-9 for _, length in rest])
        more, rest = 0, list(zip(dict(rest), lengths, strict=True))
    else:
        more = 0 if is_branch else most - begun.step
    return done + [(last, more)] * (more > 0) + rest


def check_same_run(
    saved: CheckpointState, wanted: CheckpointState, run: Path, *, is_branch: bool = False
) -> None:
    before, now = _comparable(saved), _comparable(wanted)
    if saved.start_hash and saved.start_hash == wanted.start_hash:  # the same model, wherever it is now
        now["start_from"] = before["start_from"]
    names = saved.data.keys() | wanted.data.keys()
    if is_branch or is_extension(saved, wanted):
        names = saved.data.keys() & wanted.data.keys()
        _ignore_the_future(before, now, saved, is_branch)
    differences = list(_differences(before, now, ""))
    if not differences:
        differences += [
            f"the rows of {name} have changed"
            for name in sorted(names)
            if saved.data.get(name) != wanted.data.get(name)
        ]
        if saved.base_hash != wanted.base_hash:
            differences.append(f"the weights of {wanted.model.encoder} have changed")
    heading = f"{run} holds a different run (resume it from its own recipe.yaml, or choose another --out)"
    raise_problems(
        "A branch must have its run's model and earlier stages" if is_branch else heading, differences
    )


def is_extension(saved: CheckpointState, wanted: CheckpointState) -> bool:
    return saved.finished and saved.step > 0 and sum(length for _, length in wanted.spans) > saved.step


def _ignore_the_future(
    before: dict[str, Any], now: dict[str, Any], saved: CheckpointState, is_branch: bool
) -> None:
    last = [one.label for one in saved.validations if one.ends_stage][-1]
    count = [stage["name"] for stage in before["stages"]].index(last) + 1
    for recipe in (before, now):
        recipe["stages"], recipe["train"]["max_steps"] = recipe["stages"][:count], None
        if is_branch:  # its optimiser's settings, its seed and its batches are its own from here on
            kept = {key: recipe[key] for key in ("start_from", "model", "data", "stages")}
            kept["optimizer"] = {"name": recipe["optimizer"]["name"]}
            recipe.clear()
            recipe.update(kept)
        else:
            recipe["stages"][-1] |= {"steps": None, "epochs": None}


def carried_on(saved: CheckpointState, wanted: CheckpointState, *, is_branch: bool) -> CheckpointState:
    """The saved place in the wanted run."""
    changes = {key: getattr(wanted, key) for key in ("recipe", "model", "tokenizer", "spans")}
    if is_branch or is_extension(saved, wanted):
        is_done = sum(length for _, length in wanted.spans) == saved.step
        changes |= {"finished": False, "data": wanted.data, "metadata": wanted.metadata}
        if is_done:
            raise JevaError("The recipe has no stage after the one that it branches at.")
    return saved.model_copy(update=changes, deep=True)


def _comparable(state: CheckpointState) -> dict[str, Any]:
    """Without folders, and parsed again, so that keys which a release added do not count."""
    recipe = Recipe.model_validate(state.recipe).model_dump(mode="json")
    for stage in recipe["stages"]:
        stage["sources"] = {source_key(name): weight for name, weight in stage["sources"].items()}
    recipe["validation"]["sources"] = list(map(source_key, recipe["validation"]["sources"]))
    recipe["branch_from"] = recipe["branch_from"] and source_key(recipe["branch_from"])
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
