"""Rows that a Python program holds: a pandas frame, a `datasets.Dataset` or a list of dictionaries."""

import json
from collections.abc import Mapping
from typing import Any

from jeva.data.readers.parquet import arrow_rows
from jeva.data.readers.read_log import Rows
from jeva.errors import JevaError

Frame = Any  # naming its kinds would import their libraries

FRAME_NAME = "the given rows"


def _is_pandas(value: object) -> bool:
    return hasattr(value, "iloc")


def _is_dataset(value: object) -> bool:
    return hasattr(value, "features") and hasattr(value, "with_format")


def is_table(value: Any) -> bool:
    """As against requests or bare texts. A dictionary with a `state` is a request."""
    if _is_dataset(value):
        return "state" not in (value.column_names or ["state"])
    if isinstance(value, list | tuple):
        return any(isinstance(row, Mapping) and not row.keys() & {"state", "questions"} for row in value[:1])
    return _is_pandas(value)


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
        rows = ({str(key): row[key] for key in row} if isinstance(row, Mapping) else row for row in frame)
    else:
        raise JevaError(
            f"Expected a path, a pandas frame, a Dataset or a list of rows, not {type(frame).__name__}."
        )
    return list(enumerate(rows, start=1))
