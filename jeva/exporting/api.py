"""Exporting: merge, write, load again, and compare with the unmerged model before anything is kept."""

import gc
import logging
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jeva.artifacts import checkpoints
from jeva.artifacts.exports import base_from, read_export, write_export
from jeva.artifacts.manifest import CATALOGUE, check_destination, replacing
from jeva.artifacts.opening import open_torch_model
from jeva.artifacts.run_index import find_run, register_run, run_around
from jeva.artifacts.run_rows import read_rows
from jeva.artifacts.saved import SavedModel
from jeva.calibration.held_out import require_held_out_split, untrained_rows
from jeva.data.formats.contents import Frame
from jeva.data.user_data import user_data_from
from jeva.decisions import Record
from jeva.errors import JevaError, suggestion
from jeva.exporting.checks import (
    largest_difference,
    probabilities,
    require_close,
    sample_requests,
    stand_in_requests,
)
from jeva.inference.catalogue import Encodings, stored_encodings
from jeva.inference.model import encode_catalogue
from jeva.inference.requests import load_requests
from jeva.inference.runtime import Runtime
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.backbone import empty_backbone, hash_backbone, load_config
from jeva.model.hardware import pick_dtype
from jeva.model.lora import merge_lora
from jeva.model.network import Network
from jeva.packages import require_packages
from jeva.writing import refuse_inputs, sole_writer

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")
FORMATS = ("torch", "onnx")
ONNX_PACKAGES = ("onnx", "onnx_ir", "onnxscript", "onnxruntime")
FLOAT32_TOLERANCE = 1e-3  # a hundred times rounding error; past it, something is broken
HALF_PRECISION_NOTICE = 0.05
HALF_PRECISION_TOLERANCE = 0.2  # rounding alone has moved a model of the true 4B size by 0.06
HALF_PRECISION_ADVICE = "Try --dtype float32 or --adapter-only."
FEWEST_INT8_ROWS, MOST_INT8_ROWS = 100, 2000
HALF_PRECISION_FROM = 1_000_000_000  # parameters


def export(
    run: str | Path,
    out: str | Path,
    *,
    checkpoint: str | int | None = None,
    dtype: str | None = None,
    adapter_only: bool = False,
    overwrite: bool = False,
    format: str = "torch",
    int8: bool = False,
    data: str | Path | Frame | None = None,
    **reading: Any,
) -> float:
    """Export a run's last checkpoint, its "best", or the one at a step or at a stage's end.

    int8 is checked on `data`, or else on the run's validation rows. `reading` says how to read that file.
    Returns the largest difference between the export's probabilities and the unmerged model's.
    """
    out = Path(out)
    _check_format(format, dtype, adapter_only, int8)
    if (data is not None or reading) and not (int8 and data is not None):
        raise JevaError("An export reads rows only to check int8. Give --int8 and --data FILE, or neither.")
    check_destination(out, overwrite)
    with sole_writer(out):
        saved = open_torch_model(_checkpoint_folder(run, checkpoint))
        # A run that began from an export still needs that export's encoder.
        inputs = [saved.origin, *map(Path, filter(None, [saved.config.encoder, saved.tokenizer]))]
        refuse_inputs(out, inputs)
        if format == "onnx":
            difference = _export_onnx(saved, out, _int8_rows(saved, data, reading) if int8 else [])
        else:
            difference = _export_torch(saved, out, dtype, adapter_only)
    if own_run := run_around(saved.origin):
        register_run(own_run)
    if not (
        saved.metadata.calibration and (saved.metadata.calibration.rows or saved.metadata.calibration.shifts)
    ):
        logger.warning(
            "This checkpoint is uncalibrated, and the export says so. `jeva calibrate` sets its threshold."
        )
    logger.info("Exported to %s. Largest difference from the unmerged model: %.2g.", out, difference)
    return difference


def _check_format(format: str, dtype: str | None, adapter_only: bool, int8: bool) -> None:
    if format not in FORMATS:
        raise JevaError(f"There is no export format {format!r}. {suggestion(format, FORMATS)}")
    if format == "onnx":
        if adapter_only or dtype not in (None, "float32"):
            raise JevaError(
                "An ONNX export is merged, and in float32 or --int8. Leave out --adapter-only and --dtype."
            )
        require_packages("An ONNX export", ONNX_PACKAGES, extra="onnx")
    elif int8:
        raise JevaError("--int8 needs --format onnx.")


def _export_torch(saved: SavedModel, out: Path, dtype: str | None, adapter_only: bool) -> float:
    if adapter_only and saved.config.tuning != "lora":
        raise JevaError("An adapter-only export needs a LoRA run.")
    base = base_from(out, saved.config.encoder) if adapter_only else None
    precision = pick_dtype(dtype or _default_dtype(saved), CPU)

    network = saved.build(precision, CPU)
    expected = _sample_probabilities(network, saved)
    if not adapter_only:
        merge_lora(network.encoder.backbone)
    merged = _sample_probabilities(network, saved)
    if precision == torch.float32:
        require_close(merged, expected, FLOAT32_TOLERANCE)
    else:
        require_close(merged, expected, HALF_PRECISION_TOLERANCE, HALF_PRECISION_ADVICE)
    with replacing(out) as folder:
        write_export(
            folder,
            network,
            saved.metadata,
            adapter_base_hash=_base_hash(saved) if adapter_only else None,
            base=base,
        )
        del network
        gc.collect()  # two copies of a large encoder may not fit
        runtime = TorchRuntime(read_export(folder, out).build(precision, CPU))
        written = probabilities(runtime, sample_requests(), saved.metadata)
        require_close(written, merged, FLOAT32_TOLERANCE)  # writing rounds nothing, in any dtype
        _store_catalogue(folder, runtime.merged(), saved, stored_encodings(saved.origin, runtime))

    if (difference := largest_difference(written, expected)) > HALF_PRECISION_NOTICE:
        logger.warning("Rounding moved the answers noticeably. %s", HALF_PRECISION_ADVICE)
    return difference


def _export_onnx(saved: SavedModel, out: Path, int8_rows: Sequence[Record]) -> float:
    from jeva.exporting import int8, onnx  # these need the extra

    onnx.check_exportable(saved.config)
    network = saved.build(torch.float32, CPU)
    expected = _sample_probabilities(network, saved)
    merge_lora(network.encoder.backbone)
    require_close(_sample_probabilities(network, saved), expected, FLOAT32_TOLERANCE)
    logger.info("Tracing the model for ONNX.")
    with replacing(out) as folder:
        onnx.write_checked(folder, network, saved.metadata)
        known = stored_encodings(saved.origin, TorchRuntime(network))  # in float32 the two runtimes agree
        if int8_rows:
            known = int8.quantize_export(folder, int8_rows, known)
        _store_catalogue(folder, runtime := onnx.load_runtime(folder), saved, known)
        return largest_difference(probabilities(runtime, sample_requests(), saved.metadata), expected)


def _store_catalogue(folder: Path, runtime: Runtime, saved: SavedModel, known: Encodings) -> None:
    """`runtime` must be the export's own, as it will be loaded."""
    try:
        if catalogue := encode_catalogue(runtime, saved.metadata, known):
            (folder / CATALOGUE).write_bytes(catalogue)
    except JevaError as error:  # as where an option is too long to read without `truncate`
        logger.warning("Its options are not stored with it, so they are encoded after each load: %s", error)


def _int8_rows(
    saved: SavedModel, data: str | Path | Frame | None, reading: Mapping[str, Any]
) -> list[Record]:
    if data is None and saved.metadata.is_router and not saved.metadata.trained_on:
        logger.info("int8 is checked on requests made from the options. --data FILE checks it on real ones.")
        return stand_in_requests(saved.metadata)
    if data is None:
        kept = read_rows(find_run(saved.origin, saved.metadata))
        rows = [*kept.get("validation", ()), *kept.get("earlier validation", ())]
        if questions := saved.metadata.table_schema().questions:  # they may have gained options since
            rows = [Record(row.state, questions) for row in rows]
        found = f"{len(rows)} validation rows of its run are at hand"
    else:
        require_held_out_split(settings := user_data_from(data, reading))
        records = load_requests(saved, settings, need_gold=False, truncate=True).records
        rows = untrained_rows(saved, records, settings.file)
        found = f"{settings.file} has {len(rows)}"
    if len(rows) < FEWEST_INT8_ROWS:
        raise JevaError(
            f"int8 is checked on {FEWEST_INT8_ROWS} or more requests that the model was not trained on, and "
            f"{found}. Give them with --data FILE. They need no labels."
        )
    return rows if len(rows) <= MOST_INT8_ROWS else random.Random(0).sample(rows, MOST_INT8_ROWS)


def _checkpoint_folder(name: str | Path, which: str | int | None) -> str | Path:
    run = Path(name).expanduser()
    if which is not None:
        return checkpoints.named_checkpoint(run, str(which))
    if (newest := checkpoints.newest_checkpoint(run)) and not newest.state.finished:
        raise JevaError(
            f"{run} has not finished: its last whole checkpoint is at step {newest.state.step}. "
            "Resume it, or give --checkpoint a step, a stage or best."
        )
    return name


def _default_dtype(saved: SavedModel) -> str:
    shapes = empty_backbone(load_config(saved.config.encoder, saved.config.revision))
    return "bfloat16" if shapes.num_parameters() >= HALF_PRECISION_FROM else "float32"


def _base_hash(saved: SavedModel) -> str:
    return saved.base_hash or hash_backbone(saved.load_backbone(torch.bfloat16, CPU))


def _sample_probabilities(network: Network, saved: SavedModel) -> np.ndarray:
    return probabilities(TorchRuntime(network), sample_requests(), saved.metadata)
