"""Running the model in training without learning from it. The ranks share the work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from jeva.data.sampling import Row
from jeva.data.stages import Stage
from jeva.decisions.templates import Text
from jeva.model.encoder import TokenIds
from jeva.training.batches import Batcher
from jeva.training.distributed.ranks import Ranks
from jeva.training.step import OwnAnswers


class RowScores(NamedTuple):
    """The model's output for one row."""

    scores: np.ndarray  # one for each of the row's slots
    coverage_logit: float | None
    loss: float


class Scorer:
    """Scores rows and encodes texts without gradients."""

    def __init__(self, module: nn.Module, batcher: Batcher, ranks: Ranks) -> None:
        self._module, self._batcher, self.ranks = module, batcher, ranks

    def rows(self, rows: Sequence[Row]) -> list[RowScores]:
        """Every rank gets every row's result."""
        batch = self._batcher(rows)
        with self._evaluating():
            losses, scores, logits, _ = self._module(batch)
        scores = scores.cpu().numpy()
        coverage = [None] * len(scores) if logits is None else logits.tolist()
        mine = {
            position: RowScores(scores[index, batch.row_columns[index]], coverage[index], loss)
            for index, (position, loss) in enumerate(zip(batch.positions, losses.tolist(), strict=True))
        }
        everyone = {position: result for part in self.ranks.gather(mine) for position, result in part.items()}
        return [everyone[position] for position in range(len(rows))]

    def vectors(
        self, states: list[Text], options: list[Text], stage: Stage
    ) -> tuple[Tensor, list[int], Tensor]:
        """This rank's state vectors, which of `states` they are, and every option's vector."""
        shard, state_indices, _ = self._batcher.shard(states, options, stage)
        with self._evaluating():
            state_vectors, option_vectors = self._module(shard)
        return state_vectors, state_indices, option_vectors

    def own_log_odds(self, states: list[TokenIds], words: list[TokenIds]) -> np.ndarray:
        """Of the second word against the first, as the language model itself would answer each state."""
        with self._evaluating():
            mine = self._module(OwnAnswers(states[self.ranks.index :: self.ranks.count], words))
        odds = np.empty(len(states))
        for rank, part in enumerate(self.ranks.gather(mine.tolist())):
            odds[rank :: self.ranks.count] = part
        return odds

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        self._module.eval()
        with torch.no_grad():
            yield
        self._module.train()
