"""Where a source's rows are: on the hub, in its copy under JEVA_DATA_DIR, or in a folder."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jeva.disk import atomic_path
from jeva.errors import JevaError
from jeva.settings import data_dir

logger = logging.getLogger(__name__)

RawRow = dict[str, Any]

BATCH_BYTES = 4 * 2**20  # by size, because one row may hold a dozen whole web pages


class HubTable(NamedTuple):
    """One split of one configuration of a hub data set."""

    hub: str
    config: str | None
    split: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.hub}{f' ({self.config})' if self.config else ''}, split {self.split}"

    def copy_under(self, folder: Path) -> Path:
        return folder / "hub" / self.hub / (self.config or "default") / f"{self.split}.parquet"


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
        if isinstance(table, Path):
            return self.numbered(str(table), _parquet_rows(table))
        folder = data_dir()
        rows = _parquet_rows(table.copy_under(folder)) if folder else _hub_rows(table)
        return self.numbered(str(table), rows)

    def numbered(self, name: str, rows: Iterable[RawRow]) -> Iterator[RawRow]:
        for number, row in enumerate(rows, 1):
            self.reading, self.row_number, self.row = name, number, row
            yield row
            self.reading = None


def absence(need: HubTable | Path) -> str | None:
    """What to tell the user if `need` is not there. The hub itself is not asked."""
    if isinstance(need, Path):
        if need.exists():
            return None
        return f"{need} does not exist. A relative path is looked for beside the YAML and in JEVA_DATA_DIR."
    folder = data_dir()
    if folder is None or need.copy_under(folder).is_file():
        return None
    return f"{need.copy_under(folder)} does not exist. `jeva data fetch` downloads it."


def download(table: HubTable) -> None:
    """Copy `table` under JEVA_DATA_DIR, unless it is there."""
    folder = data_dir()
    if folder is None:
        raise JevaError(f"Set JEVA_DATA_DIR to the folder that should hold the copy of {table.hub}.")
    if not table.copy_under(folder).is_file():
        logger.info("Downloading %s", table)
        dataset = _load_from_hub(table)
        with atomic_path(table.copy_under(folder)) as scratch, _no_progress_bars():
            dataset.to_parquet(scratch)


def _load_from_hub(table: HubTable) -> Any:
    import datasets

    try:
        with _no_progress_bars():
            return datasets.load_dataset(table.hub, table.config, split=table.split, revision=table.revision)
    except Exception as error:  # `datasets` and its HTTP clients share no base class
        raise JevaError(
            f"Cannot load {table} from the hub: {error}\n"
            "Without a connection, set JEVA_DATA_DIR to a folder that `jeva data fetch` has filled."
        ) from error


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    import datasets

    were_on = not datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_on:
            datasets.enable_progress_bars()


def _hub_rows(table: HubTable) -> Iterator[RawRow]:
    dataset = _load_from_hub(table)
    batches = dataset.with_format("arrow").iter(_batch_rows(len(dataset), dataset.data.nbytes))
    yield from _with_class_names(batches, dataset.features.to_dict())


def _parquet_rows(path: Path) -> Iterator[RawRow]:
    # Streamed with Arrow: `datasets` would first write a second copy to its cache.
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
            batches = file.iter_batches(_batch_rows(file.metadata.num_rows, size), use_threads=False)
            description = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            yield from _with_class_names(batches, description.get("info", {}).get("features", {}))
    except (OSError, pyarrow.ArrowException) as error:
        raise JevaError(f"Cannot read {path} as Parquet: {error}") from None


def _batch_rows(row_count: int, size: int) -> int:
    return max(1, min(4096, BATCH_BYTES * row_count // max(size, 1)))


def _with_class_names(batches: Iterable[Any], features: dict[str, Any]) -> Iterator[RawRow]:
    names = {
        column: {-1: None, **dict(enumerate(feature["names"]))}
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    for batch in batches:
        for row in batch.to_pylist():
            for column, by_number in names.items():
                row[column] = by_number.get(row[column], row[column])
            yield row
