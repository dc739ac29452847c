"""A recipe is everything that a run needs: model, curriculum, optimiser and how to run them."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jeva.config import Settings, SettingsLoader, find_yaml, preset_names, read_yaml, takes_text, validate
from jeva.data.converters.base import Split
from jeva.data.schedule import Stage
from jeva.data.user_data import UserData
from jeva.errors import JevaError, suggestion
from jeva.model.config import ModelConfig

OWN_SOURCE = "data"  # what stages call the recipe's `data` section

Fraction = Annotated[float, Field(gt=0, lt=1)]

OWN_DATA_RECIPE = "own-data"
_YAML_IN_TEXT = r"""(?s)|null|~|"(\\.|[^"\\])*"|'(''|[^'])*'"""  # a text key takes anything else as typed


def source_key(name: str) -> str:
    """What a source's random streams are seeded by. It has no folder, so that a project can be moved."""
    return Path(name).name


class OwnData(UserData):
    """A recipe's `data` section: a user's file, and what is held out of it."""

    holdout_options: float = Field(default=0.0, ge=0, lt=1)
    validation_share: float = Field(default=0.1, gt=0, lt=1)


class ExtraLoss(Settings):
    function: str  # package.module:name, with the signature of `decision_loss`
    weight: float = 1.0


class TrainSettings(Settings):
    batch_size: PositiveInt = 64  # questions, over all ranks
    max_steps: NonNegativeInt | None = None
    group_size: PositiveInt = 1  # a source joins a batch this many questions at a time
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    truncate: bool = False
    rephrase: bool = False
    start_rows: PositiveInt = 1024  # the sample that a language model's start is fitted on
    anchor: NonNegativeFloat = 0.0
    extra_losses: list[ExtraLoss] = Field(default_factory=list)
    chunk_tokens: PositiveInt = 2048
    kept_chunks: NonNegativeInt | Literal["auto"] = 8  # a step's further chunks are recomputed
    checkpoint_layers: bool = False


class OptimizerSettings(Settings):
    name: Literal["adamw", "sgd"] = "adamw"
    encoder_rate: NonNegativeFloat | None = None  # None is 1e-3 for LoRA and 5e-5 for full tuning
    head_rate: NonNegativeFloat = 3e-4
    down_rate: NonNegativeFloat | None = None  # None is head_rate / sqrt(D)
    scalar_rate: NonNegativeFloat = 1e-2
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat | None = 1.0


class MiningSettings(Settings):
    pool_size: PositiveInt = 2048
    max_rows: PositiveInt = 20_000


class ValidationSettings(Settings):
    rows: PositiveInt = 500
    max_options: int = Field(default=256, ge=2)
    every_steps: PositiveInt | None = None
    at_start: bool = False
    calibrate: bool = True
    sources: list[str] = Field(default_factory=list)  # graded, and never trained on
    holdout_options: dict[str, Fraction] = Field(default_factory=dict)  # by source
    false_alarm: Fraction | None = None
    none_share: float | None = Field(default=None, gt=0, lt=1)  # None is that of the rows as drawn


class ParallelSettings(Settings):
    zero_stage: Literal[0, 1, 2, 3] | None = None  # None is 2 for several ranks, and no DeepSpeed for one
    deepspeed: str | None = None  # a preset in train/, or a JSON file
    timeout_minutes: PositiveFloat = 60  # how long a rank waits for the others


class CheckpointSettings(Settings):
    every_steps: PositiveInt = 200
    keep: PositiveInt = 2


class TrackingSettings(Settings):
    wandb: bool = False
    project: str = "jeva"


class Recipe(Settings):
    name: str = "jeva"
    seed: int = Field(default=0, ge=0, lt=2**63)
    start_from: str | None = None
    remember: str | None = None  # the source whose questions the model keeps; None is a run's only source
    model: ModelConfig = ModelConfig()
    data: OwnData | None = None
    stages: list[Stage] = Field(min_length=1)
    train: TrainSettings = TrainSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    mining: MiningSettings = MiningSettings()
    validation: ValidationSettings = ValidationSettings()
    parallel: ParallelSettings = ParallelSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    tracking: TrackingSettings = TrackingSettings()

    @model_validator(mode="after")
    def _stages_make_sense(self) -> Self:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("stages: each needs a name of its own")
        if self.stages[0].replay:
            raise ValueError("stages.0.replay: the first stage has nothing to replay")
        if self.data is None and OWN_SOURCE in self.sources:
            raise ValueError("this recipe trains on your own file: pass --data FILE")
        if self.data is not None and OWN_SOURCE not in self.sources:
            raise ValueError(f"data: no stage lists the source {OWN_SOURCE!r}, so the file would not be used")
        if OWN_SOURCE in (*self.validation.sources, *self.validation.holdout_options):
            raise ValueError(f"validation: for the source {OWN_SOURCE!r}, use data.holdout_options")
        for stage in self.stages:
            if stage.distil and (absent := set(stage.distil.sources) - set(self.sources)):
                raise ValueError(f"stages.{stage.name}.distil: no stage lists the source {min(absent)!r}")
        trained = set(map(source_key, self.sources))
        # A recipe that extends another and replaces its stages inherits names that it has no use for.
        known = trained | set(preset_names("data_pipelines"))
        named = {
            "validation.holdout_options": list(self.validation.holdout_options),
            "remember": [self.remember] if self.remember else [],
        }
        for key, names in named.items():
            if unknown := set(map(source_key, names)) - known:
                raise ValueError(f"{key}: no stage lists the source {min(unknown)!r}")
        if both := trained.intersection(map(source_key, self.validation.sources)):
            raise ValueError(f"validation.sources: {min(both)!r} is trained on, so it is validated already")
        return self

    def default_folder(self) -> Path:
        return Path("checkpoints") / self.name

    @property
    def has_teacher(self) -> bool:
        """Whether the run keeps a frozen copy of the starting encoder."""
        return self.train.anchor > 0 or any(stage.distil for stage in self.stages)

    @property
    def looks_back(self) -> bool:
        """Whether later steps still need the weights of step 0."""
        return self.has_teacher or any(stage.blend < 1 for stage in self.stages)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for stage in self.stages for name in stage.sources))

    @property
    def splits_read(self) -> dict[str, list[Split]]:
        """By source, apart from the user's own file."""
        trained: dict[str, list[Split]] = {
            name: ["validation", "train"] for name in self.sources if name != OWN_SOURCE
        }
        return trained | {name: ["validation"] for name in self.validation.sources}


def load_recipe(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """`overrides` maps dotted keys to values. A stage goes by its position or its name."""
    path = find_yaml(name, "configs", "recipe")
    values = _read_with_parents(path, [])
    values = {**values, "name": read_yaml(path).get("name", path.stem)}
    for key, value in (overrides or {}).items():
        _assign(values, key, deepcopy(value))
    return validate(Recipe, values, f"Recipe {name}")


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    overrides = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or not key:
            raise JevaError(f"{argument!r} is not an override. Write key=value, as in train.max_steps=100.")
        overrides[key] = _parse_value(key, text)
    return overrides


def _parse_value(key: str, text: str) -> Any:
    if key.startswith("model.templates."):  # to YAML, braces would open a mapping
        return text.replace("\\n", "\n")
    if re.fullmatch(r"0\d+", text):  # to YAML, 010 is eight
        return text
    is_list = text.startswith("[") and takes_text(Recipe, key) == "several"
    if takes_text(Recipe, key) and not (is_list or re.fullmatch(_YAML_IN_TEXT, text)):
        return text
    try:
        return yaml.load(text, SettingsLoader)
    except (yaml.YAMLError, ValueError):
        return text


def _read_with_parents(path: Path, children: list[Path]) -> dict[str, Any]:
    if path.resolve() in children:
        raise JevaError(f"{path} extends itself, through {children[-1]}.")
    values = read_yaml(path)
    _resolve_paths(values, path.parent)
    if (parent := values.pop("extends", None)) is None:
        return values
    parent_path = find_yaml(str(parent), "configs", "recipe", path.parent)
    return _merge(_read_with_parents(parent_path, [*children, path.resolve()]), values)


def _resolve_paths(values: dict[str, Any], folder: Path) -> None:
    """A file that lies beside the recipe is found from any working directory."""

    def resolved(name: Any) -> Any:
        is_beside = isinstance(name, str) and Path(name).suffix and (folder / name).is_file()
        return str((folder / name).resolve()) if is_beside else name

    for part, key in (("data", "file"), ("data", "options"), ("parallel", "deepspeed")):
        if isinstance(values.get(part), dict) and key in values[part]:
            values[part][key] = resolved(values[part][key])
    if isinstance(section := values.get("validation"), dict) and isinstance(section.get("sources"), list):
        section["sources"] = [resolved(name) for name in section["sources"]]
    for stage in values["stages"] if isinstance(values.get("stages"), list) else []:
        if isinstance(stage, dict) and isinstance(stage.get("sources"), dict):
            stage["sources"] = {resolved(name): weight for name, weight in stage["sources"].items()}


def _merge(parent: Any, child: Any) -> Any:
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    return parent | {key: _merge(parent.get(key), value) for key, value in child.items()}


def _assign(values: dict[str, Any], key: str, value: Any) -> None:
    *path, last = key.split(".")
    section: Any = values
    for part in path:
        index = _index(section, part, key)
        if isinstance(section, dict) and section.get(index) is None:
            section[index] = {}
        section = section[index]
    section[_index(section, last, key)] = value


def _index(section: Any, part: str, key: str) -> str | int:
    if isinstance(section, dict):
        return part
    if not isinstance(section, list):
        raise JevaError(f"{key}: what comes before {part!r} is a value, and has no keys.")
    names = [str(item.get("name")) for item in section if isinstance(item, dict)]
    if part in names:
        return names.index(part)
    if part.isdigit() and int(part) < len(section):
        return int(part)
    raise JevaError(
        f"{key}: the list has no item {part!r}. {suggestion(part, names or map(str, range(len(section))))}"
    )
