"""`jeva eval` as a function."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jeva import __version__, markup
from jeva.config import validate
from jeva.data.formats.contents import FRAME_NAME, Frame
from jeva.data.user_data import UserData, user_data_from
from jeva.errors import JevaError
from jeva.evaluation.cache import PredictionCache
from jeva.evaluation.dry_run import Cost, count_costs
from jeva.evaluation.plan import EvalTarget, find_target
from jeva.evaluation.provenance import inspect_systems, told_apart
from jeva.evaluation.report.page import render_report
from jeva.evaluation.report.seeds import TITLE, seed_table
from jeva.evaluation.report.summary import TABLES, columns, render_tables
from jeva.evaluation.report.tables import print_results
from jeva.evaluation.run import Shard, run_systems
from jeva.evaluation.scoring.experiment import Experiment, score_experiment
from jeva.evaluation.scoring.results import Results, SuiteInfo, read_results
from jeva.evaluation.settings import EvalSettings
from jeva.systems.spec import SystemSpec, parse_specs, with_first_passes
from jeva.terminal import print_table
from jeva.writing import Ledger, atomic_path, refuse_inputs

logger = logging.getLogger(__name__)

RESULTS, REPORT = "results.json", "report.html"


def evaluate(
    target: str | Path | Sequence[str | Path] | Frame,
    *,
    out: str | Path,
    model: str | Path | Sequence[str | Path] | None = None,
    baselines: str | Sequence[str] = (),
    data: str | Path | Frame | Mapping[str, Any] | None = None,
    names: str | Sequence[str] = (),
    checkpoints: bool = False,
    rescore: bool = False,
    show: bool = True,
    **settings: Any,
) -> Results:
    """Evaluate, write the results, report and tables into `out`, and return what `results.json` holds.

    Args:
        target: a suite, `all` or a source, or a list of those; or a user's file or frame.
        model: an export or a run, or several.
        data: the file or frame for a suite; or the flags that say how to read `target`, or their `file`.
        names: what to call the model and the baselines, in that order, instead of their specs.
        checkpoints: grade each checkpoint that a run has kept, as a model of its own.
        rescore: load no system and score what `out` holds; of every system, unless some are named.
        show: print the tables.
        settings: the fields of `EvalSettings`.
    """
    evaluation = plan_evaluation(target, out, model, baselines, data, names, checkpoints, settings)
    return evaluation.run(rescore=rescore, show=show)


@dataclass(frozen=True)
class Evaluation:
    """What to ask, whom to ask, and where the answers go."""

    name: str
    target: EvalTarget
    specs: list[SystemSpec]
    out: Path
    settings: EvalSettings

    @property
    def gated(self) -> int:
        """Which system `--require` judges: the last model, or that run's newest checkpoint."""
        models = [spec.run or spec.name for spec in self.specs if spec.is_model]
        return models.index(models[-1]) if models else 0

    def answer(self, shard: Shard | None = None) -> tuple[list[Experiment], list[PredictionCache]]:
        """Ranks each answer their shard. `run` then finds it all saved, and has only the timed items left."""
        return run_systems(self.target, self.specs, self.out, self._settings_for_systems(), shard)

    def costs(self) -> list[Cost]:
        """What `answer` would ask if nothing were saved yet."""
        settings = self._settings_for_systems()
        asking, systems = inspect_systems(self.specs, settings)
        experiments = self.target.experiments(settings, asking)
        for experiment in experiments:
            if not experiment.design:
                logger.warning("%s would not run. %s", experiment.name, " ".join(experiment.notes))
        return list(count_costs(experiments, list(systems), settings))

    def _settings_for_systems(self) -> EvalSettings:
        if not self.specs:
            raise JevaError("There is nothing to evaluate. Give --model, --baseline or both.")
        models = (spec.location for spec in self.specs if spec.is_model)
        return self.settings.model_copy(
            update={"shortlister": self.settings.shortlister or next(models, None)}
        )

    def claim_folder(self) -> Ledger:
        return claim_results(self.out, self.target.file.inputs if self.target.file else ())

    def run(self, *, rescore: bool = False, show: bool = True) -> Results:
        ledger = self.claim_folder()
        if rescore:
            caches = _saved_caches(self.out, self.specs)
            experiments = self.target.experiments(self.settings, caches[0].card.asking)
        else:
            experiments, caches = self.answer()

        results = Results(
            jeva_version=__version__,
            target=self.name,
            settings=self.settings.model_dump(exclude_none=True),
            systems=told_apart([cache.card for cache in caches]),
            suites={
                name: SuiteInfo.model_validate(suite, from_attributes=True)
                for name, suite in self.target.suites.items()
            },
            experiments=[score_experiment(experiment, caches) for experiment in experiments],
        )
        files = {RESULTS: results.model_dump_json(indent=1) + "\n", REPORT: render_report(results)}
        files |= render_tables(results.titles, columns(results))
        if seeds := seed_table(results):
            header, *rows = ([markup.markdown(cell) for cell in row] for row in seeds)
            files["table.md"] += f"\n{TITLE}:\n\n{markup.table(header, rows)}\n"
        for name, text in files.items():
            ledger.write_text(name, text)
        if show:
            print_results(results)
            if seeds:
                print_table(TITLE, seeds[0], seeds[1:])
            logger.info("\nThe report is %s", self.out / REPORT)
        if self.target.file and not self.target.suites:
            _insist_on_answers(results, sum(spec.is_model for spec in self.specs))
        _insist_that_something_ran(results)
        return results


def plan_evaluation(
    target: str | Path | Sequence[str | Path] | Frame,
    out: str | Path,
    model: str | Path | Sequence[str | Path] | None,
    baselines: str | Sequence[str],
    data: str | Path | Frame | Mapping[str, Any] | None,
    names: str | Sequence[str],
    checkpoints: bool,
    settings: Mapping[str, Any],
) -> Evaluation:
    """The arguments are those of `evaluate`."""
    chosen = validate(EvalSettings, settings, "evaluation")
    specs = parse_specs(_listed(model), _listed(baselines), _listed(names), checkpoints=checkpoints)
    flags = {} if data is None else dict(data) if isinstance(data, Mapping | UserData) else {"file": data}
    items = target if isinstance(target, list | tuple) and target else [target]
    is_named = all(isinstance(item, str | Path) for item in items)
    targets = list(map(str, items)) if is_named else [FRAME_NAME]
    file = None
    if data is not None or not is_named:
        file = user_data_from(flags.get("file", targets[0] if is_named else target), flags)
    name = ", ".join(Path(one).name or one for one in targets)
    return Evaluation(name, find_target(targets, chosen, file), specs, Path(out), chosen)


def _listed(given: str | Path | Sequence[str | Path] | None) -> list[str]:
    return [str(item) for item in ([given] if isinstance(given, str | Path) else given or [])]


def _saved_caches(out: Path, specs: Sequence[SystemSpec]) -> list[PredictionCache]:
    saved = {cache.card.spec: cache for cache in PredictionCache.saved_in(out)}
    specs = with_first_passes(specs, {text for text, cache in saved.items() if cache.card.has_second_look})
    absent = [spec.text for spec in specs if spec.text not in saved]
    if absent or not saved:
        raise JevaError(
            f"{out} holds no predictions{f' of {absent[0]}' if absent else ''}. Run without --rescore first."
        )
    caches = [saved[spec.text] for spec in specs] or list(saved.values())
    for spec in specs:
        if spec.is_named:
            saved[spec.text].card.name, saved[spec.text].card.is_named = spec.name, True
    uses = Counter(cache.card.name for cache in caches)
    for card in (cache.card for cache in caches if uses[cache.card.name] > 1):  # by different commands
        card.name, card.is_named = card.spec, False
    return caches


def _insist_on_answers(results: Results, models: int) -> None:
    """A file that the user's own model cannot read is the user's to mend, so it is not just a count."""
    for system in results.systems[:models]:
        for problem in results.experiments[0].systems[system.name].problems:
            if problem.status == "unsupported":
                raise JevaError(
                    f"{problem.first_place}: {problem.first_reason} "
                    f"(Requests refused: {problem.count:,}. The results count them as wrong.)"
                )


def claim_results(out: Path, inputs: Sequence[Path | int] = ()) -> Ledger:
    """Refuse, before the work, to write over a file of the user's."""
    names, ledger = (RESULTS, REPORT, *TABLES), Ledger(out, "results")
    for name in names:
        refuse_inputs(out / name, inputs)
    if not ledger.is_kept and any(out.glob("systems/*/system.json")):
        _set_aside_earlier_results(out, names)
    ledger.protect(names)
    return ledger


def _set_aside_earlier_results(out: Path, names: Sequence[str]) -> None:
    """An earlier release kept no ledger, so there is no telling which of its files have been edited."""
    try:
        read_results(out / RESULTS)
    except JevaError:
        return
    present = [out / name for name in names if (out / name).is_file()]
    with atomic_path(out / "earlier") as folder:
        folder.mkdir()
        for path in present:
            shutil.copy2(path, folder)
    for path in present:
        path.unlink()
    logger.info("The results of an earlier release are now in %s.", out / "earlier")


def _insist_that_something_ran(results: Results) -> None:
    works = [work for experiment in results.experiments for work in experiment.systems.values()]
    if not any(work.answered for work in works):
        reasons = [problem.first_reason for work in works for problem in work.problems]
        reasons += [note for experiment in results.experiments for note in experiment.notes[:1]]
        raise JevaError(f"No system answered any request. {next(iter(reasons), '')}".strip())
