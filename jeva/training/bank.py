"""The option bank: each option's latest vector, so that a step scores them all and encodes only a few.

It is a memory bank in the sense of Wu et al. (arXiv 1805.01978). Every rank holds all of it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from jeva.data.banked_sets import BankedSet


class BankPart(NamedTuple):
    """One bank in one step. Its columns follow those of the batch's fresh options."""

    banked: BankedSet
    places: np.ndarray  # in the bank, of the options that this step encodes
    pool_columns: np.ndarray  # of the same options, in the global pool


class OptionBanks:
    """`vectors` has a matrix [N, D] for each source."""

    def __init__(self, max_similarity: float = 1) -> None:
        self.vectors: dict[str, Tensor] = {}
        self._max_similarity = max_similarity

    def load(self, vectors: Mapping[str, Tensor], device: torch.device) -> None:
        self.vectors = {source: own.to(device, copy=True) for source, own in vectors.items()}

    @torch.no_grad()
    def refreshed(self, part: BankPart, pool: Tensor) -> Tensor:
        """The bank, after it has taken this step's vectors. A step that overflows must not spoil it."""
        bank, fresh = self.vectors[part.banked.source], pool[part.pool_columns]
        bank[part.places] = torch.where(fresh.isfinite().all(1, keepdim=True), fresh, bank[part.places])
        return bank

    @torch.no_grad()
    def without_likely_answers(self, counts: Tensor, options: Tensor, answers: Tensor) -> Tensor:
        """`answers` [B, P] marks the right options of the rows that are scored against a bank."""
        return counts.masked_fill(is_like_answer(options, answers, self._max_similarity) & ~answers, 0)


def is_like_answer(options: Tensor, answers: Tensor, max_similarity: float) -> Tensor:
    """[B, P]. An option that is all but the answer, as tool sets are full of, is seldom really wrong."""
    used = answers.any(0)
    return answers[:, used].float() @ (options[used] @ options.T > max_similarity).float() > 0
