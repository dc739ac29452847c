"""Which rows to spend a teacher on: varied ones first, and then those that a quick student doubts."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin

VARIED_FRACTION, ROUNDS = 0.3, 7
DOUBTED_POOL = 3  # times a round's size. The round is spread over it, or it would ask one thing many times
MOST_CLUSTERED = 20_000

# By question, and then by row: the answer so far.
Labels = Mapping[str, Mapping[int, str | None]]


def rounds(
    vectors: np.ndarray, labels: Labels, candidates: Sequence[int], count: int, asked: int = 0, seed: int = 0
) -> Iterator[list[int]]:
    """`count` rows, after those already `asked`. The caller adds each round's answers to `labels`."""
    waiting, first = np.array(candidates), max(math.ceil(VARIED_FRACTION * (asked + count)) - asked, 0)
    sizes = [first, *map(len, np.array_split(range(count - first), ROUNDS))]
    for number, size in enumerate(sizes):
        if not size:
            continue
        pool = np.random.default_rng(seed).permutation(waiting)[:MOST_CLUSTERED]
        if number:
            pool = waiting[
                np.argsort(_margins(vectors, labels)[waiting], kind="stable")[: DOUBTED_POOL * size]
            ]
        chosen = pool[_varied(vectors[pool], size, seed)]
        waiting = np.setdiff1d(waiting, chosen)
        yield chosen.tolist()


def _varied(vectors: np.ndarray, count: int, seed: int) -> list[int]:
    """The row nearest to the centre of each of so many clusters."""
    clusters = KMeans(min(count, len(np.unique(vectors, axis=0))), n_init=1, max_iter=20, random_state=seed)
    nearest = pairwise_distances_argmin(clusters.fit(vectors).cluster_centers_, vectors).tolist()
    return list(dict.fromkeys([*nearest, *range(len(vectors))]))[:count]


def _margins(vectors: np.ndarray, labels: Labels) -> np.ndarray:
    """The gap between a row's two likeliest answers, on the question where that is least."""
    gaps = [np.ones(len(vectors))]
    for known in labels.values():
        if len(set(answers := list(map(repr, known.values())))) > 1:
            student = LogisticRegression(C=30, max_iter=300).fit(vectors[list(known)], answers)
            ordered = np.sort(student.predict_proba(vectors), axis=1)
            gaps.append(ordered[:, -1] - ordered[:, -2])
    return np.min(gaps, axis=0)
