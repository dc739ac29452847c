"""What every converter does: say which tables it needs, and turn their rows into records."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from jeva.config import Settings, data_dir
from jeva.data.formats.contents import read_file
from jeva.data.formats.delimited import TABLE_SUFFIXES
from jeva.data.formats.files import ReadLog
from jeva.data.formats.grid import Layout, table_from_grid
from jeva.data.formats.hub import HubTable, hub_rows
from jeva.data.formats.json_rows import JSON_SUFFIXES, read_json_file, read_json_rows
from jeva.data.formats.parquet import RawRow, parquet_rows
from jeva.decisions import Content, Question, Record, parse_question
from jeva.errors import JevaError, excerpt


class SourceReader:
    """Reads one source's rows, and knows which row it is at, so that a fault can be placed."""

    def __init__(
        self,
        hub: str | None,
        config: str | None,
        revision: str | None,
        folder: Path | None,
        training_split: str = "train",
        verify: bool = True,
    ) -> None:
        self._verify = verify
        self.training_split = training_split  # by its published name
        self.hub, self.config, self.revision, self._folder = hub, config, revision, folder
        self.reading: str | None = None
        self.row_number = 0
        self.row: RawRow = {}

    @property
    def folder(self) -> Path:
        assert self._folder is not None
        return self._folder

    def table(self, split: str, config: str | None = None) -> HubTable | Path:
        """A table of the source's own data set. In a folder, a split is a file's name."""
        if self.hub is None:
            return self.folder / split
        return HubTable(self.hub, config or self.config, split, self.revision, self._verify)

    def rows(self, table: HubTable | Path) -> Iterator[RawRow]:
        """Each row as a dict. A ClassLabel arrives as its name, or as None where it is -1."""
        rows = _file_rows(table) if isinstance(table, Path) else hub_rows(table)
        return self.numbered(str(table), rows)

    def json_rows(self, name: str) -> Iterator[RawRow]:
        """Of a file in the source's folder."""
        log = ReadLog(str(self.folder / name))
        rows = read_json_file(self.folder / name, log)
        log.raise_problems()
        return self.numbered(name, (row for _, row in rows))

    def numbered(self, name: str, rows: Iterable[RawRow]) -> Iterator[RawRow]:
        for number, row in enumerate(rows, 1):
            self.reading, self.row_number, self.row = name, number, row
            yield row
            self.reading = None


def _file_rows(path: Path) -> Iterable[RawRow]:
    """Parquet is streamed, with no limit on its size. Other tables are read as a user's file is."""
    if path.suffix.lower() not in {*TABLE_SUFFIXES, *JSON_SUFFIXES, ".xlsx", ".gz"}:
        return parquet_rows(path, str(path))
    log, layout = ReadLog(str(path)), Layout()
    form, content = read_file(str(path), log, layout, lambda _: False)
    if form == "cells":
        rows = table_from_grid(content, log, layout).as_objects()
        content = [(number, {name: cell or None for name, cell in row.items()}) for number, row in rows]
    elif form == "json":
        content = read_json_rows(content, log)
    log.raise_problems()
    return (row for _, row in content)


def absence(need: HubTable | Path, how_to_get: str = "") -> str | None:
    """What to tell the user if `need` is not there. The hub itself is not asked."""
    if isinstance(need, Path):
        if need.exists():
            return None
        advice = how_to_get or "A relative path is looked for beside the YAML and in JEVA_DATA_DIR."
        return f"{need} does not exist. {advice}"
    folder = data_dir()
    if folder is None or need.copy_under(folder).is_file():
        return None
    return f"{need.copy_under(folder)} does not exist. `jeva data fetch` downloads it."


Split = Literal["train", "validation", "test"]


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
    """The question's name."""
    wordings: list[str] = Field(min_length=1)
    """Ways to ask it. Records carry the first, and training varies among all."""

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
