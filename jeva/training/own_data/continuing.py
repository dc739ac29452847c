"""Continuing a model on a user's file without forgetting what it was trained on.

Where the earlier rows are at hand, they are replayed. Otherwise the network is held as it is, and only the
vectors of the file's own options are trained.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jeva.artifacts.run_rows import Rows
from jeva.artifacts.saved import SavedModel
from jeva.data.formats.grid import LABEL_NAMES, column_key
from jeva.data.tables.labels import GoldReader, usual_spellings
from jeva.data.tables.options import OptionList
from jeva.data.tables.questions import labelled_question
from jeva.data.user_data import LoadedData
from jeva.decisions import Choice, Gold, Noul, Question, Record, Tags
from jeva.decisions.content import text_key
from jeva.decisions.conversations import request_text
from jeva.decisions.questions import allows_none, option_text, with_options
from jeva.decisions.templates import Templates
from jeva.errors import JevaError, excerpt
from jeva.training.recipe import OWN_SOURCE

logger = logging.getLogger(__name__)

Questions = Mapping[str, Question]
Option = tuple[str, str]  # a question's name, and one of its labels

FORGETTING = "To train a model of this file alone, add data.forget=true."
STAND_INS_AN_OPTION, MOST_STAND_INS, STAND_IN_WORDS = 30, 5000, 16


def share_questions(records: Sequence[Record]) -> bool:
    first = records[0].questions
    return all(record.questions is first or record.questions == first for record in records)


def has_other_skills(start: SavedModel) -> bool:
    """Whether it has learnt more than the questions that it remembers. No run keeps the rows of that."""
    metadata = start.metadata
    if metadata.has_other_skills or metadata.trained_on == []:
        return metadata.has_other_skills
    sources = {name for stage in (metadata.recipe or {}).get("stages", ()) for name in stage["sources"]}
    return len(sources) > 1 or not (metadata.questions or sources == {OWN_SOURCE})


def refuse_what_needs_the_network(records: Sequence[Record], templates: Templates) -> None:
    """A model that is held learns only vectors, for options that belong to the file's own questions."""
    bare = templates.render_options(Noul(instructions="?"))
    if not share_questions(records):
        cause = "rows that each have their own options"
    elif nouls := [
        name
        for name in dict.fromkeys(name for record in records for name in record.gold)
        if isinstance(question := records[0].questions[name], Noul)
        and templates.render_options(question) == bare
    ]:
        cause = f"the Noul {excerpt(nouls[0])}, whose two options all Nouls share"
    else:
        return
    raise JevaError(
        f"The model has other skills, whose rows are not at hand, and would lose some if it learnt {cause}. "
        f"To keep them, add the file as a stage of the model's own recipe, with `replay`. {FORGETTING}"
    )


def refuse_other_spellings(before: Questions, now: Questions) -> None:
    """A new class that is spelt like an old one would tie with it."""
    for name, question in now.items():
        kept = [label for label in question.options if name in before and label in before[name].options]
        usual = set(usual_spellings([*kept, *(question.options.keys() - kept)]))
        for label in sorted(question.options.keys() - usual - set(kept)):
            if usual_spellings([*kept, label]) == usual_spellings(kept):
                GoldReader(before[name]).read((label,))  # which refuses it as every command does


def join_questions(
    before: Questions,
    records: Sequence[Record],
    *,
    is_named: bool,
    is_worded: bool,
    is_listed: bool,
    reads_question: bool,
) -> tuple[Questions, list[Record]]:
    """The model's questions with the file's added, and the file's rows as they are then asked.

    The rows must share their questions. `is_named` is whether those are a sheet's columns, `is_worded`
    whether the user has worded them, and `is_listed` whether the user has listed the options.
    """
    joined, names = dict(before), {}
    for name, now in (own := records[0].questions).items():
        known = name if name in before and (is_worded or len(before) == 1) else None
        if known is None and len(own) == 1 and not is_named and (lone := labelled_question(before)):
            is_same = not (is_worded and reads_question) or before[lone].instructions == now.instructions
            known = lone if is_same and before[lone].type == now.type else None
        names[name] = known or name
        if known and is_listed and name == labelled_question(own):
            joined[known] = _without_retired(joined[known], now)
        joined[names[name]] = _joined(name, joined[known], now, is_worded) if known else now
    if len(joined) > len(before) and not reads_question:
        raise JevaError(
            f"The model reads no question, so it cannot learn {excerpt(list(joined)[-1])} beside its own. "
            + FORGETTING
        )
    asked = {name: joined[name] for name in names.values()}
    return joined, [
        replace(record, questions=asked, gold={names[name]: gold for name, gold in record.gold.items()})
        for record in records
    ]


def refuse_another_question(
    before: Questions, data: LoadedData, known_column: str | None, earlier: Iterable[Record]
) -> None:
    """Labels that answer another question must not pass for new classes, which would undo the old ones."""
    known = {label for question in before.values() for label in question.options}
    if not known.isdisjoint(label for _, label in taught_options(data.records)):
        return
    way_out = "For a question of its own, name its column in --kind COLUMN=TYPE."
    column = column_key(data.label_columns[0]) if data.label_columns else None
    if column and column not in LABEL_NAMES and column not in map(column_key, [known_column or "", *before]):
        raise JevaError(
            f"The column {excerpt(data.label_columns[0])} is not the one that the model was trained on, "
            "and has none of its labels. For more classes of its question, rename the column to label. "
            f"{way_out} {FORGETTING}"
        )
    answered = {text_key(row.state) for row in earlier if any(gold.labels for gold in row.gold.values())}
    if 2 * sum(text_key(record.state) in answered for record in data.records) > len(data.records):
        raise JevaError(
            "This file gives new labels to texts that the model was trained on with others. "
            f"To rename a class, give all the rows. {way_out} {FORGETTING}"
        )


def _without_retired(before: Question, listed: Question) -> Question:
    """A list with none of the model's options only adds to them."""
    kept = [label for label in before.options if label in listed.options]
    if not (kept and isinstance(before, Choice | Tags)):
        return before
    if retired := sorted(before.criteria.keys() - kept):
        logger.info(
            "--options leaves out %d of the model's options, such as %s, so they are gone. "
            "--add-options would keep them.",
            len(retired),
            excerpt(retired[0]),
        )
    return with_options(before, kept)


def _joined(name: str, before: Question, now: Question, is_worded: bool) -> Question:
    if not (isinstance(before, Choice | Tags) and isinstance(now, Choice | Tags) and before.type == now.type):
        if (before.type, before.options) != (now.type, now.options):
            raise JevaError(f"The model's question {excerpt(name)} has another type or scale. {FORGETTING}")
        return now
    if added := len(now.criteria.keys() - before.criteria.keys()):
        logger.info("Adding %d options to the model's %d.", added, len(before.criteria))
    definitions, examples = OptionList.of(before).merged(OptionList.of(now))
    changes: dict[str, Any] = {
        "criteria": now.criteria | definitions,
        "examples": {
            label: list({repr(text): text for text in texts}.values()) for label, texts in examples.items()
        }
        or None,
    }
    changes |= {"allow_null": True} if allows_none(before) else {}
    changes |= {"threshold": before.threshold} if isinstance(before, Tags) else {}
    return now.model_copy(update=changes if is_worded else changes | {"instructions": before.instructions})


def all_rows(kept: Rows) -> dict[str, list[Record]]:
    """A run's own rows and those that it replayed, by split."""
    own = [*kept.get("train", ()), *kept.get("validation", ())]
    return {
        split: [*kept.get(split, ()), *not_answered_by(own, kept.get(f"earlier {split}", ()))]
        for split in ("train", "validation")
    }


def not_answered_by(newer: Iterable[Record], older: Iterable[Record]) -> list[Record]:
    """The older rows, less each answer that a newer row gives again or corrects."""
    given = {(text_key(record.state), name) for record in newer for name in record.gold}
    rows = (
        replace(
            row,
            gold={name: gold for name, gold in row.gold.items() if (text_key(row.state), name) not in given},
        )
        for row in older
    )
    return [row for row in rows if row.gold]


def asked_again(rows: Iterable[Record], questions: Questions) -> list[Record]:
    """Earlier rows with the present options. Tags and unanswered rows keep theirs: a new one may fit.

    An answer goes if its option has been retired, unless it is Tags, whose other labels still hold.
    """
    again = []
    for row in rows:
        asked = {}
        for name, gold in row.gold.items():
            question, right = questions.get(name, row.questions[name]), gold.target(row.questions[name]).mass
            if isinstance(question, Tags) or right.keys() <= question.options.keys():
                asked[name] = question if right and not isinstance(question, Tags) else row.questions[name]
        if asked:
            again.append(replace(row, questions=asked, gold={name: row.gold[name] for name in asked}))
    return again


def taught_options(rows: Iterable[Record]) -> set[Option]:
    """Those that are a row's answer. Any row teaches all of a scale."""
    return {
        (name, label)
        for row in rows
        for name, gold in row.gold.items()
        for question in [row.questions[name]]
        for label in (gold.target(question).mass if isinstance(question, Choice | Tags) else question.options)
    }


def stand_in_rows(
    options: Sequence[Option], rows: Sequence[Record], rng: np.random.Generator
) -> list[Record]:
    """For options with no rows at hand: their own words, scattered among half of some other row's.

    They keep a new option from claiming everything that is not another new one.
    """
    questions = rows[0].questions
    options = [
        (name, label) for name, label in options if label in getattr(questions.get(name), "criteria", ())
    ]
    options = [option for option in options if isinstance(questions[option[0]], Choice)]
    made = []
    for number in range(min(MOST_STAND_INS, STAND_INS_AN_OPTION * len(options))):
        name, label = options[number % len(options)]
        words = request_text(rows[int(rng.integers(len(rows)))].state).split()[: 2 * STAND_IN_WORDS]
        words = [word for word in words if rng.random() < 0.5]
        for word in option_text(label, questions[name].options[label]).split()[:STAND_IN_WORDS]:
            words.insert(rng.integers(len(words) + 1), word)
        made.append(Record(" ".join(words), {name: questions[name]}, {name: Gold((label,))}))
    return made
