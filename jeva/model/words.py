"""Matching a state's words with each option's, by BM25 (Robertson and Zaragoza, 2009).

An option's bag of words depends on its own text alone. How rare a word is depends on the whole set of
options, but not on their order, and is counted with each request.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from cachetools import LRUCache

from jeva.decisions.templates import Text, identifiers_as_words
from jeva.model.tokenizer import TextTokenizer

SATURATION, LENGTH_PENALTY = 1.2, 0.75  # BM25's k1 and b
OPTION_TOKENS, STATE_TOKENS = 32, 20  # usual lengths. By a set's own mean, a bag could not be stored
HISTORY_WEIGHT, HISTORY_CHARACTERS = 0.2, 500  # a conversation's other turns, against its last user turn
DESCRIPTION_WORDS = 12  # a vector holds all of a shorter name, and matching its words only misleads
REMEMBERED_BAGS, REMEMBERED_SETS = 2**17, 4

Bag = tuple[np.ndarray, np.ndarray]  # an option's distinct words, and their weights
NO_WORDS: Bag = np.zeros(0, np.int64), np.zeros(0)


class WordIndex(NamedTuple):
    """A set's bags, joined and sorted by word, so that a state visits only the options that share one."""

    words: np.ndarray
    owners: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray  # each option's distinct words
    places: np.ndarray | None = None  # in a part of the set: each owner's slot there, or -1

    @property
    def size(self) -> int:
        return len(self.lengths)

    @property
    def strength(self) -> float:
        """From 0 for a set of short names, to 1 for one of descriptions."""
        return min(1.0, float(self.lengths.mean()) / DESCRIPTION_WORDS) ** 2

    @classmethod
    def of(cls, bags: Sequence[Bag]) -> Self:
        words, weights = map(np.concatenate, zip(*bags, strict=True))
        owners = np.repeat(np.arange(len(bags)), lengths := np.array([len(own) for own, _ in bags]))
        order = np.argsort(words, kind="stable")
        return cls(words[order], owners[order], weights[order], lengths)

    def among(self, slots: np.ndarray) -> Self:
        """Of a whole set. Rarity is then counted among these alone."""
        places = np.full(self.size, -1)
        places[slots] = np.arange(len(slots))
        return self._replace(lengths=self.lengths[slots], places=places)

    def totals(self, asked: np.ndarray) -> np.ndarray:
        """[P], for a state's distinct words."""
        starts, ends = self.words.searchsorted(asked), self.words.searchsorted(asked, "right")
        spans, holders = [slice(0), *map(slice, starts.tolist(), ends.tolist())], ends - starts
        owners = np.concatenate([self.owners[span] for span in spans])
        weights = np.concatenate([self.weights[span] for span in spans])
        if self.places is not None:
            is_kept = (owners := self.places[owners]) >= 0
            holders = np.bincount(np.arange(len(asked)).repeat(holders)[is_kept], minlength=len(asked))
            owners, weights = owners[is_kept], weights[is_kept]
        rarity = np.log1p((self.size - holders + 0.5) / (holders + 0.5))
        return np.bincount(owners, weights * rarity.repeat(holders), self.size)


class WordMatcher:
    """Words are the tokenizer's pieces, so they need no language of their own."""

    def __init__(self, tokenize: TextTokenizer) -> None:
        self._tokenize, self._lock = tokenize, threading.Lock()
        self._bags: LRUCache[Text, Bag] = LRUCache(REMEMBERED_BAGS)
        self._indexes: LRUCache[tuple[Text, ...], WordIndex] = LRUCache(REMEMBERED_SETS)

    def __call__(self, states: Sequence[Text], options: Sequence[Text] | WordIndex) -> np.ndarray:
        """[B, P], for states that choose among one set of distinct options."""
        index = options if isinstance(options, WordIndex) else self._index(tuple(options))
        matches = np.empty((len(states), index.size), np.float32)
        for row, (state, asked) in enumerate(zip(states, map(np.unique, self._words(states)), strict=True)):
            total, count = index.totals(asked), float(len(asked))
            if state.history:
                more = np.setdiff1d(self._recent_words(state), asked)
                total, count = total + HISTORY_WEIGHT * index.totals(more), count + HISTORY_WEIGHT * len(more)
            matches[row] = total * (STATE_TOKENS / max(count, 1)) ** 0.5
        return matches * index.strength

    def _recent_words(self, state: Text) -> np.ndarray:
        """Of what was said. A tool's result is mostly data."""
        said = " ".join(turn.text for turn in state.history if turn.is_speech)
        return self._words([Text("", said[-HISTORY_CHARACTERS:], "")])[0]

    def bags(self, options: Sequence[Text]) -> list[Bag]:
        return list(map(_bag, self._words(options)))

    def _index(self, options: tuple[Text, ...]) -> WordIndex:
        with self._lock:
            if (index := self._indexes.get(options)) is None:
                bags = {text: self._bags[text] for text in options if text in self._bags}
                new = [text for text in options if text not in bags]
                bags.update(zip(new, self.bags(new), strict=True))
                self._bags.update({text: bags[text] for text in new})
                index = self._indexes[options] = WordIndex.of([bags[text] for text in options])
        return index

    def _words(self, texts: Sequence[Text]) -> list[np.ndarray]:
        """Many vocabularies spell a word differently after a space, so the first gets one too."""
        plain = (identifiers_as_words(" ".join(["", text.body, *text.others])).lower() for text in texts)
        pieces = self._tokenize.body_ids([Text("", text, "") for text in plain], "state")
        unknown = self._tokenize.unknown_id
        return [np.array([token for token in ids if token != unknown], np.int64) for ids in pieces]


def _bag(pieces: np.ndarray) -> Bag:
    words, counts = np.unique(pieces, return_counts=True)
    length = 1 - LENGTH_PENALTY + LENGTH_PENALTY * len(pieces) / OPTION_TOKENS
    return words, counts * (SATURATION + 1) / (counts + SATURATION * length)
