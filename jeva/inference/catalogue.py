"""A catalogue: the options of a model's own questions, prepared once and stored with its export."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jeva.artifacts.manifest import CATALOGUE
from jeva.decisions import Choice, Question, Tags
from jeva.decisions.questions import examples_of
from jeva.decisions.templates import OptionSet, Text
from jeva.errors import damaged_file
from jeva.files import check_format_version
from jeva.inference.memory import vector_fingerprint
from jeva.inference.runtime import Runtime, Vectors
from jeva.model.words import NO_WORDS, Bag, WordIndex

FORMAT_VERSION, ARRAYS = 1, ("texts", "features", "words", "weights", "bag_ends")
MAX_CATALOGUE = 100_000  # options and their examples


class Encoding(NamedTuple):
    """All that is computed of one option's text."""

    features: np.ndarray
    bag: Bag = NO_WORDS


Encodings = Mapping[Text, Encoding]


class StoredCatalogue(NamedTuple):
    """It is keyed by text, so it can never pair a label with another's vector."""

    model: str  # the fingerprint of the weights that made it
    encodings: Encodings

    @classmethod
    def read(cls, export: Path) -> Self:
        """Empty if the export has none."""
        if not (path := export / CATALOGUE).exists():
            return cls("", {})
        try:
            with safe_open(path, "numpy") as file:
                metadata, arrays = file.metadata() or {}, {name: file.get_tensor(name) for name in ARRAYS}
            version, model = int(metadata["format_version"]), metadata["model"]
            rows = json.loads(arrays["texts"].tobytes())
            texts = [Text(before, body, after, tuple(others)) for before, body, after, others in rows]
            words, weights = (
                np.split(arrays[name], arrays["bag_ends"][:-1]) for name in ("words", "weights")
            )
            encodings = map(Encoding, arrays["features"], zip(words, weights, strict=True))
            stored = cls(model, dict(zip(texts, encodings, strict=True)))
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise damaged_file(path, error) from None
        check_format_version(version, FORMAT_VERSION, path)
        return stored

    def made_by(self, model: str) -> Encodings:
        """Other weights, or the same in another dtype, would give other vectors."""
        return self.encodings if model == self.model else {}

    def to_bytes(self) -> bytes:
        texts = json.dumps([(text.before, text.body, text.after, text.others) for text in self.encodings])
        features, bags = zip(*self.encodings.values(), strict=True)
        words, weights = map(np.concatenate, zip(*bags, strict=True))
        ends = np.cumsum([len(own) for own, _ in bags])
        arrays = np.frombuffer(texts.encode(), np.uint8), np.array(features), words, weights, ends
        metadata = {"format_version": str(FORMAT_VERSION), "model": self.model}
        return save(dict(zip(ARRAYS, arrays, strict=True)), metadata)


def stored_encodings(export: Path, runtime: Runtime) -> Encodings:
    """Those that hold for `runtime`."""
    stored = StoredCatalogue.read(export)
    return stored.made_by(vector_fingerprint(runtime)) if stored.model else {}


def catalogue_size(question: Choice | Tags) -> int:
    return len(question.criteria) + sum(map(len, examples_of(question).values()))


class PreparedSet(OptionSet):
    """A question's options with their stacked features and indexed words, so that a request only reads."""

    def __init__(
        self,
        question: Choice | Tags,
        options: OptionSet,
        encodings: Sequence[Encoding],
        is_new: np.ndarray,
        runtime: Runtime,
    ) -> None:
        self.texts, self.slots, self.counts = options.texts, options.slots, options.counts
        self.words = WordIndex.of([one.bag for one in encodings])
        self._features = runtime.stack(runtime.from_numpy(np.array([one.features for one in encodings])))
        self._question, self._bags = question, [one.bag for one in encodings]
        self.is_new = is_new  # for each text, whether training never saw it
        self._rows: np.ndarray | slice = slice(None)  # of the whole set, which a part shares

    @property
    def features(self) -> Vectors:
        """[P, F]"""
        return self._features[self._rows]

    def encodings(self, runtime: Runtime) -> dict[Text, Encoding]:
        return dict(zip(self.texts, map(Encoding, runtime.to_numpy(self._features), self._bags), strict=True))

    def asked_by(self, question: Question) -> Self | None:
        """As much of it as `question` offers. None if that has any other option."""
        own = self._question
        if not isinstance(question, Choice | Tags) or question.type != own.type:
            return None
        if question.criteria is own.criteria and question.examples is own.examples:
            return self
        given, known = examples_of(question), examples_of(own)
        if not question.criteria.items() <= own.criteria.items() or (
            (given or known) and any(given.get(label) != known.get(label) for label in question.criteria)
        ):
            return None
        return self if list(question.criteria) == list(own.criteria) else self._part(question.criteria)

    def _part(self, labels: Iterable[str]) -> Self:
        whole = [self.slots[label] for label in labels]
        rows, slots, counts = np.unique(whole, return_inverse=True, return_counts=True)
        part = copy(self)
        vars(part).pop("_labels", None)
        part.slots, part.counts = dict(zip(labels, slots.tolist(), strict=True)), counts
        if len(rows) < len(self):
            part.texts = [self.texts[row] for row in rows.tolist()]
            part._rows, part.words, part.is_new = rows, self.words.among(rows), self.is_new[rows]
        return part


class Catalogue:
    """It never changes, so threads share it without a lock, and nothing is ever evicted from it."""

    def __init__(self, sets: Sequence[PreparedSet] = ()) -> None:
        self.sets = sets
        self._places = {text: (own, row) for own in sets for row, text in enumerate(own.texts)}

    def find(self, question: Question) -> PreparedSet | None:
        return next(filter(None, (own.asked_by(question) for own in self.sets)), None)

    def recall(self, texts: Iterable[Text]) -> dict[Text, Vectors]:
        """The features of those that it has, for a question that mixes them with others."""
        places = {text: self._places[text] for text in texts if text in self._places}
        stacked = {id(own): own.features for own in self.sets}
        return {text: stacked[id(own)][row] for text, (own, row) in places.items()}

    def encodings(self, runtime: Runtime) -> Encodings:
        return {text: one for own in self.sets for text, one in own.encodings(runtime).items()}
