"""Telling whether a file repeats a model's training texts, from a small sketch that holds none of them."""

import heapq
import zlib
from collections.abc import Iterable

from jeva.decisions.content import Content, text_key

SKETCH_SIZE = 512
NOTABLE_OVERLAP = 0.2  # a smaller estimate may be a chance repeat or two in a small sample


def sketch(states: Iterable[Content], earlier: Iterable[int]) -> list[int]:
    """The smallest checksums, which are a sample of the texts that any other file can repeat."""
    return heapq.nsmallest(SKETCH_SIZE, _checksums(states).union(earlier))


def overlap(training_sketch: list[int], states: Iterable[Content]) -> float:
    """An estimate of the share of `states` that the sketched texts hold."""
    bound = training_sketch[-1] if len(training_sketch) == SKETCH_SIZE else 2**32
    sample = {checksum for checksum in _checksums(states) if checksum <= bound}
    return len(sample.intersection(training_sketch)) / len(sample) if sample else 0.0


def _checksums(states: Iterable[Content]) -> set[int]:
    return {zlib.crc32(text_key(state).encode()) for state in states}
