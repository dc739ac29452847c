"""Laying texts out in rectangular chunks, longest first, under a token budget."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

PACKED_WIDTH = 32  # wide enough to fill well, and narrow enough that attention stays cheap
SHARED_WIDTH = 96  # short texts join rows this wide: for MiniLM on a CPU, another call costs more
LENGTH_STEP = 8  # few distinct widths, because kernels are compiled for each


class Chunk(NamedTuple):
    """The texts of one encoder call."""

    rows: list[list[int]]  # the texts in each row, by index
    width: int
    joined: bool = False  # whether a row's texts are one sequence, and see each other

    @property
    def tokens(self) -> int:
        return len(self.rows) * self.width


def plan_chunks(lengths: Sequence[int], budget: int, *, pack: bool, max_width: int) -> list[Chunk]:
    """With `pack`, short texts share a row. A text longer than the budget gets a chunk of its own."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    chunks = []
    while waiting:
        longest = lengths[waiting[-1]]
        width = longest
        if pack and longest < PACKED_WIDTH:
            at_hand = sum(lengths[index] for index in waiting[-PACKED_WIDTH:])  # no row holds more texts
            width = max(longest, min(PACKED_WIDTH, budget, at_hand))
        if len(waiting) > 1:
            width = max(longest, min(-(-width // LENGTH_STEP) * LENGTH_STEP, max_width))
        chunk = Chunk([], width)
        while waiting and (not chunk.rows or _has_room(chunk, lengths[waiting[-1]], budget, pack)):
            chunk.rows.append(_fill_row(waiting, lengths, width) if pack else [waiting.pop()])
        chunks.append(chunk)
    return chunks


def _has_room(chunk: Chunk, next_length: int, budget: int, pack: bool) -> bool:
    if chunk.tokens + chunk.width > budget:
        return False
    if pack:
        return chunk.width <= max(SHARED_WIDTH, 2 * next_length)
    # Another call has a cost too, so a chunk that is still small accepts the padding.
    return next_length + LENGTH_STEP > 0.8 * chunk.width or chunk.tokens < budget // 16


def _fill_row(waiting: list[int], lengths: Sequence[int], room: int) -> list[int]:
    """Take the longest text that still fits, until none does."""
    row = []
    while fitting := bisect_right(waiting, room, key=lengths.__getitem__):
        row.append(waiting.pop(fitting - 1))
        room -= lengths[row[-1]]
    return row
