"""The settings of one evaluation. Each is a flag of `jeva eval`."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from jeva.config import Location, Settings, Texts


class EvalSettings(Settings):
    limit: PositiveInt | None = None
    only: Texts = Field(default_factory=list)
    split: str = "test"
    orders: PositiveInt = 3
    timed: NonNegativeInt | None = None
    device: str | None = None
    dtype: str | None = None
    truncate: bool = False
    option_budget: PositiveInt | None = None
    max_candidates: PositiveInt | None = None
    shortlister: Location | None = None
    concurrency: PositiveInt = 4
    rate: PositiveFloat | None = None
    max_requests: NonNegativeInt | None = None
    defer_below: float = Field(default=0.8, ge=0, le=1)
