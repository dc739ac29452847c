"""What a run would do and cost, and whatever it would refuse. No weights are loaded."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from jeva.artifacts.checkpoints import checkpoint_folders
from jeva.artifacts.saved import SavedModel
from jeva.data.schedule import Span
from jeva.data.sources import check_sources
from jeva.errors import JevaError, raise_problems
from jeva.model import kernels
from jeva.model.backbone import check_weight_files, empty_backbone, load_config
from jeva.model.chunks import Layout
from jeva.model.config import ModelConfig
from jeva.model.hardware import pick_device, pick_dtype
from jeva.model.random_models import QWEN_4B
from jeva.packages import installed
from jeva.terminal import print_table
from jeva.training.costs import (
    GIB,
    GPU_RUNTIME_BYTES,
    GPUS,
    Device,
    Footprint,
    named_gpu,
    own_device,
    peak_memory,
)
from jeva.training.distributed.ranks import Ranks
from jeva.training.distributed.zero import deepspeed_config, import_deepspeed
from jeva.training.planning import tables
from jeva.training.planning.forecast import sample_stages
from jeva.training.planning.stored_lengths import estimate_stages
from jeva.training.progress.reporting import check_tracker
from jeva.training.progress.run_folder import RunFolder
from jeva.training.recipe import Recipe
from jeva.training.setup.building import empty_network
from jeva.training.setup.curriculum import lay_out
from jeva.training.setup.describing import starting_state
from jeva.training.setup.preparation import Setup, prepare, starting_point
from jeva.training.step import StepModule

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
KNOWN_SHAPES = {"Qwen/Qwen3.5-4B": QWEN_4B}  # so that the 4B plan prints without the hub
TOO_LARGE_FOR_A_CPU = 1_000_000_000  # parameters


def dry_run(recipe: Recipe, out: Path, ranks: int, gpu: str | None, utilisation: float) -> None:
    """Print as much as can be worked out, and then raise every problem at once."""
    deepspeed, folder, problems = deepspeed_config(recipe, ranks), RunFolder(out), list[str]()
    setup = _check_inputs(recipe, deepspeed, folder, problems)
    start = setup.start if setup else _stand_in(recipe, problems)
    device = _planned_device(gpu, start.config, recipe, ranks)
    network = empty_network(start, recipe.train, CUDA if device.is_gpu else CPU)
    with _noting(problems):
        StepModule(network, recipe.train, Ranks())  # it imports the extra losses
    dtype = _dtype(recipe, device.is_gpu)
    if device.is_gpu and kernels.has_delta_layers(network.encoder.backbone.config):
        problems += kernels.kernel_faults(device.capability, training=True)
        network.encoder.layout = _kernel_layout(dtype != torch.float32 and start.config.tuning != "full")

    banked = setup.plan.most_banked if setup else None
    footprint = Footprint(network, recipe, dtype, ranks, deepspeed, on_cpu=not device.is_gpu, banked=banked)
    kept_chunks = footprint.kept_chunks(device)
    memory = footprint.full_step(kept_chunks)
    # On a CPU, this process holds what a rank would before its weights: the libraries and the data.
    memory["runtime"] = GPU_RUNTIME_BYTES if device.is_gpu else peak_memory(CPU)
    spans = setup.plan.schedule.spans if setup else _fixed_spans(recipe)
    if spans:
        tables.print_stages(spans, setup.recipe if setup else recipe, start.config if setup else recipe.model)
    tables.print_parameters(footprint, start.config)
    if setup and (samples := sample_stages(setup.plan, recipe, network, ranks)):
        kept_tokens = kept_chunks * recipe.train.chunk_tokens
        tables.print_passes(setup.plan)
        tables.print_costs(samples, footprint, kept_tokens, memory, device, utilisation, network)
        memory["activations"] = max(sample.activations(footprint, kept_tokens) for sample in samples)
    elif not setup:
        with suppress(JevaError):  # a source that cannot be opened is among the problems
            if samples := estimate_stages(spans, recipe, ranks):
                tables.print_estimate(
                    samples, footprint, kept_chunks * recipe.train.chunk_tokens, device, utilisation
                )
    problems += _report_memory(memory, footprint, recipe, device, ranks, kept_chunks, is_sampled=bool(setup))
    if spans:
        with _noting(problems):
            _report_disk(footprint, recipe, spans, folder)
    raise_problems("The run would fail", list(dict.fromkeys(problems)))
    print("\nNothing stands in the way. `--rehearse` tries a few real steps, and measures the time.")


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except JevaError as error:
        heading, *lines = str(error).split("\n  ")
        problems += lines if heading.startswith("The run cannot start") and lines else [str(error)]


def _check_inputs(
    recipe: Recipe, deepspeed: dict[str, Any] | None, folder: RunFolder, problems: list[str]
) -> Setup | None:
    """The checks of a real start, each whatever the others find."""
    checkpoint = setup = None
    with _noting(problems):
        check_tracker(recipe.tracking)
    if deepspeed:
        with _noting(problems):
            import_deepspeed(deepspeed)
    with _noting(problems):
        checkpoint = folder.inspect()
    with _noting(problems):
        setup = prepare(recipe, checkpoint)
        check_weight_files(setup.start.config.encoder, setup.start.config.revision)
        if checkpoint or setup.branch:
            starting_state(setup, checkpoint, folder.path)
        if checkpoint:
            place = "has finished at" if checkpoint.state.finished else "would resume after"
            print(
                f"{folder.path} {place} step {checkpoint.state.step:,}. The estimates are for the whole run."
            )
    if setup is None:  # `prepare` reads no rows while anything is missing, and stops at the first bad file
        faults = (fault for report in check_sources(recipe.splits_read) for fault in report.unreadable)
        problems += [fault for fault in faults if not any(fault in known for known in problems)]
    return setup


def _stand_in(recipe: Recipe, problems: Sequence[str]) -> SavedModel:
    """A model of the right shapes for a run that cannot start, if there is one."""
    try:
        start = starting_point(recipe)
        encoder = KNOWN_SHAPES.get(start.config.encoder, start.config.encoder)
        start = start.with_config(encoder=encoder)
        start.text_tokenizer()
    except JevaError:
        raise_problems("The run would fail", problems)
    return start


def _fixed_spans(recipe: Recipe) -> list[Span]:
    """Without the data, only stages that give their steps have a length."""
    return lay_out(recipe.stages, recipe.train, {}) if all(s.steps is not None for s in recipe.stages) else []


def _dtype(recipe: Recipe, on_gpu: bool) -> torch.dtype:
    return (
        torch.bfloat16
        if on_gpu and recipe.train.precision == "auto"
        else pick_dtype(recipe.train.precision, CPU)
    )


def _planned_device(gpu: str | None, config: ModelConfig, recipe: Recipe, ranks: int) -> Device:
    if gpu and gpu.lower() != "cpu":
        return named_gpu(gpu)
    place = CPU if gpu else pick_device()
    size = empty_backbone(load_config(config.encoder, config.revision)).num_parameters()
    if not gpu and place == CPU and size >= TOO_LARGE_FOR_A_CPU:
        print("This machine has no GPU, so the plan is for an h100. Name another with --gpu.")
        return GPUS["h100"]
    return own_device(place, _dtype(recipe, place != CPU), ranks)


def _kernel_layout(has_narrow_weights: bool) -> Layout:
    if not (installed("fla-core") or installed(kernels.FLA)):
        print(f"{kernels.FLA} is not installed here. The plan assumes that the run will have it.")
    return "packed" if has_narrow_weights else "bucketed"


def _report_memory(
    memory: dict[str, float],
    footprint: Footprint,
    recipe: Recipe,
    device: Device,
    ranks: int,
    kept_chunks: int,
    *,
    is_sampled: bool,
) -> list[str]:
    total = max(sum(memory.values()), footprint.loading() + memory["runtime"])
    rows = {**memory, "total": total, f"{device.name} has": device.memory}
    step = "the heaviest sampled step" if is_sampled else "a step that fills its budgets"
    title = f"Memory of one rank in {ranks}, for {step}, with {kept_chunks} kept chunks"
    print_table(title, ["part", "GiB"], ([name, f"{size / GIB:.1f}"] for name, size in rows.items()))
    if total <= device.memory:
        return []
    if total - memory["activations"] > device.memory:
        advice = "Use more ranks with parallel.zero_stage=3, or parallel.deepspeed=zero3-offload."
    elif not recipe.train.checkpoint_layers:
        advice = "Set train.checkpoint_layers=true."
    elif recipe.train.kept_chunks != "auto" and kept_chunks > 1:
        advice = "Set train.kept_chunks=auto."
    else:
        advice = "Lower train.chunk_tokens, or the stages' max_state_tokens and max_option_tokens."
    if not device.is_gpu:
        advice += " If it will run on a GPU, name that with --gpu."
    return [
        f"It will not fit: a rank needs {total / GIB:.1f} GiB, and has {device.memory / GIB:.1f}. {advice}"
    ]


def _report_disk(footprint: Footprint, recipe: Recipe, spans: Sequence[Span], folder: RunFolder) -> None:
    """The last few, each earlier stage's last, the best, one that is being written, and a file's fit."""
    steps, every = spans[-1].end, recipe.validation.every_steps
    saved = len(spans) + steps // recipe.checkpoint.every_steps + (steps // every if every else 0)
    count = min(saved, recipe.checkpoint.keep + len(spans) + bool(every)) + bool(recipe.data)
    size, free = footprint.checkpoint_bytes(), shutil.disk_usage(folder.nearest_existing()).free
    print(f"\nCheckpoints: up to {count} of {size / GIB:.2f} GiB, so {count * size / GIB:.1f} GiB.")
    if max(1, count - len(checkpoint_folders(folder.path))) * size > free:
        raise JevaError(
            f"{folder.path} has only {free / GIB:.1f} GiB free. Lower checkpoint.keep, or change --out."
        )
