"""Inference with torch, on any device."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Self, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from jeva.artifacts.saved import SavedModel
from jeva.inference.runtime import HeadOutput, Runtime
from jeva.model.backbone import hash_weights
from jeva.model.hardware import describe_hardware, pick_device, pick_dtype
from jeva.model.lora import merge_lora
from jeva.model.network import Network
from jeva.model.planner import Listing, find_families
from jeva.model.tokenizer import Tokens

Result = TypeVar("Result")
Asked = Sequence[tuple[Tokens, Sequence[Tokens]]]  # each state, with its listed options

CHUNK_TOKENS = {"cpu": 2048, "cuda": 16384}


def _computed(method: Callable[..., Result]) -> Callable[..., Result]:
    @wraps(method)
    def through_run(self: "TorchRuntime", *arguments: Any) -> Result:
        return self.run(lambda: method(self, *arguments))

    return through_run


class TorchRuntime(Runtime):
    def __init__(self, network: Network) -> None:
        self.network, self.config, self.tokenize = network, network.settings, network.tokenize
        self.dtype, self.device_type = network.encoder.backbone.dtype, network.device.type
        self.width = network.head.width
        self._budget = CHUNK_TOKENS.get(self.device_type, CHUNK_TOKENS["cpu"])

    @classmethod
    def load(cls, saved: SavedModel, device: str | None, dtype: str | None) -> Self:
        place = pick_device(device)
        network = saved.build(pick_dtype(dtype or saved.dtype, place), place)
        return cls(network).merged()

    def merged(self) -> Self:
        if self.dtype == torch.float32:  # in half precision, merging rounds updates away
            merge_lora(self.network.encoder.backbone)
        self.network.eval()
        return self

    def run(self, work: Callable[[], Result]) -> Result:
        """Whatever uses the weights goes through here."""
        with torch.inference_mode():
            return work()

    @_computed
    def states(self, tokens: Sequence[Tokens]) -> Tensor:
        return self.network.head.project_states(self.pool_states(tokens))

    @_computed
    def relevance(self, windows: Tensor) -> Tensor | None:
        return self.network.head.relevance(windows) if self.network.head.relevance else None

    @_computed
    def word_weight(self) -> float:
        return float(self.network.head.word_weight()) if self.network.head.word_weight else 0.0

    @_computed
    def options(self, tokens: Sequence[Tokens]) -> list[Tensor]:
        embedded = self.network.encoder.embed([text.body for text in tokens])
        head, ids = self.network.head, [text.ids for text in tokens]
        return self._features(head.with_offsets(head.project_options(self._pool(tokens), embedded), ids))

    @_computed
    def features(self, vectors: Sequence[Tensor]) -> list[Tensor]:
        return self._features(F.normalize(self.stack(vectors), dim=-1))

    @_computed
    def decide(self, states: Tensor, features: Tensor, counts: np.ndarray) -> HeadOutput:
        head = self.network.head
        parts = features.split(head.width, dim=1)
        decision = head(states, list(parts), states.new_tensor(counts).expand(len(states), -1))
        coverage = decision.coverage_logits
        return HeadOutput(
            decision.log_shares.numpy(force=True), None if coverage is None else coverage.numpy(force=True)
        )

    @_computed
    def jointly(self, asked: Asked) -> list[tuple[Tensor, list[Tensor]]]:
        head = self.network.head
        return [
            (head.project_states(pooled[:1]), self._features(head.project_options(pooled[1:])))
            for pooled in self._pool_jointly(asked)
        ]

    def stack(self, features: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(features))

    def to_numpy(self, features: Sequence[Tensor]) -> np.ndarray:
        return self.stack(features).numpy(force=True)

    def from_numpy(self, features: np.ndarray) -> list[Tensor]:
        return [row.clone() for row in torch.from_numpy(features).to(self.network.device)]

    def hash_weights(self) -> str:
        return hash_weights(self.network.named_parameters())

    def describe_hardware(self) -> str:
        return describe_hardware(self.network.device, self.dtype)

    def pool_states(self, tokens: Sequence[Tokens]) -> Tensor:
        """[N, E]. A causal encoder reads a state once for all its questions."""
        encoder = self.network.encoder
        pooled = torch.empty(len(tokens), encoder.width, device=self.network.device)
        alone = set(range(len(tokens)))
        can_share = encoder.is_causal and encoder.pooling == "last"
        for shared, members in find_families(tokens) if can_share else ():
            endings = [tokens[index].ids[shared:] for index in members]
            pooled[members] = encoder.encode_continuations(tokens[members[0]].ids[:shared], endings)
            alone -= set(members)
        if alone:
            pooled[sorted(alone)] = self._pool([tokens[index] for index in sorted(alone)])
        return pooled

    def _pool_jointly(self, asked: Asked) -> Sequence[Tensor]:
        """For each state, [1 + K, E]: its own vector, and then its options'."""
        texts, listings = [state.ids for state, _ in asked], []
        for index, (_, options) in enumerate(asked):
            listings.append(Listing(index, range(len(texts), len(texts) + len(options))))
            texts += [option.ids for option in options]
        pooled = self._pool_listed(texts, listings)
        return [pooled[[state, *options]] for state, options in listings]

    def _pool_listed(self, texts: Sequence[Sequence[int]], listings: Sequence[Listing]) -> Tensor:
        encoder = self.network.encoder
        return encoder(*encoder.planner.plan_sequences(texts, listings, self._budget, self.tokenize.window))

    def _pool(self, tokens: Sequence[Tokens]) -> Tensor:
        ids = [text.ids for text in tokens]
        return self.network.encoder(ids, self.network.encoder.planner.plan_tightly(ids, self._budget))

    def _features(self, vectors: Tensor) -> list[Tensor]:
        return [row.clone() for row in torch.cat(self.network.head.option_features(vectors), dim=1)]
