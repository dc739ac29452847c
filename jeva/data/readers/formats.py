"""Which reader a file needs. Its contents decide where they can, since names are often wrong or absent."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from jeva.data.readers.delimited import TABLE_SUFFIXES, read_delimited
from jeva.data.readers.files import decode, read_bytes, suffix_of
from jeva.data.readers.json_rows import JSON_SUFFIXES, filled_lines, looks_like_json
from jeva.data.readers.parquet import is_parquet, read_parquet
from jeva.data.readers.read_log import ReadLog
from jeva.data.readers.table import Layout
from jeva.data.readers.workbook import is_workbook, read_workbook


class Contents(NamedTuple):
    """Cells, objects and lines are lists, by line or row number. JSON and YAML are still text."""

    form: Literal["cells", "objects", "lines", "json", "yaml"]
    value: Any


def read_file(
    name: str, log: ReadLog, layout: Layout, is_list: Callable[[str], bool], *, allow_yaml: bool = False
) -> Contents:
    """`is_list` tells one item a line from a table, where the file's name does not."""
    data, suffix = read_bytes(name), suffix_of(name)
    if is_workbook(data):
        return Contents("cells", read_workbook(data, log, layout))
    if is_parquet(data):
        return Contents("objects", read_parquet(data, log))
    text = decode(data, log, layout.encoding)
    if allow_yaml and suffix in (".yaml", ".yml"):
        return Contents("yaml", text)
    if suffix in JSON_SUFFIXES or looks_like_json(text):
        return Contents("json", text)
    if suffix not in TABLE_SUFFIXES and is_list(text):
        return Contents("lines", list(filled_lines(text, log)))
    return Contents("cells", read_delimited(text, log, layout))
