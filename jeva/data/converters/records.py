"""Rows that are records already, or that a user's function makes into records."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from jeva.data.converters.base import Converter, LeftOut, text_in
from jeva.data.readers.parquet import RawRow
from jeva.data.readers.records import read_records
from jeva.data.source_reader import SourceReader
from jeva.decisions import Question, Record, parse_record
from jeva.decisions.json_text import parse_json
from jeva.errors import JevaError
from jeva.settings import import_object


class Records(Converter):
    """Record files in a folder, or a hub table with the columns `state`, `questions` and `gold`."""

    state_is_json: bool = False

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        if reader.hub:
            return super().rows(reader, split)
        records = read_records(reader.folder / split)
        return reader.numbered(
            split, ({"id": item.id, "state": item.state, "record": item} for item in records)
        )

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        known: dict[str, Question] = {}
        for row in rows:
            if not reader.hub:
                yield row["record"]
            elif self.state_is_json:
                yield parse_record({**row, "state": parse_json(text_in(row, "state"))}, known)
            else:
                yield parse_record(row, known)


class UserFunction(Converter):
    """Calls `function(row, **keywords)`, which returns a record's dict, a list of them, or a LeftOut."""

    function: str
    keywords: dict[str, Any]

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        function = import_object(self.function)
        try:
            inspect.signature(function).bind({}, **self.keywords)
        except TypeError as error:
            raise JevaError(f"cannot call {self.function} with a row and its `settings`: {error}") from None
        known: dict[str, Question] = {}
        for row in rows:
            result = function(row, **self.keywords)
            if result is None or result == []:
                raise JevaError(f"{self.function} returned nothing. To skip a row, return LeftOut(reason).")
            for item in result if isinstance(result, list) else [result]:
                yield item if isinstance(item, LeftOut) else parse_record(item, known)
