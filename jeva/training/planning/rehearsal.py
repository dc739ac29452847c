"""A run in miniature, so that what would fail after hours fails in minutes."""

import gc
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NoReturn

import torch

from jeva.artifacts.checkpoints import Checkpoint
from jeva.data.sampling import BatchPlan, Mined, Row
from jeva.data.schedule import Schedule, Span
from jeva.data.tasks import Task
from jeva.decisions import render_content
from jeva.errors import JevaError, Stopped
from jeva.exporting.api import export
from jeva.terminal import print_table
from jeva.training.api import joined, prepare_together, run_steps
from jeva.training.distributed.launch import handling_stop_signals
from jeva.training.distributed.ranks import Ranks
from jeva.training.planning.forecast import StageSample, sample_stages
from jeva.training.progress.run_folder import METRICS, RunFolder
from jeva.training.recipe import Recipe, StopSettings
from jeva.training.setup.building import empty_network
from jeva.training.setup.describing import starting_state
from jeva.training.setup.preparation import Setup
from jeva.writing import scratch_folder

ORDINARY_STEPS = 3  # a stage, beside its two largest
VALIDATION_ROWS = 32
RATE_SCALES, TRIAL_STEPS = (0.3, 1.0, 3.0), 20


class _Excerpt(Schedule):
    """Some of a schedule's steps, as a run of their own."""

    def __init__(self, whole: Schedule, spans: Sequence[Span], by_stage: Sequence[Sequence[int]]) -> None:
        bounds = pairwise(accumulate(map(len, by_stage), initial=0))
        self.spans = [
            span._replace(start=start, end=end) for span, (start, end) in zip(spans, bounds, strict=True)
        ]
        self.originals, self._whole = [step for steps in by_stage for step in steps], whole

    def examples(self, first_step: int, last_step: int) -> dict[str, list[int]]:
        found: dict[str, list[int]] = defaultdict(list)
        for step in self.originals[first_step - 1 : last_step]:
            for name, indices in self._whole.examples(step, step).items():
                found[name] += indices
        return found


@dataclass(frozen=True, kw_only=True)
class _ExcerptPlan(BatchPlan):
    """Its steps have the rows that they have in the whole run."""

    schedule: _Excerpt
    whole: BatchPlan

    def rows(self, step: int, mined: Mined) -> list[Row]:
        return self.whole.rows(self.schedule.originals[step - 1], mined)


def rehearse(recipe: Recipe, out: Path) -> None:
    """It works in a scratch folder on the same disk as `out`, and leaves nothing behind."""
    with joined(recipe) as ranks:
        checkpoint = ranks.on_main(RunFolder(out).inspect)
        setup = prepare_together(recipe, checkpoint, ranks)
        with ranks.together():
            _check_can_go_on(setup, checkpoint, out)
            network = empty_network(setup.start, recipe.train, ranks.device)
        samples = ranks.on_main(lambda: sample_stages(setup.plan, recipe, network, ranks.count))
        short = _in_miniature(setup, samples)
        with _scratch_folder(out, ranks) as scratch, closing(RunFolder(scratch / "run")) as folder:
            last = short.plan.schedule.steps
            for pause_after in (last - 1, last):
                state = run_steps(short, ranks.on_main(folder.claim), folder, ranks, pause_after)
                if state.step < pause_after:
                    _stop()
                gc.collect()  # two copies of a large encoder may not fit
                torch.cuda.empty_cache()
            ranks.on_main(lambda: export(folder.path, scratch / "model"))
            if ranks.is_main:
                _print_projection(samples, folder.path, ranks.count)
            trials = [_try_rate(setup, samples[0].span, scale, scratch, ranks) for scale in RATE_SCALES]
        if ranks.is_main:
            title = f"{_trial_steps(samples[0].span)} steps of the first stage, at other learning rates"
            print_table(title, ["times the recipe's", "validation loss", "accuracy"], trials)
            print("So few steps show a rate that is too high, and not which one is best.")
            print("The rehearsal passed: it trained and validated every stage, saved, resumed and exported.")


def _stop(*_: int) -> NoReturn:
    raise Stopped("The rehearsal was stopped.")


def _check_can_go_on(setup: Setup, checkpoint: Checkpoint | None, out: Path) -> None:
    if setup.plan.schedule.steps == 0:
        raise JevaError("The recipe has no steps to rehearse.")
    if checkpoint or setup.branch:
        starting_state(setup, checkpoint, out)


def _in_miniature(setup: Setup, samples: Sequence[StageSample]) -> Setup:
    steps = [
        [
            *list(sample.steps)[:ORDINARY_STEPS],
            sample.heaviest_step(),
            _step_with_longest_example(setup.plan, sample.span),
        ]
        for sample in samples
    ]
    at_start = setup.recipe.validation.at_start or setup.fits_start
    return _excerpt(setup, [sample.span for sample in samples], steps, at_start=at_start)


def _trial_steps(span: Span) -> int:
    return min(TRIAL_STEPS, math.ceil(span.length / 10))


def _try_rate(setup: Setup, span: Span, scale: float, scratch: Path, ranks: Ranks) -> list[str]:
    changes = {"rate_scale": scale * span.stage.rate_scale, "warmup": 0.25, "decay": "constant"}
    scaled = span._replace(stage=span.stage.model_copy(update=changes))
    steps = range(span.start + 1, span.start + 1 + _trial_steps(span))
    trial = _excerpt(setup, [scaled], [steps], at_start=False, calibrate=False)
    trial = replace(
        trial, recipe=trial.recipe.model_copy(update={"stop": StopSettings(skipped_steps=len(steps) + 1)})
    )
    gc.collect()
    torch.cuda.empty_cache()
    with closing(RunFolder(scratch / f"rate-{scale}")) as folder:
        state = run_steps(trial, ranks.on_main(folder.claim), folder, ranks)
    if not state.finished:
        _stop()
    tasks = state.validations[-1].tasks.values()
    if state.skipped or any(task["loss"] is None for task in tasks):
        return [f"{scale:g}", "not finite", ""]
    loss, accuracy = (fmean(task[key] or 0 for task in tasks) for key in ("loss", "accuracy"))
    return [f"{scale:g}", f"{loss:.3f}", f"{accuracy:.1%}"]


def _excerpt(
    setup: Setup, spans: Sequence[Span], steps: Sequence[Sequence[int]], **validation: object
) -> Setup:
    plan, recipe = setup.plan, setup.recipe
    validation |= {"rows": min(recipe.validation.rows, VALIDATION_ROWS), "every_steps": None}
    changes = {
        "validation": recipe.validation.model_copy(update=validation),
        "train": recipe.train.model_copy(update={"max_steps": sum(map(len, steps))}),  # no round ends it
        "tracking": recipe.tracking.model_copy(update={"wandb": False}),
        "stop": recipe.stop.model_copy(update={"skipped_steps": 1, "below_start": None}),
    }
    schedule = _Excerpt(plan.schedule, spans, steps)
    short = _ExcerptPlan(
        tasks=plan.tasks,
        schedule=schedule,
        templates=plan.templates,
        seed=plan.seed,
        banked=plan.banked,
        whole=plan,
    )
    return replace(
        setup, recipe=recipe.model_copy(update=changes), plan=short, branch=None, is_rehearsal=True
    )


def _step_with_longest_example(plan: BatchPlan, span: Span) -> int:
    def longest(step: int) -> int:
        examples = plan.schedule.examples(step, step)
        return max(_characters(plan.tasks[name], index) for name in examples for index in examples[name])

    return max(range(span.start + 1, span.end + 1), key=longest)


def _characters(task: Task, index: int) -> int:
    """Of the longest text that is sure to be read: the state with its question, or a right option."""
    state, _, question, gold = task[index]
    right = (len(render_content(question.options.get(label) or label)) for label in gold.labels or ())
    return max([len(render_content(state)) + len(render_content(question.instructions or "")), *right])


@contextmanager
def _scratch_folder(out: Path, ranks: Ranks) -> Iterator[Path]:
    parent = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.is_dir())
    with ExitStack() as cleanup, handling_stop_signals(_stop):
        yield ranks.on_main(lambda: cleanup.enter_context(scratch_folder(parent / "rehearsal")))


def _print_projection(samples: Sequence[StageSample], run: Path, ranks: int) -> None:
    """By the median step, since the first of each shape may wait for a kernel to compile."""
    lines = list(map(json.loads, (run / METRICS).read_text("utf-8").splitlines()))
    rows, total = [], 0.0
    for sample in samples:
        steps = [line for line in lines if line.get("stage") == sample.span.stage.name]
        speed = median(step["tokens_per_second"] for step in steps)
        # A frozen encoder may have met all of a step's texts before.
        seconds = sample.tokens / speed if speed else 0.0
        total += seconds
        utilisation, memory = median(step["utilisation"] for step in steps), steps[-1]["peak_memory_gib"]
        rows.append(
            [sample.span.stage.name, f"{speed:,.0f}", f"{utilisation:.0%}", f"{memory:.1f}", _clock(seconds)]
        )
    header = ["stage", "tokens/s", "utilisation", "peak GiB so far", "projected time"]
    print_table(
        f"Measured on {ranks} rank{'s' * (ranks > 1)}", header, [*rows, ["total", "", "", "", _clock(total)]]
    )
    print("The projection leaves out loading, mining, validation and saving. wandb is not tried.")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
