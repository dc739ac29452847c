"""Every metric's name, its unit and its meaning."""

from typing import Literal, NamedTuple


class Term(NamedTuple):
    """One entry of the glossary."""

    unit: Literal["proportion", "percent", "number"]
    """A proportion counts rows. Both it and a percent are saved from 0 to 1, and shown from 0 to 100."""
    meaning: str


RECALL_DEPTHS = (3, 5, 10)

GLOSSARY = {
    "accuracy": Term(
        "proportion", "Right decisions, none included. A request without an answer counts as wrong."
    ),
    "top1_accuracy": Term(
        "proportion", "Rows that have an answer and whose likeliest option is right, ignoring none."
    ),
    **{
        f"recall_at_{depth}": Term(
            "proportion", f"A row's right options that are among its likeliest {depth}, ignoring none."
        )
        for depth in RECALL_DEPTHS
    },
    "micro_f1": Term(
        "percent", "F1 over all labels of all rows. For Tags, accuracy needs a whole row right."
    ),
    "macro_f1": Term("percent", "The mean of each label's F1."),
    "f1": Term("percent", "The harmonic mean of one label's precision and recall."),
    "precision": Term("percent", "Of the labels that were answered, those that are right."),
    "recall": Term("percent", "Of the right labels, those that were answered."),
    "majority_class": Term(
        "proportion", "The accuracy of always giving each question's commonest right answer."
    ),
    "answered": Term("proportion", "Requests that were neither unsupported nor failed."),
    "kept": Term("proportion", "Rows on which two renderings of the options agree."),
    "accuracy_kept": Term("proportion", "Accuracy on those rows."),
    "noul_auroc": Term("percent", "How well a Noul's probability ranks the true rows above the false ones."),
    "none_auroc": Term("percent", "How well the none score ranks rows without an answer above the rest."),
    "caught_at_5": Term(
        "percent", "Rows without an answer that the best threshold catches at 5% false alarms."
    ),
    "none_caught": Term("proportion", "Rows without an answer on which the system says none."),
    "false_alarms": Term("proportion", "Rows with an answer on which the system says none."),
    "carried_caught": Term(
        "proportion", "none_caught, with the threshold of 5% false alarms at the fewest options."
    ),
    "carried_false_alarms": Term("proportion", "false_alarms, with that same threshold."),
    "brier": Term(
        "number", "Squared error of the probabilities: summed over outcomes, or of true for a Noul."
    ),
    "nll": Term("number", "Negative log-likelihood of the gold, in nats."),
    "calibration_error": Term("percent", "The gap between confidence and accuracy, over ten bins."),
    "mae": Term("number", "Mean absolute error of a Noul's probability or of a Score's value."),
    "rmse": Term("number", "Root mean square of the same error."),
    "flip_rate": Term("proportion", "Rows whose decision changes with the order of the options."),
    "all_orders_accuracy": Term("proportion", "Rows that are right in every order."),
    "total_variation": Term("number", "The most probability that another order moves, averaged over rows."),
    "all_sizes_accuracy": Term("proportion", "Rows that are right at every number of options."),
    "changed": Term("proportion", "Rows whose decision differs from the one under the first condition."),
    "two_call_distance": Term(
        "number", "The probability that moves when only the labels change. Needs no gold."
    ),
    "state_blindness": Term("proportion", "Rows whose decision is the one that an empty state gets."),
    "confidence_auroc": Term("percent", "How well confidence ranks right decisions above wrong ones."),
    "both_right": Term("proportion", "Rows on which a question and its negation are both answered rightly."),
    "negation_ignored": Term("proportion", "Rows on which a question and its negation get the same answer."),
    "option_slots": Term("number", "Options read for one decision, over all of its requests."),
    "candidates": Term("number", "Options in Runoff's second round."),
    "sent_on": Term("proportion", "Requests that a cascade's student passed to its teacher."),
    "cap_binds": Term("proportion", "Rows on which --max-candidates cut Runoff's second round."),
    "latency_ms": Term("number", "Median time of a request that was sent alone and computed afresh."),
    "priming_ms": Term("number", "Median time to encode the known options beforehand."),
    "speedup": Term("number", "Latency with no option known, divided by this latency."),
    "encodings_saved": Term("percent", "Option encodings that memory made needless."),
    "largest_difference": Term("number", "The largest change of any probability from the first condition."),
}

BEST_IS_LEAST = {"flip_rate", "changed", "latency_ms"}  # of the metrics that reach the one table


def show(name: str, value: float, *, signed: bool = False) -> str:
    sign = "+" if signed else ""
    if name in GLOSSARY and GLOSSARY[name].unit != "number":
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"


def heading(name: str) -> str:
    return f"{name} %" if name in GLOSSARY and GLOSSARY[name].unit != "number" else name
