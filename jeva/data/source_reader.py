"""Where a source's rows are: on the hub, in its copy under JEVA_DATA_DIR, or in a folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from jeva.data.readers.hub import HubTable, hub_rows
from jeva.data.readers.json_rows import read_json_file
from jeva.data.readers.parquet import RawRow, parquet_rows
from jeva.data.readers.read_log import ReadLog
from jeva.settings import data_dir


class SourceReader:
    """Reads one source's rows, and knows which row it is at, so that a fault can be placed."""

    def __init__(
        self,
        hub: str | None,
        config: str | None,
        revision: str | None,
        folder: Path | None,
        training_split: str = "train",
    ) -> None:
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
        return HubTable(self.hub, config or self.config, split, self.revision)

    def rows(self, table: HubTable | Path) -> Iterator[RawRow]:
        """Each row as a dict. A ClassLabel arrives as its name, or as None where it is -1."""
        rows = parquet_rows(table, str(table)) if isinstance(table, Path) else hub_rows(table)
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
