"""Resolving a recipe, once and before any weights load: its model, its data, its defaults and its plan."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from jeva.artifacts.checkpoints import Checkpoint, CheckpointState
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.opening import open_torch_model
from jeva.artifacts.saved import SavedModel
from jeva.data.banked_sets import BankedSet
from jeva.data.clutter import Clutter
from jeva.data.sampling import BatchPlan, Pointwise
from jeva.data.schedule import Stage, generator
from jeva.decisions import Choice, Noul, Tags
from jeva.decisions.prompts import pointwise_question
from jeva.decisions.templates import Templates, Text
from jeva.errors import JevaError, raise_problems
from jeva.model.candidates import second_look_question
from jeva.model.config import LoraSettings, ModelConfig
from jeva.model.tokenizer import TextTokenizer
from jeva.training.own_data import adapting, offsets
from jeva.training.recipe import OWN_SOURCE, Recipe
from jeva.training.setup.curriculum import Curriculum, check_lengths, load_curriculum, open_sources
from jeva.training.setup.encoder import settle_encoder
from jeva.training.setup.kept_rate import KeptRate, false_alarm_of, kept_rate
from jeva.training.setup.resuming import as_begun, branch_point, stage_lengths

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """A run that has passed every check, and has loaded no weights."""

    asked: Recipe
    recipe: Recipe  # with what the run has chosen
    start: SavedModel  # for a new model, it has no weights
    curriculum: Curriculum
    plan: BatchPlan
    branch: Checkpoint | None = None  # another run's, which this one has yet to copy
    fixed_offsets: frozenset[str] = frozenset()  # of the options that this run must leave alone
    fitted_options: Mapping[Text, list[str]] = field(default_factory=dict)  # to start from rows, with keys
    kept_rate: KeptRate | None = None  # of a calibrated starting model
    is_rehearsal: bool = False  # then its accuracies mean nothing, and are not shown

    @property
    def fits_start(self) -> bool:
        """Whether step 0 is a language model as it was published, with a head that is fitted to it."""
        return self.start.config.has_readout and not self.start.weights


def prepare(asked: Recipe, resumed: Checkpoint | None = None) -> Setup:
    """Check all that the run needs, and list all that is missing. A run that has begun keeps its choices."""
    branch = None if resumed else branch_point(asked)
    checkpoint = resumed or branch
    begun = checkpoint.state if checkpoint else None
    recipe = as_begun(asked, begun) if begun else asked

    sources, missing = open_sources(recipe)
    try:
        start = _settled_start(recipe, begun)
    except JevaError as error:
        missing.append(str(error))
    raise_problems("The run cannot start", missing)
    curriculum = load_curriculum(recipe, sources, start, checkpoint)
    own = curriculum.own

    if own and not begun and (foreign := adapting.for_another_language(recipe, start, own.training)):
        recipe, start = foreign, _settled_start(foreign, None)
    start = start.with_config(templates=_templates(start.config, recipe, curriculum))
    fitted: dict[Text, list[str]] = {}
    if begun:
        start = offsets.with_offsets(start, begun.model.head.tuned_options)
    elif own:
        fitted = offsets.fitted_options(start, own)
        recipe, start = adapting.adapted(recipe, start, own, curriculum.replayed, is_fitted=bool(fitted))
        start = offsets.with_offsets(start, sorted(key for keys in fitted.values() for key in keys))
    fixed: frozenset[str] = frozenset()
    if own and own.holds_network:
        start, fixed = offsets.held(start, own)

    tokenize = start.text_tokenizer()
    plan = _plan(recipe, start.config, curriculum, tokenize, begun, is_branch=branch is not None)
    check_lengths(curriculum, plan, tokenize, recipe.train.truncate)
    if own and not begun:
        adapting.check_legible(own.training, tokenize)
    rate = begun.start_false_alarm if begun else false_alarm_of(start.metadata)
    return Setup(
        asked, recipe, start, curriculum, plan, branch, fixed, fitted, kept_rate(recipe, rate, curriculum)
    )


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


def _settled_start(recipe: Recipe, begun: CheckpointState | None) -> SavedModel:
    start = starting_point(recipe)
    config = settle_encoder(start.config, begun.model if begun else None, is_new=not recipe.start_from)
    return replace(start, config=config)


def _templates(config: ModelConfig, recipe: Recipe, curriculum: Curriculum) -> Templates:
    templates, tasks = config.templates, curriculum.training.values()
    is_chosen = recipe.start_from or "templates" in recipe.model.model_fields_set or config.has_readout
    is_chosen = is_chosen or config.second_look > 0  # which names its option in the question
    if config.is_joint:
        if not templates.reads_question:  # a pointwise row names its option in the question
            templates = templates.model_copy(
                update={"state": templates.state.replace("{state}", Templates().state)}
            )
    elif list(curriculum.training) == [OWN_SOURCE] and not is_chosen and len(curriculum.questions or {}) == 1:
        # One question tells the rows apart no better than none.
        templates = templates.model_copy(
            update={"state": templates.state.replace(Templates().state, "{state}")}
        )
    if curriculum.own and curriculum.own.has_traces:  # a starting model may have read messages as JSON
        templates = templates.model_copy(update={"conversations": True})
    if not templates.reads_question and any(len(task.records[0].gold) > 1 for task in tasks):
        raise JevaError(
            "model.templates.state has no {question}, so it cannot tell a record's questions apart."
        )
    if any(task.rephrasings for task in tasks) and not templates.reads_question:
        raise JevaError("train.rephrase changes the question, and model.templates.state has no {question}.")
    return templates


def _plan(
    recipe: Recipe,
    config: ModelConfig,
    curriculum: Curriculum,
    tokenize: TextTokenizer,
    begun: CheckpointState | None,
    *,
    is_branch: bool,
) -> BatchPlan:
    questions = (question for task in curriculum.training.values() for question in task.questions())
    if not config.head.gate and any(isinstance(question, Tags) for question in questions):
        raise JevaError("Several labels a row need the coverage gate, and model.head.gate is off.")
    if config.is_joint and recipe.train.clutter:
        raise JevaError("train.clutter is for a decoupled model.")
    is_anchored = any(
        stage.for_source(name).anchor_share for stage in recipe.stages for name in stage.sources
    )
    if is_anchored and not (config.has_readout and config.tuning == "lora"):
        raise JevaError("A stage's anchor_share needs model.start=language-model and model.tuning=lora.")
    # A decoder reads a state once for the questions that share a batch.
    groups_records = config.pooling == "last" and curriculum.rules.groups_records
    adjust = partial(stage_lengths, recipe, begun=begun, is_branch=is_branch)
    plan = curriculum.plan(recipe, tokenize.templates, adjust, groups_records=groups_records)
    plan = replace(plan, pointwise=_pointwise(config, tokenize), banked=_banked(plan, config))
    if rate := recipe.train.clutter:
        words = tokenize.common_words()
        return replace(
            plan, clutter={key: Clutter.for_task(one, rate, words) for key, one in plan.tasks.items()}
        )
    return plan


def _banked(plan: BatchPlan, config: ModelConfig) -> dict[str, BankedSet]:
    """A source keeps the size of its first bank, so that a stage which is added changes no earlier one."""
    stages = (own for span in reversed(plan.schedule.spans) for own in span.source_stages.items())
    sizes = {name: stage.bank_size for name, stage in stages if stage.bank_size}
    if sizes and config.is_joint:
        raise JevaError("A joint model's options have no vectors of their own, so its stages take no bank.")
    found = {}
    for name, size in sizes.items():
        if banked := BankedSet.of(
            name, plan.tasks[name], plan.templates, size, generator(plan.seed, "bank", name)
        ):
            found[name] = banked
        else:
            logger.info("%s has no large shared option set, so it gets no bank.", name)
    return found


def _pointwise(config: ModelConfig, tokenize: TextTokenizer) -> Pointwise | None:
    """A joint model learns Runoff's first round. A second look's question is the same, without the label."""
    if config.second_look == 1:
        raise JevaError("model.second_look compares options: give 2 or more, or 0 for none.")
    if config.second_look and (config.is_joint or not tokenize.templates.reads_question):
        raise JevaError("model.second_look needs a decoupled model, whose state template has {question}.")

    def ask_about(question: Choice, label: str, option: Text) -> Noul:
        if config.is_joint:
            return pointwise_question(question, label)
        return second_look_question(tokenize, question, option)

    def fits(text: Text, stage: Stage) -> bool:
        return tokenize.fits(text, "state", stage.max_state_tokens)

    return Pointwise(ask_about, fits, config.is_joint) if config.is_joint or config.second_look else None
