"""Finding the wrong options that the model likes most: at a stage's start, or in a bank as the stage goes."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from jeva.data.banked_sets import BankedSet
from jeva.data.sampling import BatchPlan, Mined, target_slots
from jeva.data.schedule import Span, Stage, generator
from jeva.data.tasks import Task
from jeva.decisions import Choice
from jeva.decisions.templates import OptionSet, Text
from jeva.training.bank import is_like_answer
from jeva.training.batches import Batcher
from jeva.training.recipe import MiningSettings
from jeva.training.runtime import TrainingRuntime

logger = logging.getLogger(__name__)

LOOK_AHEAD = 8  # steps whose rows one search of the banks serves
TEXTS_AT_ONCE, ROWS_AT_ONCE = 4096, 256


class Search(NamedTuple):
    """What is mined in one source: from its most used option set, for the examples that a stage will read."""

    examples: list[int]
    pool: np.ndarray  # the slots that are searched
    per_example: int


class Candidates(NamedTuple):
    """The options that are searched. `match` gives states' word matches with them, if the model has words."""

    options: OptionSet
    slots: np.ndarray  # ascending
    vectors: Tensor
    is_searched: np.ndarray  # the others are there only as answers
    match: Callable[[Sequence[Text]], np.ndarray | None]


class Found(NamedTuple):
    """One row's hardest wrong options."""

    slots: np.ndarray
    margin: float  # by which its answer leads them


def searches(span: Span, plan: BatchPlan, settings: MiningSettings) -> dict[str, Search]:
    """Those of a stage's start, which leave out the sources that have a bank."""
    banked = {bank.source for bank in plan.banks(span)}
    names = [name for name in span.stage.sources if span.source_stages[name].mined_options]
    names = [name for name in names if name not in banked]
    upcoming = plan.schedule.examples(span.start + 1, span.end) if names else {}
    found = {}
    for name in names:
        task, stage = plan.tasks[name], span.source_stages[name]
        question = task.questions()[0]
        size = len(task.option_set(question, plan.templates))
        examples = task.asking(question, upcoming.get(name, []))
        if isinstance(question, Choice) and size > stage.options[0] and examples:
            pool = generator(plan.seed, "pool", name, span.start).permutation(size)[: settings.pool_size]
            found[name] = Search(examples[: settings.max_rows], np.sort(pool), stage.mined_options)
        else:
            logger.info("%s has no shared option set to mine.", name)
    return found


def searched_banks(span: Span, plan: BatchPlan) -> list[BankedSet]:
    return [bank for bank in plan.banks(span) if span.source_stages[bank.source].mined_options]


@dataclass(frozen=True)
class Miner:
    """Texts are read as their stage reads them, within its limits. Every rank gets every result."""

    plan: BatchPlan
    runtime: TrainingRuntime
    batcher: Batcher
    settings: MiningSettings

    def mine(self, span: Span) -> Mined:
        mined = {}
        for name, (indices, pool, count) in searches(span, self.plan, self.settings).items():
            task = self.plan.tasks[name]
            candidates = self._candidates(task, indices, pool, span.stage)
            found = self._search(task, indices, candidates, count, span.stage)
            mined[name] = {index: own.slots for index, own in found.items()}
            logger.info("%s: mined wrong options for %d rows.", name, len(found))
        return mined

    def fill_banks(self, span: Span) -> dict[str, Tensor]:
        banks = {}
        for bank in self.plan.banks(span):
            banks[bank.source] = self._encode(bank.options, bank.slots, span.stage)
            logger.info("%s: filled a bank of %d options.", bank.source, len(bank.slots))
        return banks

    def searches_banks_at(self, step: int) -> bool:
        span = self.plan.schedule.span_of(step)
        return (step - span.start - 1) % LOOK_AHEAD == 0 and bool(searched_banks(span, self.plan))

    def search_banks(self, step: int, banks: Mapping[str, Tensor]) -> Mined:
        """For the next few steps. A row that is already far from a mistake gains little, and gets nothing."""
        span, mined = self.plan.schedule.span_of(step), {}
        upcoming = self.plan.schedule.examples(step, min(step + LOOK_AHEAD - 1, span.end))
        for bank in searched_banks(span, self.plan):
            name, task = bank.source, self.plan.tasks[bank.source]
            indices = task.asking(bank.question, upcoming.get(name, []))
            match = partial(self._match_bank, bank)
            candidates = Candidates(bank.options, bank.slots, banks[name], np.array(True), match)
            found = self._search(
                task, indices, candidates, span.source_stages[name].mined_options, span.stage
            )
            by_margin = sorted(indices, key=lambda index: found[index].margin)
            hardest = by_margin[: math.ceil(self.settings.hard_share * len(indices))]
            mined[name] = {index: found[index].slots for index in hardest}
        return mined

    def _match_bank(self, bank: BankedSet, states: Sequence[Text]) -> np.ndarray | None:
        return None if (found := self.batcher.match_bank(states, bank)) is None else found[:, bank.slots]

    def _candidates(self, task: Task, indices: list[int], pool: np.ndarray, stage: Stage) -> Candidates:
        options = task.option_set(task[indices[0]].question, self.plan.templates)
        slots = np.union1d(pool, [slot for i in indices for slot in target_slots(task[i], options)]).astype(
            int
        )
        texts, words = [options.texts[slot] for slot in slots], self.batcher.match_words
        vectors = self._encode(options, slots, stage)
        return Candidates(
            options,
            slots,
            vectors,
            np.isin(slots, pool),
            lambda states: words(states, texts) if words else None,
        )

    def _vectors(
        self, states: list[Text], options: list[Text], stage: Stage
    ) -> tuple[list[int], Tensor, Tensor]:
        """Which of `states` this rank has read, their vectors, and those of all the options."""
        shard, mine, _ = self.batcher.shard(states, options, stage)
        with self.runtime.evaluating():
            return mine, *self.runtime.run(lambda: self.runtime.module.vectors(shard))

    def _encode(self, options: OptionSet, slots: np.ndarray, stage: Stage) -> Tensor:
        parts = np.array_split(slots, math.ceil(len(slots) / TEXTS_AT_ONCE))
        return torch.cat(
            [self._vectors([], [options.texts[slot] for slot in own], stage)[2] for own in parts]
        )

    def _search(
        self, task: Task, indices: list[int], candidates: Candidates, count: int, stage: Stage
    ) -> dict[int, Found]:
        runtime, found = self.runtime, dict[int, Found]()
        texts = [self.plan.templates.render_state(task[i].state, task[i].question) for i in indices]
        mine, states, _ = self._vectors(texts, [], stage)
        with runtime.evaluating():  # a word match, in the units of a score
            scale = runtime.word_weight() * runtime.run(lambda: float(runtime.network.head.temperature()))
        for start in range(0, len(mine), ROWS_AT_ONCE):
            positions = mine[start : start + ROWS_AT_ONCE]
            scores = states[start : start + ROWS_AT_ONCE] @ candidates.vectors.T
            if (matches := candidates.match([texts[position] for position in positions])) is not None:
                scores += scale * scores.new_tensor(matches)
            own = [indices[position] for position in positions]
            answers = [list(target_slots(task[index], candidates.options)) for index in own]
            best = hardest_wrong(scores, answers, candidates, count, self.settings.max_similarity)
            found.update(zip(own, best, strict=True))
        return {index: one for part in runtime.ranks.gather(found) for index, one in part.items()}


def hardest_wrong(
    scores: Tensor, answers: list[list[int]], candidates: Candidates, count: int, max_similarity: float
) -> list[Found]:
    """For `scores` [B, P], and each row's right slots."""
    is_right = scores.new_tensor(np.array([np.isin(candidates.slots, own) for own in answers])).bool()
    is_out = is_right | is_like_answer(candidates.vectors, is_right, max_similarity)
    is_out |= ~scores.new_tensor(candidates.is_searched).bool()
    best, places = scores.masked_fill(is_out, -math.inf).topk(min(count, scores.shape[1]))
    leads = scores.masked_fill(~is_right, -math.inf).amax(1) - best[:, 0]
    margins = leads.nan_to_num(0, neginf=0).tolist()  # unknown, where the bank has no room for the answer
    rows = zip(places.cpu().numpy(), best.isfinite().cpu().numpy(), margins, strict=True)
    return [Found(candidates.slots[own[is_wrong]], margin) for own, is_wrong, margin in rows]


def mined_to_tensors(mined: Mined) -> dict[str, Tensor]:
    """A matrix for each source: the example in column 0, then its slots, padded with -1."""
    return {
        name: torch.nn.utils.rnn.pad_sequence(
            [torch.tensor([index, *found[index]]) for index in sorted(found)],
            batch_first=True,
            padding_value=-1,
        )
        for name, found in mined.items()
        if found
    }


def mined_from_tensors(tensors: Mapping[str, Tensor]) -> Mined:
    return {
        name: {int(row[0]): row[1:][row[1:] >= 0] for row in matrix.numpy()}
        for name, matrix in tensors.items()
    }
