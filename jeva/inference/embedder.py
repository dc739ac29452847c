"""From texts to vectors: tokenising, counting what was cut, and calling the runtime."""

import logging
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from cachetools import LRUCache

from jeva.decisions.templates import Text
from jeva.inference.runtime import Runtime, Vectors
from jeva.model.tokenizer import Role, Tokens
from jeva.model.windows import fit_logits, join_transcripts, join_windows, transcript_logits

logger = logging.getLogger(__name__)

REMEMBERED_STATES = 20_000


class Reading(NamedTuple):
    """One state's vectors, before they are joined."""

    windows: Vectors  # [W, D]
    transcript: Vectors | None  # [D], of a conversation whose request alone is in `windows`


class Embedder:
    """From texts to the vectors that the head compares."""

    def __init__(self, runtime: Runtime, truncate: bool) -> None:
        self.runtime, self.truncate = runtime, truncate
        self.truncated = 0

    def states(self, texts: Sequence[Text]) -> tuple[Vectors, list[int]]:
        """Vectors [N, D] and token counts."""
        windows, lengths = self.windows(texts)
        return self.joined(windows), lengths

    def windows(self, texts: Sequence[Text]) -> tuple[list[Reading], list[int]]:
        """For each state, its vectors and its token count."""
        twice = [index for index, text in enumerate(texts) if self.runtime.tokenize.reads_twice(text)]
        firsts = [text.request if self.runtime.tokenize.reads_twice(text) else text for text in texts]
        tokens = self._tokenize([*firsts, *(texts[index] for index in twice)], "state")
        vectors = self.runtime.states([window for text in tokens for window in text.windows])
        spans = pairwise([0, *accumulate(text.window_count for text in tokens)])
        read = [Reading(vectors[start:end], None) for start, end in spans]
        lengths = [len(text.ids) for text in tokens]
        for place, index in enumerate(twice, len(texts)):
            read[index] = read[index]._replace(transcript=read[place].windows[0])
            lengths[index] += lengths[place]
        return read[: len(texts)], lengths[: len(texts)]

    def joined(self, states: Sequence[Reading], features: Vectors | None = None) -> Vectors:
        """[N, D]. Options' `features` help to find the part of each state that holds its request."""
        runtime, joined = self.runtime, self._requests([state.windows for state in states], features)
        if rows := [row for row, state in enumerate(states) if state.transcript is not None]:
            parts = joined[rows], runtime.stack([states[row].transcript for row in rows])
            logits = None if features is None else transcript_logits(*parts, features[:, : runtime.width])
            whole = dict(
                zip(rows, join_transcripts(*parts, logits, unit=runtime.config.head.unit_state), strict=True)
            )
            return runtime.stack([whole.get(row, own) for row, own in enumerate(joined)])
        return joined

    def _requests(self, states: Sequence[Vectors], features: Vectors | None) -> Vectors:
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


class RememberingEmbedder(Embedder):
    """For states that are asked several times, while the weights stay as they are."""

    def __init__(self, runtime: Runtime, truncate: bool) -> None:
        super().__init__(runtime, truncate)
        self._read = LRUCache[Text, tuple[Reading, int]](REMEMBERED_STATES)

    def windows(self, texts: Sequence[Text]) -> tuple[list[Reading], list[int]]:
        found = {text: self._read[text] for text in texts if text in self._read}
        if new := [text for text in texts if text not in found]:
            found |= zip(new, zip(*super().windows(new), strict=True), strict=True)
            self._read.update(found)
        return [found[text][0] for text in texts], [found[text][1] for text in texts]
