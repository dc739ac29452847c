"""Classes that only a row or two describe. A model that learnt one from a single row would give it away."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from jeva.data.formats.grid import readable
from jeva.data.user_data import LoadedData
from jeva.decisions import Choice, Gold, Question, Record, Tags
from jeva.decisions.content import text_key
from jeva.decisions.gold import right_outcomes
from jeva.decisions.questions import examples_of
from jeva.errors import JevaError, excerpt
from jeva.training.own_data.continuing import Option, share_questions

logger = logging.getLogger(__name__)

NAMED_CLASSES = 10


def classes_of(record: Record, name: str | None = None) -> set[Option]:
    """Its right options, for one question or for all."""
    return {
        (own, label)
        for own, gold in record.gold.items()
        for label in (right_outcomes(gold, record.questions[own]) if name in (None, own) else ())
        if label is not None
    }


def undefined_classes(records: Sequence[Record], texts: int, known: Collection[Option]) -> set[Option]:
    """Those with so many different texts, and no definition or examples. The `known` are learnt already."""
    if not share_questions(records):
        return set()
    own_texts = defaultdict(set)
    for record in records:
        for option in classes_of(record):
            own_texts[option].add(text_key(record.state))
    found = set()
    for name, question in records[0].questions.items():
        if not isinstance(question, Choice | Tags):
            continue
        scarce = {label for label in question.criteria if len(own_texts[name, label]) == texts}
        # Where most rows have an answer of their own, as in a list of FAQs, a label's words define it.
        if 2 * texts * len(scarce) > len(records):
            scarce &= set(coded_labels(question))
        found |= {
            (name, label) for label in scarce - examples_of(question).keys() if not question.criteria[label]
        }
    return found.difference(known)


def without_lone_classes(data: LoadedData, known: Collection[Option], file: str) -> LoadedData:
    """They stay options, and are left out of their rows' answers."""
    if not (lone := undefined_classes(data.records, 1, known)):
        return data
    records = [replace(row, gold=dict(_answers_without(row, lone))) for row in data.records]
    reason = (
        f"a class with a single row and no definition is not trained, as the model would give its row away: "
        f"{_named(label for _, label in lone)}. Give each more rows, or a definition in --options."
    )
    kept = [index for index, row in enumerate(records) if row.gold]
    if not kept:
        raise JevaError(f"{file} has nothing to train on: {reason}")
    logger.warning("%s: %s", file, reason)
    return replace(
        data,
        records=[records[i] for i in kept],
        places=[data.places[i] for i in kept],
        groups=data.groups and [data.groups[i] for i in kept],
    )


def _answers_without(row: Record, lone: set[Option]) -> Iterator[tuple[str, Gold]]:
    """Tags keep their other labels. With none left, they would say that no label applies."""
    for name, gold in row.gold.items():
        if not (own := classes_of(row, name)) & lone:
            yield name, gold
        elif isinstance(row.questions[name], Tags) and own - lone:
            labels = gold.labels and tuple(label for label in gold.labels if (name, label) not in lone)
            chances = {
                label: p for label, p in (gold.probabilities or {}).items() if (name, label) not in lone
            }
            yield name, replace(gold, labels=labels, probabilities=chances or None)


def coded_labels(question: Question) -> list[str]:
    """Those with no definition, no examples and no word of their own, such as c01, 4100 or class_7."""
    if not isinstance(question, Choice | Tags):
        return []
    words = {label: _words(label) for label in question.criteria}
    uses = Counter(words.values())
    return [
        label
        for label, own in words.items()
        if not (question.criteria[label] or label in examples_of(question))
        and (not own or (uses[own] > 1 and any(map(str.isdigit, label))))
    ]


def _words(label: str) -> Sequence[str]:
    found = re.findall(r"[^\W\d_]+", readable(label).lower())
    return tuple(
        word for word in found if not word.isascii() or (len(word) > 2 and re.search("[aeiouy]", word))
    )


def _named(labels: Iterable[str]) -> str:
    listed = sorted(labels)
    more = len(listed) - NAMED_CLASSES
    return ", ".join(map(excerpt, listed[:NAMED_CLASSES])) + f" and {more:,} more" * (more > 0)
