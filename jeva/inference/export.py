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
HALF_PRECISION_TOLERANCE = 0.05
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
    with replacing(out) as folder:
        write_export(
            folder, network, saved.metadata, adapter_base_hash=_base_hash(saved) if adapter_only else None
        )
        del network
        gc.collect()  # two copies of a large encoder may not fit
        difference = float(
            (_sample_probabilities(read_export(folder).build(precision, CPU)) - expected).abs().max()
        )
        if not difference <= (FLOAT32_TOLERANCE if precision == torch.float32 else 1):
            raise JevaError(
                f"The export's answers differ from the run's by {difference:.2g}, so it was not kept."
            )

    if difference > HALF_PRECISION_TOLERANCE:
        logger.warning("Rounding moved the answers noticeably. Try --dtype float32 or --adapter-only.")
    if saved.metadata.calibration is None:
        logger.warning(
            "This checkpoint is uncalibrated, and the export says so. `jeva calibrate` sets its threshold."
        )
    logger.info("Exported to %s. Largest difference from the unmerged model: %.2g.", out, difference)
    return difference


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
    predictor = Predictor(network, truncate=True)
    probabilities = [
        probability
        for _, outputs in predictor(support_records("validation", SAMPLE_ROWS))
        for output in outputs.values()
        for probability in (*output.shares, output.null_probability)
    ]
    return torch.tensor(probabilities, dtype=torch.float64)
