"""A recipe is everything that a run needs: model, curriculum, optimiser and how to run them."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jeva.artifacts.upgrade import upgrade_recipe
from jeva.config import (
    Location,
    PresetOrFile,
    Settings,
    find_yaml,
    override,
    preset_names,
    read_yaml,
    validate,
    with_paths_from,
)
from jeva.data.converters.base import Split
from jeva.data.schedule import Stage
from jeva.data.user_data import UserData
from jeva.errors import JevaError
from jeva.model.config import ModelConfig

Fraction = Annotated[float, Field(gt=0, lt=1)]

OWN_DATA_RECIPE = "own-data"
OWN_SOURCE = "data"  # what stages call the recipe's `data` section


def source_key(name: str) -> str:
    """What a source's random streams are seeded by. It has no folder, so that a project can be moved."""
    return Path(name).name


class OwnData(UserData):
    """A recipe's `data` section: a user's file, and what is held out of it."""

    holdout_options: float = Field(default=0.0, ge=0, lt=1)
    """Short for `validation.holdout_options.data`."""
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    """The fraction of rows held out for validation, up to `validation.rows`."""
    split_seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds what is held out, so that runs with different seeds share one validation set."""
    forget: bool = False
    """With `--from`, start from that model's weights, and drop its questions and options."""


class ExtraLoss(Settings):
    function: str
    """`package.module:name` of a `function(decision, targets)` that returns one loss for each row."""
    weight: float = 1.0
    """Its weight beside the decision loss."""


class TrainSettings(Settings):
    batch_size: PositiveInt = 64
    """Questions in a step, over all ranks."""
    max_steps: NonNegativeInt | None = None
    """The length of the whole run. The stages are scaled to it, in proportion."""
    group_size: PositiveInt = 1
    """Sources join a batch in groups of this many questions, so that a step has fewer option sets."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """`auto` is bfloat16 where the hardware supports it. Trained weights are always float32."""
    truncate: bool = False
    """Cut over-long texts. Otherwise the run lists them all and stops before its first step."""
    rephrase: bool = False
    """Use each source's `rephrasings`."""
    clutter: float | None = Field(default=None, ge=0, le=1)
    """The fraction of short rows that are also shown amid a greeting, a signature, a quoted reply or filler.
    By default 0.25 on your own file, down to 0.05 on a large one, and otherwise 0.
    """
    start_rows: PositiveInt = 1024
    """The training rows that the `language-model` start is fitted on, shared equally among sources."""
    thin_gradients: bool = False
    """Send a text whose gradient is small through the backward pass only by chance. It speeds up LoRA without
    dropout.
    """
    ordinal_loss: NonNegativeFloat = Field(default=0, exclude_if=lambda weight: not weight)
    """The weight of a Score's ranked probability score, by which a near miss costs less than a far one."""
    extra_losses: list[ExtraLoss] = Field(default_factory=list)
    chunk_tokens: PositiveInt = 2048
    """The most tokens in one call of the encoder."""
    kept_chunks: NonNegativeInt | Literal["auto"] = 8
    """How many chunks keep their activations; the rest are recomputed. `auto` fills 80% of the device."""
    checkpoint_layers: bool = False
    """Also recompute each layer's activations in the backward pass."""


class OptimizerSettings(Settings):
    name: Literal["adamw", "sgd"] = "adamw"
    """The optimiser."""
    encoder_rate: NonNegativeFloat | None = None
    """The encoder's learning rate. By default, 5e-5 for full tuning and 1e-3 for LoRA, or 2e-3 on your own
    file with `train.clutter`.
    """
    head_rate: NonNegativeFloat = 3e-4
    """The learning rate of the head's matrices."""
    down_rate: NonNegativeFloat | None = None
    """The learning rate of `W_down`. By default, `head_rate / sqrt(width)`."""
    scalar_rate: NonNegativeFloat = 1e-2
    """The learning rate of the temperatures, the blocks' strength and the none threshold."""
    weight_decay: NonNegativeFloat = 0.0
    """It applies to all but those scalars."""
    clip_norm: PositiveFloat | None = 1.0
    """The largest gradient norm. Null turns clipping off."""


class MiningSettings(Settings):
    pool_size: PositiveInt = 2048
    """How many of a source's options are searched for hard negatives."""
    max_rows: PositiveInt = 20_000
    """How many of a source's rows get them."""
    max_similarity: PositiveFloat = 0.9
    """An option whose cosine with a right one is above this is not mined, as it is probably right too."""
    hard_share: float = Field(default=0.5, gt=0, le=1, exclude_if=lambda share: share == 0.5)
    """With a bank, the fraction of the rows that get mined options: those that are nearest to a mistake."""


class ValidationSettings(Settings):
    rows: PositiveInt = 500
    """The most rows graded from each source."""
    max_options: int = Field(default=256, ge=2)
    """The most options that a graded row is given."""
    every_steps: PositiveInt | None = None
    """Validate this often, as well as after each stage."""
    at_start: bool = False
    """Validate before the first step too."""
    calibrate: bool = True
    """Fit the temperatures and the none threshold on the validation rows after the last step."""
    sources: list[PresetOrFile] = Field(default_factory=list)
    """Sources that are graded and never trained on. One without a local copy is skipped, with a warning."""
    holdout_options: dict[str, Fraction] = Field(default_factory=dict)
    """By source, the fraction of options kept out of training with their rows, and graded apart."""
    false_alarm: Fraction | None = None
    """Set the none threshold for this false-alarm rate on the held-out options. It overrides `none_share`."""
    none_share: float | None = Field(default=None, gt=0, lt=1)
    """The fraction of requests for which none will be right, or the data's own fraction if that is larger."""


class StopSettings(Settings):
    """When a run stops by itself. It saves first, and these keys may change when it resumes."""

    skipped_steps: PositiveInt = 5
    """After so many steps in a row whose loss or gradient was not finite."""
    loss_ratio: float | None = Field(default=3.0, gt=1)
    """When the median loss of 20 steps is this many times that of its stage's first 20, and 1 more."""
    below_start: Fraction | None = None
    """When mean accuracy is this far below step 0's at two validations in a row. It needs `at_start`."""
    minutes: PositiveFloat | None = None
    """Before the command has run so long. It exits with status 143, and the same command resumes."""


class ParallelSettings(Settings):
    zero_stage: Literal[0, 1, 2, 3] | None = None
    """By default, 2 for several ranks, and no DeepSpeed for one."""
    deepspeed: PresetOrFile | None = None
    """A DeepSpeed preset in `train/`, or your own JSON file."""
    timeout_minutes: PositiveFloat = 60
    """How long a rank waits for the others."""


class CheckpointSettings(Settings):
    every_steps: PositiveInt = 200
    """Save this often, as well as after each validation."""
    keep: PositiveInt = 2
    """How many of the latest to keep. The best, and each stage's last, are kept too."""


class TrackingSettings(Settings):
    wandb: bool = False
    """Log to Weights & Biases. It needs the `wandb` extra. A run keeps its id unless a crash loses steps."""
    project: str = "jeva"
    """The wandb project."""


class Recipe(Settings):
    name: str = "jeva"
    """Names the model and the default folder. By default, the name of the recipe's file."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds the batches, the dropout and the new weights."""
    start_from: Location | None = None
    """A model to continue from, as with `--from`. It brings its encoder, head, templates and adapter."""
    branch_from: str | None = None
    """`RUN:STAGE`. This run begins as a copy of that one at the end of that stage."""
    remember: str | None = None
    """The source whose questions the model keeps, so that it takes bare text. By default, a run's only
    source.
    """
    model: ModelConfig = ModelConfig()
    data: OwnData | None = None
    stages: list[Stage] = Field(min_length=1)
    train: TrainSettings = TrainSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    mining: MiningSettings = MiningSettings()
    validation: ValidationSettings = ValidationSettings()
    stop: StopSettings = StopSettings()
    parallel: ParallelSettings = ParallelSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    tracking: TrackingSettings = TrackingSettings()

    @model_validator(mode="after")
    def _stages_make_sense(self) -> Self:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("stages: each needs a name of its own")
        if self.branch_from and ":" not in self.branch_from:
            raise ValueError("branch_from: write the run's folder, a colon, and a stage's name")
        if self.stop.below_start and not self.validation.at_start:
            raise ValueError("stop.below_start compares with step 0: set validation.at_start too")
        if self.data is None and any(stage.round_steps for stage in self.stages):
            raise ValueError("round_steps is for a run on your own file: give steps or epochs")
        if self.stages[0].replay:
            raise ValueError("stages.0.replay: the first stage has nothing to replay")
        if self.data is None and OWN_SOURCE in self.sources:
            raise ValueError("this recipe trains on your own file: pass --data FILE")
        if self.data is not None and OWN_SOURCE not in self.sources:
            raise ValueError(f"data: no stage lists the source {OWN_SOURCE!r}, so the file would not be used")
        if self.data and self.data.holdout_options and OWN_SOURCE in self.validation.holdout_options:
            raise ValueError("data.holdout_options is short for validation.holdout_options.data: give one")
        if OWN_SOURCE in self.validation.sources:
            raise ValueError(f"validation.sources: {OWN_SOURCE!r} is a file to train on, and not a source")
        trained = set(map(source_key, self.sources))
        # A recipe that extends another and replaces its stages inherits names that it has no use for.
        known = trained | set(preset_names("source"))
        named = {
            "validation.holdout_options": list(self.validation.holdout_options),
            "remember": [self.remember] if self.remember else [],
        }
        for key, names in named.items():
            if unknown := set(map(source_key, names)) - known:
                raise ValueError(f"{key}: no stage lists the source {min(unknown)!r}")
        return self

    def default_folder(self) -> Path:
        return Path("checkpoints") / self.name

    @property
    def has_rounds(self) -> bool:
        """Whether validation decides when the run ends."""
        return len(self.stages) == 1 and self.stages[0].is_open_ended and self.train.max_steps is None

    def holdout_fraction(self, source: str) -> float:
        """How much of its options is kept out of training."""
        fractions = {source_key(name): part for name, part in self.validation.holdout_options.items()}
        return fractions.get(source, self.data.holdout_options if self.data and source == OWN_SOURCE else 0)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for stage in self.stages for name in stage.sources))

    @property
    def splits_read(self) -> dict[str, list[Split]]:
        """By source, apart from the user's own file."""
        trained: dict[str, list[Split]] = {
            name: ["validation", "train"] for name in self.sources if name != OWN_SOURCE
        }
        # One that is trained on is validated already. A recipe that extends another may inherit its name.
        keys = set(map(source_key, self.sources))
        return trained | {
            name: ["validation"] for name in self.validation.sources if source_key(name) not in keys
        }


def load_recipe(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """What it extends, then its own keys, then `overrides`, which maps dotted keys to values."""
    path = find_yaml(name, "recipe")
    values = _read_with_parents(path, [])
    values = {**values, "name": read_yaml(path).get("name", path.stem)}
    for key, value in (overrides or {}).items():
        override(values, key, deepcopy(value))
    if removed := upgrade_recipe(values):
        raise JevaError(
            f"Recipe {name}: {removed[0]} has been removed, as it showed no gain. "
            "Delete the key: a run that used it goes on without it. See CHANGELOG.md."
        )
    return validate(Recipe, values, f"Recipe {name}")


def _read_with_parents(path: Path, children: list[Path]) -> dict[str, Any]:
    if path.resolve() in children:
        raise JevaError(f"{path} extends itself, through {children[-1]}.")
    values = with_paths_from(path.parent, Recipe, read_yaml(path))
    if (parent := values.pop("extends", None)) is None:
        return values
    parent_path = find_yaml(str(parent), "recipe", path.parent)
    return _merge(_read_with_parents(parent_path, [*children, path.resolve()]), values)


def _merge(parent: Any, child: Any) -> Any:
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    return parent | {key: _merge(parent.get(key), value) for key, value in child.items()}
