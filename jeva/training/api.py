"""Starting or resuming a run."""

import logging
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from jeva.artifacts import run_rows
from jeva.artifacts.checkpoints import Checkpoint, CheckpointState
from jeva.data.formats.contents import FRAME_NAME, Frame
from jeva.data.formats.hub import reading_once
from jeva.errors import JevaError, Stopped
from jeva.model.backbone import load_config
from jeva.model.hardware import describe_hardware, keep_freed_memory, pick_dtype
from jeva.model.kernels import check_kernels, has_delta_layers, kernels_in_use
from jeva.training.bank import OptionBanks
from jeva.training.batches import batcher_for
from jeva.training.costs import Footprint, Meter
from jeva.training.distributed.engine import Engine
from jeva.training.distributed.launch import stop_requests
from jeva.training.distributed.ranks import Ranks, world_size
from jeva.training.distributed.zero import deepspeed_config, import_deepspeed
from jeva.training.loop import Trainer
from jeva.training.mining import mined_from_tensors
from jeva.training.progress.reporting import Reporter, check_tracker
from jeva.training.progress.run_folder import RunFolder
from jeva.training.progress.student_report import print_student_report
from jeva.training.recipe import OWN_DATA_RECIPE, Recipe, load_recipe
from jeva.training.setup.building import build_network
from jeva.training.setup.curriculum import load_hub_tables
from jeva.training.setup.describing import starting_state, training_hashes
from jeva.training.setup.preparation import Setup, prepare
from jeva.training.start import fit_start
from jeva.training.step import StepModule
from jeva.training.watch import reason_to_stop, stop_message

logger = logging.getLogger(__name__)


def train(
    recipe: str | Path | Frame, overrides: Mapping[str, Any] | None = None, *, out: str | Path | None = None
) -> Path:
    """Train a recipe, given by name or path, and return the run's folder. Calling it again resumes.

    `overrides` maps dotted keys to values. A frame may stand for `data.file`, or for the recipe,
    which is then `own-data`. After SIGTERM or Ctrl-C, it saves and raises `Stopped`.
    """
    overrides = dict(overrides or {})
    if not isinstance(recipe, str | os.PathLike):
        recipe, overrides = OWN_DATA_RECIPE, overrides | {"data.file": recipe}
    frame = overrides.get("data.file")
    has_frame = not isinstance(frame, str | os.PathLike | None)
    loaded = load_recipe(os.fspath(recipe), overrides | {"data.file": FRAME_NAME} if has_frame else overrides)
    if has_frame and loaded.data:
        loaded = loaded.model_copy(update={"data": loaded.data.holding(frame)})
    folder = loaded.default_folder() if out is None else Path(out)
    run_recipe(loaded, folder)
    return folder


@contextmanager
def _naming_memory_settings() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise JevaError(
            "The GPU ran out of memory. Lower train.chunk_tokens or train.kept_chunks, and turn on "
            "train.checkpoint_layers if it is off. A run can resume with any of them changed."
        ) from None


@contextmanager
def joined(recipe: Recipe) -> Iterator[Ranks]:
    """This process's place among the ranks of a run."""
    deepspeed = deepspeed_config(recipe, world_size())
    check_tracker(recipe.tracking)
    if deepspeed:
        import_deepspeed(deepspeed)
    ranks = Ranks(
        distributed=deepspeed is not None, timeout=timedelta(minutes=recipe.parallel.timeout_minutes)
    )
    if ranks.is_main:
        zero = f"ZeRO-{deepspeed['zero_optimization']['stage']}" if deepspeed else "no DeepSpeed"
        hardware = describe_hardware(ranks.device, pick_dtype(recipe.train.precision, ranks.device))
        logger.info("%d rank%s on %s; %s.", ranks.count, "s" * (ranks.count > 1), hardware, zero)
    if ranks.device.type == "cpu":
        keep_freed_memory()
    with closing(ranks), _naming_memory_settings():
        yield ranks


def prepare_together(recipe: Recipe, checkpoint: Checkpoint | None, ranks: Ranks) -> Setup:
    """The hub limits how often it is asked, so only each machine's first rank asks it for data."""
    with reading_once() as known:
        known |= ranks.on_each_machine(lambda: load_hub_tables(recipe))
        with ranks.together():
            setup = prepare(recipe, checkpoint)
            config = setup.start.config
            check_kernels(load_config(config.encoder, config.revision), ranks.device, training=True)
    return setup


def run_recipe(recipe: Recipe, out: Path) -> None:
    folder, deadline = RunFolder(out), time.monotonic() + 60 * (recipe.stop.minutes or math.inf)
    with joined(recipe) as ranks, closing(folder):
        checkpoint = ranks.on_main(folder.claim)
        setup = prepare_together(recipe, checkpoint, ranks)
        state = run_steps(setup, checkpoint, folder, ranks, deadline=deadline)
    if not state.finished:
        raise Stopped(f"Stopped and saved after step {state.step}. The same command resumes.")
    if ranks.is_main and (own := setup.curriculum.own):
        print_student_report(out, own.kept["validation"], truncate=recipe.train.truncate)


def run_steps(
    setup: Setup,
    checkpoint: Checkpoint | None,
    folder: RunFolder,
    ranks: Ranks,
    pause_after: int | None = None,
    deadline: float = math.inf,
) -> CheckpointState:
    """Load the weights, and train from the checkpoint until the end or a stop."""
    recipe, deepspeed = setup.recipe, deepspeed_config(setup.recipe, ranks.count)
    zero_stage = deepspeed["zero_optimization"]["stage"] if deepspeed else None
    with ranks.together():
        network, base_hash = build_network(setup, ranks.device, zero_stage)
        dtype = pick_dtype(recipe.train.precision, ranks.device)
        footprint = Footprint(
            network,
            recipe,
            dtype,
            ranks.count,
            deepspeed,
            on_cpu=ranks.device.type == "cpu",
            banked=setup.plan.most_banked,
        )
        meter = Meter(footprint, ranks.device, dtype, ranks.count)
        kept_chunks = footprint.kept_chunks(meter.device)
        if ranks.is_main and (meter.device.is_gpu or has_delta_layers(network.encoder.backbone.config)):
            used = kernels_in_use(network.encoder.backbone.config, ranks.device)
            names = ", ".join(dict.fromkeys(kernel.package for kernel in used)) or "none"
            logger.info(
                "Kernels: %s. Texts are %s, and train.kept_chunks is %d.",
                names,
                network.encoder.layout,
                kept_chunks,
            )
        module = StepModule(
            network,
            recipe.train,
            ranks,
            lockstep=zero_stage == 3,
            kept_chunks=kept_chunks,
            banks=OptionBanks(recipe.mining.max_similarity),
        )
        state = starting_state(setup, checkpoint, folder.path, base_hash)
        is_branch = checkpoint is None and setup.branch is not None
        if checkpoint := checkpoint or setup.branch:
            scalars = {name: torch.tensor([value]) for name, value in state.uncalibrated.items()}
            network.load_trainable(checkpoint.tensors("weights") | scalars, checkpoint.folder)
    if any(other != (state.data, base_hash) for other in ranks.gather((state.data, base_hash))):
        raise ranks.fail("The ranks read different data or base weights. Give every machine the same copies.")
    if setup.fits_start and not checkpoint:
        network.head.load_state_dict(ranks.on_main(lambda: fit_start(module, setup.plan, recipe.train)))
    if state.finished:
        ranks.on_main(lambda: _keep_rows(setup, folder, is_new=False))
        logger.info("%s has already finished its %d steps.", folder.path, state.step)
        return state
    is_resumed = checkpoint and not (is_branch or checkpoint.state.finished)
    if is_resumed and (fault := reason_to_stop(state, recipe.stop)):
        raise ranks.fail(stop_message(state, fault, recipe.train))

    with ExitStack() as cleanup:
        engine = cleanup.enter_context(
            closing(
                Engine(
                    module.train(),
                    network,
                    recipe,
                    ranks,
                    deepspeed,
                    offsets_only=setup.curriculum.offsets_only,
                )
            )
        )
        batcher = batcher_for(network, ranks.index, ranks.count)
        if checkpoint:
            logger.info("Resuming %s after step %d.", folder.path, state.step)
        if checkpoint and state.step:
            engine.warm_up(engine.module(batcher(setup.plan.rows(1, {})[:1])).losses.sum())
            engine.load_moments(checkpoint.tensors("optimizer"), state.step - len(state.skipped))

        reporter = None
        with ranks.together():
            if ranks.is_main:
                if checkpoint and is_branch:
                    folder.copy_log(checkpoint)
                reporter = cleanup.enter_context(
                    Reporter(folder, engine.accelerator, state, setup.plan.schedule.steps)
                )
                _keep_rows(
                    setup,
                    folder,
                    is_new=checkpoint is None or checkpoint.state.data != state.data or is_branch,
                )
        mined = mined_from_tensors(checkpoint.tensors("mined")) if checkpoint else {}
        if checkpoint and "banks.safetensors" in checkpoint.state.sha256:
            module.banks.load(checkpoint.tensors("banks"), ranks.device)
        trainer = Trainer(setup, ranks, module, engine, batcher, meter, folder, reporter, state, mined)
        trainer.run(cleanup.enter_context(stop_requests()), pause_after, deadline)
    if state.finished and not setup.is_rehearsal:
        logger.info("Finished %d steps. The run is in %s.", state.step, folder.path)
    return state


def _keep_rows(setup: Setup, folder: RunFolder, *, is_new: bool) -> None:
    """A run of an earlier release gains them when its command is run again."""
    if is_new or not (folder.path / run_rows.FOLDER).exists():
        run_rows.write_rows(folder.path, setup.curriculum.kept_rows, training_hashes(setup))
