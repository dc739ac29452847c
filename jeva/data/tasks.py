"""A task is one split of one source, seen as a flat list of questions that have gold."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jeva.data.rephrasing import Rephrasing
from jeva.decisions import Content, Gold, Question, Record, render_content
from jeva.decisions.questions import allows_none, examples_of
from jeva.decisions.templates import OptionSet, Templates

LONG_STATE = 200  # characters
SHARED_SET_SIZE = 16  # smaller option sets are cheaper to render again than to keep


class Example(NamedTuple):
    """One question about one state, with its gold."""

    state: Content
    name: str
    question: Question
    gold: Gold


class Task:
    """Records as a flat list of examples. `wordings` are other ways to ask each named question."""

    def __init__(
        self,
        name: str,
        records: Sequence[Record],
        wordings: Mapping[str, list[Content]] | None = None,
        places: Sequence[str] | None = None,
        rephrasings: Mapping[str, Rephrasing] | None = None,
    ) -> None:
        self.rephrasings = rephrasings or {}
        self.name, self.records, self.wordings, self._places = name, records, wordings or {}, places
        self._record_of = array("q")
        self._question_names: list[str] = []
        self._uses: Counter[int] = Counter()
        self._option_sets: dict[tuple[int, Templates], OptionSet] = {}
        self.without_gold = 0
        for index, record in enumerate(records):
            self.without_gold += len(record.questions) - len(record.gold)
            for question_name in record.gold:
                self._record_of.append(index)
                self._question_names.append(question_name)
                self._uses[id(record.questions[question_name])] += 1

    def __len__(self) -> int:
        return len(self._record_of)

    def __getitem__(self, index: int) -> Example:
        record, name = self.records[self._record_of[index]], self._question_names[index]
        return Example(record.state, name, record.questions[name], record.gold[name])

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def asking(self, question: Question, indices: Iterable[int]) -> list[int]:
        """Those of `indices` that ask it, once each."""
        return [index for index in dict.fromkeys(indices) if self[index].question is question]

    def negatives(self, index: int) -> Sequence[str]:
        return self.records[self._record_of[index]].negatives

    def long_records(self) -> np.ndarray | None:
        """Each example's record, if most records ask several questions about a long state."""
        sample = self.records[:: 1 + len(self.records) // 200]
        count = sum(len(row.gold) > 1 and len(render_content(row.state)) >= LONG_STATE for row in sample)
        return np.array(self._record_of) if 2 * count > len(sample) else None

    def wordings_of(self, example: Example) -> list[Content | None]:
        """The ways to put its question in training, without changing its options or its answer."""
        more = self.rephrasings[example.name].wordings if example.name in self.rephrasings else []
        return [*self.usual_wordings(example), *more]

    def usual_wordings(self, example: Example) -> Sequence[Content | None]:
        own: Sequence[Content | None] = self.wordings.get(example.name, ())
        return own or [example.question.instructions]

    def place(self, index: int) -> str:
        """Where a user can find an example."""
        position = self._record_of[index]
        if self._places is not None:
            return self._places[position]
        return f"{self.name}, record {self.records[position].id or position + 1}"

    def option_set(self, question: Question, templates: Templates) -> OptionSet:
        """Rendered once where many rows share it."""
        key = id(question), templates
        if key in self._option_sets:
            return self._option_sets[key]
        options = OptionSet(question, templates)
        if self._uses[id(question)] > 1 and len(options) >= SHARED_SET_SIZE:
            self._option_sets[key] = options
        return options

    def questions(self) -> list[Question]:
        """Each distinct question object, the most used first."""
        distinct = {id(example.question): example.question for example in self}
        return [distinct[key] for key, _ in self._uses.most_common()]

    def fingerprint(self) -> str:
        """Changes with anything that training could see, and not with ids or file names."""
        digest = hashlib.sha256(repr(sorted(self.wordings.items())).encode())
        for name, rephrasing in sorted(self.rephrasings.items()):
            digest.update(f"{name} {rephrasing.model_dump_json(exclude_defaults=True)}".encode())
        question_digests: dict[int, bytes] = {}
        for state, _, question, gold in self:
            if id(question) not in question_digests:
                content = question.type, question.instructions, question.options, allows_none(question)
                described = repr(content) + (repr(examples) if (examples := examples_of(question)) else "")
                question_digests[id(question)] = hashlib.sha256(described.encode()).digest()
            digest.update(question_digests[id(question)])
            digest.update(repr((render_content(state), tuple(gold.target(question)))).encode())
        return digest.hexdigest()[:16]
