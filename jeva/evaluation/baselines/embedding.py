"""An embedding model: the option whose vector is nearest to the state's, by cosine."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from transformers.utils.hub import cached_file

from jeva.decisions import render_content
from jeva.decisions.questions import option_text
from jeva.errors import JevaError
from jeva.evaluation.baselines.pretrained import (
    context_length,
    count_truncated,
    describe_hardware,
    model_fingerprint,
    padded_batches,
    placement,
)
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import Prediction, Reply, Request, System
from jeva.model.backbone import load_backbone, load_tokenizer, loading_model
from jeva.model.random_models import RANDOM_PREFIX

COSINE_SCALE = 20  # the usual scale in training; it shapes the probabilities, and not the ranking

# From hidden states [N, T, E] and a right-padded mask [N, T] to vectors [N, E].
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda hidden, mask: (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1),
    "cls": lambda hidden, mask: hidden[:, 0],
    "max": lambda hidden, mask: hidden.masked_fill(mask[..., None] == 0, -torch.inf).amax(1),
    "lasttoken": lambda hidden, mask: hidden[torch.arange(len(hidden)), mask.sum(1) - 1],
}


class Embedding(System):
    batch_size = 256
    decoupled = True

    def __init__(
        self, model: Any, tokenizer: Any, pooling: str, max_tokens: int, prompts: tuple[str, str] = ("", "")
    ) -> None:
        self.model, self.tokenizer, self.pooling, self.max_tokens = model, tokenizer, pooling, max_tokens
        self.state_prompt, self.option_prompt = prompts
        self.fingerprint = model_fingerprint(model, tokenizer, "embedding", pooling, max_tokens, prompts)
        self.hardware = describe_hardware(model.device, model.dtype)
        self._options: dict[str, np.ndarray] = {}
        self._counters = {"encodings": 0, "truncated": 0}

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        questions = {id(question): question for _, question in requests}
        texts = {key: [option_text(*option) for option in q.options.items()] for key, q in questions.items()}
        new = sorted({text for options in texts.values() for text in options if text not in self._options})
        self._options.update(zip(new, self._encode([self.option_prompt + text for text in new]), strict=True))
        self._counters["encodings"] += len(new)

        states = self._encode([self.state_prompt + render_content(state) for state, _ in requests])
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
    def _encode(self, texts: list[str]) -> list[np.ndarray]:
        if not texts:
            return []
        texts = [text or " " for text in texts]  # some tokenizers give an empty text no token to pool
        encoded = self.tokenizer(texts, truncation=True, max_length=self.max_tokens)
        self._counters["truncated"] += count_truncated(encoded)
        vectors: dict[int, np.ndarray] = {}
        for positions, batch in padded_batches(self.tokenizer, encoded, self.model.device):
            pooled = POOLINGS[self.pooling](
                self.model(**batch).last_hidden_state.float(), batch["attention_mask"]
            )
            vectors.update(zip(positions, torch.nn.functional.normalize(pooled).cpu().numpy(), strict=True))
        return [vectors[position] for position in range(len(texts))]

    def forget_options(self) -> None:
        self._options.clear()

    def counters(self) -> dict[str, int]:
        return dict(self._counters)


def load(name: str, settings: EvalSettings) -> Embedding:
    device, dtype = placement(settings)
    model, tokenizer = load_backbone(name, dtype=dtype, device=device), load_tokenizer(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    max_tokens = _read(name, "sentence_bert_config.json").get("max_seq_length") or context_length(
        model, tokenizer
    )
    prompts = _read(name, "config_sentence_transformers.json").get("prompts") or {}
    state_and_option = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    return Embedding(model, tokenizer, _pooling(name), max_tokens, state_and_option)


def _pooling(name: str) -> str:
    """As the model's sentence-transformers files say. A plain transformers model takes the mean."""
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _read(name, "modules.json")}
    if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise JevaError(f"{name!r} has a {min(others)} module, which the embedding baseline cannot run.")
    if "Pooling" not in modules:
        return "mean"
    config = _read(name, f"{modules['Pooling']}/config.json")
    switches = [
        key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]
    ]
    mode = config.get("pooling_mode") or "+".join(switches).removesuffix("_tokens").removesuffix("_token")
    if not isinstance(mode, str) or mode not in POOLINGS:
        raise JevaError(f"{name!r} pools by {mode}, and the embedding baseline knows {', '.join(POOLINGS)}.")
    return mode


def _read(name: str, file: str) -> Any:
    """One of the model's JSON files, or nothing if it has no such file."""
    if name.startswith(RANDOM_PREFIX):
        return {}
    with loading_model(name) as location:
        path = cached_file(location, file, _raise_exceptions_for_missing_entries=False)
        return json.loads(Path(path).read_bytes()) if path else {}
