"""What every converter does: say which tables it needs, and turn their rows into records."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field

from jeva.data.readers.hub import HubTable
from jeva.data.readers.parquet import RawRow
from jeva.data.source_reader import SourceReader
from jeva.decisions import Content, Question, Record, parse_question
from jeva.errors import JevaError, excerpt
from jeva.settings import Settings


class LeftOut(NamedTuple):
    """Stands in for a row that is left out on purpose. Such rows are counted by reason."""

    reason: str


class Converter(Settings):
    """Its fields are the `settings` of a source's YAML. `split` is always a published split's name."""

    origins: ClassVar[list[tuple[str, ...]]] = [("hub",), ("path",)]

    def training_wordings(self) -> dict[str, list[Content]]:
        return {}

    def row_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        """What `rows` and `states` read."""
        return [reader.table(split)]

    def option_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        """What `convert` reads besides."""
        return []

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        for table in self.row_tables(reader, split):
            yield from reader.rows(table)

    @abstractmethod
    def convert(
        self, rows: Iterable[RawRow], reader: SourceReader, split: str
    ) -> Iterator[Record | LeftOut]: ...

    def states(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Content]:
        """The records' states. A converter whose options are costly finds them without converting."""
        return (item.state for item in self.convert(rows, reader, split) if isinstance(item, Record))


class OneQuestion(Converter):
    """Every record has one question, called `question` and asked in the first of `wordings`."""

    question: str = "answer"
    wordings: list[str] = Field(min_length=1)

    def training_wordings(self) -> dict[str, list[Content]]:
        return {self.question: list(self.wordings)}

    def _choosing(self, options: Mapping[str, Content | None], *, allow_null: bool) -> dict[str, Question]:
        choice = {"instructions": self.wordings[0], "criteria": options, "allow_null": allow_null}
        return {self.question: parse_question({"type": "choice", **choice})}


def text_in(row: RawRow, column: str) -> str:
    if not isinstance(row[column], str):
        raise JevaError(f"{column}: expected text, not {excerpt(str(row[column]))}")
    return row[column]


def state_in(row: RawRow, columns: str | dict[str, str]) -> Content:
    """One column's text, or an object with a key for each of several columns."""
    if isinstance(columns, str):
        return text_in(row, columns)
    return {key: text_in(row, column) for key, column in columns.items()}
