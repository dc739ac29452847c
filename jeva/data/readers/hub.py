"""Data sets on the Hugging Face hub, or their copies under JEVA_DATA_DIR."""

import re
from pathlib import Path

from jeva.data.readers.read_log import ReadLog, Rows
from jeva.data.source_reader import SourceReader
from jeva.errors import JevaError, suggestion
from jeva.settings import data_dir

_HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(:\w[\w.-]{0,95})?", re.ASCII)
_FILE_NAME = re.compile(r"\.(csv|tsv|tab|psv|txt|xls.?|json|jsonl|ndjson|parquet|gz)$", re.IGNORECASE)


def is_hub_id(name: str) -> bool:
    """`org/name` or `org/name:config`, unless it looks like a misspelt path."""
    return bool(_HUB_ID.fullmatch(name)) and not _FILE_NAME.search(name)


def read_hub(name: str, split: str, log: ReadLog) -> Rows:
    hub, _, config = name.partition(":")
    if folder := data_dir():
        config = _local_config(folder / "hub" / hub, hub, config, split)
    reader = SourceReader(hub, config or None, None, None)
    table = reader.table(split)
    try:
        rows = list(enumerate(reader.rows(table), start=1))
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
