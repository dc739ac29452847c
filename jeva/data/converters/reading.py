"""Questions that bring their own options: exam answers, or the sentences of a passage."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from jeva.data.converters.base import LeftOut, OneQuestion, state_in, text_in
from jeva.data.readers.parquet import RawRow
from jeva.data.source_reader import SourceReader
from jeva.decisions import Gold, Question, Record, parse_gold
from jeva.errors import JevaError


class MultipleChoice(OneQuestion):
    """`choices` holds {label: [...], text: [...]}, or a list of texts that are labelled A, B, C..."""

    text: str | dict[str, str] = "question"
    choices: str = "choices"
    answer: str = "answerKey"
    answer_index: str | None = None  # a second statement of the answer, which must agree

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
