"""Exporting: merge, write, load again, and compare with the unmerged model before anything is kept."""

import gc
import logging
from pathlib import Path

import torch

from jeva.artifacts import checkpoints
from jeva.artifacts.exports import check_destination, read_export, replacing, write_export
from jeva.artifacts.opening import open_model
from jeva.artifacts.saved import SavedModel
from jeva.data.synthetic.support import support_records
from jeva.decisions import Record
from jeva.errors import JevaError
from jeva.inference.predictor import Predictor
from jeva.model.backbone import empty_backbone, hash_backbone, load_config
from jeva.model.hardware import pick_dtype
from jeva.model.lora import merge_lora
from jeva.model.network import Network

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")
SAMPLE_ROWS = 4
FLOAT32_TOLERANCE = 1e-3  # a hundred times rounding error; past it, something is broken
HALF_PRECISION_NOTICE = 0.05
HALF_PRECISION_TOLERANCE = 0.2  # rounding alone has moved a model of the true 4B size by 0.06
HALF_PRECISION_FROM = 1_000_000_000  # parameters


def export(
    run: str | Path,
    out: str | Path,
    *,
    checkpoint: str | int | None = None,
    dtype: str | None = None,
    adapter_only: bool = False,
    overwrite: bool = False,
) -> float:
    """Export a run's last checkpoint, its "best", or the one at a step.

    Returns the largest difference between the export's probabilities and the unmerged model's.
    """
    out = Path(out)
    check_destination(out, overwrite)
    saved = open_model(run if checkpoint is None else _checkpoint_folder(Path(run), str(checkpoint)))
    if adapter_only and (saved.config.tuning != "lora" or Path(saved.config.encoder).is_dir()):
        raise JevaError("An adapter-only export needs a LoRA run whose base model has a hub id.")
    precision = pick_dtype(dtype or _default_dtype(saved), CPU)

    network = saved.build(precision, CPU)
    expected = _sample_probabilities(network)
    if not adapter_only:
        merge_lora(network.encoder.backbone)
    merged = _sample_probabilities(network)
    _require_close(
        merged, expected, FLOAT32_TOLERANCE if precision == torch.float32 else HALF_PRECISION_TOLERANCE
    )
    with replacing(out) as folder:
        write_export(
            folder, network, saved.metadata, adapter_base_hash=_base_hash(saved) if adapter_only else None
        )
        del network
        gc.collect()  # two copies of a large encoder may not fit
        written = _sample_probabilities(read_export(folder).build(precision, CPU))
        _require_close(written, merged, FLOAT32_TOLERANCE)  # writing rounds nothing, in any dtype

    difference = float((written - expected).abs().max())
    if difference > HALF_PRECISION_NOTICE:
        logger.warning("Rounding moved the answers noticeably. Try --dtype float32 or --adapter-only.")
    if saved.metadata.calibration is None:
        logger.warning(
            "This checkpoint is uncalibrated, and the export says so. `jeva calibrate` sets its threshold."
        )
    logger.info("Exported to %s. Largest difference from the unmerged model: %.2g.", out, difference)
    return difference


def _require_close(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    if not (difference := float((found - expected).abs().max())) <= tolerance:
        advice = " Try --dtype float32 or --adapter-only." if tolerance > FLOAT32_TOLERANCE else ""
        raise JevaError(
            f"The export's answers differ from the run's by {difference:.2g}, so it was not kept.{advice}"
        )


def _checkpoint_folder(run: Path, which: str) -> Path:
    newest = checkpoints.newest_checkpoint(run)
    step = checkpoints.best_step(newest.state.validations) if which == "best" and newest else None
    if which.isdecimal():
        step = int(which)
    if step is None or not checkpoints.checkpoint_folder(run, step).is_dir():
        steps = ", ".join(str(checkpoints.step_of(folder)) for folder in checkpoints.checkpoint_folders(run))
        raise JevaError(f"{run} has no checkpoint {which!r}. It has the steps: {steps or 'none'}.")
    return checkpoints.checkpoint_folder(run, step)


def _default_dtype(saved: SavedModel) -> str:
    shapes = empty_backbone(load_config(saved.config.encoder, saved.config.revision))
    return "bfloat16" if shapes.num_parameters() >= HALF_PRECISION_FROM else "float32"


def _base_hash(saved: SavedModel) -> str:
    return saved.base_hash or hash_backbone(saved.load_backbone(torch.bfloat16, CPU))


def _sample_probabilities(network: Network) -> torch.Tensor:
    # Without their wording, because a question is never cut and may not fit a short limit.
    samples = support_records("validation", SAMPLE_ROWS)
    questions = {
        name: one.model_copy(update={"instructions": None}) for name, one in samples[0].questions.items()
    }
    predictor = Predictor(network, truncate=True)
    probabilities = [
        probability
        for _, outputs in predictor(Record(sample.state, questions) for sample in samples)
        for output in outputs.values()
        for probability in (*output.shares, output.null_probability)
    ]
    return torch.tensor(probabilities, dtype=torch.float64)
