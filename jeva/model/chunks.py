"""Laying texts out in rectangular chunks, longest first, under a token budget."""

import heapq
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

MASKED_WIDTH = 32  # wide enough to fill well, and narrow enough that attention stays cheap
SHARED_WIDTH = 96  # short texts join rows this wide: for MiniLM on a CPU, another call costs more
LENGTH_STEP = 8  # few distinct widths, because kernels are compiled for each
NARROWEST_BUCKET = 16

Layout = Literal[
    "padded",  # a text a row
    "masked",  # short texts share a row, under a block mask
    "bucketed",  # a text a row, in few shapes: the DeltaNet kernels are compiled for each row count
    "packed",  # all in one row, which the kernels keep apart
]


class Chunk(NamedTuple):
    """The texts of one encoder call."""

    rows: list[list[int]]  # the texts in each row, by index; a row may be empty
    width: int
    joined: bool = False  # whether a row's texts are one sequence, and see each other
    parents: Mapping[int, int] = {}  # for a text that continues another of its row, that one

    @property
    def tokens(self) -> int:
        return len(self.rows) * self.width


def plan_chunks(lengths: Sequence[int], budget: int, *, share_rows: bool, max_width: int) -> list[Chunk]:
    """With `share_rows`, short texts share a row. A text longer than the budget gets a chunk of its own."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    chunks = []
    while waiting:
        longest = lengths[waiting[-1]]
        width = longest
        if share_rows and longest < MASKED_WIDTH:
            at_hand = sum(lengths[index] for index in waiting[-MASKED_WIDTH:])  # no row holds more texts
            width = max(longest, min(MASKED_WIDTH, budget, at_hand))
        if len(waiting) > 1:
            width = max(longest, min(-(-width // LENGTH_STEP) * LENGTH_STEP, max_width))
        chunk = Chunk([], width)
        while waiting and (not chunk.rows or _has_room(chunk, lengths[waiting[-1]], budget, share_rows)):
            chunk.rows.append(_fill_row(waiting, lengths, width) if share_rows else [waiting.pop()])
        chunks.append(chunk)
    return chunks


def _has_room(chunk: Chunk, next_length: int, budget: int, share_rows: bool) -> bool:
    if chunk.tokens + chunk.width > budget:
        return False
    if share_rows:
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


def plan_buckets(lengths: Sequence[int], budget: int, *, max_rows: int, shrink: bool) -> list[Chunk]:
    """A call takes the whole budget if the texts fill it well, and otherwise a quarter of it.

    At 16,384 tokens, a quarter is about what a GPU computes while the host launches the call.
    With `shrink`, the last call has fewer rows. Row counts are always powers of two.
    """

    def rows_within(tokens: int, width: int) -> int:
        return min(max_rows, 2 ** (max(1, tokens // width).bit_length() - 1))

    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    chunks = []
    while waiting:
        longest = lengths[waiting[-1]]
        width = max(NARROWEST_BUCKET, power_of_two(longest))
        rows = rows_within(budget, width)
        if sum(lengths[index] for index in waiting[-rows:]) <= 0.75 * rows * width:
            if width > 2 * NARROWEST_BUCKET and longest <= 0.75 * width:
                width = 3 * width // 4
            rows = rows_within(budget // 4, width)
            if shrink:
                rows = min(rows, power_of_two(len(waiting)))
        chunks.append(Chunk([[waiting.pop()] if waiting else [] for _ in range(rows)], width))
    return chunks


def plan_packed(lengths: Sequence[int], budget: int, *, max_texts: int) -> list[Chunk]:
    """The fewest calls, of about equal size and with no padding."""
    calls = min(len(lengths), max(-(-sum(lengths) // budget), -(-len(lengths) // max_texts)))
    while True:
        rows: list[list[int]] = [[] for _ in range(calls)]
        for index, owner in enumerate(balance(lengths, calls)):
            rows[owner].append(index)
        chunks = [Chunk([row], sum(lengths[index] for index in row)) for row in rows]
        if all(
            len(row) == 1 or (len(row) <= max_texts and chunk.width <= budget)
            for row, chunk in zip(rows, chunks, strict=True)
        ):
            return chunks
        calls = min(len(lengths), calls + 1 + calls // 16)


def plan_even_rows(lengths: Sequence[int], max_width: int) -> Chunk:
    """One call whose shared rows are about equally full."""
    rows = plan_packed(lengths, min(SHARED_WIDTH, max_width), max_texts=len(lengths))
    return Chunk([row.rows[0] for row in rows], max(row.width for row in rows))


def balance(lengths: Sequence[int], owners: int) -> list[int]:
    """An owner for each text: longest first, each to the one with the fewest tokens so far."""
    chosen = [0] * len(lengths)
    loads = [(0, owner) for owner in range(owners)]
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        load, chosen[index] = loads[0]
        heapq.heapreplace(loads, (load + lengths[index], chosen[index]))
    return chosen


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def recomputed_count(chunks: Sequence[Chunk], kept_tokens: int) -> int:
    """How many of the first chunks to recompute. The backward pass meets them after it has freed the rest."""
    count, load = 0, sum(chunk.tokens for chunk in chunks)
    while load > kept_tokens:
        load -= chunks[count].tokens
        count += 1
    return count
