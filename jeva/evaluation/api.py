"""`jeva eval` as a function."""

import gc
import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.progress import Progress

from jeva import __version__
from jeva.artifacts.metadata import ModelMetadata
from jeva.data.user_data import UserData
from jeva.disk import write_text
from jeva.errors import JevaError
from jeva.evaluation.cache import PredictionCache, SystemCard
from jeva.evaluation.entrants import Entrant, line_up
from jeva.evaluation.experiments import Experiment
from jeva.evaluation.reporting.page import render_report
from jeva.evaluation.reporting.summary import write_tables
from jeva.evaluation.reporting.tables import print_results
from jeva.evaluation.results import Results, SuiteInfo, SystemInfo
from jeva.evaluation.runner import run_experiment
from jeva.evaluation.scoring import score_experiment
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.specs import Spec
from jeva.evaluation.suites.suite import read_suite
from jeva.evaluation.systems import System
from jeva.evaluation.targets import EvalTarget, find_target, is_source, suite_files
from jeva.settings import find_yaml, preset_names, validate
from jeva.terminal import console

logger = logging.getLogger(__name__)


def evaluate(
    target: str | Path,
    *,
    out: str | Path,
    model: str | Path | Sequence[str | Path] | None = None,
    baselines: Sequence[str] = (),
    data: str | Path | Mapping[str, Any] | None = None,
    names: Sequence[str] = (),
    checkpoints: bool = False,
    rescore: bool = False,
    show: bool = True,
    **settings: Any,
) -> Results:
    """Evaluate, write the results, report and tables into `out`, and return what `results.json` holds.

    Args:
        target: a suite, `all`, a source, or a user's file.
        model: an export or a run, or several.
        data: the file that a suite runs on; or the flags that say how to read `target`, or their `file`.
        names: what to call the model and the baselines, in that order, instead of their specs.
        checkpoints: grade each checkpoint that a run has kept, as a model of its own.
        rescore: load no system and score what `out` holds; of every system, unless some are named.
        show: print the tables.
        settings: the fields of `EvalSettings`.
    """
    chosen, out = validate(EvalSettings, settings, "evaluation"), Path(out)
    models = [str(path) for path in ([model] if isinstance(model, str | Path) else model or [])]
    entrants = line_up(models, baselines, names, checkpoints=checkpoints)
    if not entrants and not rescore:
        raise JevaError("There is nothing to evaluate. Give --model, --baseline or both.")
    flags = {"file": str(data)} if isinstance(data, str | Path) else data
    file = None if flags is None else validate(UserData, {"file": str(target), **dict(flags)}, "data")
    found = find_target(str(target), chosen, file)
    if rescore:
        caches = _saved_caches(out, [entrant.spec for entrant in entrants])
        experiments = found.experiments(chosen, caches[0].card.asking)
    else:
        shortlister = chosen.shortlister or next(iter(models), None)
        experiments, caches = _run(
            found, entrants, out, chosen.model_copy(update={"shortlister": shortlister})
        )

    results = Results(
        jeva_version=__version__,
        target=Path(target).name or str(target),
        settings=chosen.model_dump(exclude_none=True),
        systems=[SystemInfo.model_validate(cache.card, from_attributes=True) for cache in caches],
        suites={
            name: SuiteInfo.model_validate(suite, from_attributes=True)
            for name, suite in found.suites.items()
        },
        experiments=[score_experiment(experiment, caches) for experiment in experiments],
    )
    write_text(out / "results.json", results.model_dump_json(indent=1) + "\n")
    write_text(out / "report.html", render_report(results))
    write_tables(results, out)
    if show:
        print_results(results)
        logger.info("\nThe report is %s", out / "report.html")
    if found.file and not found.suites:
        _insist_on_answers(results, sum(entrant.is_model for entrant in entrants))
    return results


def suite_needs(name_or_path: str | Path) -> list[str]:
    """The sources that a suite reads, each as `load_source` takes it."""
    name = str(name_or_path)
    if is_source(name):
        return [name]
    needs = [
        part.source if part.source in preset_names("data_pipelines") else str(path.parent / part.source)
        for path in suite_files(name) or [find_yaml(name, "eval", "suite")]
        for part in read_suite(path).parts.values()
        if part.source
    ]
    return list(dict.fromkeys(needs))


def _run(
    target: EvalTarget, entrants: Sequence[Entrant], out: Path, settings: EvalSettings
) -> tuple[list[Experiment], list[PredictionCache]]:
    # Names and data are all checked before any system is loaded.
    own = [entrant.spec.inspect(settings) for entrant in entrants]
    known = [metadata for metadata in own if metadata]
    asker = next(
        (metadata for metadata in known if metadata.questions), known[0] if known else ModelMetadata()
    )
    experiments = target.experiments(settings, asker)
    caches = []
    for entrant, metadata in zip(entrants, own, strict=True):
        asking = ModelMetadata(
            **asker.model_dump(include={"questions", "reading"}),
            training_sketch=metadata.training_sketch if metadata else [],
        )
        with closing(entrant.spec.load(settings)) as system:
            cache = PredictionCache.open(out, _card(system, entrant, asking, settings))
            _run_system(system, cache, [experiment for experiment in experiments if experiment.design])
        caches.append(cache)
        del system
        _free_memory()
    return experiments, caches


def _card(system: System, entrant: Entrant, asking: ModelMetadata, settings: EvalSettings) -> SystemCard:
    return SystemCard(
        name=entrant.name,
        spec=entrant.spec.text,
        fingerprint=system.fingerprint,
        is_model=entrant.is_model,
        run=entrant.run,
        step=entrant.step,
        option_budget=None if system.decoupled else settings.option_budget,
        trained_on=system.trained_on,
        asking=asking,
        hardware=system.hardware,
    )


def _run_system(system: System, cache: PredictionCache, experiments: Sequence[Experiment]) -> None:
    terminal = console(stderr=True)
    for experiment in experiments:
        assert experiment.design is not None
        logger.info(
            "%s on %s: %s questions", cache.card.name, experiment.name, f"{len(experiment.design.items):,}"
        )
        with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as progress:
            task = progress.add_task("", total=len(experiment.design.items))
            for done in run_experiment(experiment, system, cache):
                progress.advance(task, done)


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def _saved_caches(out: Path, specs: Sequence[Spec]) -> list[PredictionCache]:
    saved = {cache.card.spec: cache for cache in PredictionCache.saved_in(out)}
    absent = [spec.text for spec in specs if spec.text not in saved]
    if absent or not saved:
        raise JevaError(
            f"{out} holds no predictions{f' of {absent[0]}' if absent else ''}. Run without --rescore first."
        )
    return [saved[spec.text] for spec in specs] or list(saved.values())


def _insist_on_answers(results: Results, models: int) -> None:
    """A file that the user's own model cannot read is the user's to mend, so it is not just a count."""
    for system in results.systems[:models]:
        for problem in results.experiments[0].systems[system.name].problems:
            if problem.status == "unsupported":
                raise JevaError(
                    f"{problem.first_place}: {problem.first_reason} "
                    f"(Requests refused: {problem.count:,}. The results count them as wrong.)"
                )
