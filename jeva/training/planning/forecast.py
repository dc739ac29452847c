"""What each stage will read and cost, from a sample of its own steps, laid out as the run would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from jeva.data.banked_sets import BankedSet
from jeva.data.sampling import BatchPlan, Mined
from jeva.data.schedule import Span, generator
from jeva.model.chunks import Chunk, recomputed_count
from jeva.model.network import Network
from jeva.training.batches import Batch, RankShard, batcher_for
from jeva.training.costs import Device, Footprint
from jeva.training.mining import LOOK_AHEAD, Search, searched_banks, searches
from jeva.training.recipe import MiningSettings, Recipe
from jeva.training.step import plan_calls

SAMPLED_STEPS = 24  # a stage
SAMPLED_OPTIONS = 2048  # a bank


class Load(NamedTuple):
    """One rank's part of one step."""

    tokens: int
    chunks: list[Chunk]
    head_size: tuple[int, int]  # its rows, and the options that they use
    forward_only: Sequence[Chunk] = ()  # anchors, and the states that search a bank


@dataclass(frozen=True)
class StageSample:
    """Some of a stage's steps, each with a load for every rank."""

    span: Span
    steps: dict[int, list[Load]]
    filling: Sequence[Chunk] = ()  # its banks, by all ranks together
    banked: int = 0  # options

    @property
    def loads(self) -> list[Load]:
        return [load for loads in self.steps.values() for load in loads]

    @property
    def tokens(self) -> float:
        """Of the whole stage."""
        return self.span.length * sum(load.tokens for load in self.loads) / len(self.steps)

    @property
    def padding(self) -> float:
        padded = sum(chunk.tokens for load in self.loads for chunk in load.chunks)
        return 1 - sum(load.tokens for load in self.loads) / padded

    def heaviest_step(self) -> int:
        return max(self.steps, key=lambda step: max(load.tokens for load in self.steps[step]))

    def activations(self, footprint: Footprint, kept_tokens: int) -> float:
        return max(
            footprint.activations(chunks, recomputed_count(chunks, kept_tokens))
            + footprint.head_activations(*head)
            + footprint.bank_bytes(self.banked)
            for _, chunks, head, _ in self.loads
        )

    def hours(self, footprint: Footprint, kept_tokens: int, device: Device, utilisation: float) -> float:
        """Over all ranks. A step takes as long as its slowest rank."""
        seconds = [
            len(loads)
            * max(
                footprint.seconds(chunks, recomputed_count(chunks, kept_tokens), device, utilisation)
                + footprint.forward_seconds(forward_only, device, utilisation)
                for _, chunks, _, forward_only in loads
            )
            for loads in self.steps.values()
        ]
        filling = footprint.forward_seconds(self.filling, device, utilisation)
        return (filling + self.span.length * fmean(seconds)) / 3600


def sample_stages(plan: BatchPlan, recipe: Recipe, network: Network, ranks: int) -> list[StageSample]:
    """The network needs no weights."""
    batcher, mined, samples = batcher_for(network, 0, ranks), Mined(), []

    def chunks_of(shard: RankShard) -> list[Chunk]:
        return plan_calls(network, shard, recipe.train.chunk_tokens)[1]

    def load(batch: Batch, span: Span) -> Load:
        texts, chunks = plan_calls(network, batch.shard, recipe.train.chunk_tokens)
        searched = searched_banks(span, plan)
        states = batch.shard.states
        searching = [
            states[at] for row, at in zip(batch.rows, batch.state_of_row, strict=True) if row.bank in searched
        ]
        # One search serves several steps, so its calls are fuller than one step's would be.
        search = chunks_of(RankShard(searching * LOOK_AHEAD))
        forward_only = [*chunks_of(batch.anchored_shard), *search[::LOOK_AHEAD]]
        return Load(sum(map(len, texts)), chunks, batch.counts.shape, forward_only)

    def filling(bank: BankedSet, span: Span) -> list[Chunk]:
        stride = math.ceil(len(bank.slots) / SAMPLED_OPTIONS)
        texts = [bank.options.texts[slot] for slot in bank.slots[::stride]]
        shards = (batcher.of_rank(rank).shard([], texts, span.stage)[0] for rank in range(ranks))
        return chunks_of(RankShard([ids for shard in shards for ids in shard.options])) * stride

    for span in (span for span in plan.schedule.spans if span.length):
        mined |= _mined_at_random(span, plan, recipe.mining)
        order = span.start + 1 + generator(0, "sampled steps").permutation(span.length)
        steps = {}
        for step in order[:SAMPLED_STEPS].tolist():
            rows = plan.rows(step, mined)
            steps[step] = [load(batcher.of_rank(rank)(rows, span.stage), span) for rank in range(ranks)]
        chunks = [chunk for bank in plan.banks(span) for chunk in filling(bank, span)]
        samples.append(StageSample(span, steps, chunks, plan.banked_options(span)))
    return samples


def _mined_at_random(span: Span, plan: BatchPlan, settings: MiningSettings) -> Mined:
    """A real model's choices overlap more, so these overstate a step's options, if anything."""
    rng = generator(0, "mined at random")
    found = searches(span, plan, settings)
    for bank in searched_banks(span, plan):
        task = plan.tasks[bank.source]
        hard = task.asking(
            bank.question, np.flatnonzero(rng.random(len(task)) < settings.hard_share).tolist()
        )
        found[bank.source] = Search(hard, bank.slots, span.source_stages[bank.source].mined_options)
    return {
        name: {index: rng.choice(pool, min(count, len(pool)), replace=False) for index in examples}
        for name, (examples, pool, count) in found.items()
    }
