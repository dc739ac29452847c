"""Which reader a file needs. Its contents decide where they can, since names are often wrong or absent."""

from jeva.data.readers.delimited import TABLE_SUFFIXES, names_in_header, read_delimited
from jeva.data.readers.files import decode, read_bytes, suffix_of
from jeva.data.readers.json_rows import JSON_SUFFIXES, filled_lines, looks_like_json, read_json_rows
from jeva.data.readers.limits import check_row_length
from jeva.data.readers.parquet import is_parquet, read_parquet
from jeva.data.readers.read_log import ReadLog, Rows
from jeva.data.readers.table import Layout, Table, table_from_grid
from jeva.data.readers.workbook import is_workbook, read_workbook


def read_file(name: str, log: ReadLog, layout: Layout, *, allow_plain_text: bool) -> Table | Rows:
    """A grid of cells comes back as a table. Objects do not, because they may be records."""
    data, suffix = read_bytes(name), suffix_of(name)
    if is_workbook(data):
        return table_from_grid(read_workbook(data, log, layout), log, layout)
    if is_parquet(data):
        return read_parquet(data, log)
    text = decode(data, log, layout.encoding)
    if suffix in JSON_SUFFIXES or looks_like_json(text):
        return read_json_rows(text, log)
    has_tabs = 2 * text.count("\t") > text.count("\n") + 1
    if allow_plain_text and not (suffix in TABLE_SUFFIXES or has_tabs or names_in_header(text, layout)):
        return _read_plain_text(text, log)
    return table_from_grid(read_delimited(text, log, layout), log, layout)


def _read_plain_text(text: str, log: ReadLog) -> Table:
    log.notes.append("Format: plain text, one request a line.")
    table = Table(["text"], [])
    for number, line in filled_lines(text, log):
        with log.checking(number):
            check_row_length(len(line))
            table.rows.append((number, [line]))
    return table
