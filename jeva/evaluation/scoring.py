"""From saved predictions to an experiment's results. No model is needed."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from jeva.decisions import render_content
from jeva.evaluation.cache import Store
from jeva.evaluation.experiments import Design, Experiment
from jeva.evaluation.figures import Measure, Sheet, column
from jeva.evaluation.grading import Outcome, grade, right_answers
from jeva.evaluation.reporting.glossary import GLOSSARY
from jeva.evaluation.results import Estimate, ExperimentResult, Figure, Mistake, Problem, SystemResult
from jeva.evaluation.systems import shown_option
from jeva.metrics.intervals import bootstrap, percentile_interval, proportion_interval
from jeva.metrics.statistics import reliability_points, roc_points, value_of

WORST_ERRORS = 10
CURVE_POINTS = 200
SHOWN_CHARACTERS = 400


def score_experiment(experiment: Experiment, stores: Sequence[Store]) -> ExperimentResult:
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
    sheets = {store.card.name: _sheet(experiment.name, design, store) for store in stores}
    result.items = len(design.items)
    result.figures = _figures(design, sheets)
    for store, (name, sheet) in zip(stores, sheets.items(), strict=True):
        main = sheet.outcomes[design.main]
        roc = roc_points(column(main, "none_score"), column(main, "unanswerable"))
        result.systems[name] = SystemResult(
            trained=_trained(store.card.trained_on, experiment.source),
            requests=sum(len(item.cases) for item in design.items),
            problems=_problems(design, sheet),
            roc=roc[:: len(roc) // CURVE_POINTS + 1] + roc[-1:],
            reliability=reliability_points(column(main, "confidence"), column(main, "right")),
            worst=_worst(design, main),
        )
    return result


def _sheet(name: str, design: Design, store: Store) -> Sheet:
    blank = Outcome()
    outcomes: dict[str, list[Outcome]] = defaultdict(lambda: [blank] * len(design.items))
    for row, item in enumerate(design.items):
        for variant, case in item.cases.items():
            outcomes[variant][row] = grade(case, store.get(case))
    return Sheet(outcomes, store.card.seconds.get(name, {}))


def _figures(design: Design, sheets: Mapping[str, Sheet]) -> dict[str, dict[str, dict[str, Figure]]]:
    measures: dict[tuple[str, str, str], Measure] = {}
    figures: dict[str, dict[str, dict[str, Figure]]] = {}
    for system, sheet in sheets.items():
        for group, named in design.measure(sheet).items():
            for name, (statistic, rows) in named.items():
                by_system = figures.setdefault(group, {}).setdefault(name, {})
                value = value_of(statistic, len(design.items)) if callable(statistic) else statistic
                if not math.isnan(value):
                    by_system[system] = Figure(value=value, rows=rows)
                    measures[group, name, system] = Measure(statistic, rows)

    statistics = {key: statistic for key, (statistic, _) in measures.items() if callable(statistic)}
    states = [render_content(item.first.state) for item in design.items]
    resampled = dict(zip(statistics, bootstrap(list(statistics.values()), states), strict=True))
    first, distinct_states = next(iter(sheets)), len(set(states))
    for (group, name, system), values in resampled.items():
        figure = figures[group][name][system]
        figure.interval = percentile_interval(values)
        if GLOSSARY[name].unit == "share" and figure.value in (0, 1):
            # Resampling rows that all agree gives an interval of no width, however few they are.
            rows = min(figure.rows, distinct_states)
            figure.interval = proportion_interval(int(figure.value) * rows, rows)
        if system != first and (group, name, first) in resampled:
            figure.difference = Estimate(
                value=figure.value - figures[group][name][first].value,
                interval=percentile_interval(values - resampled[group, name, first]),
            )
    defined = {group: {name: row for name, row in named.items() if row} for group, named in figures.items()}
    return {group: named for group, named in defined.items() if named}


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


def _problems(design: Design, sheet: Sheet) -> list[Problem]:
    problems: dict[str, Problem] = {}
    for outcomes in sheet.outcomes.values():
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
            "(none)" if label is None else _cut(shown_option(label, case.question.options[label]))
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
