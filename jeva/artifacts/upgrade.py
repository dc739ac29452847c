"""Every migration of exports, checkpoints and stored recipes. Each is applied once, to what was just read.

It makes explicit what an earlier release left unsaid, so no other module asks which release wrote a file.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jeva.config import Schema, validate
from jeva.errors import damaged_file
from jeva.files import read_versioned_json
from jeva.model.config import MULTILINGUAL_ENCODER

Values = dict[str, Any]

FORMAT_VERSION = 4  # of exports and of checkpoints

# By section, each with the value at which it did nothing.
REMOVED_KEYS: dict[str, Values] = {
    "train": {"anchor": 0},
    "stages": {"example_rate": 0, "blend": 1, "distil": None},
}
_TEMPLATES = ("state", "option", "noul", "false_word", "true_word", "control_tokens")


def read_upgraded(schema: type[Schema], path: Path, upgrade: Callable[[Values], None]) -> Schema:
    values = read_versioned_json(path, FORMAT_VERSION)
    try:
        if values["format_version"] < FORMAT_VERSION:
            upgrade(values)
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged_file(path, error) from None
    return validate(schema, values | {"format_version": FORMAT_VERSION}, str(path))


def upgrade_recipe(values: Values) -> list[str]:
    """A run's recipe has every key, so it may hold one that has gone. Returns those that were in use."""
    _drop_courtesies(values)
    in_use = []
    for name, defaults in REMOVED_KEYS.items():
        sections = values[name] if isinstance(values.get(name), list) else [values.get(name)]
        for section in (section for section in sections if isinstance(section, dict)):
            in_use += [f"{name}: {key}" for key, off in defaults.items() if section.pop(key, off) != off]
    return in_use


def upgrade_manifest(values: Values) -> None:
    _upgrade_model(values)
    if shift := (values.get("onnx") or {}).pop("coverage_shift", 0):
        calibration = values["facts"].get("calibration") or {"rows": 0}
        values["facts"]["calibration"] = calibration | {"int8_shift": shift}


def upgrade_checkpoint(values: Values) -> None:
    _upgrade_model(values)
    upgrade_recipe(recipe := values["recipe"])
    _keep_json_states(recipe)
    chosen: Values = dict.fromkeys(_may_have_chosen(recipe))
    rules = {"source_keys": values.pop("source_keys", {}), "settled_questions": True}
    rules |= {"retires_options": False, "screens_rows": False}
    if values["format_version"] == 1:  # a source's whole path seeded its batches
        names = (name for stage in recipe["stages"] for name in stage["sources"])
        rules["source_keys"] = {Path(name).name: name for name in names}
    if values.pop("draws_version", 1) == 1:  # it began before format 3, which stored these keys unused
        rules |= {"groups_records": False, "inspects_labels": False, "replays": not recipe["start_from"]}
        for index, stage in enumerate(recipe["stages"]):
            chosen[f"stages.{index}.given_negatives"] = stage.get("given_negatives")
            stage["given_negatives"] = 0
        if data := recipe["data"]:
            chosen["data.split_seed"], data["split_seed"] = data.get("split_seed"), recipe["seed"]
    values |= {"chosen": chosen, "rules": rules}


def _may_have_chosen(recipe: Values) -> list[str]:
    """The keys that a run could set for itself. It did not record which of them it had."""
    keys = ["model.start", "model.pooling"]
    keys += [f"model.templates.{name}" for name in (*_TEMPLATES, "conversations")]
    if recipe["model"]["encoder"] == MULTILINGUAL_ENCODER:
        keys.append("model.encoder")
    if recipe["data"] and len(recipe["stages"]) == 1:
        keys += ["model.window_tokens", "train.batch_size", "stages.0.steps"]
    return keys


def _upgrade_model(values: Values) -> None:
    _drop_courtesies(values)
    _keep_json_states(values)
    calibration = values["facts"].get("calibration") or {}
    if calibration.get("shifts"):  # Tags' threshold may have been set to suit them
        calibration["shifts_tags"] = True


def _keep_json_states(values: Values) -> None:
    """It read messages as JSON, and did not record whether it was trained on any."""
    values["model"].setdefault("templates", {})["conversations"] = False


def _drop_courtesies(values: Values) -> None:
    model = values.get("model")
    if isinstance(model, dict) and isinstance(model.get("templates"), dict):
        model["templates"].pop("strip_courtesies", None)
