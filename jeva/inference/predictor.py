"""From records to the head's outputs, a batch at a time."""

import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from jeva.artifacts.metadata import ModelMetadata
from jeva.decisions import Question, Record, render_content
from jeva.decisions.questions import allows_none
from jeva.decisions.templates import OptionSet, Text, refuse_examples
from jeva.errors import excerpt
from jeva.inference.embedder import Embedder
from jeva.inference.memory import OptionMemory
from jeva.inference.runtime import Runtime, Vectors

logger = logging.getLogger(__name__)

BATCH_RECORDS = 64


class QuestionOutput(NamedTuple):
    """The head's view of one question."""

    shares: list[float]  # q, in the order of the question's options
    coverage_logit: float
    state_tokens: int

    @property
    def null_probability(self) -> float:
        odds = math.exp(-abs(self.coverage_logit))  # of the less likely side, so it cannot overflow
        return (odds if self.coverage_logit > 0 else 1) / (1 + odds)


class _Asker(NamedTuple):
    record: int
    name: str
    state: Text
    options: OptionSet


class Predictor:
    """Batches records through the embedder, option memory and the head."""

    def __init__(
        self,
        runtime: Runtime,
        *,
        truncate: bool,
        memory_bytes: int = 0,
        metadata: ModelMetadata | None = None,
    ) -> None:
        """With `metadata`, it warns of requests that the model was not made for."""
        self.runtime = runtime
        self.embedder, self.memory = Embedder(runtime, truncate), OptionMemory(memory_bytes)
        self._warnings = UsageWarnings(metadata or ModelMetadata())

    def __call__(self, records: Iterable[Record]) -> Iterator[tuple[Record, dict[str, QuestionOutput]]]:
        waiting = iter(records)
        known: dict[Text, Vectors] = {}  # outlives the memory's bound, so that no option is encoded twice
        while batch := list(islice(waiting, BATCH_RECORDS)):
            is_joint = self.runtime.config.is_joint
            outputs = self._predict_jointly(batch) if is_joint else self._predict_batch(batch, known)
            yield from zip(batch, outputs, strict=True)

    def _predict_batch(
        self, records: list[Record], known: dict[Text, Vectors]
    ) -> list[dict[str, QuestionOutput]]:
        templates = self.runtime.config.templates
        questions = {id(one): one for record in records for one in record.questions.values()}
        option_sets = {key: OptionSet(question, templates) for key, question in questions.items()}
        self.encode_options([text for options in option_sets.values() for text in options.texts], known)

        askers: dict[int, list[_Asker]] = defaultdict(list)
        for index, record in enumerate(records):
            for name, question in record.questions.items():
                text = templates.render_state(record.state, question)
                askers[id(question)].append(_Asker(index, name, text, option_sets[id(question)]))
        # Texts are sorted before they are batched, so the order they came in cannot reach the arithmetic.
        texts = sorted({asker.state for group in askers.values() for asker in group})
        row_of = {text: row for row, text in enumerate(texts)}
        states, lengths = self.embedder.states(texts)

        # Requests that were parsed apart often have the same options, and then they share a call of the head.
        sharing: dict[Hashable, list[_Asker]] = defaultdict(list)
        for key, options in option_sets.items():
            self._warnings.check(questions[key], options)
            sharing[tuple(options.texts), options.counts.tobytes()] += askers[key]

        outputs: list[dict[str, QuestionOutput]] = [{} for _ in records]
        for group in sharing.values():
            rows, options = sorted({row_of[asker.state] for asker in group}), group[0].options
            features = [known[text] for text in options.texts]
            decided = dict(zip(rows, self._decide(states[rows], features, options), strict=True))
            for index, name, state, own in group:
                shares, coverage = decided[row := row_of[state]]
                outputs[index][name] = QuestionOutput(_by_label(shares, own), coverage, lengths[row])
        return outputs

    def _predict_jointly(self, records: list[Record]) -> list[dict[str, QuestionOutput]]:
        """Options are read in the order given, so here that order can change the answer."""
        templates = self.runtime.config.templates
        places, asked = [], []
        for index, record in enumerate(records):
            for name, question in record.questions.items():
                options = OptionSet(question, templates)
                refuse_examples(options.texts)
                self._warnings.check(question, options)
                listed = list(dict.fromkeys(options.slots.values()))
                state = templates.render_state(record.state, question)
                places.append((index, name, options, np.argsort(listed)))
                asked.append((state, [options.texts[slot] for slot in listed]))

        outputs: list[dict[str, QuestionOutput]] = [{} for _ in records]
        for (index, name, options, by_slot), (states, features, tokens) in zip(
            places, self.embedder.jointly(asked), strict=True
        ):
            ((shares, coverage),) = self._decide(states, [features[place] for place in by_slot], options)
            outputs[index][name] = QuestionOutput(_by_label(shares, options), coverage, tokens)
        return outputs

    def _decide(
        self, states: Vectors, features: list[Vectors], options: OptionSet
    ) -> list[tuple[np.ndarray, float]]:
        """For each state: the share of one label with each text, and the coverage logit."""
        log_shares, logits = self.runtime.decide(states, features, options.counts)
        shares = np.exp(log_shares, dtype=np.float64)
        shares /= shares.sum(-1, keepdims=True) * options.counts
        coverage = [math.inf] * len(states) if logits is None else logits.tolist()
        return list(zip(shares, coverage, strict=True))

    def encode_options(self, texts: list[Text], known: dict[Text, Vectors]) -> None:
        """Add to `known` the features of `texts`, from memory or else from the encoder.

        Memory holds an option's examples one by one, so that one more costs one encoding.
        """
        wanted = [text for text in dict.fromkeys(texts) if text not in known]
        if averaged := sorted(text for text in wanted if text.others):
            self.encode_options([part for text in wanted for part in text.parts], known)
            features = self.runtime.averaged([[known[part] for part in text.parts] for text in averaged])
            known.update(zip(averaged, features, strict=True))
            return
        known |= self.memory.recall(wanted)
        if new := sorted(text for text in wanted if text not in known):
            encoded = dict(zip(new, self.embedder.options(new), strict=True))
            self.memory.store(encoded.items())
            known |= encoded


def _by_label(shares: np.ndarray, options: OptionSet) -> list[float]:
    return shares[list(options.slots.values())].tolist()


def option_checksums(options: OptionSet) -> set[int]:
    return {zlib.crc32("\n".join([text.body, *text.others]).encode()) for text in options.texts}


class UsageWarnings:
    """Each kind is given once."""

    def __init__(self, metadata: ModelMetadata) -> None:
        self._wordings = metadata.wordings
        self._calibration = (
            metadata.calibration if metadata.calibration and metadata.calibration.option_count else None
        )

    def check(self, question: Question, options: OptionSet) -> None:
        asked = None if question.instructions is None else render_content(question.instructions)
        if self._wordings and asked and asked not in self._wordings:
            logger.warning(
                "This is a single-question model. It cannot answer %s: it knows only %s.",
                excerpt(asked),
                excerpt(self._wordings[0]),
            )
            self._wordings = None

        fitted = self._calibration
        if fitted and fitted.option_count and allows_none(question):
            known = len(option_checksums(options).intersection(fitted.option_checksums))
            mostly_new = bool(fitted.option_checksums) and known < len(options) / 2
            if mostly_new or not 0.5 <= len(options) / fitted.option_count <= 2:
                logger.warning(
                    "The none threshold was calibrated on %d options. This set has %d%s, "
                    "so its false-alarm rate may not hold. Run `jeva calibrate` with these options.",
                    fitted.option_count,
                    len(options),
                    ", and most of them are new" if mostly_new else "",
                )
                self._calibration = None
