"""Holding step 0 against the language model's own answers to the same Nouls."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jeva.data.tasks import Example
from jeva.decisions.gold import right_outcomes
from jeva.model.language_models import default_prompts
from jeva.model.network import Network
from jeva.training.scoring import Scorer

FAR_BELOW = 0.1
GUESSING, FEWEST_TO_TELL_GUESSING = 0.6, 64


class OwnAnswerer:
    """It asks in the model's own prompt, whatever the recipe's, so that a prompt which misleads it shows."""

    def __init__(self, network: Network, scorer: Scorer) -> None:
        self._tokenize, self._scorer = network.tokenize, scorer
        self._prompts = default_prompts(
            network.pretrained_tokenizer, is_encoder_decoder=network.settings.pooling == "decoder"
        )

    def accuracy(self, nouls: list[Example]) -> float:
        texts = [self._prompts.render_state(example.state, example.question) for example in nouls]
        states = self._tokenize(texts, "state", truncate=True)
        words = self._tokenize(self._prompts.render_options(nouls[0].question), "option")
        log_odds = self._scorer.own_log_odds([text.ids for text in states], [word.body for word in words])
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
    nouls = [figures["nouls"] for figures in tasks.values() if "nouls" in figures]
    if not (rows := sum(task["rows"] for task in nouls)):
        return None
    return NoulAccuracy(
        rows, *(sum(task["rows"] * task[key] for task in nouls) / rows for key in ("accuracy", "own"))
    )
