"""The joint architecture: a state and its listed options in one sequence, as a control for Jeva.

Only the encoder's input differs. Each text is still pooled over its own tokens, and the same head decides.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jeva.model.chunks import Chunk
from jeva.model.encoder import TextEncoder, TokenIds


class Listing(NamedTuple):
    """One question's texts, by index."""

    state: int
    options: Sequence[int]  # in the order in which they are read


def plan_sequences(
    encoder: TextEncoder, texts: Sequence[TokenIds], listings: Sequence[Listing], budget: int, window: int
) -> tuple[list[TokenIds], list[Chunk]]:
    """The texts to encode, which begin with `texts`, and their chunks.

    Options that overflow the `window` go on in further sequences, each after another copy of the state.
    A text in no listing is read alone.
    """
    listed = {index for state, options in listings for index in (state, *options)}
    texts, sequences = list(texts), [[index] for index in range(len(texts)) if index not in listed]
    for state, options in listings:
        for number, group in enumerate(_groups(options, texts, window - len(texts[state]))):
            if number:
                texts.append(texts[state])
            sequences.append([len(texts) - 1 if number else state, *group])
    lengths = [sum(len(texts[index]) for index in sequence) for sequence in sequences]
    return texts, [
        Chunk([sequences[row[0]] if row else [] for row in chunk.rows], chunk.width, joined=True)
        for chunk in encoder.plan_rows(lengths, budget)
    ]


def _groups(options: Sequence[int], texts: Sequence[TokenIds], room: int) -> Iterator[list[int]]:
    group: list[int] = []
    used = 0
    for option in options:
        if group and used + len(texts[option]) > room:
            yield group
            group, used = [], 0
        group.append(option)
        used += len(texts[option])
    yield group
