"""Loads each system in turn, and has it answer every experiment."""

import gc
import logging
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from rich.progress import Progress

from jeva.artifacts.metadata import ModelMetadata
from jeva.evaluation.cache import PredictionCache, SystemCard
from jeva.evaluation.entrants import Entrant
from jeva.evaluation.experiments import Experiment
from jeva.evaluation.runner import Share, answer_share, run_experiment
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import System
from jeva.evaluation.targets import EvalTarget
from jeva.terminal import console

logger = logging.getLogger(__name__)


class Prepared(NamedTuple):
    """What is known before any system is loaded."""

    experiments: list[Experiment]
    asking: list[ModelMetadata]
    """For each entrant: how a user's file was read and asked, and the texts that it was trained on."""


def prepare(target: EvalTarget, entrants: Sequence[Entrant], settings: EvalSettings) -> Prepared:
    """Checks every name and reads the data."""
    own = [entrant.spec.inspect(settings) for entrant in entrants]
    known = [metadata for metadata in own if metadata]
    asker = next(
        (metadata for metadata in known if metadata.questions), known[0] if known else ModelMetadata()
    )
    shared = asker.model_dump(include={"questions", "reading"})
    return Prepared(
        target.experiments(settings, asker),
        [
            ModelMetadata(**shared, training_sketch=metadata.training_sketch if metadata else [])
            for metadata in own
        ],
    )


def run_systems(
    target: EvalTarget,
    entrants: Sequence[Entrant],
    out: Path,
    settings: EvalSettings,
    share: Share | None = None,
) -> tuple[list[Experiment], list[PredictionCache]]:
    """With a `share`, answer only those items, and time none."""
    experiments, askings = prepare(target, entrants, settings)
    caches = []
    for place, (entrant, asking) in enumerate(zip(entrants, askings, strict=True)):
        with closing(entrant.spec.load(settings)) as system:
            cache = PredictionCache.open(out, _card(system, entrant, place, asking, settings))
            _run_system(system, cache, [experiment for experiment in experiments if experiment.design], share)
        caches.append(cache)
        del system
        _free_memory()
    return experiments, caches


def _card(
    system: System, entrant: Entrant, place: int, asking: ModelMetadata, settings: EvalSettings
) -> SystemCard:
    return SystemCard(
        name=entrant.name,
        spec=entrant.spec.text,
        fingerprint=system.fingerprint,
        is_model=entrant.is_model,
        place=place,
        run=entrant.run,
        step=entrant.step,
        option_budget=None if system.decoupled else settings.option_budget,
        trained_on=system.trained_on,
        asking=asking,
        hardware=system.hardware,
    )


def _run_system(
    system: System, cache: PredictionCache, experiments: Sequence[Experiment], share: Share | None
) -> None:
    terminal = console(stderr=True)
    for experiment in experiments:
        assert experiment.design is not None
        logger.info(
            "%s on %s: %s questions", cache.card.name, experiment.name, f"{len(experiment.design.items):,}"
        )
        work = (
            answer_share(experiment, system, cache, share)
            if share
            else run_experiment(experiment, system, cache)
        )
        is_shown = terminal.is_terminal and not (share and share.rank)
        with Progress(console=terminal, transient=True, disable=not is_shown) as progress:
            task = progress.add_task("", total=len(experiment.design.items))
            for done in work:
                progress.advance(task, done)


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
