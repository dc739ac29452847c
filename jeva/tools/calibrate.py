"""Setting an export's none threshold to a chosen false-alarm rate."""

import logging
import math
import shutil
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jeva.artifacts.manifest import (
    FEATURES_GRAPH,
    HEAD,
    HEAD_GRAPH,
    MANIFEST,
    check_destination,
    read_manifest,
    replacing,
    write_manifest,
)
from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.artifacts.opening import locate, open_model
from jeva.data.formats.contents import Frame
from jeva.data.tasks import NOTABLE_OVERLAP, Example, Task, overlap
from jeva.data.user_data import has_splits, user_data_from
from jeva.decisions import Choice, Record
from jeva.decisions.content import text_key
from jeva.decisions.questions import allows_none, with_options
from jeva.decisions.templates import OptionSet
from jeva.errors import JevaError
from jeva.inference.model import load_requests, load_runtime
from jeva.inference.predictor import Predictor, option_checksums
from jeva.metrics.none_threshold import false_alarm_shift, none_margins

logger = logging.getLogger(__name__)

EXPECTED_ALARMS = 10  # with fewer among the fitted rows, the real rate is often off by a third
REMOVED_ROWS = 300


class NoneCount(NamedTuple):
    """How many of some rows were answered none."""

    answered_none: int
    rows: int


@dataclass(frozen=True)
class CalibrationReport:
    """None of these rows was fitted on."""

    false_alarms: NoneCount
    catches: NoneCount  # rows whose gold is none
    catches_when_removed: NoneCount  # answerable rows, asked without their answer
    by_question: Mapping[str, "CalibrationReport"] = field(
        default_factory=dict
    )  # of a table with several Choices


def calibrate(
    model: str | Path,
    data: str | Path | Frame,
    *,
    false_alarm: float,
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
    if settings.split is None and has_splits(settings.file):  # the default would be the training rows
        raise JevaError(f"Name a held-out split of {settings.file} with --split.")
    if not 0 < false_alarm < 1:
        raise JevaError(
            f"--false-alarm is a fraction between 0 and 1, such as 0.05, and not {false_alarm:g}."
        )
    check_destination(out, overwrite or out.resolve() == Path(model).resolve())
    folder = locate(model)
    if not (folder / MANIFEST).is_file():
        raise JevaError(f"{model} is not an export. Run `jeva export {model} --out MODEL` first.")
    saved = open_model(folder)
    if not saved.config.head.gate:
        raise JevaError(f"{model} has no coverage gate, so it never answers none.")
    rows = load_requests(saved, settings, need_gold=True, truncate=truncate)
    examples = [example for example in Task("", rows.records) if allows_none(example.question)]
    fitted, held_out, unanswerable = _split(examples)
    _check_rows(fitted, false_alarm, saved.metadata, settings.file)

    predictor = Predictor(load_runtime(saved, device, dtype), truncate=truncate)
    shift = false_alarm_shift(_margins(predictor, fitted), false_alarm)

    options = [
        OptionSet(question, saved.config.templates) for question in Task("", _records(fitted)).questions()
    ]
    names = list(rows.questions or ()) if len(options) > 1 else []
    calibration = Calibration(
        rows=len(fitted),
        false_alarm=false_alarm,
        option_count=None if names else int(np.median([len(option_set) for option_set in options])),
        option_checksums=sorted(option_checksums(options[0])) if len(options) == 1 else [],
    )
    changes: dict[str, object] = {"calibration": calibration}
    if rows.questions:
        changes["questions"] = Record("", rows.questions).to_dict()["questions"]
    write_calibrated_copy(folder, out, saved.metadata.model_copy(update=changes), shift)

    groups = held_out, unanswerable, _without_answers(held_out[:REMOVED_ROWS])
    nones = [_margins(predictor, group) <= shift for group in groups]

    def counts(name: str | None) -> tuple[NoneCount, NoneCount, NoneCount]:
        picked = (
            [is_none for example, is_none in zip(group, marks, strict=True) if name in (None, example.name)]
            for group, marks in zip(groups, nones, strict=True)
        )
        alarms, catches, removed = (NoneCount(int(sum(marks)), len(marks)) for marks in picked)
        return alarms, catches, removed

    asked = {example.name for example in examples}
    return CalibrationReport(
        *counts(None), {name: CalibrationReport(*counts(name)) for name in names if name in asked}
    )


def _margins(predictor: Predictor, examples: list[Example]) -> np.ndarray:
    outputs = [outputs["asked"] for _, outputs in predictor(_records(examples))]
    return none_margins(
        [output.coverage_logit for output in outputs], [max(output.shares) for output in outputs]
    )


def _records(examples: list[Example]) -> list[Record]:
    return [
        Record(example.state, {"asked": example.question}, {"asked": example.gold}) for example in examples
    ]


def _split(examples: list[Example]) -> tuple[list[Example], list[Example], list[Example]]:
    """By the text's checksum, so that repeats stay together."""
    fitted, held_out, unanswerable = [], [], []
    for example in examples:
        if sum(example.gold.target(example.question).mass.values()) < 0.5:
            unanswerable.append(example)
        elif zlib.adler32(text_key(example.state).encode()) % 3:
            fitted.append(example)
        else:
            held_out.append(example)
    return (
        fitted,
        sorted(held_out, key=lambda example: zlib.crc32(text_key(example.state).encode())),
        unanswerable,
    )


def _check_rows(fitted: list[Example], false_alarm: float, metadata: ModelMetadata, file: str) -> None:
    if len(fitted) < 2:
        raise JevaError(f"{file} has too few rows that answer a Choice with allow_null.")
    if len(fitted) * false_alarm < EXPECTED_ALARMS:
        logger.warning(
            "%d rows to fit on are too few for a rate of %g: it may be far off. Give %d or more.",
            len(fitted),
            false_alarm,
            math.ceil(1.5 * EXPECTED_ALARMS / false_alarm),
        )
    if (
        fraction := overlap(metadata.training_sketch, (example.state for example in fitted))
    ) > NOTABLE_OVERLAP:
        logger.warning(
            "The model was trained on about %.0f%% of these rows, and is surer of them, "
            "so new requests will get more false alarms. Calibrate on rows that it has not seen.",
            100 * fraction,
        )


def _without_answers(examples: list[Example]) -> list[Example]:
    shortened = []
    for example in examples:
        question = example.question
        assert isinstance(question, Choice)
        right = example.gold.target(question).mass
        if wrong := [label for label in question.criteria if label not in right]:
            shortened.append(example._replace(question=with_options(question, wrong)))
    return shortened


def write_calibrated_copy(export: Path, out: Path, metadata: ModelMetadata, shift: float) -> None:
    """Every coverage logit of the copy is lower by `shift`."""
    manifest = read_manifest(export).model_copy(update={"metadata": metadata})
    with replacing(out) as folder:
        part = "adapter" if manifest.base_hash else "encoder"
        shutil.copytree(export / part, folder / part, copy_function=shutil.copyfile)
        if manifest.onnx:
            manifest.onnx.coverage_shift += shift
            for graph in (FEATURES_GRAPH, HEAD_GRAPH):
                shutil.copyfile(export / graph, folder / graph)
        else:
            from jeva.artifacts.exports import write_shifted_head  # it imports torch

            write_shifted_head(export / HEAD, folder / HEAD, manifest.model.head, shift)
        write_manifest(folder, manifest)
