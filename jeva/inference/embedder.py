"""Encoding states and options for inference, each as few times as possible."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from jeva.decisions.templates import Text
from jeva.model.joint import Listing, plan_sequences
from jeva.model.legibility import illegible
from jeva.model.network import Network
from jeva.model.tokens import Role, Tokens

logger = logging.getLogger(__name__)

CHUNK_TOKENS = {"cpu": 2048, "cuda": 16384}
MIN_SHARED_TOKENS = 32  # a shorter state is cheaper to read again than to cache
MAX_FAN_OUT = 16  # each continuation holds a copy of the cache


class Embedder:
    """From texts to the vectors that the head compares."""

    def __init__(self, network: Network, truncate: bool) -> None:
        self.network, self.truncate = network, truncate
        self.truncated = 0
        self._warned: set[Role] = set()
        self._budget = CHUNK_TOKENS.get(network.device.type, CHUNK_TOKENS["cpu"])

    def states(self, texts: Sequence[Text]) -> tuple[Tensor, list[int]]:
        """Vectors [N, D] and token counts. A causal encoder reads a state once for all its questions."""
        encoder = self.network.encoder
        tokens = self._tokenize(texts, "state")
        by_prefix = defaultdict(list)
        if encoder.is_causal and encoder.pooling == "last":
            for index, (ids, shared, _) in enumerate(tokens):
                if MIN_SHARED_TOKENS <= shared < len(ids):
                    by_prefix[ids[:shared]].append(index)

        pooled = torch.empty(len(texts), encoder.width, device=self.network.device)
        alone = set(range(len(texts)))
        for prefix, indices in by_prefix.items():
            if len(indices) > 1:
                endings = [tokens[index].ids[len(prefix) :] for index in indices]
                pooled[indices] = encoder.encode_continuations(prefix, endings, MAX_FAN_OUT)
                alone -= set(indices)
        if alone:
            pooled[sorted(alone)] = self._pool([tokens[index] for index in sorted(alone)])
        return self.network.head.project_states(pooled), [len(text.ids) for text in tokens]

    def options(self, texts: Sequence[Text]) -> Tensor:
        """[N, 3D] with one block: each option's vector, keys and values, side by side."""
        tokens = self._tokenize(texts, "option")
        cut = [text.ids for text in tokens if text.cut]
        if len(set(cut)) < len(cut):
            logger.warning("Truncation made %d options identical to another.", len(cut) - len(set(cut)))
        head = self.network.head
        return torch.cat(head.option_features(head.project_options(self._pool(tokens))), dim=1)

    def jointly(self, asked: Sequence[tuple[Text, list[Text]]]) -> list[tuple[Tensor, Tensor, int]]:
        """For each state and its listed options: their vectors, [1, D] and [P, D], and the tokens read."""
        states = self._tokenize([state for state, _ in asked], "state")
        distinct = list(dict.fromkeys(text for _, options in asked for text in options))
        tokens_of = dict(zip(distinct, self._tokenize(distinct, "option"), strict=True))
        texts, listings = [state.ids for state in states], []
        for index, (_, options) in enumerate(asked):
            listings.append(Listing(index, range(len(texts), len(texts) + len(options))))
            texts += [tokens_of[text].ids for text in options]
        encoder, head = self.network.encoder, self.network.head
        pooled = encoder(
            *plan_sequences(encoder, texts, listings, self._budget, self.network.tokenize.window)
        )
        return [
            (
                head.project_states(pooled[[state]]),
                head.project_options(pooled[list(options)]),
                sum(len(texts[index]) for index in (state, *options)),
            )
            for state, options in listings
        ]

    def _tokenize(self, texts: Sequence[Text], role: Role) -> list[Tokens]:
        tokenize = self.network.tokenize
        tokens = tokenize(texts, role, truncate=self.truncate)
        self.truncated += sum(text.cut > 0 for text in tokens)
        has_unknown = role not in self._warned and any(tokenize.unknown_id in text.ids for text in tokens)
        if has_unknown and (warning := illegible(tokenize, texts, role)):
            logger.warning("%s", warning)
            self._warned.add(role)
        return tokens

    def _pool(self, tokens: Sequence[Tokens]) -> Tensor:
        ids = [text.ids for text in tokens]
        return self.network.encoder(ids, self.network.encoder.plan(ids, self._budget))
