"""What an export may say of its origin: nothing about single rows, and none of its owner's folders."""

import re
from copy import deepcopy
from pathlib import Path, PureWindowsPath
from typing import Any

from jeva.artifacts.metadata import ModelMetadata
from jeva.config import preset_names

# Where a recipe may name a file or a folder. In a mapping, it is the keys that do.
RECIPE_PATHS = (
    *("start_from", "branch_from", "remember", "parallel.deepspeed", "stages.sources"),
    *("data.file", "data.options", "data.add_options", "validation.sources", "validation.holdout_options"),
)


def publishable(metadata: ModelMetadata) -> ModelMetadata:
    base_model = metadata.base_model if is_hub_model(metadata.base_model) else _last_part(metadata.base_model)
    recipe = deepcopy(metadata.recipe)
    if recipe:
        for key in RECIPE_PATHS:
            _shorten(recipe, key)
        recipe["model"]["encoder"] = base_model
    cards = metadata.trained_on and [
        card
        if card.get("name") in preset_names("source") or card.get("is_hub")
        else card | {"origin": _last_part(card.get("origin"))}
        for card in metadata.trained_on
    ]
    return metadata.model_copy(
        update={"base_model": base_model, "recipe": recipe, "trained_on": cards, "training_sketch": []}
    )


def is_hub_model(name: str | None) -> bool:
    """A run makes a local encoder's path absolute, so that it cannot pass for one."""
    return bool(name and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not Path(name).exists())


def _shorten(section: Any, key: str) -> None:
    first, _, rest = key.partition(".")
    for part in section if isinstance(section, list) else [section]:
        if isinstance(part, dict) and first in part:
            if rest:
                _shorten(part[first], rest)
            else:
                part[first] = _last_part(part[first])


def _last_part(value: Any) -> Any:
    if isinstance(value, dict):
        return {_last_part(name): item for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_last_part, value))
    return value and PureWindowsPath(value).name  # which knows both separators
