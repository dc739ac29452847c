"""From questions to the head's calibrated outputs. Users, validation and calibration all score through it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.decisions import Choice, Content, Noul, Question, Record, Tags
from jeva.decisions.questions import examples_of
from jeva.decisions.rules import none_margin, sigmoid
from jeva.decisions.templates import OptionSet, Text, refuse_examples
from jeva.inference.catalogue import (
    MAX_CATALOGUE,
    Catalogue,
    Encoding,
    Encodings,
    PreparedSet,
    catalogue_size,
)
from jeva.inference.competence import Competence
from jeva.inference.embedder import Embedder
from jeva.inference.memory import OptionMemory
from jeva.inference.runtime import Runtime, Vectors
from jeva.inference.second_look import Shares, leaders, revised
from jeva.model.candidates import second_look_question
from jeva.model.words import NO_WORDS, WordMatcher

BATCH_RECORDS = 64
TINY = np.finfo(float).tiny
SURELY_NONE = -50.0  # a coverage logit at which the null probability is exactly 1


class Ask(NamedTuple):
    """One question about one state."""

    state: Content
    question: Question
    options: OptionSet  # the question's, or some of them. Many asks may share one
    top_k: int | None = None  # of a Choice's options, how many are wanted
    second_look: bool = True


class QuestionOutput(NamedTuple):
    """The head's view of one question."""

    shares: list[float]  # q, in the order of the options' labels
    coverage_logit: float  # infinite without the gate
    state_tokens: int
    labels: list[str] | None = None  # with `top_k`, the only ones in `shares`: the likeliest, and their ties

    @property
    def null_probability(self) -> float:
        return float(sigmoid(-self.coverage_logit))

    @property
    def margin(self) -> float:
        return float(none_margin(self.coverage_logit, max(self.shares)))


class Predictor:
    """Batches questions through the embedder, option memory, the head and the calibration."""

    def __init__(
        self,
        runtime: Runtime,
        *,
        truncate: bool,
        memory_bytes: int = 0,
        metadata: ModelMetadata | None = None,
        second_look: bool = True,
    ) -> None:
        """Without `metadata`, it is the bare network: it refuses nothing, and is not calibrated."""
        self.runtime, self.templates = runtime, runtime.tokenize.templates
        self.embedder, self.memory = Embedder(runtime, truncate), OptionMemory(memory_bytes)
        self._match_words = WordMatcher(runtime.tokenize) if runtime.config.head.words else None
        self._competence = metadata and Competence(runtime.tokenize, metadata)
        self._calibration = (metadata and metadata.calibration) or Calibration()
        self._learnt = frozenset(metadata.learnt_options or () if metadata else ())
        self._leader_count = runtime.config.second_look if second_look else 0
        self.catalogue = Catalogue()

    def prepare(self, questions: Iterable[Question], stored: Encodings) -> None:
        """Make the options of `questions` the catalogue. Only those that are not `stored` are encoded."""
        sets = []
        for question in () if self.runtime.config.is_joint else questions:
            if isinstance(question, Choice | Tags) and catalogue_size(question) <= MAX_CATALOGUE:
                options = OptionSet(question, self.templates)
                new = [text for text in options.texts if text not in stored]
                if new and self._competence:
                    self._competence.check_question(question, options)
                stored = {**stored, **self._encodings(new)}
                encodings = [stored[text] for text in options.texts]
                sets.append(PreparedSet(question, options, encodings, self._are_new(options), self.runtime))
        self.catalogue = Catalogue(sets)

    def _encodings(self, texts: list[Text]) -> dict[Text, Encoding]:
        if not texts:
            return {}
        self.encode_options(texts, known := dict[Text, Vectors]())
        features = self.runtime.to_numpy([known[text] for text in texts])
        bags = self._match_words.bags(texts) if self._match_words else [NO_WORDS] * len(texts)
        return dict(zip(texts, map(Encoding, features, bags), strict=True))

    def __call__(self, records: Iterable[Record]) -> Iterator[tuple[Record, dict[str, QuestionOutput]]]:
        """It refuses what the model is not fit to answer."""
        waiting = iter(records)
        known: dict[Text, Vectors] = {}  # outlives the memory's bound, so that no option is encoded twice
        while batch := list(islice(waiting, BATCH_RECORDS)):
            questions = {id(one): one for record in batch for one in record.questions.values()}
            option_sets = {key: self._checked_options(question) for key, question in questions.items()}
            asks = [
                Ask(row.state, one, option_sets[id(one)], row.top_k if isinstance(one, Choice) else None)
                for row in batch
                for one in row.questions.values()
            ]
            outputs = map(self._unless_unreadable, asks, self.score(asks, known))
            for record in batch:
                yield record, {name: next(outputs) for name in record.questions}

    def _checked_options(self, question: Question) -> OptionSet:
        options = (prepared := self.catalogue.find(question)) or OptionSet(question, self.templates)
        if self._competence:
            self._competence.check_question(question, None if prepared else options)
        return options

    def _unless_unreadable(self, ask: Ask, output: QuestionOutput) -> QuestionOutput:
        is_readable = not self._competence or self._competence.can_read(ask.state, ask.question)
        return output if is_readable else output._replace(coverage_logit=SURELY_NONE)

    def score(self, asks: Sequence[Ask], known: dict[Text, Vectors] | None = None) -> list[QuestionOutput]:
        """As one batch. `known` holds the features of options that earlier batches encoded."""
        known = {} if known is None else known
        first = self.first_pass(asks, known)
        look = self._calibration.look
        chosen = {
            index: leaders(first[index][0].each, self._leader_count, look.margin(len(ask.options)))
            for index, ask in enumerate(asks)
            if self._leader_count and ask.second_look and isinstance(ask.question, Choice)
        }
        looks = (
            self.look_again([(asks[index], slots) for index, slots in chosen.items()], known)
            if chosen
            else []
        )
        for (index, slots), log_odds in zip(chosen.items(), looks, strict=True):
            if log_odds is not None:
                (shares, tokens), counts = first[index], asks[index].options.counts
                first[index] = revised(shares, counts, slots, log_odds, look), tokens
        return [_output(ask, *found) for ask, found in zip(asks, first, strict=True)]

    def look_again(
        self, chosen: Sequence[tuple[Ask, np.ndarray]], known: dict[Text, Vectors]
    ) -> list[np.ndarray | None]:
        """The log odds that each chosen slot is the answer. None where a look would not see it all."""
        tokenize, sides = self.runtime.tokenize, OptionSet(Noul(instructions="?"), self.templates)
        groups = []
        for ask, slots in chosen:
            nouls = [second_look_question(tokenize, ask.question, ask.options.texts[slot]) for slot in slots]
            texts = [self.templates.render_state(ask.state, noul) for noul in nouls]
            fits = texts and max(tokenize.count(texts)) <= tokenize.widths["state"]
            is_fair = fits and self._texts_tell_all(ask.question, ask.options.among(slots))
            groups.append([Ask(ask.state, noul, sides) for noul in nouls] if is_fair else [])
        found = self.first_pass([look for group in groups for look in group], known)
        true, false = sides.slots["true"], sides.slots["false"]
        log_shares = (np.log(np.maximum(shares.each, TINY)) for shares, _ in found)
        log_odds = (own[true] - own[false] for own in log_shares)
        return [np.fromiter(log_odds, float, len(group)) if group else None for group in groups]

    def _texts_tell_all(self, question: Question, options: OptionSet) -> bool:
        """A look sees neither an option's examples nor the offset that it has learnt from a user's rows."""
        has_offsets = self.runtime.config.head.tuned_options and not self._are_new(options).all()
        return not has_offsets and not any(map(examples_of(question).get, options.slots))

    def first_pass(self, asks: Sequence[Ask], known: dict[Text, Vectors]) -> list[tuple[Shares, int]]:
        """For each: its shares, and its state's tokens."""
        if not asks:
            return []
        states = [self.templates.render_state(ask.state, ask.question) for ask in asks]
        if self.runtime.config.is_joint:
            return self._score_jointly(asks, states)
        option_sets = {
            id(ask.options): ask.options for ask in asks if not isinstance(ask.options, PreparedSet)
        }
        self.encode_options([text for options in option_sets.values() for text in options.texts], known)
        # Texts are sorted before they are batched, so the order they came in cannot reach the arithmetic.
        texts = sorted(set(states))
        row_of = {text: row for row, text in enumerate(texts)}
        windows, lengths = self.embedder.windows(texts)

        # Requests that were parsed apart often have the same options, and then they share a call of the head.
        first: dict[Hashable, int] = {}
        twin = {
            key: first.setdefault((*one.texts, one.counts.tobytes()), key) for key, one in option_sets.items()
        }
        sharing = defaultdict(list)
        for index, ask in enumerate(asks):
            sharing[twin.get(id(ask.options), id(ask.options)), ask.question.type].append(index)

        outputs = {}
        for group in sharing.values():
            rows, leader = sorted({row_of[states[index]] for index in group}), asks[group[0]]
            if isinstance(leader.options, PreparedSet):
                features = leader.options.features
            else:
                features = self.runtime.stack([known[text] for text in leader.options.texts])
            topics = features if isinstance(leader.question, Choice | Tags) else None
            vectors = self.embedder.joined([windows[row] for row in rows], topics)
            found = self._decide([texts[row] for row in rows], vectors, features, leader)
            decided = dict(zip(rows, found, strict=True))
            for index in group:
                row = row_of[states[index]]
                outputs[index] = decided[row], lengths[row]
        return [outputs[index] for index in range(len(asks))]

    def _score_jointly(self, asks: Sequence[Ask], states: list[Text]) -> list[tuple[Shares, int]]:
        """Options are read in the order given, so here that order can change the answer."""
        refuse_examples(text for ask in asks for text in ask.options.texts)
        orders = [list(dict.fromkeys(ask.options.slots.values())) for ask in asks]
        listed = [
            [ask.options.texts[slot] for slot in order] for ask, order in zip(asks, orders, strict=True)
        ]
        read, outputs = self.embedder.jointly(list(zip(states, listed, strict=True))), []
        for ask, order, text, (state, features, tokens) in zip(asks, orders, states, read, strict=True):
            by_slot = self.runtime.stack([features[place] for place in np.argsort(order)])
            outputs.append((self._decide([text], state, by_slot, ask)[0], tokens))
        return outputs

    def _decide(self, texts: list[Text], states: Vectors, features: Vectors, ask: Ask) -> list[Shares]:
        """For each state."""
        options, fitted = ask.options, self._calibration
        log_shares, logits = self.runtime.decide(states, features, options.counts)
        if self._match_words and isinstance(ask.question, Choice | Tags):
            matches = self._match_words(
                texts, options.words if isinstance(options, PreparedSet) else options.texts
            )
            log_shares = log_shares + self.runtime.word_weight() * matches
        scores = (log_shares - np.log(options.counts)) / fitted.temperature
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        shares /= (shares * options.counts).sum(-1, keepdims=True)
        coverage = np.full(len(shares), math.inf) if logits is None else fitted.gate(logits.astype(float))
        if fitted.shifts and (fitted.shifts_tags or not isinstance(ask.question, Tags)):
            coverage = coverage - fitted.shift(len(options))
            if fitted.allowance:
                is_new = options.is_new if isinstance(options, PreparedSet) else self._are_new(options)
                coverage = coverage + fitted.allowance * (shares * options.counts)[:, is_new].sum(-1)
        return list(map(Shares, shares, coverage.tolist()))

    def _are_new(self, options: OptionSet) -> np.ndarray:
        """For each text, whether training never saw it."""
        return np.array([checksum not in self._learnt for checksum in options.checksums()])

    def encode_options(self, texts: list[Text], known: dict[Text, Vectors]) -> None:
        """Add to `known` the features of `texts`: from the catalogue, from memory, or from the encoder.

        Memory holds an option's examples one by one, so that one more costs one encoding.
        """
        known |= self.catalogue.recall(text for text in texts if text not in known)
        wanted = [text for text in dict.fromkeys(texts) if text not in known]
        if averaged := sorted(text for text in wanted if text.others):
            self.encode_options([part for text in wanted for part in text.parts], known)
            features = self.embedder.averaged([[known[part] for part in text.parts] for text in averaged])
            known.update(zip(averaged, features, strict=True))
            return
        known |= self.memory.recall(wanted)
        if new := sorted(text for text in wanted if text not in known):
            encoded = dict(zip(new, self.embedder.options(new), strict=True))
            self.memory.store(encoded.items())
            known |= encoded


def _output(ask: Ask, shares: Shares, tokens: int) -> QuestionOutput:
    each, options = shares.each, ask.options
    if ask.top_k and ask.top_k < len(each):
        slots = np.flatnonzero(~(each < np.partition(each, -ask.top_k)[-ask.top_k]))
        each, options = each[slots], options.among(slots)
    labels = list(options.slots) if ask.top_k else None
    return QuestionOutput(each[list(options.slots.values())].tolist(), shares.coverage_logit, tokens, labels)
