"""From records to the head's outputs, a batch at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit
from torch import Tensor

from jeva.artifacts.metadata import ModelMetadata
from jeva.decisions import Question, Record
from jeva.decisions.templates import OptionSet, Text
from jeva.inference.embedder import Embedder
from jeva.inference.memory import OptionMemory
from jeva.inference.usage_warnings import UsageWarnings
from jeva.model.joint import refuse_examples
from jeva.model.network import Network

BATCH_RECORDS = 64


class QuestionOutput(NamedTuple):
    """The head's view of one question."""

    shares: list[float]  # q, in the order of the question's options
    coverage_logit: float
    state_tokens: int

    @property
    def null_probability(self) -> float:
        return float(expit(-self.coverage_logit))


class Predictor:
    """Batches records through the embedder, option memory and the head."""

    def __init__(
        self,
        network: Network,
        *,
        truncate: bool,
        memory_bytes: int = 0,
        metadata: ModelMetadata | None = None,
    ) -> None:
        """With `metadata`, it warns of requests that the model was not made for."""
        self.embedder, self.memory = Embedder(network, truncate), OptionMemory(memory_bytes)
        self._warnings = UsageWarnings(metadata or ModelMetadata())

    def __call__(self, records: Iterable[Record]) -> Iterator[tuple[Record, dict[str, QuestionOutput]]]:
        waiting = iter(records)
        known: dict[Text, Tensor] = {}  # outlives the memory's bound, so that no option is encoded twice
        while batch := list(islice(waiting, BATCH_RECORDS)):
            is_joint = self.embedder.network.settings.is_joint
            outputs = self._predict_jointly(batch) if is_joint else self._predict_batch(batch, known)
            yield from zip(batch, outputs, strict=True)

    @torch.inference_mode()
    def _predict_batch(
        self, records: list[Record], known: dict[Text, Tensor]
    ) -> list[dict[str, QuestionOutput]]:
        templates, head = self.embedder.network.settings.templates, self.embedder.network.head
        questions: dict[int, Question] = {}
        askers: dict[int, list[tuple[int, str, Text]]] = defaultdict(list)
        for index, record in enumerate(records):
            for name, question in record.questions.items():
                questions[id(question)] = question
                text = templates.render_state(record.state, question.type, question.instructions)
                askers[id(question)].append((index, name, text))

        # Texts are sorted before they are batched, so the order they came in cannot reach the arithmetic.
        texts = sorted({text for group in askers.values() for _, _, text in group})
        row_of = {text: row for row, text in enumerate(texts)}
        states, lengths = self.embedder.states(texts)
        option_sets = {key: OptionSet(question, templates) for key, question in questions.items()}
        self.encode_options([text for options in option_sets.values() for text in options.texts], known)

        outputs: list[dict[str, QuestionOutput]] = [{} for _ in records]
        for key, options in option_sets.items():
            self._warnings.check(questions[key], options)
            rows = [row_of[text] for _, _, text in askers[key]]
            features = torch.stack([known[text] for text in options.texts]).split(head.width, dim=1)
            decided = self._decide(states[rows], list(features), options)
            for (index, name, _), row, (shares, coverage) in zip(askers[key], rows, decided, strict=True):
                outputs[index][name] = QuestionOutput(shares, coverage, lengths[row])
        return outputs

    @torch.inference_mode()
    def _predict_jointly(self, records: list[Record]) -> list[dict[str, QuestionOutput]]:
        """Options are read in the order given, so here that order can change the answer."""
        templates, head = self.embedder.network.settings.templates, self.embedder.network.head
        places, asked = [], []
        for index, record in enumerate(records):
            for name, question in record.questions.items():
                options = OptionSet(question, templates)
                refuse_examples(options.texts)
                self._warnings.check(question, options)
                listed = list(dict.fromkeys(options.slots.values()))
                state = templates.render_state(record.state, question.type, question.instructions)
                places.append((index, name, options, np.argsort(listed)))
                asked.append((state, [options.texts[slot] for slot in listed]))

        outputs: list[dict[str, QuestionOutput]] = [{} for _ in records]
        for (index, name, options, by_slot), (states, vectors, tokens) in zip(
            places, self.embedder.jointly(asked), strict=True
        ):
            ((shares, coverage),) = self._decide(states, head.option_features(vectors[by_slot]), options)
            outputs[index][name] = QuestionOutput(shares, coverage, tokens)
        return outputs

    def _decide(
        self, states: Tensor, features: list[Tensor], options: OptionSet
    ) -> list[tuple[list[float], float]]:
        """For each state, its shares by label and its coverage logit."""
        counts = states.new_tensor(options.counts)
        decision = self.embedder.network.head(states, features, counts.expand(len(states), -1))
        shares = (decision.log_shares.double().softmax(-1) / counts)[:, list(options.slots.values())]
        logits = decision.coverage_logits
        coverage = [math.inf] * len(states) if logits is None else logits.tolist()
        return list(zip(shares.tolist(), coverage, strict=True))

    @torch.inference_mode()
    def encode_options(self, texts: list[Text], known: dict[Text, Tensor]) -> None:
        """Add to `known` the features of `texts`, from memory or else from the encoder.

        Memory holds an option's examples one by one, so that one more costs one encoding.
        """
        wanted = [text for text in dict.fromkeys(texts) if text not in known]
        if averaged := sorted(text for text in wanted if text.others):
            self.encode_options([part for text in wanted for part in text.parts], known)
            head = self.embedder.network.head
            sums = [
                torch.stack([known[part] for part in text.parts])[:, : head.width].sum(0) for text in averaged
            ]
            features = torch.cat(head.option_features(F.normalize(torch.stack(sums), dim=-1)), dim=1)
            known.update(zip(averaged, features, strict=True))
            return
        known |= self.memory.recall(wanted)
        if new := sorted(text for text in wanted if text not in known):
            encoded = dict(zip(new, self.embedder.options(new), strict=True))
            self.memory.store(encoded.items())
            known |= encoded
