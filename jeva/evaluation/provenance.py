"""What is known of each system before it is loaded: how it was trained, and what sets it apart."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import OpenedModel
from jeva.artifacts.publishing import publishable
from jeva.artifacts.run_rows import TrainingTexts
from jeva.evaluation.cache import LearntOptions, SystemCard, SystemInfo
from jeva.evaluation.settings import EvalSettings
from jeva.systems.base import digest
from jeva.systems.spec import SystemSpec, with_first_passes

INCIDENTAL = ("name", "stop", "parallel", "checkpoint", "tracking")  # keys of a recipe that change no model


class Provenance(NamedTuple):
    """What is known of a system's training. Apart from `texts`, these are fields of its card."""

    texts: TrainingTexts | None = None
    learnt: LearntOptions | None = None
    has_second_look: bool = False
    recipe: str | None = None
    seed: int | None = None
    recipe_keys: dict[str, str] | None = None


def inspect_systems(
    specs: Sequence[SystemSpec], settings: EvalSettings
) -> tuple[ModelMetadata, dict[SystemSpec, Provenance]]:
    """Checks every name. Returns the table schema that all are asked by, and every system to be asked."""
    known, origins = [], {}
    for spec in specs:
        model = spec.inspect(settings)
        known += [model.metadata] if model else []
        origins[spec.text] = _provenance(model, spec) if model else Provenance()
    asked = with_first_passes(specs, {text for text, origin in origins.items() if origin.has_second_look})
    for spec in asked:
        if spec.text not in origins:
            origins[spec.text] = _provenance(spec.open(), spec)
    asker = next((one for one in known if one.questions), known[0] if known else ModelMetadata())
    asking = ModelMetadata(questions=asker.questions, reading=asker.reading)
    return asking, {spec: origins[spec.text] for spec in asked}


def _provenance(model: "OpenedModel", spec: SystemSpec) -> Provenance:
    metadata, texts = publishable(model.metadata), TrainingTexts.of(model.origin, model.metadata)
    origin = Provenance(texts, _learnt_options(model), model.config.second_look > 0)
    if not metadata.recipe or spec.kind != "jeva":
        return origin
    recipe = {key: value for key, value in metadata.recipe.items() if key not in INCIDENTAL}
    same = [
        {key: value for key, value in recipe.items() if key != "seed"},
        metadata.step,
        metadata.file_sizes,
        model.dtype,
        spec.wrappers,
        metadata.calibration and metadata.calibration.false_alarm,
        *["first pass"] * spec.is_first_pass,
    ]
    return origin._replace(recipe=digest(same), seed=recipe["seed"], recipe_keys=dict(_dotted(recipe)))


def _learnt_options(model: "OpenedModel") -> LearntOptions | None:
    if not model.metadata.questions:
        return None
    templates = model.text_tokenizer().templates
    checksums = model.metadata.learnt_checksums(templates)
    return LearntOptions(templates=templates, checksums=checksums) if checksums else None


def _dotted(values: Any, *path: object) -> Iterator[tuple[str, str]]:
    """Each key and value, as an override would give them."""
    if isinstance(values, Mapping):
        for key, value in values.items():
            yield from _dotted(value, *path, key)
    elif values and isinstance(values, list) and isinstance(values[0], Mapping):
        yield from _dotted(dict(enumerate(values)), *path)
    else:
        is_word = isinstance(values, str) and len(values.split()) == 1 and values == values.strip()
        yield ".".join(map(str, path)), values if is_word else json.dumps(values, ensure_ascii=False)


def told_apart(cards: Sequence[SystemCard]) -> list[SystemInfo]:
    """Each trained model with its values of the recipe keys on which they do not all agree."""
    recipes = [card.recipe_keys for card in cards if card.recipe_keys]

    def differences(keys: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in keys.items() if any(one.get(key) != value for one in recipes)}

    fields = (dict(card, differences=differences(card.recipe_keys or {})) for card in cards)
    return list(map(SystemInfo.model_validate, fields))
