"""Parquet files. Class numbers become names where the file records them, as `datasets` does."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jeva.data.formats.files import MIB, ReadLog, Rows, check_shape, check_size
from jeva.errors import JevaError

RawRow = dict[str, Any]

_BATCH_BYTES = 4 * MIB  # by size, because one row may hold a dozen whole web pages
_MOST_BATCH_BYTES = 512 * MIB


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data[:1000]


def read_parquet(data: bytes, log: ReadLog) -> Rows:
    """A user's file, whole, and within the limits on input."""
    log.unit = "row"
    log.notes.append("Format: Parquet.")
    return list(enumerate(parquet_rows(io.BytesIO(data), log.name, packed_size=len(data)), start=1))


def parquet_rows(source: Path | io.BytesIO, name: str, packed_size: int | None = None) -> Iterator[RawRow]:
    """Streamed with Arrow, because `datasets` would first write a second copy to its cache."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source) as file:
            sizes = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
            if packed_size is None:
                batches = file.iter_batches(batch_rows(file.metadata.num_rows, sum(sizes)), use_threads=False)
            else:
                batches = _checked_batches(file, sizes, packed_size, name)
            description = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            yield from arrow_rows(batches, description.get("info", {}).get("features") or {})
    except JevaError:
        raise
    except Exception as error:  # Arrow's own errors, and whatever a damaged value causes in Python
        raise JevaError(f"Cannot read {name} as Parquet: {error}") from None


def batch_rows(row_count: int, size: int) -> int:
    return max(1, min(4096, _BATCH_BYTES * row_count // max(size, 1)))


def _checked_batches(file: Any, group_sizes: list[int], packed_size: int, name: str) -> Iterator[Any]:
    from pyarrow.types import is_struct

    schema, size = file.schema_arrow, 0
    check_shape(name, file.metadata.num_rows, len(schema.names))
    check_size(sum(group_sizes), packed_size, name)
    if len(set(schema.names)) < len(schema.names):
        raise JevaError(f"{name} has two columns of one name.")
    if "questions" in schema.names and is_struct(schema.field("questions").type):
        raise JevaError(
            f"{name} stores questions as a struct, which gives every row every other row's options. "
            "Store questions and gold as JSON strings, or use JSON Lines."
        )
    # A repeated value is stored once, so any row may be as large as its whole group claims to be.
    rows = max(1, min(256, _MOST_BATCH_BYTES // max([1, *group_sizes])))
    for batch in file.iter_batches(rows, use_threads=False):
        size += batch.nbytes
        check_size(size, max(packed_size, MIB), name)
        yield batch


def arrow_rows(batches: Iterable[Any], features: dict[str, Any]) -> Iterator[RawRow]:
    """`features` is `datasets.Features.to_dict()`. A class of -1 marks a row that has no label."""
    labelled = {column: feature for column, feature in features.items() if "ClassLabel" in repr(feature)}
    for batch in batches:
        for row in batch.to_pylist():
            yield _with_class_names(row, labelled)


def _with_class_names(value: Any, feature: Any) -> Any:
    """Through lists and structs, to any depth."""
    if isinstance(feature, list):  # how older files say "a list of"
        feature = feature[0]
    if not isinstance(feature, dict):
        return value
    if "_type" in feature and "feature" in feature:
        return _with_class_names(value, feature["feature"])
    if isinstance(value, list):
        return [_with_class_names(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: _with_class_names(item, feature.get(key)) for key, item in value.items()}
    if feature.get("_type") != "ClassLabel" or not isinstance(value, int):
        return value
    return None if value == -1 else feature["names"][value] if 0 <= value < len(feature["names"]) else value
