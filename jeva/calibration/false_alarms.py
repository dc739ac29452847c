"""Setting the none threshold to a false-alarm rate that also holds for other sets of options."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.calibration.none_threshold import false_alarm_shift
from jeva.data.tasks import Example
from jeva.decisions import Choice, Question, Record
from jeva.decisions.questions import with_options
from jeva.decisions.templates import OptionSet, Text
from jeva.inference.embedder import RememberingEmbedder
from jeva.inference.predictor import BATCH_RECORDS, Ask, Predictor
from jeva.inference.runtime import Runtime, Vectors

EXPECTED_ALARMS = 8  # with fewer, the real rate is often off by half
SMALLER_SETS = (2, 4, 16, 64, 256)
FEWEST_STAND_IN_ROWS = 50
# A request resembles others of its kind more than a new definition would, so it must do better.
STAND_IN_RATE = 0.5


class NoneFitter:
    """Fits a threshold for each size of set, and an allowance for options that training never saw."""

    def __init__(self, runtime: Runtime, metadata: ModelMetadata, rate: float) -> None:
        self._runtime, self._metadata, self._rate = runtime, metadata, rate
        self._rng, self._embedder = np.random.default_rng(0), RememberingEmbedder(runtime, truncate=True)
        unshifted = {"shifts": [], "allowance": 0, "shifts_tags": False}
        self._base = (metadata.calibration or Calibration()).model_copy(update=unshifted)
        self._learnt = metadata.learnt_checksums(runtime.tokenize.templates)

    def with_calibration(self, calibration: Calibration | None) -> ModelMetadata:
        changes = {"calibration": calibration, "learnt_options": sorted(self._learnt)}
        return self._metadata.model_copy(update=changes)

    def fit(self, examples: Sequence[Example]) -> Calibration:
        most = max(len(example.question.options) for example in examples)
        sizes = [*(size for size in SMALLER_SETS if size < most), most]
        goal = {"rows": len(examples), "false_alarm": self._rate, "option_count": most}
        calibration = self._base.model_copy(
            update=goal | {"shifts": [(most, 0)], "allowance": self._allowance(examples)}
        )
        shifts = [false_alarm_shift(own, self._rate) for own in self.margins(examples, calibration, sizes).T]
        return calibration.model_copy(update={"shifts": list(zip(sizes, shifts, strict=True))})

    def margins(
        self,
        examples: Sequence[Example],
        calibration: Calibration | None,
        sizes: Sequence[float] = (math.inf,),
    ) -> np.ndarray:
        """[rows, sizes]."""
        records = (
            Record(example.state, {str(size): self._thinned(example, size) for size in sizes})
            for example in examples
        )
        predictor = self._predictor(calibration)
        found = [[outputs[str(size)].margin for size in sizes] for _, outputs in predictor(records)]
        return np.reshape(found, (len(examples), len(sizes)))

    def _predictor(self, calibration: Calibration | None) -> Predictor:
        """A second look would not change the margins."""
        metadata = self.with_calibration(calibration)
        predictor = Predictor(self._runtime, truncate=True, metadata=metadata, second_look=False)
        predictor.embedder = self._embedder
        return predictor

    def _thinned(self, example: Example, size: float) -> Question:
        question = example.question
        assert isinstance(question, Choice)
        if size >= len(question.criteria):
            return question
        labels = list(question.criteria)
        drawn = (labels[index] for index in self._rng.choice(len(labels), int(size), replace=False))
        return with_options(question, [*dict.fromkeys([_answer(example), *drawn])][: int(size)])

    def _allowance(self, examples: Sequence[Example]) -> float:
        """Each learnt option is defined anew, by one of its rows. The others then show what that costs."""
        questions = {id(example.question): example.question for example in examples}
        templates = self._runtime.tokenize.templates
        learnt = {key: OptionSet(one, templates).labels_among(self._learnt) for key, one in questions.items()}
        stand_ins: dict[int, dict[str, Any]] = {key: {} for key in questions}
        graded = []
        for example in (example for example in examples if _answer(example) in learnt[id(example.question)]):
            if stand_ins[id(example.question)].setdefault(_answer(example), example.state) != example.state:
                graded.append(example)
        if len(graded) < FEWEST_STAND_IN_ROWS:
            return 0.0
        reworded = {
            key: one.model_copy(update={"criteria": {**one.options, **stand_ins[key]}, "examples": None})
            for key, one in questions.items()
        }

        def shift(asked: Mapping[int, Question], rate: float) -> float:
            sets = {key: (question, OptionSet(question, templates)) for key, question in asked.items()}
            predictor = self._predictor(self._base)
            asks, known = [Ask(one.state, *sets[id(one.question)]) for one in graded], dict[Text, Vectors]()
            batches = (asks[at : at + BATCH_RECORDS] for at in range(0, len(asks), BATCH_RECORDS))
            margins = [own.margin for batch in batches for own in predictor.score(batch, known)]
            return false_alarm_shift(np.array(margins), rate)

        return max(0.0, shift(questions, self._rate) - shift(reworded, STAND_IN_RATE * self._rate))


def is_answerable(example: Example) -> bool:
    return sum(example.gold.target(example.question).mass.values()) >= 0.5


def _answer(example: Example) -> str:
    mass = example.gold.target(example.question).mass
    return max(mass, key=mass.__getitem__)
