"""From the vectors of a long state's windows, or of a conversation's parts, to one, in torch or numpy."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

RELEVANCE_SCALE = 25  # states have unit length, so without it the vector would take too long to grow
SHARPNESS = 8  # so that doubtful windows, even the first, do not outweigh a sure one
FIRST_WINDOW_WEIGHT = 2  # times all the windows: if several read like a request, the later ones are quoted
FIT_SCALE, USUAL_FIT = 10, 0.4
# A request with an option at this cosine says what it wants, however well the other turns fit another.
TELLING_FIT, TELLING_SCALE = 0.25, 20
LEAST_SHARE = 0.15  # of a request, and of its transcript


def relevance_logits(windows: Any, relevance: Any) -> Any:
    """[N], the log odds that each window holds a request."""
    return RELEVANCE_SCALE * (windows @ relevance)


def fit_logits(windows: Any, options: Any) -> Any:
    """[N], what a window gains in relevance by being close to some option. It finds an unusual request."""
    return FIT_SCALE * (_best(windows @ options.T) - USUAL_FIT)


def _best(scores: Any) -> Any:
    return scores[list(range(len(scores))), scores.argmax(1)]


def _unit(vectors: Any) -> Any:
    return vectors / (vectors * vectors).sum(-1)[:, None] ** 0.5


def transcript_logits(requests: Any, transcripts: Any, options: Any, masks: Any = 0) -> Any:
    """[N], high where a request, such as "yes, do that", fits no option, and its transcript fits one.

    `masks` [N, P] are -inf for the options that a row lacks.
    """
    alone, whole = (_best(_unit(vectors) @ options.T + masks) for vectors in (requests, transcripts))
    return TELLING_SCALE * (whole.clip(-1, TELLING_FIT) - alone)


def join_transcripts(requests: Any, transcripts: Any, logits: Any | None, *, unit: bool) -> Any:
    """[N, D]. Without `logits`, the two count alike."""
    share = 0.5 if logits is None else LEAST_SHARE + (1 - 2 * LEAST_SHARE) / (1 + math.e**-logits)[:, None]
    joined = requests + share * (transcripts - requests)
    return _unit(joined) if unit else joined


def join_windows(windows: Any, counts: Sequence[int], logits: Any | None, *, unit: bool) -> Any:
    """Their mean, in which those that hold the request count the most. Without `logits`, all count alike."""
    starts = [0, *accumulate(counts)]
    states = windows[starts[:-1]]  # a copy
    for row, (start, end) in enumerate(pairwise(starts)):
        if end - start == 1:
            continue
        if logits is None:
            mean = windows[start:end].mean(0)
        else:
            chances = 1 / (1 + math.e ** -logits[start:end].clip(-20, 20))
            weights = (chances / chances.max()) ** SHARPNESS
            more = (FIRST_WINDOW_WEIGHT * (end - start) - 1) * weights[0]
            mean = (weights @ windows[start:end] + more * windows[start]) / (weights.sum() + more)
        states[row] = mean / (mean @ mean) ** 0.5 if unit else mean
    return states
