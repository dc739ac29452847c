"""Loading each system in turn, and asking it every request that the cache lacks."""

import gc
import logging
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from rich.progress import Progress

from jeva.decisions import Choice, Tags
from jeva.decisions.questions import with_options
from jeva.evaluation.cache import PredictionCache, SystemCard
from jeva.evaluation.cases import Case, Item
from jeva.evaluation.plan import EvalTarget
from jeva.evaluation.provenance import inspect_systems
from jeva.evaluation.scoring.experiment import PRIMING, Experiment
from jeva.evaluation.settings import EvalSettings
from jeva.systems.base import Prediction, Reply, Request, System, Unsupported
from jeva.systems.spec import SystemSpec
from jeva.terminal import console

logger = logging.getLogger(__name__)
_WARM_UP = Request("Warming up.", Choice(criteria={"one": None, "two": None}))


class Shard(NamedTuple):
    """One rank's part of the work."""

    rank: int
    ranks: int


def run_systems(
    target: EvalTarget,
    specs: Sequence[SystemSpec],
    out: Path,
    settings: EvalSettings,
    shard: Shard | None = None,
) -> tuple[list[Experiment], list[PredictionCache]]:
    """With a `shard`, answer only those items, and time none."""
    (asking, origins), caches = inspect_systems(specs, settings), []
    experiments = target.experiments(settings, asking)
    for place, (spec, origin) in enumerate(origins.items()):
        with closing(spec.load(settings)) as system:
            card = SystemCard(
                name=spec.name,
                spec=spec.text,
                fingerprint=system.fingerprint,
                is_model=spec.is_model,
                place=place,
                run=spec.run,
                step=spec.step,
                is_named=spec.is_named,
                recipe=origin.recipe,
                seed=origin.seed,
                recipe_keys=origin.recipe_keys,
                learnt=origin.learnt,
                has_second_look=origin.has_second_look,
                option_budget=None if system.decoupled else settings.option_budget,
                trained_on=system.trained_on,
                asking=asking,
                seen=origin.texts.fraction_of(experiments[0].file_states) if origin.texts else 0,
                hardware=system.hardware,
            )
            caches.append(PredictionCache.open(out, card))
            _run_system(system, caches[-1], [each for each in experiments if each.design], shard)
        del system
        _free_memory()
    return experiments, caches


def _run_system(
    system: System, cache: PredictionCache, experiments: Sequence[Experiment], shard: Shard | None
) -> None:
    terminal = console(stderr=True)
    for experiment in experiments:
        assert experiment.design is not None
        logger.info(
            "%s on %s: %s questions", cache.card.name, experiment.name, f"{len(experiment.design.items):,}"
        )
        asked = experiment, system, cache
        work = _answer_shard(*asked, shard) if shard else _answer_all(*asked)
        truncated_before = _truncated(system)
        is_shown = terminal.is_terminal and not (shard and shard.rank)
        with Progress(console=terminal, transient=True, disable=not is_shown) as progress:
            task = progress.add_task("", total=len(experiment.design.items))
            try:
                for done in work:
                    progress.advance(task, done)
            finally:
                cache.save_card(newly_truncated=_truncated(system) - truncated_before)


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def _answer_shard(
    experiment: Experiment, system: System, cache: PredictionCache, shard: Shard
) -> Iterator[int]:
    """Deals out the batches that one process would make, so that each request meets the same neighbours."""
    for number, batch in enumerate(_batches(_split(experiment)[1], system.batch_size)):
        if number % shard.ranks == shard.rank:
            _ask_batch(batch, system, cache)
        yield len(batch)


def _answer_all(experiment: Experiment, system: System, cache: PredictionCache) -> Iterator[int]:
    """Yields how many more items are done."""
    design = experiment.design
    assert design is not None
    seconds = cache.card.seconds[experiment.name] = defaultdict(list)
    timed_items, other_items = _split(experiment)
    if timed_items and system.decoupled:  # these are quick enough for a first call's set-up to show
        system.answer([_WARM_UP])
    for item in timed_items:
        for variant, case in item.cases.items():
            if variant in design.timed and cache.get(case).status != "unsupported":
                for name, taken in _time(variant, case, system, cache).items():
                    seconds[name].append(taken)
            else:
                _ask([case], system, cache)
        yield 1
    for batch in _batches(other_items, system.batch_size):
        _ask_batch(batch, system, cache)
        yield len(batch)


def _split(experiment: Experiment) -> tuple[Sequence[Item], Sequence[Item]]:
    """The items that are timed, and the rest."""
    assert experiment.design is not None
    timed = experiment.timed_items if experiment.design.timed else 0
    return experiment.design.items[:timed], experiment.design.items[timed:]


def _truncated(system: System) -> int:
    return system.counters().get("truncated", 0)


def _batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    alike = defaultdict(list)
    for item in items:
        alike[tuple(item.cases)].append(item)
    for group in alike.values():
        for start in range(0, len(group), size):
            yield group[start : start + size]


def _ask_batch(batch: Sequence[Item], system: System, cache: PredictionCache) -> None:
    # Each variant meets the same batch, so rounding that depends on the batch cannot pass for a flip.
    for variant in batch[0].cases:
        _ask([item.cases[variant] for item in batch], system, cache)


def _ask(cases: list[Case], system: System, cache: PredictionCache) -> None:
    if needed := list({case.key: case for case in cases if cache.needs(case)}.values()):
        cache.add(needed, _answer(system, needed))


def _answer(system: System, cases: Sequence[Case]) -> list[Reply]:
    able = [system.answers_tags or not isinstance(case.question, Tags) for case in cases]
    requests = [case.request for case, is_able in zip(cases, able, strict=True) if is_able]
    replies = iter(system.answer(requests) if requests else ())
    refusal = Unsupported("it picks one option, and not several labels. Ask it under pointwise:")
    return [next(replies) if is_able else refusal for is_able in able]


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
    (reply,) = _answer(system, [case])
    seconds[variant] = perf_counter() - start
    if isinstance(reply, Prediction) and encodings_before is not None:
        encodings = system.counters()["encodings"] - encodings_before
        reply = replace(reply, notes={**reply.notes, "encodings": encodings})
    if cache.needs(case):
        cache.add([case], [reply])
    return seconds if isinstance(reply, Prediction) else {}
