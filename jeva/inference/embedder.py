"""From texts to vectors: tokenising, counting what was cut, and calling the runtime."""

import logging
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise

from jeva.decisions.templates import Text
from jeva.inference.runtime import Runtime, Vectors
from jeva.model.tokenizer import Role, Tokens
from jeva.model.windows import fit_logits, join_windows

logger = logging.getLogger(__name__)


class Embedder:
    """From texts to the vectors that the head compares."""

    def __init__(self, runtime: Runtime, truncate: bool) -> None:
        self.runtime, self.truncate = runtime, truncate
        self.truncated = 0

    def states(self, texts: Sequence[Text]) -> tuple[Vectors, list[int]]:
        """Vectors [N, D] and token counts."""
        windows, lengths = self.windows(texts)
        return self.joined(windows), lengths

    def windows(self, texts: Sequence[Text]) -> tuple[list[Vectors], list[int]]:
        """For each state, its windows' vectors [W, D], and its token count."""
        tokens = self._tokenize(texts, "state")
        vectors = self.runtime.states([window for text in tokens for window in text.windows])
        spans = pairwise([0, *accumulate(text.window_count for text in tokens)])
        return [vectors[start:end] for start, end in spans], [len(text.ids) for text in tokens]

    def joined(self, states: Sequence[Vectors], features: Vectors | None = None) -> Vectors:
        """[N, D] from each state's windows. Options' `features` help to find the one that holds a request."""
        runtime, counts = self.runtime, list(map(len, states))
        windows = runtime.stack([window for state in states for window in state])
        if len(windows) == len(states):
            return windows
        if (logits := runtime.relevance(windows)) is not None and features is not None:
            logits = logits + fit_logits(windows, features[:, : runtime.width])
        return join_windows(windows, counts, logits, unit=runtime.config.head.unit_state)

    def options(self, texts: Sequence[Text]) -> list[Vectors]:
        """The features of each."""
        tokens = self._tokenize(texts, "option")
        cut = [text.ids for text in tokens if text.cut]
        if len(set(cut)) < len(cut):
            logger.warning("Truncation made %d options identical to another.", len(cut) - len(set(cut)))
        read = iter(self.runtime.options([window for text in tokens for window in text.windows]))
        by_text = [list(islice(read, text.window_count)) for text in tokens]
        return [self.averaged([own])[0] if len(own) > 1 else own[0] for own in by_text]

    def averaged(self, groups: Sequence[Sequence[Vectors]]) -> list[Vectors]:
        """For each group of features, those of its mean vector."""
        return self.runtime.features([sum(one[: self.runtime.width] for one in group) for group in groups])

    def jointly(self, asked: Sequence[tuple[Text, list[Text]]]) -> list[tuple[Vectors, list[Vectors], int]]:
        """For each state and its listed options: its vector [1, D], their features, and the tokens read."""
        states = self._tokenize([state for state, _ in asked], "state")
        distinct = list(dict.fromkeys(text for _, options in asked for text in options))
        tokens_of = dict(zip(distinct, self._tokenize(distinct, "option"), strict=True))
        sequences = [
            (state, [tokens_of[text] for text in options])
            for state, (_, options) in zip(states, asked, strict=True)
        ]
        lengths = [sum(len(text.ids) for text in (state, *options)) for state, options in sequences]
        return [
            (*vectors, length)
            for vectors, length in zip(self.runtime.jointly(sequences), lengths, strict=True)
        ]

    def _tokenize(self, texts: Sequence[Text], role: Role) -> list[Tokens]:
        tokens = self.runtime.tokenize(texts, role, truncate=self.truncate)
        self.truncated += sum(text.cut for text in tokens)
        return tokens
