"""`jeva calibrate`: setting an export's thresholds on a user's held-out rows, and reporting how they do."""

import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jeva.artifacts import manifest as manifests
from jeva.artifacts.metadata import Calibration
from jeva.artifacts.opening import locate, open_model
from jeva.calibration.false_alarms import EXPECTED_ALARMS, NoneFitter, is_answerable
from jeva.calibration.held_out import require_held_out_split, untrained_rows
from jeva.calibration.tags import TagReport, calibrate_tags
from jeva.data.formats.contents import Frame
from jeva.data.tasks import Example, Task
from jeva.data.user_data import user_data_from
from jeva.decisions import Choice, Record, Tags
from jeva.decisions.content import text_key
from jeva.decisions.questions import allows_none, with_options
from jeva.errors import JevaError, LimitError
from jeva.inference.catalogue import stored_encodings
from jeva.inference.model import encode_catalogue, load_runtime
from jeva.inference.predictor import Predictor
from jeva.inference.requests import load_requests
from jeva.writing import sole_writer

REMOVED_ROWS = 300


class NoneCount(NamedTuple):
    """How many of some rows were answered none."""

    answered_none: int
    rows: int


@dataclass(frozen=True)
class CalibrationReport:
    """None of these rows was fitted on. A table with several Choices has a report for each."""

    false_alarms: NoneCount
    catches: NoneCount  # rows whose gold is none
    catches_when_removed: NoneCount  # answerable rows, asked without their answer
    by_question: Mapping[str, "CalibrationReport"] = field(default_factory=dict)
    tags: Mapping[str, TagReport] = field(default_factory=dict)  # by question


def calibrate(
    model: str | Path,
    data: str | Path | Frame,
    *,
    false_alarm: float | None = None,
    out: str | Path,
    overwrite: bool = False,
    device: str | None = None,
    dtype: str | None = None,
    truncate: bool = False,
    **reading: Any,
) -> CalibrationReport:
    """Fit on two thirds of the answerable rows, write a copy of the export, and grade it on the rest.

    `data` is a file or a frame, and `reading` has the flags that say how to read it, such as `label_column`.
    """
    settings, out = user_data_from(data, reading), Path(out)
    require_held_out_split(settings)
    if false_alarm is not None and not 0 < false_alarm < 1:
        raise JevaError(
            f"--false-alarm is a fraction between 0 and 1, such as 0.05, and not {false_alarm:g}."
        )
    folder = locate(model)
    manifests.check_rewrite(folder, out, overwrite)
    saved = open_model(folder)
    if not saved.config.head.gate:
        raise JevaError(f"{model} has no coverage gate, so it never answers none.")

    rows = load_requests(saved, settings, need_gold=True, truncate=truncate)
    task = Task("", untrained_rows(saved, rows.records, settings.file))
    examples = [example for example in task if allows_none(example.question)]
    fitted, held_out, unanswerable = _split(examples)
    tagged = [name for name, question in (rows.questions or {}).items() if isinstance(question, Tags)]
    fits_none = bool(examples or not tagged)
    if fits_none and false_alarm is None:
        raise JevaError("Give --false-alarm RATE, the fraction of answerable requests to answer none.")
    answerable, needed = len(fitted) + len(held_out), math.ceil(EXPECTED_ALARMS / (false_alarm or 1))
    if fits_none and answerable < needed:
        raise JevaError(
            f"{settings.file}: {answerable:,} rows answer a Choice with allow_null, too few to "
            f"set a rate of {false_alarm:g}. Give {needed:,} or more, or choose a higher rate."
        )

    runtime = load_runtime(saved, device, dtype)
    fitter = NoneFitter(runtime, saved.metadata, false_alarm or 0)
    calibration = (
        fitter.fit(fitted) if fits_none else saved.metadata.calibration or Calibration(rows=len(task))
    )
    metadata = fitter.with_calibration(calibration)
    predictor = Predictor(runtime, truncate=True, metadata=metadata)
    tags = {
        name: calibrate_tags(predictor, own, None if fits_none else false_alarm)
        for name in tagged
        if (own := [example for example in task if example.name == name])
    }
    if rows.questions:
        fresh = {
            name: rows.questions[name].model_copy(update={"threshold": tags[name].threshold}) for name in tags
        }
        metadata.questions = Record("", {**rows.questions, **fresh}).to_dict()["questions"]
        metadata.tools = saved.metadata.tools_among(rows.questions)
    manifest = manifests.read_manifest(folder).model_copy(update={"metadata": metadata})
    catalogue = None
    if (settings.options or settings.add_options) and not dtype:
        with suppress(LimitError):  # then they are cut, and encoded, by whoever loads it with `truncate`
            catalogue = encode_catalogue(runtime, metadata, stored_encodings(folder, runtime))
    with sole_writer(out):
        manifests.rewrite_export(folder, out, manifest, catalogue, overwrite=overwrite)

    groups = held_out, unanswerable, _without_answers(held_out[:REMOVED_ROWS])
    nones = [fitter.margins(group, metadata.calibration)[:, 0] <= 0 for group in groups]

    def counts(name: str | None) -> tuple[NoneCount, NoneCount, NoneCount]:
        picked = (
            [is_none for example, is_none in zip(group, marks, strict=True) if name in (None, example.name)]
            for group, marks in zip(groups, nones, strict=True)
        )
        alarms, catches, removed = (NoneCount(int(sum(marks)), len(marks)) for marks in picked)
        return alarms, catches, removed

    names = [name for name in rows.questions or () if any(example.name == name for example in examples)]
    return CalibrationReport(
        *counts(None), {name: CalibrationReport(*counts(name)) for name in names if len(names) > 1}, tags
    )


def _split(examples: list[Example]) -> tuple[list[Example], list[Example], list[Example]]:
    """By the text's checksum, so that repeats stay together."""
    fitted, held_out, unanswerable = [], [], []
    for example in sorted(examples, key=lambda example: zlib.crc32(text_key(example.state).encode())):
        if not is_answerable(example):
            unanswerable.append(example)
        elif zlib.adler32(text_key(example.state).encode()) % 3:
            fitted.append(example)
        else:
            held_out.append(example)
    return fitted, held_out, unanswerable


def _without_answers(examples: list[Example]) -> list[Example]:
    shortened = []
    for example in examples:
        question = example.question
        assert isinstance(question, Choice)
        right = example.gold.target(question).mass
        if wrong := [label for label in question.criteria if label not in right]:
            shortened.append(example._replace(question=with_options(question, wrong)))
    return shortened
