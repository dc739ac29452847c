"""Which rows are likeliest to be mislabelled, by classifiers that were not shown them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

FOLDS = 5
CREDIBLE_ODDS = 0.1
INVERSE_PENALTY = 10  # for unit vectors


class Verdicts(NamedTuple):
    """Each is [N]."""

    given: np.ndarray  # the probability of the row's own label
    rival: np.ndarray  # the likeliest other label
    rival_probability: np.ndarray

    @property
    def odds(self) -> np.ndarray:
        """Of the row's own label against its rival. A difference would rank hard rows above stray ones."""
        return self.given / np.maximum(self.rival_probability, 1e-12)


def out_of_fold(vectors: np.ndarray, labels: np.ndarray, groups: Sequence[str]) -> Verdicts:
    """`labels` count from 0, with no gaps. A group stays in one fold, or a row's twin would vouch for it.

    A second pass learns without the rows that the first found least credible.
    """
    folds = list(GroupKFold(FOLDS, shuffle=True, random_state=0).split(vectors, groups=groups))
    credible = _judge(vectors, labels, folds).odds > CREDIBLE_ODDS
    return _judge(
        vectors,
        labels,
        [(train[credible[train]] if credible[train].any() else train, test) for train, test in folds],
    )


def _judge(vectors: np.ndarray, labels: np.ndarray, folds: list[tuple[np.ndarray, np.ndarray]]) -> Verdicts:
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for train, test in folds:
        if len(known := np.unique(labels[train])) == 1:
            probabilities[test, known[0]] = 1
        else:
            classifier = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
            classifier.fit(vectors[train], labels[train])
            probabilities[np.ix_(test, known)] = classifier.predict_proba(vectors[test])
    own = np.arange(len(labels)), labels
    given = probabilities[own]
    probabilities[own] = -1
    return Verdicts(given, probabilities.argmax(1), probabilities.max(1))
