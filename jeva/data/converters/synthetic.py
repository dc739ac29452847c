"""The built-in generators as a source."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, PositiveInt

from jeva.data.converters.base import Converter, LeftOut
from jeva.data.readers.hub import HubTable
from jeva.data.readers.parquet import RawRow
from jeva.data.source_reader import SourceReader
from jeva.data.source_splits import Split
from jeva.data.synthetic.everyday import everyday_records, held_out_nouls, wish_records
from jeva.data.synthetic.negation import negation_records
from jeva.data.synthetic.policies import policy_records
from jeva.data.synthetic.support import support_records
from jeva.decisions import Content, Record
from jeva.errors import JevaError

GENERATORS: dict[str, Callable[[str, int, int], list[Record]]] = {
    "support": support_records,
    "support-plain": partial(support_records, plain=True),
    "policies": policy_records,
    "policies-wide": partial(policy_records, wide=True),
    "negation": negation_records,
    "everyday": everyday_records,
    "wishes": wish_records,
    "everyday-nouls": held_out_nouls,
}


class Synthetic(Converter):
    """Rows from one of the generators in `jeva.data.synthetic`."""

    origins: ClassVar = [()]

    generator: Literal[
        "support",
        "support-plain",
        "policies",
        "policies-wide",
        "negation",
        "everyday",
        "wishes",
        "everyday-nouls",
    ]
    counts: dict[Split, PositiveInt]
    seed: int = 0
    wordings: dict[str, list[str]] = Field(default_factory=dict)  # by question name

    def training_wordings(self) -> dict[str, list[Content]]:
        return {name: list(wordings) for name, wordings in self.wordings.items()}

    def row_tables(self, reader: SourceReader, split: str) -> list[HubTable | Path]:
        return []

    def rows(self, reader: SourceReader, split: str) -> Iterator[RawRow]:
        if split not in self.counts:
            raise JevaError(f"settings.counts: say how many rows {split!r} has")
        records = GENERATORS[self.generator](split, self.counts[split], self.seed)
        return ({"state": record.state, "record": record} for record in records)

    def convert(self, rows: Iterable[RawRow], reader: SourceReader, split: str) -> Iterator[Record | LeftOut]:
        return (row["record"] for row in rows)
