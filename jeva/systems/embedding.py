"""An embedding model: the option whose vector is nearest to the state's, by cosine."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from jeva.decisions.conversations import request_text
from jeva.decisions.questions import option_text
from jeva.model.backbone import (
    code_policy,
    hash_weights,
    load_backbone,
    load_config,
    load_tokenizer,
    loading_model,
    read_json,
    without_dropout,
    without_pooler,
)
from jeva.model.declaration import MODULES
from jeva.model.encoder import TextEncoder
from jeva.model.hardware import describe_hardware
from jeva.model.tokenizer import Role
from jeva.systems.base import Prediction, Reply, Request, System
from jeva.systems.pretrained import (
    TOKENS_AT_ONCE,
    clipped,
    context_length,
    count_truncated,
    model_fingerprint,
    placement,
    plain,
)
from jeva.systems.settings import SystemSettings

COSINE_SCALE = 20  # the usual scale in training; it shapes the probabilities, and not the ranking


class Embedding(System):
    """Remembers its options' vectors. A subclass says how a text becomes one."""

    batch_size = 256
    decoupled = True

    def __init__(self, model: Any, tokenizer: Any, max_tokens: int) -> None:
        self.model, self.tokenizer, self.max_tokens = model, tokenizer, max_tokens
        self.hardware = describe_hardware(model.device, model.dtype)
        self._options: dict[str, np.ndarray] = {}
        self._counters = {"encodings": 0, "truncated": 0}
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        questions = {id(question): question for _, question in requests}
        texts = {key: [option_text(*option) for option in q.options.items()] for key, q in questions.items()}
        new = sorted({text for options in texts.values() for text in options if text not in self._options})
        self._options.update(zip(new, self._encode(new, "option"), strict=True))
        self._counters["encodings"] += len(new)

        states = self._encode([request_text(state) for state, _ in requests], "state")
        replies: list[Reply] = []
        stacked = None
        for (_, question), state in zip(requests, states, strict=True):
            if question is not stacked:
                options, stacked = np.array([self._options[text] for text in texts[id(question)]]), question
            # Unlike a matrix product, this rounds alike wherever an option stands.
            cosines = np.einsum("pe,e->p", options, state).astype(float)
            replies.append(Prediction(softmax(COSINE_SCALE * cosines), doubt=-float(cosines.max())))
        return replies

    @torch.inference_mode()
    def _encode(self, texts: list[str], role: Role) -> list[np.ndarray]:
        if not texts:
            return []
        texts = [plain(self.tokenizer, clipped(self.tokenizer, text, self.max_tokens)) for text in texts]
        vectors = self._pool([text or " " for text in texts], role)  # an empty text may have no token to pool
        return list(torch.nn.functional.normalize(vectors.float()).cpu().numpy())

    @abstractmethod
    def _pool(self, texts: list[str], role: Role) -> torch.Tensor: ...

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(texts, truncation=True, max_length=self.max_tokens)
        self._counters["truncated"] += count_truncated(encoded)
        return encoded["input_ids"]

    def forget_options(self) -> None:
        self._options.clear()

    def counters(self) -> dict[str, int]:
        return dict(self._counters)


class SentenceEmbedding(Embedding):
    """A sentence-transformers model, with its own modules, prompts and length limit."""

    def __init__(self, model: Any, name: str) -> None:
        super().__init__(model, model.tokenizer, model.max_seq_length)
        given = model.prompts.get
        self._prompts = {"state": given("query") or "", "option": given("document") or given("passage") or ""}
        pooling = next((module.pooling_mode for module in model if hasattr(module, "pooling_mode")), "mean")
        settings = [pooling, self.max_tokens, list(self._prompts.values())]
        if further := list(torch.nn.ModuleList(list(model)[1:]).named_parameters()):
            settings.append(hash_weights(further))
        if any(self._prompts.values()) and not all(
            getattr(module, "include_prompt", True) for module in model
        ):
            settings.append("prompts are not pooled")
        # With the published config: sentence-transformers edits its own copy, in ways that change no answer.
        encoder = copy(without_pooler(model.transformers_model))
        encoder.config = load_config(name)
        encoder.config.dtype = model.dtype
        without_dropout(encoder.config)
        self.fingerprint = model_fingerprint(encoder, model.tokenizer, "embedding", *settings)

    def _pool(self, texts: list[str], role: Role) -> torch.Tensor:
        self._tokenize([self._prompts[role] + text for text in texts])  # the library does not count its cuts
        encode = self.model.encode_query if role == "state" else self.model.encode_document
        return encode(texts, prompt=self._prompts[role], convert_to_tensor=True, show_progress_bar=False)


class MeanEmbedding(Embedding):
    """Any other model takes the mean. sentence-transformers would take a decoder's last token."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer, context_length(model, tokenizer))
        self._encoder = TextEncoder(model, "mean", tokenizer.pad_token_id)
        self.fingerprint = model_fingerprint(model, tokenizer, "embedding", "mean", self.max_tokens, ("", ""))

    def _pool(self, texts: list[str], role: Role) -> torch.Tensor:
        ids = self._tokenize(texts)
        return self._encoder(ids, self._encoder.planner.plan(ids, TOKENS_AT_ONCE))


def load(name: str, settings: SystemSettings) -> Embedding:
    device, dtype = placement(settings)
    if read_json(name, None, MODULES):
        from sentence_transformers import SentenceTransformer

        with loading_model(name) as location:
            model = SentenceTransformer(
                location, device=str(device), model_kwargs={"dtype": dtype}, **code_policy(name)
            )
        return SentenceEmbedding(model.to(dtype), name)
    return MeanEmbedding(load_backbone(name, dtype=dtype, device=device), load_tokenizer(name))
