"""Keeping what the encoder knew at the start: a frozen teacher, and the weights that a blend returns to."""

import copy
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from jeva.model.encoder import TextEncoder, TokenIds
from jeva.model.network import Network


class Teacher:
    """A frozen copy of the starting encoder. It is no submodule, so that DeepSpeed never shards it."""

    def __init__(self, encoder: TextEncoder, chunk_tokens: int) -> None:
        self._encoder, self._budget = copy.deepcopy(encoder).requires_grad_(False).eval(), chunk_tokens

    def drift(self, texts: Sequence[TokenIds], pooled: Tensor) -> Tensor:
        """[N]: one less the cosine between each text's vector now and at the start."""
        if not texts:
            return pooled.sum(-1)
        with torch.no_grad():
            start = self._encoder(texts, self._encoder.plan(texts, self._budget))
        return 1 - F.cosine_similarity(pooled, start)


def starting_weights(network: Network) -> dict[str, Tensor]:
    """The encoder's parameters that a blend moves, on the CPU. Call it before a checkpoint is loaded."""
    trained = {name: weight for name, weight in network.trainable().items() if name.startswith("encoder.")}
    # A new adapter's change is B @ A with B starting at zero, so blending B alone blends the change.
    is_new = not any(weight.any() for name, weight in trained.items() if ".lora_B." in name)
    return {
        name: w.detach().cpu().clone() for name, w in trained.items() if not (is_new and ".lora_A." in name)
    }
