"""Questions that bring their own options: exam answers, a passage's sentences, or a task's labels."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from pydantic import Field, PositiveInt

from jeva.data.converters.base import Converter, LeftOut, OneQuestion, SourceReader, state_in, text_in
from jeva.data.formats.parquet import RawRow
from jeva.decisions import Choice, Content, Gold, Question, Record, parse_gold
from jeva.errors import JevaError

ROWS_A_LABEL = 5  # with fewer on average, a task's answers are free text


class MultipleChoice(OneQuestion):
    """`choices` holds {label: [...], text: [...]}, or a list of texts that are labelled A, B, C..."""

    text: str | dict[str, str] = "question"
    """The column with the question, or a mapping from key to column."""
    choices: str = "choices"
    """The column with the choices."""
    answer: str = "answerKey"
    """The column with the right label or index."""
    answer_index: str | None = None
    """A column with the right index too. A row where the two disagree is left out."""

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        for row in rows:
            labels, texts = self._options(row)
            questions = self._choosing(dict(zip(labels, texts, strict=True)), allow_null=False)
            answer = row[self.answer]
            if isinstance(answer, int) and 0 <= answer < len(labels):
                answer = labels[answer]
            gold = {self.question: parse_gold({"label": answer}, questions[self.question])}
            if self.answer_index and labels.index(answer) != row[self.answer_index]:
                yield LeftOut(f"{self.answer} and {self.answer_index} disagree")
            else:
                yield Record(state_in(row, self.text), questions, gold, reader.row_number)

    def _options(self, row: RawRow) -> tuple[list[str], list[str]]:
        choices = row[self.choices]
        if isinstance(choices, list):
            labels = ascii_uppercase if len(choices) <= 26 else map(str, range(1, len(choices) + 1))
            return list(labels)[: len(choices)], choices
        if len(set(choices["label"])) != len(choices["text"]):
            raise JevaError(f"{self.choices}: each text needs a label of its own")
        return choices["label"], choices["text"]


class Sentences(OneQuestion):
    """SQuAD's columns. A sentence in which an answer starts is right; without answers, none is."""

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        passages: dict[str, tuple[list[int], dict[str, Question]]] = {}
        for row in rows:
            passage = text_in(row, "context")
            if passage not in passages:
                passages[passage] = self._split(passage)
            starts, questions = passages[passage]
            offsets = row["answers"]["answer_start"]
            if not all(0 <= offset < len(passage) for offset in offsets):
                raise JevaError(f"answers: {offsets} is outside a context of {len(passage)} characters")
            right = sorted({bisect_right(starts, offset) for offset in offsets})
            gold = {self.question: Gold(tuple(map(str, right)))}
            yield Record(text_in(row, "question"), questions, gold, reader.row_number)

    def _split(self, passage: str) -> tuple[list[int], dict[str, Question]]:
        starts = sentence_starts(passage)
        spans = zip(starts, [*starts[1:], len(passage)], strict=True)
        criteria = {str(number): passage[start:end].strip() for number, (start, end) in enumerate(spans, 1)}
        return starts, self._choosing(criteria, allow_null=True)


_SENTENCE_END = re.compile(r"""\b(\w*)[)\]"'”]*([.!?])[)\]"'”]*\s+(?=[(\["'“]*(\w))""")
_ABBREVIATIONS = {"Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Jr", "Sr", "Gen", "Rev", "No", "vs", "ca"}


def sentence_starts(passage: str) -> list[int]:
    """Where each sentence of an English passage starts. Initials and titles end no sentence."""
    starts = [0]
    for match in _SENTENCE_END.finditer(passage):
        word, mark, next_letter = match.groups()
        abbreviated = mark == "." and (word in _ABBREVIATIONS or (len(word) == 1 and word.isalpha()))
        if not abbreviated and not next_letter.islower():
            starts.append(match.end())
    return starts


class Instructions(Converter):
    """A Choice for each task, among its distinct answers. Tasks with free-text answers are left out."""

    task: str = "task"
    """The column with the task's name."""
    definition: str = "definition"
    """The column with its definition, which becomes the question."""
    text: str = "input"
    """The column with the state."""
    label: str = "label"
    """The column with the answer."""
    most_labels: int = Field(default=20, ge=2)
    """A task with more distinct answers is left out."""
    rows_a_task: PositiveInt = 1000
    """The most rows taken from one task."""
    definition_words: int = Field(default=200, ge=2)
    """A longer definition loses its middle, and perhaps its labels with it."""

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        return super().rows(reader, split) if reader.hub else reader.json_rows(split)

    def states(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Content]:
        return (text_in(row, self.text) for row in rows)

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        tasks: dict[tuple[str, str], list[tuple[int, str, str]]] = defaultdict(list)
        for row in rows:
            kept = tasks[text_in(row, self.task), text_in(row, self.definition)]
            if len(kept) < self.rows_a_task:
                kept.append((reader.row_number, text_in(row, self.text), text_in(row, self.label)))
            else:
                yield LeftOut("beyond rows_a_task")
        for (name, definition), examples in tasks.items():
            labels = sorted({label for _, _, label in examples})
            if not 2 <= len(labels) <= min(self.most_labels, len(examples) / ROWS_A_LABEL):
                yield from [LeftOut("a task without a closed set of labels")] * len(examples)
                continue
            questions = {
                name: Choice(instructions=self._shortened(definition), criteria=dict.fromkeys(labels))
            }
            gold = {label: {name: Gold((label,))} for label in labels}
            yield from (Record(text, questions, gold[label], number) for number, text, label in examples)

    def _shortened(self, definition: str) -> str:
        """The middle goes: a definition begins with the task, and ends with what its labels mean."""
        words, half = definition.split(), self.definition_words // 2
        return (
            definition
            if len(words) <= self.definition_words
            else " ".join([*words[:half], "...", *words[-half:]])
        )
