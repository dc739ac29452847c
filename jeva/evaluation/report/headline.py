"""The few figures of a part that decide, in words."""

from collections.abc import Iterator

from jeva.evaluation.report.tables import Line, line_of
from jeva.evaluation.scoring.results import ExperimentResult

WORDS = {
    "accuracy": "Right answers, %",
    "top1_accuracy": "The likeliest option is right, %",
    "recall_at_5": "Right options among the likeliest 5, %",
    "false_alarms": "Says none though an option fits, %",
    "majority_class": "Right by always giving the commonest answer, %",
    "micro_f1": "F1 over all labels, %",
    "macro_f1": "F1 of the average label, %",
    "none_auroc": "Notices that no option fits, AUROC %",
    "flip_rate": "Answers that change with the options' order, %",
    "changed": "Answers that change with the options' names, %",
    "both_right": "A question and its negation both right, %",
    "latency_ms": "Time for one request, ms",
    "speedup": "Times as fast as with no option remembered",
}
TYPES = {"choice": "Multiple choice", "noul": "True or false", "score": "Ratings", "tags": "Several labels"}


def headline(experiment: ExperimentResult) -> Iterator[Line]:
    for condition, name in _deciding(experiment):
        line = line_of(experiment, condition, name)
        yield line._replace(condition=TYPES.get(condition, condition), heading=WORDS[name])


def _deciding(experiment: ExperimentResult) -> Iterator[tuple[str, str]]:
    """Overall accuracy says little without its parts, and without what a guess would get."""
    figures = experiment.figures
    whole = [condition for condition in figures if condition not in experiment.slices]
    questions = [condition for condition in whole if condition.startswith("question ")]
    parts = questions or [condition for condition in figures if condition in TYPES]
    for entry in experiment.headline:
        if entry[1] != "recall_at_5" or "recall_at_10" in figures[entry[0]]:  # five of a few is no shortlist
            yield entry
        if entry == ("", "accuracy"):
            context = [*((part, "accuracy") for part in parts), ("", "majority_class")]
            yield from ((condition, name) for condition, name in context if name in figures[condition])
    for condition in experiment.slices:
        top = "top1_accuracy" if "top1_accuracy" in figures[condition] else "accuracy"
        names = (top, "recall_at_5", "false_alarms")
        yield from ((condition, name) for name in names if name in figures[condition])
