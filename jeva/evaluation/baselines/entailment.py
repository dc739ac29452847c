"""An entailment model as a zero-shot classifier (Yin, Hay and Roth, arXiv 1909.00161)."""

import numpy as np
from scipy.special import softmax
from transformers import AutoModelForSequenceClassification

from jeva.decisions import Noul, render_content
from jeva.decisions.questions import option_text
from jeva.errors import JevaError
from jeva.evaluation.baselines.cross_encoder import CrossEncoder
from jeva.evaluation.baselines.pretrained import load_pretrained
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import Prediction, Request
from jeva.model.backbone import load_tokenizer

HYPOTHESIS = "This example is {}."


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


def load(name: str, settings: EvalSettings) -> Entailment:
    system = Entailment(
        load_pretrained(AutoModelForSequenceClassification, name, settings), load_tokenizer(name)
    )
    if system.entailment is None:
        raise JevaError(f"{name!r} has no entailment class. A reranker is cross-encoder:{name}.")
    return system
