"""From a recipe to its data, its plan and its starting network."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights

from jeva.artifacts.checkpoints import CheckpointState
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import open_torch_model
from jeva.artifacts.saved import SavedModel
from jeva.config import validate
from jeva.data.sampling import BatchPlan
from jeva.data.tasks import sketch
from jeva.decisions import Record
from jeva.decisions.templates import Templates
from jeva.errors import JevaError, raise_problems
from jeva.model.backbone import (
    T5_FAMILY,
    empty_backbone,
    hash_backbone,
    hash_weights,
    load_config,
    load_tokenizer,
    resolve_commit,
)
from jeva.model.config import LoraSettings, ModelConfig
from jeva.model.hardware import pick_dtype, trains_faster_eagerly
from jeva.model.network import Network
from jeva.model.start import default_prompts, is_language_model
from jeva.model.tokenizer import reading_warnings
from jeva.training.setup.curriculum import Curriculum, check_lengths, load_curriculum, open_sources
from jeva.training.setup.recipe import OWN_SOURCE, Recipe, TrainSettings

logger = logging.getLogger(__name__)

UNKNOWN_DATA = [{"name": "unknown", "origin": "whatever the starting model was trained on"}]


@dataclass(frozen=True)
class Setup:
    """A run that has passed every check, and has loaded no weights."""

    recipe: Recipe
    start: SavedModel  # for a new model, it has no weights
    curriculum: Curriculum
    plan: BatchPlan
    is_rehearsal: bool = False  # then its accuracies mean nothing, and are not shown

    @property
    def fits_start(self) -> bool:
        """Whether step 0 is a language model as it was published, with a head that is fitted to it."""
        return self.start.config.has_readout and not self.start.weights


def starting_point(recipe: Recipe) -> SavedModel:
    """A model that training continues from keeps its architecture, its texts and any adapter."""
    if recipe.start_from is None:
        if recipe.model.tuning != "lora" and recipe.model.lora != LoraSettings():
            logger.warning("model.lora is not used, because model.tuning is %s.", recipe.model.tuning)
        return SavedModel(
            Path(), recipe.model, {}, ModelMetadata(base_model=recipe.model.encoder, trained_on=[])
        )
    saved = open_torch_model(recipe.start_from)
    changes = {
        key: getattr(recipe.model, key)
        for key in ("max_state_tokens", "max_option_tokens")
        if getattr(recipe.model, key)
    }
    changes["encoder_dropout"] = recipe.model.encoder_dropout
    if saved.config.tuning == "frozen":
        changes |= {"tuning": recipe.model.tuning, "lora": recipe.model.lora}
    config = saved.config.model_copy(update=changes)
    asked = sorted(recipe.model.model_fields_set - {"encoder", "revision"})
    if unused := [f"model.{key}" for key in asked if getattr(recipe.model, key) != getattr(config, key)]:
        logger.warning(
            "%s brings its own settings, so these are not used: %s.", recipe.start_from, ", ".join(unused)
        )
    return replace(saved, config=config)


def prepare(recipe: Recipe, resumed: CheckpointState | None = None) -> Setup:
    """Check all that the run needs, and list all that is missing."""
    pinned = resumed.model if resumed else None
    sources, missing = open_sources(recipe)
    try:
        start = starting_point(recipe)
        config = start.config
        same_model = pinned is not None and pinned.encoder == config.encoder
        revision = (
            pinned.revision if pinned and same_model else resolve_commit(config.encoder, config.revision)
        )
        load_config(config.encoder, revision)
        if recipe.start_from is None:
            config = choose_start(config, revision, pinned)
    except JevaError as error:
        missing.append(str(error))
    raise_problems("The run cannot start", missing)

    curriculum = load_curriculum(recipe, sources, start.metadata, resumed.source_keys if resumed else {})
    templates = config.templates
    has_own_template = recipe.start_from or "templates" in recipe.model.model_fields_set
    if config.is_joint:
        if not templates.reads_question:  # a pointwise row names its option in the question
            templates = templates.model_copy(
                update={"state": templates.state.replace("{state}", Templates().state)}
            )
    elif (
        list(curriculum.training) == [OWN_SOURCE]
        and not (has_own_template or config.has_readout)
        and len(curriculum.questions or {}) == 1
    ):
        templates = Templates(state="{state}")  # one question tells the rows apart no better than none
    encoder = str(Path(config.encoder).resolve()) if Path(config.encoder).is_dir() else config.encoder
    start = replace(
        start,
        config=config.model_copy(update={"encoder": encoder, "revision": revision, "templates": templates}),
    )

    if not templates.reads_question and any(
        len(task.records[0].gold) > 1 for task in curriculum.training.values()
    ):
        raise JevaError(
            "model.templates.state has no {question}, so it cannot tell a record's questions apart."
        )
    if any(task.rephrasings for task in curriculum.training.values()) and not templates.reads_question:
        raise JevaError("train.rephrase changes the question, and model.templates.state has no {question}.")
    plan, tokenize = curriculum.plan(recipe, templates), start.text_tokenizer()
    if config.is_joint:
        plan = replace(
            plan, fits_pointwise=lambda text, stage: tokenize.fits(text, "state", stage.max_state_tokens)
        )
    check_lengths(curriculum, plan, tokenize, recipe.train.truncate)
    if OWN_SOURCE in curriculum.training:
        for warning in reading_warnings(tokenize, templates, curriculum.training[OWN_SOURCE].records):
            logger.warning("%s", warning)
    return Setup(recipe, start, curriculum, plan)


def build_network(setup: Setup, device: torch.device, zero_stage: int | None) -> tuple[Network, str]:
    """The network at step 0, and the hash of its base weights."""
    start, settings = setup.start, setup.recipe.train
    config = start.config
    # Weights that are updated stay in float32; `StepModule` then computes under autocast.
    dtype = torch.float32 if config.tuning == "full" else pick_dtype(settings.precision, device)
    backbone = start.load_backbone(dtype, device, dropout=config.encoder_dropout)
    base_hash = hash_backbone(backbone)

    torch.manual_seed(setup.recipe.seed)
    network = Network(config, backbone, start.load_tokenizer(), lean_lora=zero_stage != 3)
    if start.weights:
        has_encoder_weights = any(name.startswith("encoder.") for name in start.weights)
        fresh = {name: value for name, value in network.trainable().items() if name.startswith("encoder.")}
        network.load_trainable(
            start.weights if has_encoder_weights else {**fresh, **start.weights}, start.origin
        )

    _set_up_for_training(network, settings, device)
    return network, base_hash


def empty_network(start: SavedModel, settings: TrainSettings, device: torch.device) -> Network:
    """The same, with shapes and no weights."""
    config = start.config
    backbone = empty_backbone(load_config(config.encoder, config.revision), whole=config.needs_whole_model)
    with init_empty_weights():
        network = Network(config, backbone, start.load_tokenizer())
    _set_up_for_training(network, settings, device)
    return network.train()


def _set_up_for_training(network: Network, settings: TrainSettings, device: torch.device) -> None:
    backbone, longest = network.encoder.backbone, max(network.tokenize.limits.values())
    if device.type == "cpu" and trains_faster_eagerly(
        device, pick_dtype(settings.precision, device), longest
    ):
        backbone.set_attn_implementation("eager")
    if settings.checkpoint_layers:
        backbone.activation_checkpointing_enable({"use_reentrant": False})  # the reentrant kind breaks ZeRO
        backbone.disable_input_require_grads()


def first_state(setup: Setup, base_hash: str) -> CheckpointState:
    start, curriculum = setup.start, setup.curriculum
    recipe = setup.recipe.model_dump(mode="json")
    recipe["model"] |= start.config.model_dump(exclude={"encoder", "revision"})
    earlier, data = start.metadata.trained_on, setup.recipe.data
    learns = setup.plan.schedule.steps > 0
    states = (record.state for task in curriculum.training.values() if learns for record in task.records)
    metadata = ModelMetadata(
        name=setup.recipe.name,
        base_model=start.metadata.base_model,
        questions=Record("", curriculum.questions).to_dict()["questions"] if curriculum.questions else None,
        wordings=None if start.config.templates.reads_question else curriculum.wordings()[:100],
        trained_on=[*(UNKNOWN_DATA if earlier is None else earlier), *(curriculum.cards if learns else [])],
        training_sketch=sketch(states, start.metadata.training_sketch),
        reading=start.metadata.reading
        | {"named_columns": curriculum.named_columns}
        | (data.model_dump(include={"text_column", "none_label"}, exclude_defaults=True) if data else {}),
        recipe=recipe,
    )
    return CheckpointState(
        step=0,
        model=start.config,
        tokenizer=start.tokenizer,
        base_hash=base_hash,
        start_hash=hash_weights(start.weights.items()) if start.weights else None,
        recipe=recipe,
        data=curriculum.fingerprints(),
        metadata=metadata,
    )


def choose_start(asked: ModelConfig, revision: str | None, begun: ModelConfig | None) -> ModelConfig:
    """A language model starts from what it knows, unless the recipe's own settings rule that out.

    A run that has `begun` keeps what was chosen then.
    """
    if begun and Path(begun.encoder).name != Path(asked.encoder).name:  # another run, which is refused later
        begun = None
    shape = load_config(asked.encoder, revision)
    is_t5 = shape.model_type in T5_FAMILY
    if asked.pooling == "decoder" and not is_t5:
        raise JevaError(f"model.pooling: only a T5 has a decoder to pool, and this is a {shape.model_type}.")
    pooling = "decoder" if is_t5 else "last"
    generates = is_language_model(asked.encoder, revision)
    obstacles = _obstacles(asked, pooling, shape) if generates else [f"{asked.encoder} is no language model."]
    if "start" in asked.model_fields_set:
        has_readout = asked.has_readout
    elif begun:
        has_readout = begun.has_readout and not obstacles
    else:
        has_readout = not obstacles
        if generates and obstacles and not asked.is_joint:
            logger.warning("This run has the paper's start, and not the language model's: %s", obstacles[0])
    if not has_readout:
        if asked.is_joint and asked.pooling == "decoder":
            raise JevaError("model.pooling: a joint model pools each text's own tokens. Use mean.")
        return asked
    raise_problems("model.start cannot be language-model", obstacles)

    tokenizer = load_tokenizer(asked.encoder, revision)
    # A chat template may hold today's date.
    usual = (
        begun.templates
        if begun and begun.has_readout
        else default_prompts(tokenizer, is_encoder_decoder=is_t5)
    )
    given = asked.templates.model_dump(exclude_unset=True)
    if "state" in given:  # it is for Nouls too
        given.setdefault("noul", "")
    templates = validate(Templates, usual.model_dump() | given, "model.templates")
    words = {
        tuple(sorted(tokenizer.encode(word, add_special_tokens=False))) for word in templates.answer_words
    }
    if len(words) < 2:
        raise JevaError("model.templates: false_word and true_word must be two words that the encoder knows.")
    return asked.model_copy(update={"start": "language-model", "pooling": pooling, "templates": templates})


def _obstacles(asked: ModelConfig, pooling: str, shape: Any) -> list[str]:
    head = asked.head
    needs = {
        "it is for a decoupled model.": not asked.is_joint,
        f"it needs model.pooling={pooling}.": "pooling" not in asked.model_fields_set
        or asked.pooling == pooling,
        "it needs model.head.unit_state, and no final_norm.": head.unit_state and not head.final_norm,
        f"model.head.width must be from 2 to {shape.hidden_size}.": head.width is None
        or 2 <= head.width <= shape.hidden_size,
    }
    return [obstacle for obstacle, is_met in needs.items() if not is_met]
