"""Parquet files. Class numbers become names where the file records them, as `datasets` does."""

import json
from typing import Any

from jeva.data.readers.limits import MIB, check_shape, check_size
from jeva.data.readers.read_log import ReadLog, Rows
from jeva.errors import JevaError

_BATCH_ROWS = 256
_BATCH_BYTES = 512 * MIB


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data[:1000]


def read_parquet(data: bytes, log: ReadLog) -> Rows:
    log.unit = "row"
    log.notes.append("Format: Parquet.")
    try:
        rows = _read(data, log.name)
    except JevaError:
        raise
    except Exception as error:  # Arrow's own errors, and whatever a damaged value causes in Python
        raise JevaError(f"{log.name} is not a sound Parquet file: {error}") from None
    return list(enumerate(rows, start=1))


def _read(data: bytes, name: str) -> list[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data))
    metadata, schema = file.metadata, file.schema_arrow
    check_shape(name, metadata.num_rows, len(schema.names))
    group_sizes = [metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)]
    check_size(sum(group_sizes), len(data), name)
    if len(set(schema.names)) < len(schema.names):
        raise JevaError(f"{name} has two columns of one name.")
    if "questions" in schema.names and pa.types.is_struct(schema.field("questions").type):
        raise JevaError(
            f"{name} stores questions as a struct, which gives every row every other row's options. "
            "Store questions and gold as JSON strings, or use JSON Lines."
        )
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
    rows, size = [], 0
    # A repeated value is stored once, so any row may be as large as its whole group claims to be.
    batch_rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // max([1, *group_sizes])))
    for batch in file.iter_batches(batch_rows, use_threads=False):
        size += batch.nbytes
        check_size(size, max(len(data), MIB), name)
        rows += batch.to_pylist()
    return with_class_names(rows, features or {})


def with_class_names(rows: list[dict[str, Any]], features: dict[str, Any]) -> list[dict[str, Any]]:
    """`features` is `datasets.Features.to_dict()`. A class of -1 marks a row that has no label."""
    for column, feature in features.items():
        inner = feature.get("feature", feature) if isinstance(feature, dict) else None
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            names = {-1: None, **dict(enumerate(inner["names"]))}
            for row in rows:
                if isinstance(value := row.get(column), list):
                    row[column] = [names.get(item, item) for item in value]
                elif isinstance(value, int):
                    row[column] = names.get(value, value)
    return rows
