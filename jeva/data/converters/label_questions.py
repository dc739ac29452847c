"""Texts with several labels or none, where each label is worded as a yes-or-no question."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field, PositiveInt

from jeva.data.converters.base import Converter, LeftOut, text_in
from jeva.data.readers.hub import HubTable
from jeva.data.readers.parquet import RawRow
from jeva.data.schedule import generator
from jeva.data.source_reader import SourceReader
from jeva.data.source_splits import text_hash
from jeva.decisions import Gold, Noul, Record
from jeva.errors import JevaError, excerpt, suggestion

TRUE, FALSE = Gold(("true",)), Gold(("false",))


class LabelQuestions(Converter):
    """A Noul for each of a row's labels, and for a few that it lacks. Asking all would be mostly false."""

    origins: ClassVar = [("path",)]

    questions_file: str = "questions.json"  # an object from each label to its question
    text: str = "text"
    labels: str = "labels"
    false_questions: PositiveInt = 3
    held_out_share: float = Field(default=0.0, ge=0, lt=1)
    asks_held_out: bool = False  # in place of the others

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
