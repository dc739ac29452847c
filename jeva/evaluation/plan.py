"""From what the user named (suites, `all`, sources or a file) to experiments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

from jeva.artifacts.metadata import ModelMetadata
from jeva.config import find_yaml, kind_of, preset_names
from jeva.data.converters.base import Split
from jeva.data.formats.files import locate
from jeva.data.formats.hub import reading_once
from jeva.data.sources import load_source
from jeva.data.user_data import UserData, has_splits, load_user_data
from jeva.errors import JevaError, suggestion
from jeva.evaluation.columns import read_columns
from jeva.evaluation.scoring.experiment import Experiment
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.answers import Answers
from jeva.evaluation.suites.part import EvalData, Part
from jeva.evaluation.suites.suite import Suite, read_suite

FLIP_ROWS = 256
DIGEST = "paper"  # its parts are taken from the other suites, so `all` leaves it out


class PlannedPart(NamedTuple):
    """A part of a suite, before its data is read."""

    suite: str
    name: str
    part: Part
    beside: Path
    """The folder that the part's source is relative to."""


@dataclass(frozen=True)
class EvalTarget:
    """The parts to run, and the user's file if they run on one."""

    suites: Mapping[str, Suite]
    parts: list[PlannedPart]
    file: UserData | None

    def experiments(self, settings: EvalSettings, metadata: ModelMetadata) -> list[Experiment]:
        """`metadata` is the model's: a user's table is read and asked as it was in training."""
        if self.file is not None:
            need_gold = any(planned.part.needs_gold for planned in self.parts)
            loaded = load_user_data(self.file, metadata.table_schema(), need_gold=need_gold)
            data = EvalData(loaded.records, loaded.places, lambda: loaded.records)
            card = {"file": Path(self.file.file).name}
            columns = read_columns(loaded, settings.by, self.file.file)
            experiments = [_experiment(planned, data, card, loaded.notes, settings) for planned in self.parts]
            if not any(experiment.design for experiment in experiments):
                raise JevaError(f"{self.file.file}: {experiments[0].notes[-1]}")
            return [replace(experiment, columns=columns) for experiment in experiments]
        read: dict[tuple[str | None, Path], EvalData] = {}
        return [_from_source(planned, settings, read) for planned in self.parts]


def find_target(names: Sequence[str], settings: EvalSettings, data: UserData | None = None) -> EvalTarget:
    """`data` is the file that suites run on, or says how to read the file that is the only name."""
    if files := [name for name in names if is_file(name)]:
        data = _named_file(files[0], data, is_alone=len(names) == 1)
    suites: dict[str, Suite] = {}
    parts: list[PlannedPart] = []
    paths: dict[str, Path] = {}
    for name in dict.fromkeys(names):
        if not (found := suite_files(name)):
            if data is not None and not files:
                raise _no_suite(name)
            part = Answers(
                kind="answers", source=None if files else name, flip_rows=FLIP_ROWS, by_question=bool(files)
            )
            parts.append(PlannedPart("", Path(name).name or name, part, Path()))
        for path in found:
            if paths.setdefault(path.stem, path.resolve()) != path.resolve():
                raise JevaError(f"Two suites are named {path.stem}. Rename {path}.")
            if path.stem not in suites:
                suites[path.stem] = read_suite(path)
                parts += _parts_of(suites[path.stem], path, has_file=data is not None)
        if found and not any(planned.suite == path.stem for planned in parts for path in found):
            wanted = "without a source, which --data needs" if data else "with a source, so give --data"
            raise JevaError(f"{name} has no part {wanted}.")

    if len({(planned.suite, planned.name) for planned in parts}) < len(parts):
        raise JevaError("Two sources have the same file name. Rename one, so that results tell them apart.")
    if data is None and settings.by:
        raise JevaError(
            "--by names a column of your own file. Evaluate one, or give a suite one with --data."
        )
    if data is None and settings.split not in get_args(Split):
        raise JevaError(f"--split: a source has train, validation and test, not {settings.split!r}.")
    if data is not None and data.split is None and has_splits(data.file):
        data = data.model_copy(update={"split": settings.split})
    parts = _chosen(parts, settings.only)
    return EvalTarget(
        {key: suite for key, suite in suites.items() if any(p.suite == key for p in parts)}, parts, data
    )


def is_file(name: str) -> bool:
    """As against a suite or a source."""
    return not (suite_files(name) or kind_of(name, "source"))


def _named_file(name: str, data: UserData | None, *, is_alone: bool) -> UserData:
    if data is not None and data.file != name and is_alone:
        raise _no_suite(name)
    if re.fullmatch(r"\w[\w-]*", name) and not locate(name).exists():  # else its reader reports
        known = ["all", *preset_names("suite"), *preset_names("source")]
        raise JevaError(f"{name!r} is not a suite, a source or a file. {suggestion(name, known)}")
    if not is_alone:
        raise JevaError(
            f"{name} is neither a suite nor a source, so it is evaluated alone. "
            "To run suites on a file, give it with --data."
        )
    return data or UserData(file=name)


def _no_suite(name: str) -> JevaError:
    return JevaError(
        f"--data goes with a suite, and {name!r} is none. {suggestion(name, preset_names('suite'))}"
    )


def _parts_of(suite: Suite, path: Path, *, has_file: bool) -> list[PlannedPart]:
    return [
        PlannedPart(path.stem, name, part, path.parent)
        for name, part in suite.parts.items()
        if (part.source is None) == has_file
    ]


def suite_files(name: str) -> list[Path]:
    """Empty when `name` is not a suite."""
    if name == "all":
        return [find_yaml(suite, "suite") for suite in preset_names("suite") if suite != DIGEST]
    return [find_yaml(name, "suite")] if kind_of(name, "suite") else []


def suite_sources(name: str) -> list[str]:
    """Those that a suite reads, each as `load_source` takes it."""
    sources = (
        part.source if part.source in preset_names("source") else str(path.parent / part.source)
        for path in suite_files(name)
        for part in read_suite(path).parts.values()
        if part.source
    )
    return list(dict.fromkeys(sources))


def _chosen(parts: list[PlannedPart], only: list[str]) -> list[PlannedPart]:
    def names(planned: PlannedPart) -> set[str]:
        return {planned.suite, planned.name, f"{planned.suite}/{planned.name}"}

    for name in only:
        if not any(name in names(planned) for planned in parts):
            raise JevaError(f"--only: there is no part {name!r}. {suggestion(name, [p.name for p in parts])}")
    return [planned for planned in parts if not only or names(planned) & set(only)]


@reading_once()
def _from_source(
    planned: PlannedPart, settings: EvalSettings, read: dict[tuple[str | None, Path], EvalData]
) -> Experiment:
    source, split = load_source(planned.part.source or "", planned.beside), cast(Split, settings.split)
    card = {**source.card(), "split": split}
    if missing := source.missing([split]):
        missing[1:] = [f"{len(missing) - 1} more of its files are missing."] if missing[2:] else missing[1:]
        return Experiment(planned.suite, planned.name, planned.part.description, card, None, missing)
    if (key := (planned.part.source, planned.beside)) not in read:
        records = source.records(split)
        places = [f"{source.name} {split}, {n + 1 if r.id is None else r.id}" for n, r in enumerate(records)]
        read[key] = EvalData(records, places, lambda: source.records("train"))
    return _experiment(planned, read[key], card, [], settings)


def _experiment(
    planned: PlannedPart, data: EvalData, card: dict[str, Any], notes: list[str], settings: EvalSettings
) -> Experiment:
    part = planned.part
    rows, fitting, passed_over = part.sample(part.prepare(data), settings.limit)
    if not rows:
        notes = [*notes, f"No question fits this part, which needs {part.needs}."]
    elif passed_over:
        notes = [*notes, f"{passed_over:,} questions do not fit this part, which needs {part.needs}."]
    design = part.design(rows, settings) if rows else None
    timed = part.timed_items(settings, len(rows))
    states = [record.state for record in data.records] if "file" in card else []
    sample = [f"A sample of {len(rows):,} of {fitting:,} questions."] if len(rows) < fitting else []
    limits = [*sample, *part.limits(rows)]
    return Experiment(
        planned.suite,
        planned.name,
        part.description,
        card,
        design,
        notes,
        timed,
        part.headline,
        states,
        limits,
    )
