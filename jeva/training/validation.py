"""Grading each task on held-out rows, and noticing a model that answers worse than it should."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from sklearn.metrics import f1_score

from jeva.artifacts.metadata import Calibration
from jeva.calibration.temperatures import Sample, fit_temperatures
from jeva.data.sampling import Row, Sampling, draw_rows
from jeva.data.schedule import Stage, generator
from jeva.data.tasks import Example, Task
from jeva.decisions import Noul
from jeva.decisions.gold import right_outcomes
from jeva.decisions.rules import sigmoid, tag_logits
from jeva.decisions.templates import Text
from jeva.inference.predictor import Ask, Predictor, QuestionOutput
from jeva.inference.torch_runtime import TorchRuntime
from jeva.metrics import statistics
from jeva.metrics.statistics import majority_is_right
from jeva.model.head import Decision
from jeva.model.own_answer import own_log_odds
from jeva.model.start import default_prompts
from jeva.training.recipe import ValidationSettings
from jeva.training.step import row_losses

logger = logging.getLogger(__name__)

FAR_BELOW = 0.1
GUESSING, FEWEST_TO_TELL_GUESSING = 0.6, 64

SWAPPED_ROWS = 48
FEWEST_TO_JUDGE = 20
NEARLY_ALWAYS = 0.95


class OwnAnswerer:
    """It asks in the model's own prompt, whatever the recipe's, so that a prompt which misleads it shows."""

    def __init__(self, runtime: TorchRuntime) -> None:
        self._runtime, self._tokenize, network = runtime, runtime.tokenize, runtime.network
        self._prompts = default_prompts(
            network.pretrained_tokenizer, is_encoder_decoder=network.settings.pooling == "decoder"
        )

    def accuracy(self, nouls: list[Example]) -> float:
        texts = [self._prompts.render_state(example.state, example.question) for example in nouls]
        states = self._tokenize(texts, "state", truncate=True)
        runtime, words = self._runtime, self._prompts.render_options(nouls[0].question)
        log_odds = runtime.run(
            lambda: own_log_odds(runtime.network, runtime.pool_states(states), words).tolist()
        )
        return float(
            np.mean(
                [
                    ("true" if odds > 0 else "false") in right_outcomes(example.gold, example.question)
                    for example, odds in zip(nouls, log_odds, strict=True)
                ]
            )
        )


class NoulAccuracy(NamedTuple):
    """Over the Nouls of all tasks."""

    rows: int
    start: float
    own: float

    @property
    def shortfall(self) -> str | None:
        """What to say if the start is below the model's own answers, by far and beyond chance."""
        rows, start, own = self
        standard_error = math.sqrt((start * (1 - start) + own * (1 - own)) / rows)
        if own - start <= max(FAR_BELOW, 2 * standard_error):
            return None
        return (
            f"Step 0 gets {start:.0%} of {rows} Nouls right, "
            f"and the language model by itself gets {own:.0%}. "
            "If the recipe sets model.templates, leave them out."
        )

    @property
    def model_guesses(self) -> bool:
        return self.rows >= FEWEST_TO_TELL_GUESSING and self.own < GUESSING


def noul_accuracy(tasks: Mapping[str, dict[str, Any]]) -> NoulAccuracy | None:
    nouls = [metrics["nouls"] for metrics in tasks.values() if "nouls" in metrics]
    if not (rows := sum(task["rows"] for task in nouls)):
        return None
    return NoulAccuracy(
        rows, *(sum(task["rows"] * task[key] for task in nouls) / rows for key in ("accuracy", "own"))
    )


class TaskResult(NamedTuple):
    """One task's validation."""

    metrics: dict[str, Any]
    samples: list[Sample]  # drawn as in training, for calibration


def ask_of(task: Task, row: Row, *, second_look: bool = False, state_of: Row | None = None) -> Ask:
    """The row's question, with the row's options, as if a user had asked."""
    state, options = task[(state_of or row).example].state, row.option_set.among(row.slots)
    return Ask(state, task[row.example].question, options, second_look=second_look)


def score_rows(rows: Sequence[Row], asks: Sequence[Ask], predictor: Predictor) -> list[Sample]:
    return list(map(_sample, rows, asks, predictor.score(asks)))


def _sample(row: Row, ask: Ask, output: QuestionOutput) -> Sample:
    scores = np.empty(len(ask.options))
    scores[list(ask.options.slots.values())] = np.log(np.maximum(output.shares, np.finfo(float).tiny))
    return Sample(row, scores, None if output.coverage_logit == math.inf else output.coverage_logit)


def tag_chances(samples: Sequence[Sample], fitted: Calibration) -> np.ndarray:
    """Of every label of every sample, under a further calibration."""
    scaled = [(one.scores / fitted.temperature, fitted.gate(np.array(one.coverage))) for one in samples]
    return sigmoid(
        np.concatenate([tag_logits(coverage, scores, scores.max()) for scores, coverage in scaled])
    )


def validate_task(
    task: Task,
    stage: Stage,
    predictor: Predictor,
    settings: ValidationSettings,
    own: OwnAnswerer | None = None,
) -> TaskResult:
    """The rows do not depend on the run's seed, so that runs can be compared."""
    rng, templates = generator(0, "validation", task.name), predictor.templates
    indices = rng.permutation(len(task))[: settings.rows].tolist()
    whole = draw_rows(task, indices, templates, Sampling((settings.max_options, settings.max_options)), rng)
    drawn = draw_rows(task, indices, templates, Sampling(stage.options, stage.none_rate), rng)
    swaps = 0 if own else min(SWAPPED_ROWS, max(FEWEST_TO_JUDGE, len(whole) // 4))  # step 0 is not judged
    swapped = [
        (row, other) for row, other in pairwise(whole[: swaps + 1]) if other.state.body != row.state.body
    ]
    asks = [
        *(ask_of(task, row, second_look=True) for row in whole),
        *(ask_of(task, row) for row in drawn),  # the temperatures are the first pass's
        *(ask_of(task, row, second_look=True, state_of=other) for row, other in swapped),
    ]
    results = score_rows([*whole, *drawn, *(row for row, _ in swapped)], asks, predictor)
    count = len(whole)
    on_whole, on_drawn, on_swapped = results[:count], results[count : 2 * count], results[2 * count :]

    right = [_right_texts(task[index], row) for index, row in zip(indices, whole, strict=True)]
    tops = list(map(_top, on_whole))
    answers = {id(row): top for row, top in zip(whole, tops, strict=True)}
    answerable = [position for position, texts in enumerate(right) if texts]
    metrics: dict[str, Any] = {
        "rows": len(answerable),
        "none_share": 1 - len(answerable) / len(whole),
        "accuracy": _mean(tops[position] in right[position] for position in answerable),
        "majority": _majority([whole[p] for p in answerable], [right[p] for p in answerable]),
        "none_auroc": _none_auroc(on_drawn),
        "loss": _loss(on_drawn),
        "commonest_answer": _commonest_fraction([tops[position] for position in answerable]),
        "state_blindness": _mean(_top(one) == answers[id(one.row)] for one in on_swapped),
    }
    if sampled := [row for row in whole if len(row.slots) < len(row.option_set)]:
        metrics["options"] = {
            "graded": min(len(row.slots) for row in sampled),
            "of": max(len(row.option_set) for row in sampled),
        }
    if own and (nouls := [p for p in answerable if isinstance(task[indices[p]].question, Noul)]):
        metrics["nouls"] = {
            "rows": len(nouls),
            "accuracy": _mean(tops[position] in right[position] for position in nouls),
            "own": own.accuracy([task[indices[position]] for position in nouls]),
        }
    by_question = defaultdict(list)
    for position in answerable:
        by_question[task[indices[position]].name].append(tops[position] in right[position])
    if len(by_question) > 1:
        metrics["questions"] = {
            name: {"rows": len(marks), "accuracy": _mean(marks)}
            for name, marks in sorted(by_question.items())
        }
    if tagged := [one for one in on_whole if one.row.is_tags]:
        applies = np.concatenate([one.row.mass >= 0.5 for one in tagged])
        metrics["micro_f1"] = float(
            f1_score(applies, tag_chances(tagged, Calibration()) >= 0.5, zero_division=0)
        )
    return TaskResult(metrics, on_drawn)


def warn_if_worse(
    start: Mapping[str, dict[str, Any]], now: Mapping[str, dict[str, Any]], *, can_replay: bool
) -> None:
    """Of tasks that have fallen below step 0 by more than one standard error."""
    for name, metrics in now.items():
        before, after = start.get(name, metrics)["accuracy"], metrics["accuracy"]
        if metrics["rows"] >= FEWEST_TO_JUDGE and before - after > math.sqrt(
            before * (1 - before) / metrics["rows"]
        ):
            logger.warning(
                "%s: accuracy has fallen from %.1f%% at the start to %.1f%%. Try %s.",
                name,
                100 * before,
                100 * after,
                "more `replay`" if can_replay else "fewer steps or lower rates",
            )


def note_sampled_options(name: str, metrics: dict[str, Any]) -> None:
    if options := metrics.get("options"):
        logger.info(
            "%s: graded on %s of %s options a row (validation.max_options), which is easier than on all.",
            name,
            f"{options['graded']:,}",
            f"{options['of']:,}",
        )


def warn_if_degenerate(name: str, metrics: dict[str, Any]) -> None:
    if metrics["rows"] < FEWEST_TO_JUDGE or metrics["majority"] >= NEARLY_ALWAYS:
        return
    if metrics["commonest_answer"] >= NEARLY_ALWAYS:
        logger.warning(
            "%s: the model has learnt only the class prior, and nearly always gives one answer.", name
        )
    elif (metrics["state_blindness"] or 0) >= NEARLY_ALWAYS:
        logger.warning(
            "%s: the model ignores the state: with another row's, it gives the same answers.", name
        )


def _top(sample: Sample) -> Text:
    return sample.row.option_set.texts[sample.row.slots[sample.scores.argmax()]]


def _loss(samples: Sequence[Sample]) -> float | None:
    log_shares = np.full((len(samples), max(len(one.scores) for one in samples)), -np.inf)
    mass = np.zeros_like(log_shares)
    for index, (row, scores, _) in enumerate(samples):
        log_shares[index, : len(scores)] = scores + np.log(row.option_set.counts[row.slots])
        mass[index, : len(scores)] = row.mass
    shares, no_vectors = torch.from_numpy(log_shares), torch.empty(0)
    coverage = None if samples[0].coverage is None else shares.new_tensor([one.coverage for one in samples])
    decision = Decision(no_vectors, no_vectors, shares, shares, coverage)
    return _mean(row_losses(decision, [one.row for one in samples], mass)[0].tolist())


def calibrated_loss(samples: Sequence[Sample]) -> float | None:
    """At the temperatures that suit these rows, so that mere confidence is neither a gain nor a loss."""
    temperature, gate = fit_temperatures(samples)

    def scaled(one: Sample) -> Sample:
        if one.row.is_tags:
            return one
        logits = one.scores / (temperature or 1)
        scores = logits - logsumexp(logits, b=one.row.option_set.counts[one.row.slots])
        return Sample(one.row, scores, float(gate.logits(np.array(one.coverage))) if gate else one.coverage)

    return _loss(list(map(scaled, samples)))


def _right_texts(example: Example, row: Row) -> list[Text]:
    """Empty where none is right."""
    labels, options = right_outcomes(example.gold, example.question), row.option_set
    return list(dict.fromkeys(options.texts[options.slots[label]] for label in labels if label is not None))


def _value(statistic: statistics.Statistic, rows: int) -> float | None:
    value = statistics.value_of(statistic, rows)
    return None if math.isnan(value) else value


def _mean(values: Iterable[float]) -> float | None:
    listed = np.array(list(values), dtype=float)
    return _value(statistics.mean(listed), len(listed))


def _commonest_fraction(answers: list[Text]) -> float | None:
    return Counter(answers).most_common(1)[0][1] / len(answers) if answers else None


def _majority(rows: list[Row], right: list[list[Text]]) -> float | None:
    """The accuracy of always giving each option set's commonest answer, or of guessing where none recurs."""
    option_sets = [(row.option_set.texts[0], len(row.option_set)) for row in rows]
    uses = Counter(option_sets)
    recurs = [uses[option_set] >= FEWEST_TO_JUDGE for option_set in option_sets]
    return _mean(
        np.where(recurs, majority_is_right(option_sets, right), [1 / len(row.slots) for row in rows])
    )


def _none_auroc(samples: Sequence[Sample]) -> float | None:
    rows = [one.row for one in samples]
    coverage = np.array([one.coverage for one in samples], dtype=float)  # NaN without a gate
    covered = np.array([row.mass.sum() >= 0.5 if row.allow_none else np.nan for row in rows], dtype=float)
    return _value(statistics.auroc(coverage, covered), len(rows))
