"""Data sets on the Hugging Face hub, or their copies under JEVA_DATA_DIR."""

import logging
import os
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from jeva.config import data_dir
from jeva.data.formats.files import ReadLog, Rows
from jeva.data.formats.parquet import RawRow, arrow_rows, batch_rows, parquet_rows
from jeva.errors import JevaError, suggestion
from jeva.writing import atomic_path

logger = logging.getLogger(__name__)

_HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(:\w[\w.-]{0,95})?", re.ASCII)
_COMMIT = re.compile("[0-9a-f]{40}")
_FILE_NAME = re.compile(r"\.(csv|tsv|tab|psv|txt|xls.?|json|jsonl|ndjson|parquet|gz)$", re.IGNORECASE)

Value = TypeVar("Value")

_known: ContextVar[dict[Hashable, Any] | None] = ContextVar("known", default=None)


class HubTable(NamedTuple):
    """One split of one configuration of a hub data set."""

    hub: str
    config: str | None
    split: str
    revision: str | None = None
    verify: bool = True

    def __str__(self) -> str:
        return f"{self.hub}{f' ({self.config})' if self.config else ''}, split {self.split}"

    def copy_under(self, folder: Path) -> Path:
        """A fetched copy lies under its commit, and other names link to it. One made by hand has none."""
        usual = self.path_under(folder, None)
        if self.revision is None:
            return usual
        own = self.path_under(folder, self.revision)
        return usual if usual.is_file() and not (own.is_file() or _commit_in(usual)) else own

    def path_under(self, folder: Path, revision: str | None) -> Path:
        name = f"{self.hub}@{quote(revision, safe='')}" if revision else self.hub
        return folder / "hub" / name / (self.config or "default") / f"{self.split}.parquet"

    def commit(self) -> str | None:
        """That of the rows which are read, as far as it is known without asking the hub."""
        if folder := data_dir():
            return _commit_in(self.copy_under(folder))
        dataset = (_known.get() or {}).get(self)
        return _commit_in(*(dataset.info.download_checksums or ())) if dataset is not None else None


def _commit_in(*paths: Path | str) -> str | None:
    names = (str(path.resolve() if isinstance(path, Path) else path) for path in paths)
    return next((found[1] for name in names if (found := re.search(rf"@({_COMMIT.pattern})\b", name))), None)


def hub_rows(table: HubTable) -> Iterator[RawRow]:
    if folder := data_dir():
        return parquet_rows(table.copy_under(folder), str(table.copy_under(folder)))
    dataset = once(table, lambda: load_from_hub(table))
    batches = dataset.with_format("arrow").iter(batch_rows(len(dataset), dataset.data.nbytes))
    return arrow_rows(batches, dataset.features.to_dict())


def is_hub_id(name: str) -> bool:
    """`org/name` or `org/name:config`, unless it looks like a misspelt path."""
    return bool(_HUB_ID.fullmatch(name)) and not _FILE_NAME.search(name)


def read_hub(name: str, split: str, log: ReadLog) -> Rows:
    hub, _, config = name.partition(":")
    if folder := data_dir():
        config = _local_config(folder / "hub" / hub, hub, config, split)
    table = HubTable(hub, config or None, split)
    try:
        rows = list(enumerate(hub_rows(table), start=1))
    except JevaError as error:
        raise JevaError(f"{name} is not a file, so it was taken as a hub id. {error}") from None
    log.unit = "row"
    log.notes.append(f"Format: hub data set {table}.")
    return rows


def _local_config(copy: Path, hub: str, config: str, split: str) -> str:
    configs = sorted({path.parent.name for path in copy.glob("*/*.parquet")})
    if not configs:
        raise JevaError(f"{hub} is not a file, and JEVA_DATA_DIR has no copy of such a data set at {copy}.")
    config = config or (configs[0] if len(configs) == 1 else "default")
    if config not in configs:
        raise JevaError(f"{hub} has no config {config!r}. Write {hub}:CONFIG. {suggestion(config, configs)}")
    splits = sorted(path.stem for path in (copy / config).glob("*.parquet"))
    if split not in splits:
        raise JevaError(f"{hub} has no split {split!r}. Pass --split. {suggestion(split, splits)}")
    return config


def download(table: HubTable) -> None:
    """Copy `table` under JEVA_DATA_DIR, unless it is there."""
    folder = data_dir()
    if folder is None:
        raise JevaError(f"Set JEVA_DATA_DIR to the folder that should hold the copy of {table.hub}.")
    if not table.copy_under(folder).is_file():
        logger.info("Downloading %s", table)
        # A data set's tables come from one commit, however far apart they are fetched.
        earlier = None if table.revision else _commit_in(*folder.glob(f"hub/{table.hub}/*/*.parquet"))
        commit = earlier or _resolve(table)
        if not (own := table.path_under(folder, commit)).is_file():
            dataset = load_from_hub(table._replace(revision=commit))
            with atomic_path(own) as scratch, _no_progress_bars():
                dataset.to_parquet(scratch)
        if commit != table.revision:
            (usual := table.path_under(folder, table.revision)).parent.mkdir(parents=True, exist_ok=True)
            usual.unlink(missing_ok=True)  # a link whose copy has gone
            usual.symlink_to(os.path.relpath(own, usual.parent))


def _resolve(table: HubTable) -> str:
    from huggingface_hub import dataset_info

    with _asking_for(table):
        return str(dataset_info(table.hub, revision=table.revision).sha)


def load_from_hub(table: HubTable) -> Any:
    import datasets

    checks = None if table.verify else "no_checks"
    with _asking_for(table), _no_progress_bars():
        return datasets.load_dataset(
            table.hub, table.config, split=table.split, revision=table.revision, verification_mode=checks
        )


@contextmanager
def _asking_for(table: HubTable) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `datasets` and its HTTP clients share no base class
        kind, advice = type(error).__name__, ""
        if "Split" in kind:
            advice = "\nIts files do not match its card. To accept them, set `verify: false` in its source."
        elif re.search("Connect|Timeout|Offline|Proxy", kind):
            advice = (
                "\nWithout a connection, set JEVA_DATA_DIR to a folder that `jeva data fetch` has filled."
            )
        raise JevaError(f"Cannot load {table} from the hub: {kind}: {error}{advice}") from error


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


@contextmanager
def reading_once() -> Iterator[dict[Hashable, Any]]:
    """Yields what has been read so far, by key. An inner block shares the outer one's."""
    known = outer if (outer := _known.get()) is not None else {}
    token = _known.set(known)
    try:
        yield known
    finally:
        _known.reset(token)


def once(key: Hashable, read: Callable[[], Value]) -> Value:
    with reading_once() as known:
        if key not in known:
            known[key] = read()
        return known[key]
