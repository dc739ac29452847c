"""The sample requests on which an export must answer as the model that it came from."""

import math
import random

import numpy as np

from jeva.artifacts.metadata import ModelMetadata
from jeva.data.synthetic.support import support_records
from jeva.decisions import Choice, Noul, Record
from jeva.decisions.questions import option_text
from jeva.decisions.templates import OptionSet
from jeva.errors import JevaError
from jeva.inference.predictor import Ask, Predictor
from jeva.inference.runtime import Runtime

SAMPLE_ROWS = 4
MANY_OPTIONS = 40
STAND_IN_ROWS, STAND_IN_WORDS = 500, 24
LONG_STATE_ROWS = 20  # past ModernBERT's attention window


def sample_requests() -> list[Record]:
    # Without their wording, criteria of Nouls included: a question is never cut, and may not fit a limit.
    samples = support_records("validation", SAMPLE_ROWS)
    questions = {
        name: Noul(instructions="?")
        if isinstance(one, Noul)
        else one.model_copy(update={"instructions": None})
        for name, one in samples[0].questions.items()
    }
    return [Record(sample.state, questions) for sample in samples]


def requests_of_other_sizes() -> list[Record]:
    """A traced graph may hold only for sizes like those that it was traced with."""
    texts = sample_texts()
    return [
        Record(state, {"q": Choice(criteria=dict.fromkeys(texts[:count]), allow_null=True)})
        for state, count in [(" ".join(texts[:LONG_STATE_ROWS]), MANY_OPTIONS), ("a", 1)]
    ]


def sample_texts() -> list[str]:
    return [str(sample.state) for sample in support_records("validation", MANY_OPTIONS)]


def stand_in_requests(metadata: ModelMetadata) -> list[Record]:
    """For a model with no rows at all: a few words of an option each, and some requests of another kind."""
    questions, rng = metadata.table_schema().questions or {}, random.Random(0)
    texts = sorted(option_text(*option) for one in questions.values() for option in one.options.items())
    drawn = (text.split()[:STAND_IN_WORDS] for text in rng.choices(texts, k=STAND_IN_ROWS))
    halves = (" ".join(rng.sample(words, math.ceil(len(words) / 2))) for words in drawn)
    return [Record(state, questions) for state in (*halves, *sample_texts())]


def probabilities(runtime: Runtime, requests: list[Record], metadata: ModelMetadata) -> np.ndarray:
    """As they would be served, since a low temperature magnifies any difference."""
    served = ModelMetadata(calibration=metadata.temperatures())
    # A second look is made of Nouls, which are checked. Rounding could change which options get one.
    predictor = Predictor(runtime, truncate=True, metadata=served, second_look=False)
    asked = ((request.state, one) for request in requests for one in request.questions.values())
    outputs = predictor.score([Ask(state, one, OptionSet(one, predictor.templates)) for state, one in asked])
    return np.array([chance for output in outputs for chance in (*output.shares, output.null_probability)])


def largest_difference(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(found - expected).max())


def require_close(found: np.ndarray, expected: np.ndarray, tolerance: float, advice: str = "") -> None:
    if not (difference := largest_difference(found, expected)) <= tolerance:
        fault = f"The export's answers differ from the run's by {difference:.2g}, so it was not kept."
        raise JevaError(f"{fault} {advice}".strip())
