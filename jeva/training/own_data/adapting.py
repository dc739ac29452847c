"""The defaults that follow from a user's file. A key that the recipe sets always stands."""

import logging
import math
from statistics import median_high

from jeva.artifacts.saved import SavedModel
from jeva.data.clutter import telling_kinds
from jeva.data.schedule import usual_length
from jeva.data.tasks import Task
from jeva.decisions import Choice, Tags
from jeva.errors import JevaError
from jeva.model.config import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, ModelConfig
from jeva.model.legibility import (
    NOTABLE_FRACTION,
    TwinFinder,
    is_foreign,
    sampled_texts,
    script_refusal,
    unreadable_script,
)
from jeva.model.tokenizer import TextTokenizer
from jeva.training.own_data.rounds import MOST_ROUNDS, is_small
from jeva.training.own_data.tasks import OwnTasks
from jeva.training.recipe import OWN_SOURCE, Recipe

logger = logging.getLogger(__name__)

LONG_TEXT = 256  # tokens, at the median
LONG_TEXT_BATCH, FEWEST_LONG_STEPS = 8, 120
SHORT_WINDOW = 128  # tokens, which is what the default encoders were trained on
TAG_EPOCHS, TAG_STEPS = 8, (120, 300)
CLUTTER, ROOM_FOR_CLUTTER = 0.25, 256  # a fraction of the rows, and tokens
CLUTTERED_ROWS, LEAST_CLUTTER = 800, 0.05  # a pass: so many teach it, however large the file
CLUTTERED_LORA_RATE = 2e-3  # clutter takes part of each update, so at the usual rate clean rows would lose


def for_another_language(recipe: Recipe, start: SavedModel, task: Task) -> Recipe | None:
    """The default encoder reads only English."""
    if recipe.start_from or "encoder" in recipe.model.model_fields_set:
        return None
    if not is_foreign(sampled_texts([record.state for record in task.records]), start.text_tokenizer()):
        return None
    logger.info(
        "The English encoder lacks many of these texts' words, so the encoder is %s.", MULTILINGUAL_ENCODER
    )
    model = recipe.model.model_copy(update={"encoder": MULTILINGUAL_ENCODER})
    return recipe.model_copy(update={"model": model})


def adapted(
    recipe: Recipe, start: SavedModel, own: OwnTasks, replayed: int, *, is_fitted: bool
) -> tuple[Recipe, SavedModel]:
    """Only a recipe of one stage, on the file alone, is changed."""
    if len(recipe.stages) > 1 or recipe.sources != [OWN_SOURCE]:
        return recipe, start
    task, tokenize = own.training, start.text_tokenizer()
    texts = sampled_texts([record.state for record in task.records], 200)
    is_long = median_high(map(tokenize.count_plain, texts)) > LONG_TEXT
    recipe = _with_clutter(recipe, start.config, len(task), is_long=is_long, is_held=own.holds_network)
    if not recipe.start_from:
        start = start.with_config(**_model_changes(start.config, recipe, task, is_long=is_long))
    return _with_length(recipe, own, replayed, is_long=is_long, is_fitted=is_fitted), start


def _model_changes(config: ModelConfig, recipe: Recipe, task: Task, *, is_long: bool) -> dict[str, object]:
    changes: dict[str, object] = {}
    is_cluttered = bool(recipe.train.clutter) and config.reads_windows
    is_default = config.encoder in (DEFAULT_ENCODER, MULTILINGUAL_ENCODER) and not config.is_joint
    if is_default and (is_long or is_cluttered):
        changes["window_tokens"] = config.window_tokens or SHORT_WINDOW
    if is_cluttered and "relevance" not in recipe.model.head.model_fields_set:
        changes["head"] = config.head.model_copy(update={"relevance": True})
    if "html_as_text" not in recipe.model.templates.model_fields_set:
        html_as_text = "markup" not in telling_kinds(task)
        changes["templates"] = config.templates.model_copy(update={"html_as_text": html_as_text})
    return changes


def _with_length(recipe: Recipe, own: OwnTasks, replayed: int, *, is_long: bool, is_fitted: bool) -> Recipe:
    """A long text teaches more than a short one, and Tags need more passes."""
    (stage,), train, task = recipe.stages, recipe.train, own.training
    if is_long and "batch_size" not in train.model_fields_set:
        logger.info("The texts are long, so they are read once, %d at a time.", LONG_TEXT_BATCH)
        train = train.model_copy(update={"batch_size": LONG_TEXT_BATCH})
    epoch, steps = math.ceil((len(task) + replayed) / train.batch_size), None
    if is_long:
        steps = max(epoch, FEWEST_LONG_STEPS)
    elif any(isinstance(question, Tags) for question in task.questions()):
        steps = max(min(TAG_EPOCHS * epoch, TAG_STEPS[1]), TAG_STEPS[0], min(2 * epoch, 3000), epoch)
    # What has no fit may need the whole length to leave chance. Tags and long texts gain late, if not cut up.
    only_choices = all(isinstance(question, Choice) for question in task.questions())
    can_judge = is_fitted and only_choices and not (is_long or own.holds_network or is_small(own))
    if stage.steps is None and stage.epochs is None and stage.round_steps is None:
        round_steps = math.ceil(usual_length(epoch) / MOST_ROUNDS)
        stage = stage.model_copy(update={"round_steps": round_steps} if can_judge else {"steps": steps})
    return recipe.model_copy(update={"train": train, "stages": [stage]})


def _with_clutter(recipe: Recipe, config: ModelConfig, rows: int, *, is_long: bool, is_held: bool) -> Recipe:
    """Only an encoder that is tuned can learn to look past clutter, and a long text has its own."""
    limits = config.max_state_tokens, *(stage.max_state_tokens for stage in recipe.stages)
    is_cramped = any(limit and limit < ROOM_FOR_CLUTTER for limit in limits)
    can_learn = not (is_long or is_held or is_cramped or config.is_joint or config.tuning == "frozen")
    usual = round(min(CLUTTER, max(CLUTTERED_ROWS / rows, LEAST_CLUTTER)), 2)
    rate = usual * can_learn if recipe.train.clutter is None else recipe.train.clutter
    changes: dict[str, object] = {"train": recipe.train.model_copy(update={"clutter": rate})}
    if rate and config.tuning == "lora" and recipe.optimizer.encoder_rate is None:
        changes["optimizer"] = recipe.optimizer.model_copy(update={"encoder_rate": CLUTTERED_LORA_RATE})
    return recipe.model_copy(update=changes)


def check_legible(task: Task, tokenize: TextTokenizer) -> None:
    twins = TwinFinder(tokenize)
    try:
        for question in task.questions():
            twins.check(task.option_set(question, tokenize.templates).texts)
        texts = sampled_texts([record.state for record in task.records])
        lost = [(text, script) for text in texts if (script := unreadable_script(text, tokenize, None))]
        if len(lost) >= NOTABLE_FRACTION * len(texts):
            raise script_refusal(*lost[0])
    except JevaError as error:
        raise JevaError(f"The run cannot start: {error}") from None
