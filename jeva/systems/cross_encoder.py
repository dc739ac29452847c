"""A cross-encoder: a reranker or an entailment model reads the state with each option in turn."""

from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from transformers import AutoModelForSequenceClassification

from jeva.decisions import Content, Noul, render_content
from jeva.decisions.conversations import request_text
from jeva.decisions.questions import option_text
from jeva.errors import JevaError
from jeva.model.backbone import load_tokenizer
from jeva.model.hardware import describe_hardware
from jeva.systems.base import Prediction, Request, System
from jeva.systems.pretrained import (
    clipped,
    context_length,
    count_truncated,
    load_pretrained,
    model_fingerprint,
    padded_batches,
    plain,
)
from jeva.systems.settings import SystemSettings

HYPOTHESIS = "This example is {}."


class CrossEncoder(System):
    """Scores each pair of state and option alone."""

    kind = "cross-encoder"

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.fingerprint = model_fingerprint(model, tokenizer, self.kind)
        self.hardware = describe_hardware(model.device, model.dtype)
        classes = model.config.id2label
        self.entailment = next((n for n, name in classes.items() if name.lower().startswith("entail")), None)
        if len(classes) > 1 and self.entailment is None:
            raise JevaError(
                f"{model.name_or_path!r} gives neither one relevance score nor an entailment class."
            )
        self._truncated = 0

    def decide(self, request: Request) -> Prediction:
        logits = self.read(
            request.state, [option_text(*option) for option in request.question.options.items()]
        )
        fits = logits[:, 0] if self.entailment is None else logits.log_softmax(1)[:, self.entailment]
        scores = fits.double().numpy()
        return Prediction(softmax(scores), doubt=-float(scores.max()))

    @torch.inference_mode()
    def read(self, state: Content, texts: list[str]) -> torch.Tensor:
        """[texts, classes]: the logits of the state paired with each text."""
        distinct = sorted(set(texts))  # the same batches, and so the same rounding, in any order
        limit = context_length(self.model, self.tokenizer)
        premise, *others = (
            plain(self.tokenizer, clipped(self.tokenizer, text, limit))
            for text in [request_text(state), *distinct]
        )
        encoded = self.tokenizer([premise] * len(others), others, truncation=True, max_length=limit)
        self._truncated += count_truncated(encoded)
        by_text: dict[str, torch.Tensor] = {}
        for positions, batch in padded_batches(self.tokenizer, encoded, self.model.device):
            logits = self.model(**batch).logits.float().cpu()
            by_text.update(zip((distinct[position] for position in positions), logits, strict=True))
        return torch.stack([by_text[text] for text in texts])

    def counters(self) -> dict[str, int]:
        return {"truncated": self._truncated}


def load(name: str, settings: SystemSettings) -> CrossEncoder:
    return CrossEncoder(
        load_pretrained(AutoModelForSequenceClassification, name, settings), load_tokenizer(name)
    )


class Entailment(CrossEncoder):
    """The state is the premise. The hypothesis names an option, or is a bare Noul's own instructions."""

    kind = "entailment"

    def decide(self, request: Request) -> Prediction:
        state, question = request
        if isinstance(question, Noul) and not any(question.options.values()):
            (logits,) = self.read(state, [render_content(question.instructions or "")])
            yes = logits.softmax(0)[self.entailment].item()
            return Prediction(np.array([1 - yes, yes]))
        hypotheses = [
            HYPOTHESIS.format(option_text(*option).rstrip(".")) for option in question.options.items()
        ]
        logits = self.read(state, hypotheses)
        scores = logits[:, self.entailment].double().numpy()
        return Prediction(softmax(scores), doubt=-logits.log_softmax(1)[:, self.entailment].max().item())


def load_entailment(name: str, settings: SystemSettings) -> Entailment:
    system = Entailment(
        load_pretrained(AutoModelForSequenceClassification, name, settings), load_tokenizer(name)
    )
    if system.entailment is None:
        raise JevaError(f"{name!r} has no entailment class. A reranker is cross-encoder:{name}.")
    return system
