"""An experiment is a list of requests, and the figures that are read off their answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jeva.decisions import Content, Gold, Question
from jeva.evaluation.systems import Request, digest

if TYPE_CHECKING:
    from jeva.evaluation.figures import Groups, Sheet


@dataclass(frozen=True)
class Case:
    """One request, and its right answer where that is known."""

    state: Content
    question: Question
    gold: Gold | None
    original_labels: Mapping[str, str] = field(default_factory=dict)
    """For a question whose options were renamed, what each was called before."""
    known_options: tuple[str, ...] | None = None
    """If set, a system remembers these options and no others when the request is timed."""

    @property
    def request(self) -> Request:
        return Request(self.state, self.question)

    @cached_property
    def key(self) -> str:
        return digest([self.request.key, self.gold and self.gold.to_dict(), self.known_options])


@dataclass(frozen=True)
class Item:
    """One question of one record, in each of the variants in which it is asked."""

    place: str
    name: str
    cases: Mapping[str, Case]

    @property
    def first(self) -> Case:
        return next(iter(self.cases.values()))


@dataclass(frozen=True)
class Design:
    """What a kind of experiment builds from the records."""

    items: Sequence[Item]
    measure: "Callable[[Sheet], Groups]"
    main: str
    """The variant that the plots and the worst errors are taken from."""
    timed: Sequence[str] = ()
    """The variants that are timed."""


@dataclass(frozen=True)
class Experiment:
    suite: str
    part: str
    description: str
    source: Mapping[str, Any]
    design: Design | None
    """None when it cannot run, and then `notes` say why."""
    notes: Sequence[str] = ()
    timed_items: int = 0

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.part}" if self.suite else self.part
