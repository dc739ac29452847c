"""An experiment is a list of requests, and the figures that are read off their answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jeva.decisions import Content
from jeva.evaluation.cases import Item
from jeva.evaluation.metrics import MetricGroups, SystemOutcomes


@dataclass(frozen=True)
class Design:
    """What a kind of experiment builds from the records."""

    items: Sequence[Item]
    measure: Callable[[SystemOutcomes], MetricGroups]
    main: str
    """The variant that the plots and the worst errors are taken from."""
    timed: Sequence[str] = ()
    """The variants that are timed."""


@dataclass(frozen=True)
class Experiment:
    """One part of a suite on its data, ready to be put to any system."""

    suite: str
    part: str
    description: str
    source: Mapping[str, Any]
    design: Design | None
    """None when it cannot run, and then `notes` say why."""
    notes: Sequence[str] = ()
    timed_items: int = 0
    headline: Sequence[str] = ()
    file_states: Sequence[Content] = ()
    """Of a user's file, which may repeat a model's training texts."""

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.part}" if self.suite else self.part
