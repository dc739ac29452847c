"""The training loop. It is the same for one process, for ZeRO 1 to 3, and for many machines."""

import logging
import math
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from jeva.artifacts.checkpoints import (
    FITTED,
    KEPT,
    CheckpointState,
    Validation,
    checkpoint_folder,
    read_checkpoint,
)
from jeva.calibration.temperatures import Sample
from jeva.data.sampling import Mined, Row
from jeva.data.schedule import Span, generator
from jeva.errors import JevaError
from jeva.inference.predictor import Predictor
from jeva.training.batches import Batch, Batcher
from jeva.training.calibration import calibrate_run
from jeva.training.costs import Meter
from jeva.training.distributed.engine import Engine
from jeva.training.distributed.ranks import Ranks
from jeva.training.label_fit import fitted_weights
from jeva.training.mining import Miner, mined_to_tensors
from jeva.training.own_data.rounds import judge_round
from jeva.training.own_data.tasks import UNSEEN_TASK
from jeva.training.progress.reporting import Reporter, print_stage_table
from jeva.training.progress.run_folder import RunFolder
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.preparation import Setup
from jeva.training.step import StepModule
from jeva.training.validation import (
    OwnAnswerer,
    calibrated_loss,
    note_sampled_options,
    noul_accuracy,
    validate_task,
    warn_if_degenerate,
    warn_if_worse,
)
from jeva.training.watch import note_loss, reason_to_stop, stop_message

logger = logging.getLogger(__name__)

NAMED_ROWS = 5


@dataclass
class Trainer:
    """Runs the steps of a prepared run, and validates and saves on the way."""

    setup: Setup
    ranks: Ranks
    module: StepModule
    engine: Engine
    batcher: Batcher
    meter: Meter
    folder: RunFolder
    reporter: Reporter | None  # on the main rank
    state: CheckpointState
    mined: Mined
    _fault: JevaError | None = field(default=None, init=False)
    _prepared: tuple[list[Row], Batch] | None = field(default=None, init=False)  # for the next step

    def run(self, stop: threading.Event, pause_after: int | None = None, deadline: float = math.inf) -> None:
        recipe, plan, state = self.setup.recipe, self.setup.plan, self.state
        last_step = plan.schedule.steps
        samples: list[Sample] = []
        state.uncalibrated = {}
        if state.step == 0 and not state.validations:
            samples = self._start()

        for step in range(state.step + 1, last_step + 1):
            began, span = time.monotonic(), plan.schedule.span_of(step)
            if step == span.start + 1:
                self.mined |= self._miner.mine(span)
                self.module.banks.vectors = self._miner.fill_banks(span)
            if self._miner.searches_banks_at(step):
                self.mined |= self._miner.search_banks(step, self.module.banks.vectors)

            self._train_step(step, span)
            state.step = step
            validating = step == span.end or step % (recipe.validation.every_steps or math.inf) == 0
            if validating:
                samples = self._validate(span, span.stage.name if step == span.end else f"step {step}")
            if step == span.end and recipe.has_rounds:
                verdict = judge_round(state.validations, teaches_clutter=bool(recipe.train.clutter))
                if verdict.kept_step < step:
                    samples = self._undo_round(span, verdict.kept_step)
                if not verdict.goes_on and step < last_step:
                    logger.info("Validation has stopped gaining, so the run ends at step %d.", step)
                    last_step = step
            if step == span.end and (step == last_step or not recipe.has_rounds):
                self._review_stage(span)
            if (step < last_step or step in state.skipped) and (fault := reason_to_stop(state, recipe.stop)):
                self._give_up(fault)
            is_late = 2 * time.monotonic() - began > deadline  # if the next step is as long as this one
            stopping = self._should_stop(stop.is_set() or is_late) or step == pause_after
            if step < last_step and (stopping or validating or step % recipe.checkpoint.every_steps == 0):
                self._save()
                if stopping:
                    return
            if step == last_step:
                break

        self._finish(samples)

    @cached_property
    def _runtime(self) -> TrainingRuntime:
        return TrainingRuntime(self.module, self.engine.module, self.ranks)

    @cached_property
    def _miner(self) -> Miner:
        return Miner(self.setup.plan, self._runtime, self.batcher, self.setup.recipe.mining)

    def _prepare(self, step: int, span: Span) -> tuple[list[Row], Batch]:
        rows = self.setup.plan.rows(step, self.mined)
        return rows, self.batcher(rows, span.stage)

    def _train_step(self, step: int, span: Span) -> None:
        began, recipe = time.perf_counter(), self.setup.recipe
        rows, batch = self._prepared or self._prepare(step, span)
        questions = recipe.train.batch_size
        lr_factor = span.stage.lr_factor(step - span.start - 1, span.length)
        # Dropout is a function of the step too, so there is no random state to save.
        torch.manual_seed(generator(recipe.seed, "dropout", step, self.ranks.index).integers(2**62))

        # The next batch is made meanwhile, unless it must wait for mining.
        with ThreadPoolExecutor(1) as background:
            waits = step == span.end or self._miner.searches_banks_at(step + 1)
            upcoming = None if waits else background.submit(self._prepare, step + 1, span)
            losses = self.engine.module(batch).losses
            gradient_norm = self.engine.update(losses.sum() / questions, lr_factor)
        self._prepared = upcoming.result() if upcoming else None

        sizes: dict[str, float] = defaultdict(float)
        for row in rows:
            sizes[row.source] += row.weight
        local = dict.fromkeys(sizes, 0.0)
        for row, row_loss in zip(batch.rows, losses.tolist(), strict=True):
            local[row.source] += row_loss
        by_rank = self.ranks.stack([*local.values(), *self.meter.reading(self.module.work)])
        summed, readings = np.split(by_rank, [len(local)], axis=1)
        source_losses = summed.sum(0).tolist()
        if math.isnan(gradient_norm) or not math.isfinite(sum(source_losses)):
            self._note_skipped(step, span, batch.rows, losses, is_applied=not math.isnan(gradient_norm))
            return
        note_loss(self.state, sum(source_losses) / questions, starts_stage=step == span.start + 1)
        seconds = time.perf_counter() - began
        self.state.truncated += batch.truncated
        line = {
            "step": step,
            "stage": span.stage.name,
            "loss": sum(source_losses) / questions,
            "source_loss": {
                name: total / sizes[name] for name, total in zip(sizes, source_losses, strict=True)
            },
            "rate_factor": lr_factor,
            "gradient_norm": gradient_norm,
            "temperatures": self.engine.temperatures(),
            "distinct_options": batch.shard.pool_size,
            "truncated": batch.truncated,
            **self.meter.metrics(readings.tolist(), seconds),
            "rows_per_second": questions / seconds,
        }
        self._report(line)

    def _note_skipped(
        self, step: int, span: Span, rows: list[Row], losses: Tensor, *, is_applied: bool
    ) -> None:
        """Names the rows whose loss is not finite, or all of them if only the gradient is not."""
        tasks = {task.name: task for task in self.setup.plan.tasks.values()}
        mine = [
            (tasks[row.source].place(row.example), math.isfinite(loss))
            for row, loss in zip(rows, losses.tolist(), strict=True)
        ]
        every = [row for part in self.ranks.gather(mine) for row in part]
        places = list(dict.fromkeys([place for place, is_finite in every if not is_finite] or dict(every)))
        if is_applied:
            raise self.ranks.fail(
                f"The loss of {places[0]} is not finite at step {step}, though its gradient is. "
                "Check train.extra_losses."
            )
        self.state.skipped.append(step)
        more = f", and {len(places) - NAMED_ROWS} more in metrics.jsonl" * (len(places) > NAMED_ROWS)
        logger.warning(
            "Step %d is skipped: its gradient is not finite. The rows: %s%s.",
            step,
            "; ".join(places[:NAMED_ROWS]),
            more,
        )
        self._report({"step": step, "stage": span.stage.name, "loss": None, "skipped": places})

    def _give_up(self, fault: str) -> NoReturn:
        if self.state.step < self.setup.plan.schedule.steps and len(self.state.skipped) < self.state.step:
            self._save()
        raise self.ranks.fail(stop_message(self.state, fault, self.setup.recipe.train))

    def _report(self, line: dict[str, Any]) -> None:
        try:
            if self.reporter:
                self.reporter.step(line)
        except JevaError as error:  # the other ranks hear of it in `_should_stop`
            self._fault = error

    def _should_stop(self, is_asked: bool) -> bool:
        """Whether any rank has been asked to. If one could not write its log, all raise instead."""
        stopping, faulty = self.ranks.max([int(is_asked), int(self._fault is not None)])
        if faulty:
            with self.ranks.together():
                if self._fault:
                    raise self._fault
        return stopping > 0

    def _start(self) -> list[Sample]:
        """Step 0. Its fit is saved, because tuning may do no better."""
        setup, samples, schedule = self.setup, list[Sample](), self.setup.plan.schedule
        with self.module.frozen():
            if setup.recipe.validation.at_start or schedule.steps == 0:
                samples = self._validate_start()
            if setup.fitted_options and schedule.steps:
                logger.info("Fitting %d labels on the frozen encoder.", len(setup.fitted_options))
                with self._runtime.evaluating():
                    self.engine.load_weights(fitted_weights(setup, self._runtime, self.engine.weight))
                samples = self._validate(schedule.spans[0], FITTED)
                self._save()
        return samples

    def _undo_round(self, span: Span, kept_step: int) -> list[Sample]:
        logger.info("The last round did worse on validation, so the weights of step %d are kept.", kept_step)
        folder = checkpoint_folder(self.folder.path, kept_step)
        self.engine.load_weights(self.ranks.on_main(lambda: read_checkpoint(folder).tensors("weights")))
        return self._validate(span, KEPT)

    def _validate_start(self) -> list[Sample]:
        setup = self.setup
        own = OwnAnswerer(self._runtime) if setup.fits_start else None
        label = "start" if setup.recipe.start_from else "untrained"
        samples = self._validate(setup.plan.schedule.spans[-1], label, own)
        nouls = noul_accuracy(self.state.validations[-1].tasks)
        if nouls and nouls.shortfall:
            if setup.is_rehearsal:
                raise self.ranks.fail(nouls.shortfall)
            logger.warning("%s", nouls.shortfall)
        elif nouls and nouls.model_guesses:
            logger.warning(
                "The language model by itself gets only %.0f%% of the Nouls. It is too small to answer "
                "them, or its prompt does not suit it: see model.templates in the run's recipe.yaml.",
                100 * nouls.own,
            )
        return samples

    def _validate(self, span: Span, label: str, own: OwnAnswerer | None = None) -> list[Sample]:
        """Every source so far, so that forgetting shows."""
        settings, step, curriculum = self.setup.recipe.validation, self.state.step, self.setup.curriculum
        predictor = Predictor(self._runtime, truncate=True, metadata=self.state.metadata)
        with self._runtime.evaluating():
            trained = {
                task.name: validate_task(task, stage, predictor, settings, own)
                for name, stage in span.source_stages.items()
                for task in curriculum.validation[name]
            }
            untrained = {
                task.name: validate_task(task, span.stage, predictor, settings, own)
                for task in curriculum.untrained
            }
        metrics = {name: result.metrics for name, result in (trained | untrained).items()}
        samples = [sample for result in trained.values() for sample in result.samples]
        judged = [one for name, result in trained.items() if name != UNSEEN_TASK for one in result.samples]
        validation = Validation(
            step=step,
            label=label,
            ends_stage=step > 0 and step == span.end and label != KEPT,
            tasks=metrics,
            loss=calibrated_loss(judged) if self.setup.recipe.has_rounds else None,
        )
        self.state.validations.append(validation)
        with self.ranks.together():
            if self.reporter:
                self.reporter.validation(self.state.validations)
            starts = [one.tasks for one in self.state.validations if one.step == 0]
            if self.reporter and starts and not (self.setup.is_rehearsal or self.setup.recipe.has_rounds):
                warn_if_worse(starts[-1], metrics, can_replay=len(self.setup.recipe.stages) > 1)
        return samples

    def _review_stage(self, span: Span) -> None:
        if not self.reporter or self.setup.is_rehearsal:
            return
        print_stage_table(self.state.validations)
        metrics = self.state.validations[-1].tasks
        for task in (task for name in span.source_stages for task in self.setup.curriculum.validation[name]):
            warn_if_degenerate(task.name, metrics[task.name])
        for name, own in metrics.items():
            note_sampled_options(name, own)

    def _finish(self, samples: list[Sample]) -> None:
        state = self.state
        if own := self.setup.curriculum.offsets_only and self.setup.curriculum.own:
            if own.without_rows:
                logger.info(
                    "Not measured: %d old options with no rows at hand. Their vectors have not changed, but "
                    "a new option can take their requests. `jeva eval` on rows of theirs shows how many.",
                    len(own.without_rows),
                )
        elif self.setup.recipe.validation.calibrate:
            with self._runtime.evaluating():
                calibrate_run(self.setup, state, samples, self._runtime)
        if state.truncated:
            logger.warning("Texts were truncated %d times in training.", state.truncated)
        state.spans = state.spans[: sum(span.end <= state.step for span in self.setup.plan.schedule.spans)]
        state.finished = True
        self._save()

    def _save(self) -> None:
        state, weights = self.state, self.engine.weights()
        just_validated = state.validations and state.validations[-1].step == state.step
        state.metadata.step, state.metadata.validation = (
            state.step,
            state.validations[-1].tasks if just_validated else {},
        )
        moments = self.engine.moments() if state.step else {}
        parts = {"weights": weights, "optimizer": moments, "mined": mined_to_tensors(self.mined)}
        if banks := self.module.banks.vectors:
            parts["banks"] = {source: vectors.cpu() for source, vectors in banks.items()}
        self.ranks.on_main(lambda: self.folder.save(state, parts, self.setup.recipe.checkpoint.keep))
