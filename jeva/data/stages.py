"""One stage of a curriculum, as a recipe states it."""

import math
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jeva.errors import suggestion
from jeva.settings import Settings


class Distillation(Settings):
    """Unlabelled texts that each step holds near the starting encoder's vectors."""

    sources: list[str] = Field(min_length=1)  # whose states they are
    texts: PositiveInt = 16
    weight: PositiveFloat = 4.0


class SourceSampling(Settings):
    """What one source has in place of its stage's settings."""

    options: tuple[PositiveInt, PositiveInt] | None = None
    mined_options: NonNegativeInt | None = None


class Stage(Settings):
    """Which sources a stretch of training reads, how their options are drawn, and its learning rate."""

    name: str
    sources: dict[str, PositiveFloat] = Field(min_length=1)
    steps: NonNegativeInt | None = None
    epochs: PositiveFloat | None = None
    replay: float = Field(default=0.0, ge=0, lt=1)

    options: tuple[PositiveInt, PositiveInt] = (16, 128)
    none_rate: float = Field(default=0.2, ge=0, lt=1)
    draws: PositiveInt = 1
    mined_options: NonNegativeInt = 0
    example_rate: float = Field(default=0.0, ge=0, le=1)  # of a step's options, given other rows as examples
    by_source: dict[str, SourceSampling] = Field(default_factory=dict)
    max_state_tokens: PositiveInt | None = None
    max_option_tokens: PositiveInt | None = None

    rate_scale: PositiveFloat = 1.0
    warmup: float = Field(default=0.06, ge=0, le=1)
    decay: Literal["linear", "cosine", "constant"] = "linear"
    blend: float = Field(default=1.0, ge=0, le=1)  # what is kept of the encoder's change since step 0
    distil: Distillation | None = None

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

    def for_source(self, name: str) -> Self:
        own = self.by_source.get(Path(name).stem)
        return self.model_copy(update=own.model_dump(exclude_none=True)) if own else self

    def rate_factor(self, position: int, length: int) -> float:
        """What the base learning rates are multiplied by, `position` steps into the stage."""
        warmup_steps = math.ceil(self.warmup * length)
        if position < warmup_steps:
            return self.rate_scale * (position + 1) / warmup_steps
        progress = (position - warmup_steps) / (length - warmup_steps)
        remaining = {"linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2, "constant": 1}
        return self.rate_scale * remaining[self.decay]
