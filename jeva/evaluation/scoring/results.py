"""What `results.json` holds. The terminal table and the report are drawn from this alone."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from jeva.config import validate
from jeva.evaluation.cache import SystemInfo
from jeva.files import read_versioned_json

FORMAT_VERSION = 1


class Estimate(BaseModel):
    """A value with its 95% interval."""

    value: float
    interval: tuple[float, float] | None = None


class MetricResult(Estimate):
    """One metric of one system."""

    rows: int
    difference: Estimate | None = None
    """This system's metric less the first system's, paired by resample."""


class Mistake(BaseModel):
    """A wrong decision, as the report shows it."""

    place: str
    state: str
    question: str
    gold: str
    choice: str
    confidence: float


class Problem(BaseModel):
    """Requests that went unanswered for one reason."""

    status: str
    count: int
    first_place: str
    first_reason: str


class SystemResult(BaseModel):
    """What one system did in one experiment, apart from its metrics."""

    trained: Literal["trained", "not trained", "training unknown"]
    requests: int
    problems: list[Problem]
    roc: list[tuple[float, float]]
    reliability: list[tuple[float, float]]
    worst: list[Mistake]
    at_chance: bool = False
    """Whether the interval of its accuracy reaches down to that of a guess."""
    on_training_rows: bool = False
    deferral: list[tuple[float, float]] = Field(default_factory=list)
    """The fraction sent on and the accuracy, if the first system passed its least sure answers here."""

    @property
    def answered(self) -> int:
        return self.requests - sum(problem.count for problem in self.problems)


class Unmeasured(BaseModel):
    """A metric that cannot measure a system, and so has no figure for it."""

    condition: str
    metric: str
    system: str
    reason: str

    @property
    def remark(self) -> str:
        return f"{self.metric} cannot measure {self.system}: {self.reason}"


class ExperimentResult(BaseModel):
    name: str
    suite: str
    part: str
    description: str
    source: dict[str, Any]
    notes: list[str]
    ran: bool
    items: int = 0
    systems: dict[str, SystemResult] = Field(default_factory=dict)
    figures: dict[str, dict[str, dict[str, MetricResult]]] = Field(default_factory=dict)
    """By condition, metric and system. The condition "" is the experiment as a whole."""
    slices: list[str] = Field(default_factory=list)
    """The conditions that are only some rows of another: seen and unseen options, and values of `--by`."""
    headline: list[tuple[str, str]] = Field(default_factory=list)
    """The conditions and metrics that go into the one table."""
    limits: list[str] = Field(default_factory=list)
    """Each sample, cap or handicap that the figures were measured under. Every table states them."""
    unmeasured: list[Unmeasured] = Field(default_factory=list)

    def unmeasured_in(self, condition: str, metric: str) -> dict[str, Unmeasured]:
        """By system."""
        return {
            one.system: one for one in self.unmeasured if (one.condition, one.metric) == (condition, metric)
        }


class SuiteInfo(BaseModel):
    version: int
    description: str
    published: list[str]


class Results(BaseModel):
    format_version: int = FORMAT_VERSION
    jeva_version: str
    target: str
    settings: dict[str, Any]
    systems: list[SystemInfo]
    suites: dict[str, SuiteInfo]
    experiments: list[ExperimentResult]

    @property
    def titles(self) -> dict[str, str]:
        """What tables call each system, by its name."""
        return {system.name: system.title for system in self.systems}


def read_results(path: Path) -> Results:
    return validate(Results, read_versioned_json(path, FORMAT_VERSION), str(path))
