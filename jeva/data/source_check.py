"""Reading whole sources to see what they hold, and finding every fault in one go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jeva.data.readers.once import reading_once
from jeva.data.source_splits import Split
from jeva.data.sources import load_source
from jeva.errors import JevaError


@dataclass
class SourceReport:
    """The figures of each split that could be read, and what is wrong with the others."""

    name: str
    splits: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def check_sources(wanted: Mapping[str, Sequence[Split] | None]) -> Iterator[SourceReport]:
    """`wanted` has the splits of each source, or None for all that it has."""
    return (_check(name, splits) for name, splits in wanted.items())


@reading_once()
def _check(name: str, splits: Sequence[Split] | None) -> SourceReport:
    try:
        source = load_source(name)
    except JevaError as error:
        return SourceReport(name, missing=[str(error)])
    splits = splits or source.splits[::-1]
    report = SourceReport(source.name, missing=source.missing(splits))
    for split in (split for split in splits if not source.missing([split])):
        try:
            records, left_out = source.load(split)
        except JevaError as error:
            report.unreadable = list(dict.fromkeys([*report.unreadable, str(error)]))
            continue
        options = [len(record.questions[name].options) for record in records for name in record.gold]
        report.splits[split] = {
            "records": len(records),
            "questions": len(options),
            "options": [min(options, default=0), max(options, default=0)],
            "left_out": dict(left_out),
        }
    return report
