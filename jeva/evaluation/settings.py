"""The settings of one evaluation. Each is a flag of `jeva eval`."""

from pydantic import Field, NonNegativeInt, PositiveInt

from jeva.config import Texts
from jeva.systems.settings import SystemSettings


class EvalSettings(SystemSettings):
    limit: PositiveInt | None = None
    only: Texts = Field(default_factory=list)
    by: Texts = Field(default_factory=list)
    split: str = "test"
    orders: PositiveInt = 3
    timed: NonNegativeInt | None = None
    option_budget: PositiveInt | None = None
