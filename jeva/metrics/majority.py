"""The majority class: what a model scores that has learnt nothing but the class prior."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np


def majority_is_right(questions: Sequence[Hashable], right: Sequence[Sequence[Hashable]]) -> np.ndarray:
    """For each row, whether its question's commonest right answer is right there. NaN without any."""
    counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for question, answers in zip(questions, right, strict=True):
        counts[question].update(answers)
    commonest = {question: count.most_common(1)[0][0] for question, count in counts.items() if count}
    rows = zip(questions, right, strict=True)
    return np.array(
        [commonest[question] in answers if answers else np.nan for question, answers in rows], float
    )
