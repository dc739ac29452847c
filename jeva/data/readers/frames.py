"""Rows that a Python program holds: a pandas frame, a `datasets.Dataset` or a list of dictionaries."""

import json
import logging
from collections.abc import Collection, Mapping
from typing import Any

from jeva.data.readers.names import TEXT_NAMES, column_key
from jeva.data.readers.parquet import arrow_rows
from jeva.data.readers.read_log import Rows
from jeva.errors import JevaError

logger = logging.getLogger(__name__)

Frame = Any  # naming its kinds would import their libraries

FRAME_NAME = "the given rows"


def _is_pandas(value: object) -> bool:
    return hasattr(value, "iloc")


def _is_dataset(value: object) -> bool:
    return hasattr(value, "features") and hasattr(value, "with_format")


def is_table(value: Any, text_columns: Collection[str]) -> bool:
    """As against requests or bare texts. `text_columns` are those that the model was trained on."""
    if _is_dataset(value):
        columns = set(value.column_names or ["state"])
    elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
        columns = set(map(str, value[0]))
    else:
        return _is_pandas(value)
    keys = set(map(column_key, columns))
    if "questions" in columns:
        return False
    if "state" not in columns or (text_columns and keys >= set(map(column_key, text_columns))):
        return True
    if keys & TEXT_NAMES:
        logger.warning(
            "These rows have a state, so that is what is read. For another column, pass text_column."
        )
    return False


def read_frame(frame: Frame) -> Rows:
    """As JSON would hold them, numbered from 1. A frame's index is left aside."""
    if _is_pandas(frame):
        try:
            rows = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
        except ValueError as error:
            raise JevaError(f"Cannot read the frame: {error}") from None
    elif _is_dataset(frame):
        rows = arrow_rows(
            frame.with_format("arrow").iter(1024), frame.features.to_dict() if frame.features else {}
        )
    elif isinstance(frame, list | tuple):
        rows = (
            {str(key): _plain(row[key]) for key in row} if isinstance(row, Mapping) else row for row in frame
        )
    else:
        raise JevaError(
            f"Expected a path, a pandas frame, a Dataset or a list of rows, not {type(frame).__name__}."
        )
    return list(enumerate(rows, start=1))


def _plain(cell: Any) -> Any:
    """Rows that were taken from a frame may still hold its types."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    return cell.tolist() if hasattr(cell, "tolist") else cell
