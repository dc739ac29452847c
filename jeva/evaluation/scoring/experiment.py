"""An experiment is a list of requests and its metrics. Scoring one needs saved predictions, and no model."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from jeva.artifacts.run_rows import NOTABLE_OVERLAP, sketched_fraction
from jeva.decisions import Content, render_content
from jeva.decisions.prompts import shown_option
from jeva.evaluation.cache import PredictionCache
from jeva.evaluation.cases import Item
from jeva.evaluation.scoring.glossary import GLOSSARY
from jeva.evaluation.scoring.grading import Outcome, grade, right_answers, right_labels
from jeva.evaluation.scoring.metrics import (
    Metric,
    MetricGroups,
    SystemOutcomes,
    column,
    lacks_a_needed_none,
    none_score_obstacle,
)
from jeva.evaluation.scoring.results import (
    Estimate,
    ExperimentResult,
    MetricResult,
    Mistake,
    Problem,
    SystemResult,
    Unmeasured,
)
from jeva.evaluation.scoring.slices import Columns, Slice, slices_by_columns, slices_by_training
from jeva.metrics.intervals import bootstrap, percentile_interval, proportion_interval
from jeva.metrics.statistics import CALIBRATION_BINS, value_of
from jeva.systems.spec import parse_spec

logger = logging.getLogger(__name__)

PRIMING = "{variant}, priming"

WORST_ERRORS = 10
FEWEST_TO_JUDGE = 20
CURVE_POINTS = 200
SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Design:
    """What a kind of experiment builds from the records."""

    items: Sequence[Item]
    measure: Callable[[SystemOutcomes], MetricGroups]
    sliced: Mapping[str, str]
    """The conditions whose rows are also graded in slices, each with its variant."""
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
    limits: Sequence[str] = ()
    """How it asks less than the data holds."""
    columns: Columns = field(default_factory=dict)
    """Those that `--by` names."""

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.part}" if self.suite else self.part


def score_experiment(experiment: Experiment, caches: Sequence[PredictionCache]) -> ExperimentResult:
    design = experiment.design
    result = ExperimentResult(
        name=experiment.name,
        suite=experiment.suite,
        part=experiment.part,
        description=experiment.description,
        source=dict(experiment.source),
        notes=list(experiment.notes),
        ran=design is not None,
    )
    if design is None:
        return result
    by_name = {cache.card.name: _grade_all(experiment.name, design, cache) for cache in caches}
    student = next(iter(by_name.values())).outcomes[design.main]
    result.items = len(design.items)
    slices: list[Slice] = []
    if card := next((cache.card for cache in caches if cache.card.learnt), None):
        assert card.learnt is not None
        slices += slices_by_training(design.items, design.sliced, card.learnt)
        result.notes += [f"Seen options are those that {card.name} had training rows for."] * bool(slices)
    slices += slices_by_columns(design.items, design.sliced, experiment.columns)
    result.figures, result.unmeasured = _estimate_metrics(design, slices, by_name)
    result.slices = [one.name for one in slices if one.name in result.figures]
    result.limits = list(experiment.limits)
    whole = {group: named for group, named in result.figures.items() if group not in result.slices}
    result.headline = _headline(experiment.headline, whole)
    for cache, (name, graded) in zip(caches, by_name.items(), strict=True):
        main = graded.outcomes[design.main]
        result.limits += _system_limits(name, graded)
        ranked = [] if none_score_obstacle(main) else main
        roc = roc_points(column(ranked, "none_score"), column(ranked, "unanswerable"))
        trained = _trained(cache.card.trained_on, experiment.source)
        on_training_rows = trained == "trained" and experiment.source.get("split") == "train"
        sketched = sketched_fraction(cache.card.asking.training_sketch, experiment.file_states)
        if (
            cache.card.trained_on
            and experiment.file_states
            and (seen := max(cache.card.seen, sketched)) > NOTABLE_OVERLAP
        ):
            on_training_rows = True
            trained = "trained"
            result.notes.append(f"{name} was trained on about {seen:.0%} of these texts.")
            logger.warning("%s Its metrics here flatter it.", result.notes[-1])
        is_baseline = not (cache.card.is_model or parse_spec(cache.card.spec).is_first_pass)
        result.systems[name] = SystemResult(
            trained=trained,
            requests=sum(len(item.cases) for item in design.items),
            problems=_problems(design, graded),
            roc=roc[:: len(roc) // CURVE_POINTS + 1] + roc[-1:],
            reliability=reliability_points(column(main, "confidence"), column(main, "right")),
            worst=_worst(design, main),
            at_chance=_is_at_chance(design, main),
            on_training_rows=on_training_rows,
            deferral=deferral_points(student, main) if caches[0].card.is_model and is_baseline else [],
        )
    return result


def _system_limits(name: str, graded: SystemOutcomes) -> Iterator[str]:
    """Read from the predictions, since a rescore need not repeat the flags that made them."""
    outcomes = [outcome for variant in graded.outcomes.values() for outcome in variant]
    capped = [outcome.notes for outcome in outcomes if "cap_binds" in outcome.notes]
    if cut := [notes["candidates"] for notes in capped if notes["cap_binds"]]:
        yield (
            f"{name} has its second round capped at {max(cut):.0f} options, "
            f"which cut it in {len(cut):,} of {len(capped):,} requests."
        )
    elif capped:
        most = max(notes["candidates"] for notes in capped)
        yield f"{name} has its second round capped, but never wanted more than {most:.0f} options."
    if lacks_a_needed_none(outcomes):
        yield f"{name} cannot answer none, so it is wrong where no option fits. Ask it under none-noul:"


def roc_points(scores: np.ndarray, positive: np.ndarray) -> list[tuple[float, float]]:
    """(false alarms, caught) at each threshold. Empty unless there are rows of both kinds."""
    counted = np.isfinite(scores + positive)
    if len(set(positive[counted])) < 2:
        return []
    false_alarms, caught, _ = roc_curve(positive[counted], scores[counted], drop_intermediate=False)
    return list(zip(false_alarms.tolist(), caught.tolist(), strict=True))


def deferral_points(student: Sequence[Outcome], teacher: Sequence[Outcome]) -> list[tuple[float, float]]:
    own, theirs = column(student, "right"), column(teacher, "right")
    graded = np.flatnonzero(np.isfinite(own + theirs))
    order = graded[np.argsort(np.nan_to_num(column(student, "confidence"))[graded], kind="stable")]
    counts = np.unique(np.linspace(0, len(order), 21).round().astype(int)).tolist() if len(order) else []
    return [
        (sent / len(order), (theirs[order[:sent]].sum() + own[order[sent:]].sum()) / len(order))
        for sent in counts
    ]


def reliability_points(confidence: np.ndarray, right: np.ndarray) -> list[tuple[float, float]]:
    """(mean confidence, accuracy) of each bin that has rows."""
    if not (counted := np.isfinite(confidence + right)).any():
        return []
    accuracy, mean = calibration_curve(
        right[counted], confidence[counted].clip(0, 1), n_bins=CALIBRATION_BINS
    )
    return list(zip(mean.tolist(), accuracy.tolist(), strict=True))


def _grade_all(name: str, design: Design, cache: PredictionCache) -> SystemOutcomes:
    blank = Outcome()
    is_pointwise = not {"runoff", "pointwise"}.isdisjoint(parse_spec(cache.card.spec).wrappers)
    outcomes: dict[str, list[Outcome]] = defaultdict(lambda: [blank] * len(design.items))
    for row, item in enumerate(design.items):
        for variant, case in item.cases.items():
            outcomes[variant][row] = grade(case, cache.get(case), is_pointwise=is_pointwise)
    return SystemOutcomes(outcomes, cache.card.seconds.get(name, {}))


def _estimate_metrics(
    design: Design, slices: Sequence[Slice], by_name: Mapping[str, SystemOutcomes]
) -> tuple[dict[str, dict[str, dict[str, MetricResult]]], list[Unmeasured]]:
    unmeasured = []
    measured: dict[tuple[str, str, str], Metric] = {}
    metrics: dict[str, dict[str, dict[str, MetricResult]]] = {}
    for system, graded in by_name.items():
        groups = design.measure(graded) | {one.name: one.measure(graded) for one in slices}
        for group, named in groups.items():
            for name, (statistic, rows, obstacle) in named.items():
                by_system = metrics.setdefault(group, {}).setdefault(name, {})
                value = value_of(statistic, len(design.items)) if callable(statistic) else statistic
                if math.isnan(value):
                    continue
                if obstacle:
                    unmeasured.append(
                        Unmeasured(condition=group, metric=name, system=system, reason=obstacle)
                    )
                else:
                    by_system[system] = MetricResult(value=value, rows=rows)
                    measured[group, name, system] = Metric(statistic, rows)

    statistics = {key: statistic for key, (statistic, *_) in measured.items() if callable(statistic)}
    states = [render_content(item.first.state) for item in design.items]
    resampled = dict(zip(statistics, bootstrap(list(statistics.values()), states), strict=True))
    first, distinct_states = next(iter(by_name)), len(set(states))
    for (group, name, system), values in resampled.items():
        metric = metrics[group][name][system]
        metric.interval = percentile_interval(values)
        if GLOSSARY[name].unit == "proportion" and metric.value in (0, 1):
            # Resampling rows that all agree gives an interval of no width, however few they are.
            rows = min(metric.rows, distinct_states)
            metric.interval = proportion_interval(int(metric.value) * rows, rows)
        if system != first and (group, name, first) in resampled:
            metric.difference = Estimate(
                value=metric.value - metrics[group][name][first].value,
                interval=percentile_interval(values - resampled[group, name, first]),
            )
    explained = {(one.condition, one.metric) for one in unmeasured}
    defined = {
        group: {name: row for name, row in named.items() if row or (group, name) in explained}
        for group, named in metrics.items()
    }
    return {group: named for group, named in defined.items() if named}, unmeasured


def _headline(wanted: Sequence[str], metrics: Mapping[str, Mapping[str, Any]]) -> list[tuple[str, str]]:
    """A metric without a condition is the overall one, or else every condition's."""
    found = []
    for entry in wanted:
        condition, _, name = entry.rpartition("/")
        having = [group for group, named in metrics.items() if name in named]
        conditions = [condition] if condition or "" in having else having
        found += [(group, name) for group in conditions if group in having]
    return found


def _is_at_chance(design: Design, outcomes: Sequence[Outcome]) -> bool:
    """Over the answered rows that have a right option, leaving none aside."""
    hits, chances = [], []
    for item, outcome in zip(design.items, outcomes, strict=True):
        case = item.cases[design.main]
        if (
            outcome.status == "answered"
            and outcome.right_tags is None
            and 0 < len(right := right_labels(case)) < len(case.question.options)
        ):
            hits.append(outcome.right if math.isnan(outcome.top_right) else outcome.top_right)
            chances.append(len(right) / len(case.question.options))
    return len(hits) >= FEWEST_TO_JUDGE and proportion_interval(int(sum(hits)), len(hits))[0] <= fmean(
        chances
    )


def _trained(
    cards: list[dict[str, Any]] | None, source: Mapping[str, Any]
) -> Literal["trained", "not trained", "training unknown"]:
    if cards is None:
        return "training unknown"
    keys = [key for key in ("name", "origin") if source.get(key) not in (None, "generated")]
    if any(card.get(key) == source[key] for card in cards for key in keys):
        return "trained"
    # A user's file can be a copy or a split of anything.
    return "not trained" if "origin" in source or not cards else "training unknown"


def _problems(design: Design, graded: SystemOutcomes) -> list[Problem]:
    problems: dict[str, Problem] = {}
    for outcomes in graded.outcomes.values():
        for item, outcome in zip(design.items, outcomes, strict=True):
            if (status := outcome.status) is not None and status != "answered":
                first = Problem(
                    status=status, count=0, first_place=item.place, first_reason=outcome.reason or ""
                )
                problems.setdefault(status, first).count += 1
    return list(problems.values())


def _worst(design: Design, outcomes: Sequence[Outcome]) -> list[Mistake]:
    """The wrong decisions that were made with the most confidence."""
    confidence = column(outcomes, "confidence")
    (wrong,) = ((column(outcomes, "right") == 0) & np.isfinite(confidence)).nonzero()
    mistakes = []
    for row in sorted(wrong, key=lambda row: -confidence[row])[:WORST_ERRORS]:
        item = design.items[row]
        case = item.cases[design.main]
        *gold, choice = (
            "(none)" if label is None else _cut(shown_option(label, case.question.options.get(label)))
            for label in [*right_answers(case), outcomes[row].choice]
        )
        mistakes.append(
            Mistake(
                place=item.place,
                state=_cut(render_content(case.state)),
                question=_cut(render_content(case.question.instructions or item.name)),
                gold=_cut(" | ".join(gold)),
                choice=choice,
                confidence=confidence[row],
            )
        )
    return mistakes


def _cut(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "..."
