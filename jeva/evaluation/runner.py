"""Puts an experiment's requests to a system, skipping those that the cache has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter

from jeva.decisions import Choice
from jeva.evaluation.cache import PredictionCache
from jeva.evaluation.cases import Case, Item
from jeva.evaluation.experiments import Experiment
from jeva.evaluation.systems import Prediction, Request, System, with_options

PRIMING = "{variant}, priming"
_WARM_UP = Request("Warming up.", Choice(criteria={"one": None, "two": None}))


def run_experiment(experiment: Experiment, system: System, cache: PredictionCache) -> Iterator[int]:
    """Yields how many more items are done."""
    design = experiment.design
    assert design is not None
    truncated_before = system.counters().get("truncated", 0)
    seconds = cache.card.seconds[experiment.name] = defaultdict(list)
    timed_items = design.items[: experiment.timed_items if design.timed else 0]
    if timed_items and system.decoupled:  # these are quick enough for a first call's set-up to show
        system.answer([_WARM_UP])
    try:
        for item in timed_items:
            for variant, case in item.cases.items():
                if variant in design.timed and cache.get(case).status != "unsupported":
                    for name, taken in _time(variant, case, system, cache).items():
                        seconds[name].append(taken)
                else:
                    _ask([case], system, cache)
            yield 1
        for batch in _batches(design.items[len(timed_items) :], system.batch_size):
            # Each variant meets the same batch, so rounding that depends on the batch cannot pass for a flip.
            for variant in batch[0].cases:
                _ask([item.cases[variant] for item in batch], system, cache)
            yield len(batch)
    finally:
        cache.card.truncated += system.counters().get("truncated", 0) - truncated_before
        cache.save_card()


def _batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    alike = defaultdict(list)
    for item in items:
        alike[tuple(item.cases)].append(item)
    for group in alike.values():
        for start in range(0, len(group), size):
            yield group[start : start + size]


def _ask(cases: list[Case], system: System, cache: PredictionCache) -> None:
    if needed := list({case.key: case for case in cases if cache.needs(case)}.values()):
        cache.add(needed, system.answer([case.request for case in needed]))


def _time(variant: str, case: Case, system: System, cache: PredictionCache) -> dict[str, float]:
    """Ask one request alone and afresh, whatever is saved."""
    seconds = {}
    if case.known_options is not None and system.decoupled:
        system.forget_options()
        if case.known_options:
            assert isinstance(case.question, Choice)
            priming = Request(_WARM_UP.state, with_options(case.question, case.known_options))
            start = perf_counter()
            system.answer([priming])
            seconds[PRIMING.format(variant=variant)] = perf_counter() - start
    system.forget_answers()
    encodings_before = system.counters().get("encodings")
    start = perf_counter()
    (reply,) = system.answer([case.request])
    seconds[variant] = perf_counter() - start
    if isinstance(reply, Prediction) and encodings_before is not None:
        encodings = system.counters()["encodings"] - encodings_before
        reply = replace(reply, notes={**reply.notes, "encodings": encodings})
    if cache.needs(case):
        cache.add([case], [reply])
    return seconds if isinstance(reply, Prediction) else {}
