"""Which options get a learnt offset to their vector: new labels, and all that a held model is taught."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from jeva.artifacts.saved import SavedModel
from jeva.data.copies import copy_groups
from jeva.data.tasks import Task
from jeva.decisions import Choice, Question, Tags
from jeva.decisions.content import text_key
from jeva.decisions.templates import Text
from jeva.errors import JevaError, excerpt
from jeva.model.tokenizer import TextTokenizer, option_key
from jeva.training.own_data.continuing import FORGETTING, Option, share_questions, taught_options
from jeva.training.own_data.rounds import is_small
from jeva.training.own_data.scarce_classes import coded_labels
from jeva.training.own_data.tasks import OwnTasks

MANY_TEXTS = 10


def with_offsets(start: SavedModel, keys: Iterable[str]) -> SavedModel:
    tuned = list(dict.fromkeys([*start.config.head.tuned_options, *keys]))
    return start.with_config(head=start.config.head.model_copy(update={"tuned_options": tuned}))


def fitted_options(start: SavedModel, own: OwnTasks) -> dict[Text, list[str]]:
    """The options that start from their rows, each with its keys: the file's new labels."""
    task = own.training
    if start.config.is_joint or not share_questions(task.records):
        return {}
    varied = _varied_labels(task)
    # A fit learns a few hundred rows by heart, and leaves the encoder nothing to learn from them.
    if is_small(own) and start.config.tuning != "frozen" and not own.holds_network:
        questions = task.records[0].questions.items()
        varied &= {(name, label) for name, question in questions for label in coded_labels(question)}
    tokenize, known = start.text_tokenizer(), start.metadata.table_schema().questions or {}
    keys = {
        text: _keys(tokenize, text)
        for name, question in task.records[0].questions.items()
        if isinstance(question, Choice | Tags)
        for label, text in zip(question.options, tokenize.templates.render_options(question), strict=True)
        if (name, label) in varied and not (name in known and label in known[name].options)
    }
    tuned = set(start.config.head.tuned_options)
    return {text: windows for text, windows in keys.items() if tuned.isdisjoint(windows)}


def _varied_labels(task: Task) -> set[Option]:
    """One text's vector would let anyone who has the model test guesses at it.

    So a label needs two texts that are no near copies, or so many that what they share is the label's own.
    """
    texts = defaultdict[Option, set[str]](set)
    for state, name, question, gold in task:
        for label, mass in gold.target(question).mass.items():
            if mass >= 0.5 and len(texts[name, label]) < MANY_TEXTS:
                texts[name, label].add(text_key(state))
    listed = sorted({text for found in texts.values() for text in found})
    group_of = dict(zip(listed, copy_groups(listed), strict=True))
    return {
        key
        for key, found in texts.items()
        if len(found) == MANY_TEXTS or len({*map(group_of.get, found)}) > 1
    }


def _keys(tokenize: TextTokenizer, option: Text) -> list[str]:
    """One for each window of each of its texts."""
    tokens = tokenize(option.parts, "option", truncate=True)
    return [option_key(window.ids) for text in tokens for window in text.windows]


def held(start: SavedModel, own: OwnTasks) -> tuple[SavedModel, frozenset[str]]:
    """The model with an offset for each option that the file teaches, and the offsets that must not move."""
    tokenize = start.text_tokenizer()
    if start.config.is_joint:
        raise JevaError(f"A joint model continues only from its run, which has its rows. {FORGETTING}")

    def keys_of(questions: Mapping[str, Question], options: Collection[Option]) -> dict[str, str]:
        return {
            key: label
            for name, question in questions.items()
            for label, text in zip(question.options, tokenize.templates.render_options(question), strict=True)
            if (name, label) in options
            for key in _keys(tokenize, text)
        }

    taught: dict[str, str] = {}
    by_questions = defaultdict(list)
    for record in own.training.records:
        by_questions[tuple(map(id, record.questions.values()))].append(record)
    for records in by_questions.values():
        taught |= keys_of(records[0].questions, taught_options(records))
    if shared := taught.keys() & keys_of(own.questions or {}, set(own.without_rows)).keys():
        raise JevaError(
            f"The option {excerpt(taught[min(shared)])} has the same text as one that no row at hand "
            "teaches, so training it would change that one. Add that question's column, or continue from "
            f"the run. {FORGETTING}"
        )
    start = with_offsets(start, sorted(taught))
    tuning = start.config.tuning if any(name.startswith("encoder.") for name in start.weights) else "frozen"
    fixed = frozenset(start.config.head.tuned_options).difference(taught)
    return start.with_config(tuning=tuning, encoder_dropout=False), fixed
