"""A source is a YAML file that turns a data set into disjoint train, validation and test records.

A user's file can stand for one. It has no test split.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from jeva.config import Settings, data_dir, find_yaml, preset_folder, read_yaml, validate
from jeva.data.converters import make_converter
from jeva.data.converters.base import Converter, LeftOut, SourceReader, Split, absence
from jeva.data.converters.data_file import DataFile, is_data_file
from jeva.data.downloads.pinned import build_folder, built_revision, download_names
from jeva.data.formats.files import locate
from jeva.data.formats.hub import HubTable, download, once, reading_once
from jeva.data.formats.parquet import RawRow
from jeva.data.rephrasing import Rephrasing
from jeva.decisions import Content, Record
from jeva.decisions.content import text_hash
from jeva.errors import JevaError, raise_problems, suggestion

logger = logging.getLogger(__name__)


# A text that occurs in several splits stays in the first of these.
MOST_PROTECTED_FIRST: tuple[Split, ...] = ("test", "validation", "train")
FETCH_ADVICE = "`jeva data fetch` downloads it."
OWN_ORIGIN = "the user's own data"


class SplitSettings(Settings):
    """A fraction of a published split or, without `share`, all of it that other splits leave."""

    published: str = Field(alias="from")
    """The published split. A bare name is short for `{from: NAME}`."""
    share: float | None = Field(None, gt=0, lt=1)
    """The fraction of it to take. By default, all that the other splits leave."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, values: Any) -> Any:
        return {"from": values} if isinstance(values, str) else values


class Portion(NamedTuple):
    """The rows of a published split whose group hashes into [low, high)."""

    published: str
    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def holds(self, group: Content) -> bool:
        return self.low * 2**64 <= text_hash(group) < self.high * 2**64


def portions(splits: Mapping[Split, SplitSettings]) -> dict[Split, Portion]:
    """Lay the splits side by side, shares first, so that no two can hold the same row."""
    declared = [name for name in MOST_PROTECTED_FIRST if name in splits]
    taken: dict[str, float] = {}
    result = {}
    for name in sorted(declared, key=lambda name: splits[name].share is None):
        published, share = splits[name].published, splits[name].share
        low = taken.get(published, 0.0)
        high = 1.0 if share is None else round(low + share, 12)
        if low >= 1 or high > 1:
            raise JevaError(
                f"splits.{name}: the other splits leave too little of {published!r}. Splits must be "
                f"disjoint: give each a smaller part, as in {{from: {published}, share: 0.1}}."
            )
        result[name] = Portion(published, low, high)
        taken[published] = high
    return result


class Lengths(Settings):
    """Means, from which a dry run estimates its costs before the data is fetched."""

    state: PositiveInt
    """The tokens of a state with its question."""
    option: PositiveInt
    """The tokens of an option."""
    options: PositiveInt
    """The options of a question."""
    shared: bool = True
    """Whether its questions have the same options."""
    negatives: NonNegativeInt = 0
    """The hard negatives that a row brings."""


class SourceSettings(Settings):
    """The keys of a source's YAML."""

    hub: str | None = Field(None, pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    """The data set's hub id."""
    config: str | None = None
    """Its configuration."""
    revision: str | None = None
    """Its revision. By default the newest, whose commit `jeva data fetch` and the run then record."""
    verify: bool = True
    """Check the hub's files against the split sizes on their card."""
    path: str | None = None
    """A folder, in place of `hub`. It is looked for beside the YAML file, and then in `JEVA_DATA_DIR`."""
    download: str | None = None
    """The built-in download with which `jeva data fetch` makes that folder."""
    licence: str = "not stated"
    """Recorded in every export that was trained on the source."""
    labelled_by: str = "not stated"
    """Who made the labels. Recorded likewise."""
    notes: str = ""
    """Recorded likewise."""
    how_to_get: str = ""
    """What to tell a user who lacks the files under `path`."""
    splits: dict[Split, SplitSettings] = Field(min_length=1)
    """Which published rows make up `train`, `validation` and `test`."""
    split_by: str | None = None
    """The column whose hash places a row in a `share`: `query` for retrieval, and `state` or `instructions`
    for records."""
    also_held_out: list[str] = Field(default_factory=list)
    """Other sources whose validation and test texts are kept out of this one's training split."""
    rephrasings: dict[str, Rephrasing] = Field(default_factory=dict)
    """Other forms of each named question."""
    lengths: Lengths | None = None
    converter: str
    """A built-in converter, or your own function as `package.module:name`."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The converter's own keys."""

    @model_validator(mode="after")
    def _splits_are_disjoint(self) -> Self:
        if not all(portion.is_whole for portion in portions(self.splits).values()) and not self.split_by:
            raise ValueError("split_by: a `share` needs the column whose equal values stay in one split")
        return self

    @model_validator(mode="after")
    def _download_is_built_in(self) -> Self:
        if self.download and self.download not in (names := download_names()):
            raise ValueError(
                f"download: {self.download!r} is not built in. {suggestion(self.download, names)}"
            )
        return self


class LoadedSplit(NamedTuple):
    records: list[Record]
    left_out: Counter[str]  # by reason


class Source:
    """Making one reads only its YAML. Rows are read anew by each call of `records` or `load`."""

    def __init__(self, file: Path) -> None:
        self.name = file.stem
        self._file, self._is_built_in = file, file.parent == preset_folder("data_pipelines")
        if is_data_file(file):
            splits = {"train": "train", "validation": "validation"}
            values = {"path": file.name, "splits": splits, "converter": "a data file"}
            self._settings = SourceSettings.model_validate(values)
            self._converter: Converter = DataFile()
        else:
            self._settings = validate(SourceSettings, read_yaml(file), str(file))
            self._converter = make_converter(self._settings.converter, self._settings.settings, str(file))
        self._portions = portions(self._settings.splits)
        given = tuple(key for key in ("hub", "path") if getattr(self._settings, key))
        if given not in self._converter.origins:
            wanted = " or ".join(f"`{keys[0]}`" if keys else "neither" for keys in self._converter.origins)
            raise JevaError(f"{file}: of `hub` and `path`, {self._settings.converter} takes {wanted}.")

    @property
    def splits(self) -> list[Split]:
        return [split for split in reversed(MOST_PROTECTED_FIRST) if split in self._portions]

    @property
    def lengths(self) -> Lengths | None:
        return self._settings.lengths

    @property
    def wordings(self) -> Mapping[str, list[Content]]:
        """By question name, the ways to ask it in training. The records carry the first."""
        return self._converter.training_wordings()

    @property
    def rephrasings(self) -> Mapping[str, Rephrasing]:
        """By question name, its other forms, which training uses if the recipe asks for them."""
        return self._settings.rephrasings

    @reading_once()
    def card(self) -> dict[str, Any]:
        """What an export records about the data it was trained on."""
        settings = self._settings
        if is_data_file(self._file):
            return {"name": self._file.name, "origin": OWN_ORIGIN}
        if settings.hub:
            origin = f"{settings.hub} ({settings.config})" if settings.config else settings.hub
        elif settings.path:
            origin = settings.path if self._is_built_in else Path(settings.path).name or self.name
        else:
            origin = "generated"
        described = settings.model_dump(include={"revision", "licence", "labelled_by", "notes"})
        commits = (table.commit() for table in self.hub_tables(self.splits) if table.hub == settings.hub)
        described["revision"] = next(filter(None, commits), None if settings.hub else settings.revision)
        if settings.download and self._is_built_in:
            described["revision"] = built_revision(settings.download)
        return {"name": self.name, "origin": origin, "is_hub": bool(settings.hub), **described}

    def records(self, split: Split) -> Sequence[Record]:
        return self.load(split).records

    @reading_once()
    def validation_records(self) -> Sequence[Record]:
        """For a run that does not train on this source, and so can be graded on all of a data file."""
        rest = self.records("train") if is_data_file(self._file) else []
        return [*self.records("validation"), *rest]

    @reading_once()
    def load(self, split: Split) -> LoadedSplit:
        """The records of `split`, and a count of those left out."""
        raise_problems(f"Cannot load the {split} split", self.missing([split]))
        reasons: dict[int, str] = {}
        for source, protected in self._protected_from(split):
            owner = "" if source is self else f"{source.name} "
            reasons = dict.fromkeys(source._hashes(protected), f"text also in {owner}{protected}") | reasons

        records, hashes, left_out = [], [], Counter[str]()
        with self._reading(split) as (reader, rows):
            for item in self._converter.convert(rows, reader, self._portions[split].published):
                if isinstance(item, LeftOut):
                    left_out[item.reason] += 1
                    continue
                hashes.append(text_hash(item.state))
                if reason := reasons.get(hashes[-1]):
                    left_out[reason] += 1
                else:
                    records.append(item)
        if type(self._converter).states is Converter.states:  # then `_hashes` would convert it all again
            once((self._file, split), lambda: hashes)
        counts = ", ".join(f"{count:,} ({reason})" for reason, count in left_out.items())
        summary = f"{len(records):,} records" + (f"; left out {counts}" if counts else "")
        if not records:
            raise JevaError(f"Source {self.name}, {split}: {summary}. Check `splits` in {self._file}.")
        logger.log(logging.INFO if left_out else logging.DEBUG, "%s, %s: %s", self.name, split, summary)
        return LoadedSplit(records, left_out)

    def missing(self, splits: Iterable[Split]) -> list[str]:
        """One line for each thing that `splits` need and that is not there."""
        lines, advice = [], FETCH_ADVICE if self._settings.download else self._settings.how_to_get
        for split in splits:
            if split in self._portions:
                absent = [line for need in self._needs(split) if (line := absence(need, advice))]
                lines += absent[:1] if advice else absent  # the advice covers all the files
            else:
                lines.append(f"it has no {split} split, only {' and '.join(self.splits)}.")
        return [f"source {self.name}: {line}" for line in dict.fromkeys(lines)]

    def hub_tables(self, splits: Iterable[Split]) -> list[HubTable]:
        needs = (need for split in splits if split in self._portions for need in self._needs(split))
        return list(dict.fromkeys(need for need in needs if isinstance(need, HubTable)))

    def fetch(self) -> None:
        """Download all that the source needs and that is not yet under JEVA_DATA_DIR."""
        for source in (self, *self._others()):
            if source._settings.download and source._lacks_files():
                build_folder(source._settings.download)
        for table in self.hub_tables(self.splits):
            download(table)
        raise_problems("Not on the hub, so put it in place yourself", self.missing(self.splits))

    def _lacks_files(self) -> bool:
        reader, converter = self._reader(), self._converter
        return any(
            absence(need)
            for split, _, _ in self._portions.values()
            for need in converter.row_tables(reader, split) + converter.option_tables(reader, split)
        )

    def _others(self) -> list["Source"]:
        return [load_source(name, self._file.parent) for name in self._settings.also_held_out]

    def _protected_from(self, split: Split) -> list[tuple["Source", Split]]:
        """The splits whose texts must not occur in `split`."""
        above = MOST_PROTECTED_FIRST[: MOST_PROTECTED_FIRST.index(split)]
        return [
            (source, name) for source in (self, *self._others()) for name in above if name in source.splits
        ]

    def _needs(self, split: Split) -> list[HubTable | Path]:
        needs = self._converter.option_tables(self._reader(), self._portions[split].published)
        for source, name in [(self, split), *self._protected_from(split)]:
            needs += source._converter.row_tables(source._reader(), source._portions[name].published)
        return needs

    def _hashes(self, split: Split) -> list[int]:
        def read() -> list[int]:
            with self._reading(split) as (reader, rows):
                states = self._converter.states(rows, reader, self._portions[split].published)
                return [text_hash(state) for state in states]

        return once((self._file, split), read)

    @contextmanager
    def _reading(self, split: Split) -> Iterator[tuple[SourceReader, Iterator[RawRow]]]:
        """The rows of `split`. Whatever goes wrong with one is reported with its place."""
        reader, portion, column = self._reader(), self._portions[split], self._settings.split_by or ""
        try:
            rows = self._converter.rows(reader, portion.published)
            yield reader, (row for row in rows if portion.is_whole or portion.holds(row[column]))
        except Exception as error:  # a user's converter may raise anything
            if reader.reading is None and not isinstance(error, JevaError):
                raise
            place = f": {reader.reading}, row {reader.row_number}" if reader.reading else ""
            raise JevaError(f"Source {self.name}{place}: {_describe(error, reader.row)}") from error

    def _reader(self) -> SourceReader:
        settings = self._settings
        published = self._portions["train"].published if "train" in self._portions else "train"
        return SourceReader(
            settings.hub, settings.config, settings.revision, self._folder(), published, settings.verify
        )

    def _folder(self) -> Path | None:
        if self._settings.path is None:
            return None
        path = Path(self._settings.path).expanduser()
        beside, shared = self._file.parent / path, data_dir()
        if self._is_built_in:
            return (shared or Path("$JEVA_DATA_DIR")) / path
        return shared / path if shared and not beside.exists() and (shared / path).exists() else beside


def _describe(error: Exception, row: RawRow) -> str:
    if isinstance(error, KeyError):
        return f"there is no column or key {error}. {suggestion(str(error), row)}"
    return str(error) if isinstance(error, JevaError) else f"{type(error).__name__}: {error}"


def load_source(name_or_path: str | Path, beside: Path = Path()) -> Source:
    """A built-in source by name, or a YAML or data file whose path is absolute or relative to `beside`."""
    if is_data_file(Path(name_or_path)) and (file := locate(beside / name_or_path)).is_file():
        return Source(file.absolute())
    return Source(find_yaml(name_or_path, "source", beside).absolute())


@dataclass
class SourceReport:
    """The counts of each split that could be read, and what is wrong with the others."""

    name: str
    splits: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def check_sources(wanted: Mapping[str, Sequence[Split] | None]) -> Iterator[SourceReport]:
    """`wanted` has the splits of each source, or None for all that it has."""
    return (_check_source(name, splits) for name, splits in wanted.items())


@reading_once()
def _check_source(name: str, splits: Sequence[Split] | None) -> SourceReport:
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
