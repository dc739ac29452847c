"""The stages of a curriculum, and which examples a step trains on, from the step number alone."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jeva.config import PresetOrFile, Settings
from jeva.errors import suggestion

USUAL_EPOCHS, FEWEST_STEPS, MOST_STEPS = 4, 80, 3000


class SourceSampling(Settings):
    """What one source has in place of its stage's settings."""

    options: tuple[PositiveInt, PositiveInt] | None = None
    """Replaces the stage's `options`."""
    mined_options: NonNegativeInt | None = None
    """Replaces the stage's `mined_options`."""
    bank_size: NonNegativeInt | None = Field(default=None, exclude_if=lambda size: size is None)
    """Replaces the stage's `bank_size`."""
    given_negatives: NonNegativeInt | None = None
    """Replaces the stage's `given_negatives`."""
    second_looks: float | None = Field(default=None, ge=0, le=1, exclude_if=lambda share: share is None)
    """Replaces the stage's `second_looks`."""
    anchor_share: float | None = Field(default=None, ge=0, le=1, exclude_if=lambda share: share is None)
    """Replaces the stage's `anchor_share`."""


class Stage(Settings):
    """Which sources a stretch of training reads, how their options are drawn, and its learning rate."""

    name: str
    """Names the stage in logs and in overrides."""
    sources: dict[PresetOrFile, PositiveFloat] = Field(min_length=1)
    """Each source's name or path, or a data file, with its weight in the mixture."""
    steps: NonNegativeInt | None = None
    """The stage's length. Give this or `epochs`."""
    epochs: PositiveFloat | None = None
    """Passes over the sources. With neither key: four, held between 80 and 3,000 steps, and at least one."""
    round_steps: PositiveInt | None = Field(default=None, exclude_if=lambda steps: steps is None)
    """With no other length, a run on your own file takes up to four rounds of so many steps, while validation
    gains. The file's size sets it.
    """
    replay: float = Field(default=0.0, ge=0, lt=1)
    """The fraction of each batch that comes from earlier stages, split equally among them."""

    options: tuple[PositiveInt, PositiveInt] = (16, 128)
    """The fewest and most options of a Choice with `allow_null`. Other Choices keep theirs, up to the most.
    """
    none_rate: float = Field(default=0.2, ge=0, lt=1)
    """The fraction of `allow_null` rows whose right options are removed. Soft gold is never removed."""
    draws: PositiveInt = 1
    """How many option sets a step draws for each Choice. The question's loss is their mean."""
    mined_options: NonNegativeInt = 0
    """Hard negatives for each row. The model picks them when the stage begins, or from a bank as it goes."""
    bank_size: NonNegativeInt = Field(default=0, exclude_if=lambda size: not size)
    """Also score each row against up to so many of its source's options, by the vectors that they last had.
    """
    given_negatives: NonNegativeInt = 4
    """How many of the hard negatives that a row's source brings are drawn each time."""
    second_looks: float = Field(default=0.2, ge=0, le=1, exclude_if=lambda share: share == 0.2)
    """With `model.second_look`, the fraction of Choices that also teach it, by a right and a wrong option."""
    anchor_share: float = Field(default=0, ge=0, le=1, exclude_if=lambda share: not share)
    """How much of a Noul's or a second look's target is the language model's own answer, without the adapter.
    """
    by_source: dict[str, SourceSampling] = Field(default_factory=dict)
    """Settings for single sources, by name or file stem."""
    max_state_tokens: PositiveInt | None = None
    """A tighter limit than the model's, for this stage."""
    max_option_tokens: PositiveInt | None = None
    """Likewise for options."""

    rate_scale: PositiveFloat = 1.0
    """Multiplies every learning rate in this stage."""
    warmup: float = Field(default=0.06, ge=0, le=1)
    """The fraction of the stage over which the learning rate rises."""
    decay: Literal["linear", "cosine", "constant"] = "linear"
    """How the learning rate falls after the warm-up."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.steps is not None and self.epochs is not None:
            raise ValueError("give steps or epochs, not both; null clears either")
        names = [Path(name).stem for name in self.sources]
        if unknown := [name for name in self.by_source if name not in names]:
            raise ValueError(
                f"by_source: the stage has no source {unknown[0]!r}. {suggestion(unknown[0], names)}"
            )
        if any(
            fewest > most
            for fewest, most in (self.options, *(self.for_source(n).options for n in self.sources))
        ):
            raise ValueError("options: write the range as [fewest, most]")
        return self

    @property
    def is_open_ended(self) -> bool:
        return bool(self.round_steps) and self.steps is None and self.epochs is None

    def for_source(self, name: str) -> Self:
        own = self.by_source.get(Path(name).stem)
        return self.model_copy(update=own.model_dump(exclude_none=True)) if own else self

    def lr_factor(self, position: int, length: int) -> float:
        """What the base learning rates are multiplied by, `position` steps into the stage."""
        warmup_steps = math.ceil(self.warmup * length)
        if position < warmup_steps:
            return self.rate_scale * (position + 1) / warmup_steps
        progress = (position - warmup_steps) / (length - warmup_steps)
        remaining = {"linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2, "constant": 1}
        return self.rate_scale * remaining[self.decay]


class Span(NamedTuple):
    """A stage's place in the run: the steps after `start`, up to and including `end`."""

    stage: Stage
    start: int
    end: int
    mixture: dict[str, float]  # fractions of the batch, replay included
    source_stages: dict[str, Stage]  # each source's latest stage, whose sampling settings it keeps in replay

    @property
    def length(self) -> int:
        return self.end - self.start


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers that sum to `total`, and of which none shrinks as `total` grows."""
    exact = [Fraction(weight) for weight in weights]
    counts = []
    for index, weight in enumerate(exact):
        counts.append(math.floor(total * weight / sum(exact[index:]) + Fraction(1, 2)) if weight else 0)
        total -= counts[-1]
    return counts


def usual_length(epoch: float) -> int:
    """In steps. A small file needs more passes, or only the class prior is learnt."""
    return math.ceil(max(FEWEST_STEPS, epoch, min(USUAL_EPOCHS * epoch, MOST_STEPS)))


def lay_out_stages(stages: Sequence[Stage], lengths: Sequence[int]) -> list[Span]:
    spans: list[Span] = []
    for index, (stage, length) in enumerate(zip(stages, lengths, strict=True)):
        replay = stage.replay if index else 0
        parts = [(stage, 1 - replay), *((earlier, replay / index) for earlier in stages[:index] if replay)]
        mixture: dict[str, float] = defaultdict(float)
        for part, fraction in parts:
            for name, weight in part.sources.items():
                mixture[name] += fraction * weight / sum(part.sources.values())
        source_stages = {name: past.for_source(name) for past in stages[: index + 1] for name in past.sources}
        start = spans[-1].end if spans else 0
        spans.append(Span(stage, start, start + length, dict(mixture), source_stages))
    return spans


def generator(seed: int, *keys: int | str) -> np.random.Generator:
    """An independent random stream for each purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(str(key).encode()) for key in keys)])


class Schedule:
    """Each source is read in a shuffled order, anew each epoch, and never restarts at a stage."""

    def __init__(
        self,
        spans: Sequence[Span],
        sizes: Mapping[str, int],
        seed: int,
        batch_size: int,
        group_size: int,
        records: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """For a source in `records`, which has each example's, a record's examples are read together."""
        self._records = records or {}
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
            for name, count in zip(span.mixture, apportion(groups, list(span.mixture.values())), strict=True):
                read[name] += count * self._group_size
        return read

    def _shuffle(self, name: str, epoch: int) -> np.ndarray:
        rng, records = generator(self._seed, "order", name, epoch), self._records.get(name)
        if records is None:
            return rng.permutation(self._sizes[name])
        return np.argsort(rng.permutation(records[-1] + 1)[records], kind="stable")
