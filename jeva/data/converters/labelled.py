"""Texts with a label, several labels or a rating."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from jeva.data.converters.base import Converter, LeftOut, OneQuestion, SourceReader, state_in, text_in
from jeva.data.formats.hub import HubTable
from jeva.data.formats.parquet import RawRow
from jeva.data.schedule import generator
from jeva.decisions import Content, Gold, Noul, Question, Record, Score, parse_gold, parse_question
from jeva.decisions.content import text_hash
from jeva.errors import JevaError, excerpt, suggestion

NO_LABEL = LeftOut("no label")

TRUE, FALSE = Gold(("true",)), Gold(("false",))


class _LabelledText(Converter):
    text: str | dict[str, str] = "text"
    """The column with the text, or a mapping from key to column that makes the state an object."""
    label: str = "label"
    """The column with the label. A row without one is left out."""

    def states(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Content]:
        return (state_in(row, self.text) for row in rows)

    def _record(
        self,
        row: RawRow,
        reader: SourceReader,
        questions: Mapping[str, Question],
        gold: Mapping[str, dict[str, Gold]],
    ) -> Record | LeftOut:
        if row[self.label] is None:
            return NO_LABEL
        label = _label_text(row[self.label])
        if label not in gold:
            raise JevaError(f"{self.label}: {excerpt(label)} is not a label. {suggestion(label, gold)}")
        return Record(state_in(row, self.text), questions, gold[label], reader.row_number)


def _label_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Classes(_LabelledText, OneQuestion):
    """An open set of classes. Every split is offered all that occur in the split `classes_from`."""

    classes_from: str | None = None
    """The published split that has every class. By default, the one that `train` names."""
    none_label: str | None = None
    """The label of rows that no class fits."""
    definitions: dict[str, str] = Field(default_factory=dict)
    """Definitions, by label."""

    def option_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        return [reader.table(self.classes_from or reader.training_split)]

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        criteria = {label: self.definitions.get(label) for label in self._classes(reader)}
        questions = self._choosing(criteria, allow_null=True)
        gold = {label: {self.question: Gold((label,))} for label in criteria}
        if self.none_label is not None:
            gold[self.none_label] = {self.question: Gold(())}
        return (self._record(row, reader, questions, gold) for row in rows)

    def _classes(self, reader: SourceReader) -> list[str]:
        split = self.classes_from or reader.training_split
        values = {row[self.label] for row in reader.rows(reader.table(split))}
        classes = sorted({_label_text(value) for value in values - {None}} - {self.none_label})
        if not classes:
            raise JevaError(f"the column {self.label!r} of {split!r} holds no class")
        if unknown := sorted(self.definitions.keys() - set(classes)):
            raise JevaError(f"definitions: {unknown[0]!r} is not a class. {suggestion(unknown[0], classes)}")
        return classes


class Pairs(_LabelledText, OneQuestion):
    """How texts relate. The options cover every case, so none is never the answer."""

    options: dict[str, str | None] = Field(min_length=2)
    """Definitions, by label."""

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        questions = self._choosing(self.options, allow_null=False)
        gold = {label: {self.question: Gold((label,))} for label in self.options}
        return (self._record(row, reader, questions, gold) for row in rows)


class YesNo(_LabelledText):
    """A Noul, asked in the first of `wordings` or in each row's own `question_column`."""

    question: str = "answer"
    """The question's name."""
    wordings: list[str] = Field(default_factory=list)
    """Ways to ask it."""
    question_column: str | None = None
    """The column with each row's own question, in place of `wordings`."""
    true_label: str = "true"
    """The label that means true."""
    false_label: str = "false"
    """The label that means false."""
    if_true: str | None = None
    """The definition of true."""
    if_false: str | None = None
    """The definition of false."""

    @model_validator(mode="after")
    def _asks_in_one_way(self) -> Self:
        if bool(self.wordings) == bool(self.question_column):
            raise ValueError("give either wordings or question_column")
        return self

    def training_wordings(self) -> dict[str, list[Content]]:
        return {self.question: list(self.wordings)} if self.wordings else {}

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        gold = {
            self.true_label: {self.question: Gold(("true",))},
            self.false_label: {self.question: Gold(("false",))},
        }
        questions = self._asking(self.wordings[0]) if self.wordings else {}
        for row in rows:
            if self.question_column:
                questions = self._asking(text_in(row, self.question_column))
            yield self._record(row, reader, questions, gold)

    def _asking(self, instructions: str) -> dict[str, Noul]:
        if self.if_true is None and self.if_false is None:
            return {self.question: Noul(instructions=instructions)}
        noul = Noul(instructions=instructions, criteria={"true": self.if_true, "false": self.if_false})
        return {self.question: noul}


class Ratings(_LabelledText, OneQuestion):
    """A Score. A whole-number rating is also a label, so accuracy can be measured on it."""

    levels: list[str]
    """The levels' descriptions, lowest first."""
    values: list[float] | None = None
    """Their values. By default, 0, 1, 2 and so on."""

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        scale = {"instructions": self.wordings[0], "criteria": self.levels, "values": self.values}
        score = parse_question({"type": "score", **scale})
        assert isinstance(score, Score)
        questions = {self.question: score}
        level_of = {value: str(level) for level, value in enumerate(score.level_values)}
        gold: dict[float, dict[str, Gold]] = {}
        for row in rows:
            rating = row[self.label]
            if rating is None:
                yield NO_LABEL
                continue
            if rating not in gold:
                label = level_of.get(rating) if isinstance(rating, int) else None
                gold[rating] = {self.question: parse_gold({"score": rating, "label": label}, score)}
            yield Record(state_in(row, self.text), questions, gold[rating], reader.row_number)


class LabelQuestions(Converter):
    """A Noul for each of a row's labels, and for a few that it lacks. Asking all would be mostly false."""

    origins: ClassVar = [("path",)]

    questions_file: str = "questions.json"
    """A JSON object from each label to its question."""
    text: str = "text"
    """The column with the text."""
    labels: str = "labels"
    """The column with the list of labels."""
    false_questions: PositiveInt = 3
    """How many of a row's absent labels are asked."""
    held_out_share: float = Field(default=0.0, ge=0, lt=1)
    """The fraction of the questions that is never asked."""
    asks_held_out: bool = False
    """Ask only the held-out questions."""

    def option_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        return [reader.folder / self.questions_file]

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        return reader.json_rows(split)

    def states(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[str]:
        return (text_in(row, self.text) for row in rows)

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        nouls = {
            label: Noul(instructions=text_in(wordings, label))
            for wordings in reader.json_rows(self.questions_file)
            for label in wordings
        }
        shuffled = sorted(nouls, key=text_hash)
        held_out = round(self.held_out_share * len(shuffled))
        asked = shuffled[:held_out] if self.asks_held_out else shuffled[held_out:]
        for row in rows:
            text, labels = text_in(row, self.text), row[self.labels]
            if not isinstance(labels, list):
                raise JevaError(f"{self.labels}: expected a list, not {excerpt(str(labels))}")
            labels = list(map(str, labels))
            if unknown := [label for label in labels if label not in nouls]:
                hint = suggestion(unknown[0], nouls)
                raise JevaError(f"{self.labels}: {excerpt(unknown[0])} has no question. {hint}")
            absent = [label for label in asked if label not in labels]
            drawn = generator(text_hash(text)).permutation(len(absent))[: self.false_questions]
            gold = {label: TRUE for label in asked if label in labels} | {absent[i]: FALSE for i in drawn}
            yield Record(text, {label: nouls[label] for label in gold}, gold, reader.row_number)
