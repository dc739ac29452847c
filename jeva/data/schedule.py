"""Which examples a step trains on, worked out from the step number alone."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jeva.data.stages import Stage


class Span(NamedTuple):
    """A stage's place in the run: the steps after `start`, up to and including `end`."""

    stage: Stage
    start: int
    end: int
    mixture: dict[str, float]  # shares of the batch, replay included
    homes: dict[str, Stage]  # each source's latest stage, whose sampling settings it keeps in replay

    @property
    def length(self) -> int:
        return self.end - self.start


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares that sum to `total`, and of which none shrinks as `total` grows."""
    exact = [Fraction(weight) for weight in weights]
    shares = []
    for index, weight in enumerate(exact):
        shares.append(math.floor(total * weight / sum(exact[index:]) + Fraction(1, 2)) if weight else 0)
        total -= shares[-1]
    return shares


def lay_out_stages(stages: Sequence[Stage], lengths: Sequence[int]) -> list[Span]:
    spans: list[Span] = []
    for index, (stage, length) in enumerate(zip(stages, lengths, strict=True)):
        replay = stage.replay if index else 0
        parts = [(stage, 1 - replay), *((earlier, replay / index) for earlier in stages[:index] if replay)]
        mixture: dict[str, float] = defaultdict(float)
        for part, share in parts:
            for name, weight in part.sources.items():
                mixture[name] += share * weight / sum(part.sources.values())
        homes = {name: home.for_source(name) for home in stages[: index + 1] for name in home.sources}
        start = spans[-1].end if spans else 0
        spans.append(Span(stage, start, start + length, dict(mixture), homes))
    return spans


def generator(seed: int, *keys: int | str) -> np.random.Generator:
    """An independent random stream for each purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(str(key).encode()) for key in keys)])


class Schedule:
    """Each source is read in a shuffled order, anew each epoch, and never restarts at a stage."""

    def __init__(
        self, spans: Sequence[Span], sizes: Mapping[str, int], seed: int, batch_size: int, group_size: int
    ) -> None:
        self.spans, self.batch_size = spans, batch_size
        self._sizes, self._seed, self._group_size = sizes, seed, math.gcd(batch_size, group_size)
        self._order = lru_cache(2 * len(sizes))(self._shuffle)
        self.read_before = lru_cache(4)(self._count_read)

    @property
    def steps(self) -> int:
        return self.spans[-1].end

    def span_of(self, step: int) -> Span:
        return next(span for span in self.spans if span.start < step <= span.end)

    def examples(self, first_step: int, last_step: int) -> dict[str, list[int]]:
        """By source, the examples that these steps use. Steps count from 1."""
        before, after = self.read_before(first_step), self.read_before(last_step + 1)
        return {
            name: [
                int(self._order(name, position // size)[position % size])
                for position in range(before[name], after[name])
            ]
            for name, size in self._sizes.items()
            if after[name] > before[name]
        }

    def _count_read(self, step: int) -> Counter[str]:
        read: Counter[str] = Counter()
        for span in self.spans:
            groups = min(max(step - 1 - span.start, 0), span.length) * self.batch_size // self._group_size
            for name, share in zip(span.mixture, apportion(groups, list(span.mixture.values())), strict=True):
                read[name] += share * self._group_size
        return read

    def _shuffle(self, name: str, epoch: int) -> np.ndarray:
        return generator(self._seed, "order", name, epoch).permutation(self._sizes[name])
