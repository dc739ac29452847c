"""Which rows are likeliest to be mislabelled, by classifiers that were not shown them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

FOLDS = 5
INVERSE_PENALTY = 10  # for unit vectors


class Verdicts(NamedTuple):
    """Each is [N]."""

    given: np.ndarray  # the probability of the row's own label
    rival: np.ndarray  # the likeliest other label
    rival_probability: np.ndarray

    @property
    def margin(self) -> np.ndarray:
        return self.given - self.rival_probability


def out_of_fold(vectors: np.ndarray, labels: np.ndarray, groups: Sequence[str]) -> Verdicts:
    """`labels` count from 0, with no gaps. A group stays in one fold, or a row's twin would vouch for it."""
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for train, test in GroupKFold(FOLDS, shuffle=True, random_state=0).split(vectors, groups=groups):
        if len(known := np.unique(labels[train])) == 1:
            probabilities[test, known[0]] = 1
        else:
            classifier = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000).fit(
                vectors[train], labels[train]
            )
            probabilities[np.ix_(test, known)] = classifier.predict_proba(vectors[test])
    own = np.arange(len(labels)), labels
    given = probabilities[own]
    probabilities[own] = -1
    return Verdicts(given, probabilities.argmax(1), probabilities.max(1))
