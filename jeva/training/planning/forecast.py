"""What each stage will read and cost, from a sample of its own steps, laid out as the run would."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from jeva.data.sampling import BatchPlan, Mined
from jeva.data.schedule import Span, generator
from jeva.model.chunks import Chunk, recomputed_count
from jeva.model.network import Network
from jeva.training.batches import Batch, batcher_for
from jeva.training.costs import Device, Footprint
from jeva.training.mining import searches
from jeva.training.recipe import MiningSettings, Recipe
from jeva.training.step import plan_calls

SAMPLED_STEPS = 24  # a stage


class Load(NamedTuple):
    """One rank's part of one step."""

    tokens: int
    chunks: list[Chunk]
    head_size: tuple[int, int]  # its rows, and the options that they use
    anchors: list[Chunk]  # read once more, with no adapter and no backward pass


@dataclass(frozen=True)
class StageSample:
    """Some of a stage's steps, each with a load for every rank."""

    span: Span
    steps: dict[int, list[Load]]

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
            for _, chunks, head, _ in self.loads
        )

    def hours(self, footprint: Footprint, kept_tokens: int, device: Device, utilisation: float) -> float:
        """Over all ranks. A step takes as long as its slowest rank."""
        seconds = [
            len(loads)
            * max(
                footprint.seconds(chunks, recomputed_count(chunks, kept_tokens), device, utilisation)
                + footprint.forward_seconds(anchors, device, utilisation)
                for _, chunks, _, anchors in loads
            )
            for loads in self.steps.values()
        ]
        return self.span.length * fmean(seconds) / 3600


def sample_stages(plan: BatchPlan, recipe: Recipe, network: Network, ranks: int) -> list[StageSample]:
    """The network needs no weights."""
    batcher, mined, samples = batcher_for(network, 0, ranks), Mined(), []

    def load(batch: Batch) -> Load:
        texts, chunks = plan_calls(network, batch.shard, recipe.train.chunk_tokens)
        _, anchors = plan_calls(network, batch.anchored_shard, recipe.train.chunk_tokens)
        return Load(sum(map(len, texts)), chunks, batch.counts.shape, anchors)

    for span in (span for span in plan.schedule.spans if span.length):
        mined |= _mined_at_random(span, plan, recipe.mining)
        order = span.start + 1 + generator(0, "sampled steps").permutation(span.length)
        steps = {}
        for step in order[:SAMPLED_STEPS].tolist():
            rows = plan.rows(step, mined)
            steps[step] = [load(batcher.of_rank(rank)(rows, span.stage)) for rank in range(ranks)]
        samples.append(StageSample(span, steps))
    return samples


def _mined_at_random(span: Span, plan: BatchPlan, settings: MiningSettings) -> Mined:
    """A real model's choices overlap more, so these overstate a step's options, if anything."""
    rng = generator(0, "mined at random")
    return {
        name: {index: rng.choice(pool, min(count, len(pool)), replace=False) for index in examples}
        for name, (examples, pool, count) in searches(span, plan, settings).items()
    }
