"""Turning a step's examples into rows: a wording, wrong options, and whether to remove the answer."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from jeva.data.banked_sets import BankedSet
from jeva.data.clutter import Clutter
from jeva.data.schedule import Schedule, Span, Stage, generator
from jeva.data.tasks import Example, Task
from jeva.decisions import Choice, Noul, Score, Tags
from jeva.decisions.questions import allows_none
from jeva.decisions.templates import OptionSet, Templates, Text

NOTHING = np.zeros(0, dtype=np.int64)
CLUTTER_ALONE = 0.2  # such rows, for each cluttered one
REPHRASED = "\0"  # the name of a question that no source has wordings for

# By source and then example: the slots of the wrong options that the model liked most.
Mined = dict[str, dict[int, np.ndarray]]
# Asks whether one of a Choice's options, given by its label and its text, is the answer.
AskAbout = Callable[[Choice, str, Text], Noul]


@dataclass(frozen=True, slots=True)
class Row:
    """One question as the model will see it. Options are slots in a set that rows share."""

    source: str
    state: Text
    option_set: OptionSet
    slots: np.ndarray  # ascending
    mass: np.ndarray  # the target for each of `slots`
    any_of: bool
    allow_none: bool
    weight: float = 1.0  # a question's draws sum to 1, and so do its pointwise rows
    example: int = 0  # in its task
    is_tags: bool = False  # then each option's mass is the probability that it applies
    matches_words: bool = False  # a Noul's or a Score's options name no topic, so theirs mean nothing
    bare: Text | None = None  # of a state with clutter: the same without, which another row has
    has_request: bool = True  # if not, the state is all clutter, and the options mean nothing
    is_score: bool = False
    is_noul: bool = False
    anchor_share: float = 0.0  # of a Noul's target, what the language model's own answer replaces
    bank: BankedSet | None = None  # then it also has all the options there that are not in `slots`
    stored_answers: Sequence[int] = ()  # the slots of any right ones among those


class Sampling(NamedTuple):
    """How an example's options and wording are drawn."""

    options: tuple[int, int]
    none_rate: float = 0.0
    vary_wording: bool = False
    draws: int = 1
    given_negatives: int = 0
    banked: OptionSet | None = None  # of its rows' several answers, one each is encoded


def draw_rows(
    task: Task,
    indices: Sequence[int],
    templates: Templates,
    sampling: Sampling,
    rng: np.random.Generator,
    mined: Mapping[int, np.ndarray] | None = None,
) -> list[Row]:
    """Rows that share a question draw from one small pool, which keeps a step's distinct options few.

    An example's several draws share one wording, so that its state is still encoded once.
    """
    asked = [
        _rephrased(task, task[index], rng) if sampling.vary_wording else task[index] for index in indices
    ]
    by_question = defaultdict(list)
    for position, example in enumerate(asked):
        by_question[id(example.question)].append(position)

    rows = {}
    for positions in by_question.values():
        examples = [asked[position] for position in positions]
        option_set = task.option_set(examples[0].question, templates)
        targets = [target_slots(example, option_set) for example in examples]
        own = (mined or {}) if examples[0].name != REPHRASED else {}
        hard = [own.get(indices[position], NOTHING) for position in positions]
        if sampling.given_negatives and examples[0].name != REPHRASED:
            given = (
                _draw_negatives(task.negatives(indices[p]), option_set, sampling, rng) for p in positions
            )
            hard = [
                np.concatenate([first, found[~np.isin(found, first)]]) if len(first) else found
                for first, found in zip(given, hard, strict=True)
            ]
        fresh = targets
        if option_set is sampling.banked:
            fresh = [_one_answer(*pair, rng) for pair in zip(examples, targets, strict=True)]
        pool = _shared_pool(len(option_set), fresh, hard, sampling.options[1], rng)
        for position, example, target, wrong in zip(positions, examples, targets, hard, strict=True):
            question = example.question
            draws = _merge_equal(
                [
                    _draw_options(example, option_set, target, wrong, pool, sampling, rng)
                    for _ in range(sampling.draws)
                ]
            )
            wordings = task.wordings_of(example) if sampling.vary_wording else [question.instructions]
            wording = wordings[rng.integers(len(wordings))]
            state = templates.render_state(example.state, question, wording)
            any_of, allow_none = example.gold.target(question).any_of, allows_none(question)
            rows[position] = [
                Row(
                    task.name,
                    state,
                    option_set,
                    slots,
                    mass,
                    any_of and any(mass),
                    allow_none,
                    weight,
                    indices[position],
                    isinstance(question, Tags),
                    isinstance(question, Choice | Tags),
                    is_score=isinstance(question, Score),
                    is_noul=isinstance(question, Noul),
                )
                for slots, mass, weight in draws
            ]
    return [row for position in range(len(indices)) for row in rows[position]]


def banked_rows(task: Task, rows: Sequence[Row], banked: BankedSet) -> list[Row]:
    """Each answered question again, among all the options. Those that the step encodes anyway are fresh.

    It teaches only the ranking. The gate learns from `rows`, whose sets vary and may lack the answer.
    """
    own = [row for row in rows if row.option_set is banked.options]
    fresh = np.unique(np.concatenate([NOTHING, *(row.slots for row in own)]))
    whole = []
    for row in {row.example: row for row in own if row.mass.any()}.values():
        target = target_slots(task[row.example], banked.options)
        mass = np.array([target.get(slot, 0) for slot in fresh.tolist()], np.float32)
        answers = np.setdiff1d(list(target), fresh).tolist()
        ranking = replace(row, slots=fresh, mass=mass / mass.sum(), allow_none=False, weight=1.0)
        whole.append(replace(ranking, bank=banked, stored_answers=answers))
    return whole


def _one_answer(example: Example, target: dict[int, float], rng: np.random.Generator) -> dict[int, float]:
    """If any of them is fully right."""
    is_any = len(target) > 1 and example.gold.target(example.question).any_of
    return {int(rng.choice(sorted(target))): 1.0} if is_any else target


def cluttered_rows(
    task: Task, rows: Sequence[Row], clutter: Clutter, templates: Templates, rng: np.random.Generator
) -> list[Row]:
    """Some of `rows` again with clutter, and a few with nothing else."""
    more = []
    for row in {row.example: row for row in rows}.values():
        example = task[row.example]
        if state := clutter.around(example.state, rng):
            body = templates.render_state(state, example.question).body
            more.append(replace(row, state=row.state._replace(body=body), bare=row.state, weight=1.0))
            if rng.random() < CLUTTER_ALONE:
                body = templates.render_state(clutter.alone(rng), example.question).body
                more.append(replace(row, state=row.state._replace(body=body), has_request=False, weight=1.0))
    bare = {row.state for row in rows}
    return list({row.state: row for row in more if row.state not in bare}.values())


def pointwise_rows(
    task: Task,
    indices: Sequence[int],
    templates: Templates,
    ask_about: AskAbout,
    rng: np.random.Generator,
    mined: Mapping[int, np.ndarray],
) -> list[Row]:
    """For each labelled Choice, a Noul about a right option and one about a wrong one, mined if it can be."""
    rows = []
    for index, example in ((index, task[index]) for index in indices):
        question, labels = example.question, example.gold.labels
        if not isinstance(question, Choice) or labels is None:
            continue
        options = task.option_set(question, templates)
        right, hard = {options.slots[label] for label in labels}, set(mined.get(index, NOTHING).tolist())
        wrong = [
            label for label, slot in options.slots.items() if slot not in right and (slot in hard or not hard)
        ]
        for candidates, answer in ((labels, "true"), (wrong, "false")):
            if candidates:
                label = candidates[rng.integers(len(candidates))]
                noul = ask_about(question, label, options.texts[options.slots[label]])
                sides = OptionSet(noul, templates)
                mass = np.eye(2, dtype=np.float32)[sides.slots[answer]]
                state = templates.render_state(example.state, noul)
                row = Row(task.name, state, sides, np.arange(2), mass, False, False, 0.5, index, is_noul=True)
                rows.append(row)
    return rows


def _rephrased(task: Task, example: Example, rng: np.random.Generator) -> Example:
    rephrasing = task.rephrasings.get(example.name)
    other = rephrasing and rephrasing.draw(example.question, example.gold, rng)
    return Example(example.state, REPHRASED, *other) if other else example


def _draw_negatives(
    labels: Sequence[str], options: OptionSet, sampling: Sampling, rng: np.random.Generator
) -> np.ndarray:
    slots = sorted({options.slots[label] for label in labels if label in options.slots})
    return rng.permutation(slots)[: sampling.given_negatives] if slots else NOTHING


def target_slots(example: Example, option_set: OptionSet) -> dict[int, float]:
    """Mass by slot. Labels with one text share a slot, so a twin of the answer is never drawn as wrong."""
    mass: dict[int, float] = defaultdict(float)
    for label, share in example.gold.target(example.question).mass.items():
        mass[option_set.slots[label]] += share
    return mass


def _merge_equal(draws: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Each distinct draw of one example, with its fraction of them all. The slots decide the mass."""
    equal = defaultdict(list)
    for slots, mass in draws:
        equal[slots.tobytes()].append((slots, mass))
    return [(*copies[0], len(copies) / len(draws)) for copies in equal.values()]


def _shared_pool(
    size: int, targets: list[dict[int, float]], mined: list[np.ndarray], most: int, rng: np.random.Generator
) -> np.ndarray:
    needed = most + max(map(len, targets))
    if size <= needed:
        return np.arange(size)
    answers = np.array([slot for target in targets for slot in target], dtype=np.int64)
    encoded_anyway = np.unique(np.concatenate([answers, *mined]))
    extra = np.setdiff1d(rng.choice(size, needed, replace=False), encoded_anyway, assume_unique=True)
    return np.concatenate([encoded_anyway, extra[: max(needed - len(encoded_anyway), most // 4)]])


def _draw_options(
    example: Example,
    option_set: OptionSet,
    target: dict[int, float],
    mined: np.ndarray,
    pool: np.ndarray,
    sampling: Sampling,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    question, is_soft = example.question, example.gold.probabilities is not None
    right = np.array(sorted(target), dtype=np.int64)
    if isinstance(question, Tags):
        wrong = rng.permutation(pool[~np.isin(pool, right)])[: sampling.options[1]]
        slots = np.sort(np.concatenate([right, wrong]))
        return slots, np.array([min(target.get(slot, 0), 1) for slot in slots.tolist()], dtype=np.float32)
    if not isinstance(question, Choice):  # a scale is never thinned
        slots = np.arange(len(option_set))
    else:
        fewest, most = sampling.options
        count = int(rng.integers(fewest, most + 1)) if question.allow_null else most
        can_remove = question.allow_null and not is_soft and len(right) < len(option_set)
        if can_remove and rng.random() < sampling.none_rate:
            kept = NOTHING
        elif is_soft or len(option_set) <= count:
            kept = right
        else:
            kept = rng.permutation(right[np.isin(right, pool)])[: max(1, count // 2)]
        candidates = np.concatenate([mined, rng.permutation(pool[~np.isin(pool, mined)])])
        wrong = candidates[~np.isin(candidates, right)][: max(0, count - len(kept))]
        slots, right = np.sort(np.concatenate([kept, wrong])), kept

    mass = np.zeros(len(slots), dtype=np.float32)
    mass[np.searchsorted(slots, right)] = [target[slot] for slot in right]
    return slots, mass if is_soft or not len(right) else mass / mass.sum()


class Pointwise(NamedTuple):
    """How a model that judges options one at a time is taught to."""

    ask_about: AskAbout
    fits: Callable[[Text, Stage], bool]  # a question is never cut
    every_row: bool  # or the stage's `second_looks` of them, with mined options


@dataclass(frozen=True)
class BatchPlan:
    """Draws the rows of any step."""

    tasks: Mapping[str, Task]
    schedule: Schedule
    templates: Templates
    seed: int
    pointwise: Pointwise | None = None
    clutter: Mapping[str, Clutter] = field(default_factory=dict)  # by source
    banked: Mapping[str, BankedSet] = field(default_factory=dict)  # by source, if any stage gives it a bank

    def banks(self, span: Span) -> list[BankedSet]:
        names = (name for name in span.mixture if span.source_stages[name].bank_size)
        return [self.banked[name] for name in names if name in self.banked]

    def banked_options(self, span: Span) -> int:
        return sum(len(bank.slots) for bank in self.banks(span))

    @property
    def most_banked(self) -> int:
        """Options, at any one time."""
        return max(map(self.banked_options, self.schedule.spans))

    def rows(self, step: int, mined: Mined) -> list[Row]:
        span = self.schedule.span_of(step)
        rows, banked = [], {bank.source: bank.options for bank in self.banks(span)}
        for name, indices in self.schedule.examples(step, step).items():
            stage = span.source_stages[name]
            sampling = Sampling(
                stage.options, stage.none_rate, True, stage.draws, stage.given_negatives, banked.get(name)
            )
            rng = generator(self.seed, "options", name, step)
            hard = mined.get(name) if stage.mined_options else None
            own = draw_rows(self.tasks[name], indices, self.templates, sampling, rng, hard)
            whole = banked_rows(self.tasks[name], own, self.banked[name]) if name in banked else []
            if clutter := self.clutter.get(name):
                own += cluttered_rows(self.tasks[name], own, clutter, self.templates, rng)
            own += whole
            if self.pointwise:
                ask_about, fits, every_row = self.pointwise
                if not every_row:
                    indices = [index for index in indices if rng.random() < stage.second_looks]
                mined_here = {} if every_row else hard or {}
                more = pointwise_rows(self.tasks[name], indices, self.templates, ask_about, rng, mined_here)
                own += [row for row in more if fits(row.state, span.stage)]
            rows += [replace(row, anchor_share=stage.anchor_share) if row.is_noul else row for row in own]
        return rows
