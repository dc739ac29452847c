"""Starting or resuming a run."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from jeva.errors import JevaError, Stopped
from jeva.model.hardware import keep_freed_memory
from jeva.training.batches import Batcher, JointBatcher
from jeva.training.distributed.engine import Engine
from jeva.training.distributed.launch import stop_requests
from jeva.training.distributed.ranks import Ranks, world_size
from jeva.training.distributed.zero import deepspeed_config, import_deepspeed
from jeva.training.loop import Trainer
from jeva.training.mining import mined_from_tensors
from jeva.training.reporting import Reporter, check_tracker
from jeva.training.retention import starting_weights
from jeva.training.run_folder import RunFolder
from jeva.training.setup.preparation import build_network, first_state, prepare
from jeva.training.setup.recipe import Recipe
from jeva.training.setup.recipe_files import load_recipe
from jeva.training.setup.resuming import check_same_run
from jeva.training.step import StepModule

logger = logging.getLogger(__name__)


def train(
    recipe: str | Path, overrides: Mapping[str, Any] | None = None, *, out: str | Path | None = None
) -> Path:
    """Train a recipe, given by name or path, and return the run's folder. Calling it again resumes.

    `overrides` maps dotted keys to values. After SIGTERM or Ctrl-C, it saves and raises `Stopped`.
    """
    loaded = load_recipe(recipe, overrides)
    folder = loaded.default_folder() if out is None else Path(out)
    run_recipe(loaded, folder)
    return folder


@contextmanager
def _naming_memory_settings() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise JevaError(
            "The GPU ran out of memory. Lower train.chunk_tokens or train.kept_chunks, or set "
            "train.checkpoint_layers=true; the run resumes with any of them changed."
        ) from None


def run_recipe(recipe: Recipe, out: Path) -> None:
    deepspeed = deepspeed_config(recipe, world_size())
    zero_stage = deepspeed["zero_optimization"]["stage"] if deepspeed else None
    check_tracker(recipe.tracking)
    if deepspeed:
        import_deepspeed(deepspeed)

    with _naming_memory_settings(), ExitStack() as cleanup:
        ranks, folder = Ranks(distributed=deepspeed is not None), RunFolder(out)
        cleanup.callback(ranks.close)
        if ranks.device.type == "cpu":
            keep_freed_memory()
        cleanup.callback(folder.release)
        checkpoint = ranks.on_main(folder.claim)
        with ranks.together():
            setup = prepare(recipe, checkpoint.state if checkpoint else None)
            network, base_hash = build_network(setup, ranks.device, zero_stage)
            module = StepModule(
                network, recipe.train, ranks, lockstep=zero_stage == 3, distils=recipe.has_teacher
            )
            start = starting_weights(network) if any(stage.blend < 1 for stage in recipe.stages) else {}
            state = first_state(setup, base_hash)
            if checkpoint:
                check_same_run(checkpoint.state, state, out)
                movable = {"recipe": state.recipe, "model": state.model, "tokenizer": state.tokenizer}
                state = checkpoint.state.model_copy(update=movable)
                network.load_trainable(checkpoint.tensors("weights"), checkpoint.folder)
        if any(other != (state.data, base_hash) for other in ranks.gather((state.data, base_hash))):
            raise ranks.fail(
                "The ranks read different data or base weights. Give every machine the same copies."
            )
        if state.finished:
            logger.info("%s has already finished its %d steps.", out, state.step)
            return

        engine = Engine(module.train(), network, recipe, ranks, deepspeed)
        cleanup.callback(engine.close)
        batcher = (JointBatcher if network.settings.is_joint else Batcher)(
            network.tokenize, ranks.index, ranks.count
        )
        if checkpoint:
            logger.info("Resuming %s after step %d.", out, state.step)
            losses = engine.module(batcher(setup.plan.rows(1, {})[:1])).losses
            engine.update(
                losses.sum(), rate_factor=0
            )  # it changes no weight, and makes the optimiser's state
            engine.load_moments(checkpoint.tensors("optimizer"), state.step)

        reporter = None
        with ranks.together():
            if ranks.is_main:
                reporter = cleanup.enter_context(
                    Reporter(folder, engine.accelerator, state, setup.plan.schedule.steps)
                )
        mined = mined_from_tensors(checkpoint.tensors("mined")) if checkpoint else {}
        trainer = Trainer(setup, ranks, module, engine, batcher, folder, reporter, state, mined, start)
        trainer.run(cleanup.enter_context(stop_requests()))

    if not state.finished:
        raise Stopped(f"Stopped and saved after step {state.step}. The same command resumes.")
    logger.info("Finished %d steps. The run is in %s.", state.step, out)
