"""What a run would do and how much memory it would take, from shapes alone."""

import logging
from typing import Any, NamedTuple

import torch
from accelerate import init_empty_weights
from torch import nn

from jeva.data.schedule import Span
from jeva.model.backbone import empty_backbone, load_config
from jeva.model.config import ModelConfig
from jeva.model.head import DecisionHead
from jeva.model.lora import add_lora
from jeva.model.random_models import QWEN_4B
from jeva.terminal import print_table
from jeva.training.setup.curriculum import lay_out, open_sources
from jeva.training.setup.preparation import prepare, starting_point
from jeva.training.setup.recipe import Recipe

logger = logging.getLogger(__name__)

KNOWN_SHAPES = {"Qwen/Qwen3.5-4B": QWEN_4B}  # so that the 4B plan prints without the hub
RUNTIME_BYTES = 2 * 2**30  # the CUDA context or the CPU's libraries, and the allocator's slack
KEPT_PER_FEATURE = 2.5  # values saved for the backward pass, for each output feature of a linear layer


class Sizes(NamedTuple):
    """Parameter counts and shapes, from which memory is estimated."""

    base: int
    lora: int
    head: int
    layers: int
    width: int
    linear_outputs: int


def count_parameters(config: ModelConfig) -> Sizes:
    shape = load_config(KNOWN_SHAPES.get(config.encoder, config.encoder), config.revision)
    backbone = empty_backbone(shape)
    base = backbone.num_parameters()
    outputs = sum(getattr(module, "out_features", getattr(module, "nf", 0)) for module in backbone.modules())
    if config.tuning == "lora":
        with init_empty_weights():
            add_lora(backbone, config.lora)
    with torch.device("meta"):
        head: nn.Module = DecisionHead(shape.hidden_size, config.head)
    head_size = sum(parameter.numel() for parameter in head.parameters())
    return Sizes(
        base, backbone.num_parameters() - base, head_size, shape.num_hidden_layers, shape.hidden_size, outputs
    )


def estimate_memory(
    recipe: Recipe, config: ModelConfig, sizes: Sizes, ranks: int, deepspeed: dict[str, Any] | None
) -> dict[str, float]:
    """Bytes on one device, for a step that fills its token budget."""
    zero: dict[str, Any] = deepspeed["zero_optimization"] if deepspeed else {"stage": 0}
    stage, settings = zero["stage"], recipe.train
    value_bytes = 4 if settings.precision == "float32" else 2
    trained = 4 * (sizes.head + (sizes.base if config.tuning == "full" else sizes.lora))
    frozen = 0 if config.tuning == "full" else value_bytes * sizes.base
    state_copies = (2 if recipe.optimizer.name == "adamw" else 0) + (stage > 0)  # ZeRO keeps a master copy

    def on_device(part: str, sharded_from: int) -> float:
        return (
            0
            if zero.get(f"offload_{part}", {}).get("device", "none") != "none"
            else 1 / (ranks if stage >= sharded_from else 1)
        )

    chunk, kept = settings.chunk_tokens, settings.chunk_tokens * max(1, settings.kept_chunks)
    whole_token = KEPT_PER_FEATURE * sizes.linear_outputs * value_bytes
    if config.tuning == "frozen":
        activations = chunk * whole_token / sizes.layers
    elif settings.checkpoint_layers:
        activations = kept * sizes.layers * sizes.width * value_bytes + 2 * chunk * whole_token / sizes.layers
    else:
        activations = kept * whole_token
    teacher = frozen + trained - 4 * sizes.head if recipe.has_teacher else 0  # it is never sharded
    return {
        "weights": (frozen + trained) * on_device("param", 3) + teacher,
        "gradients": trained / (ranks if stage >= 2 else 1),
        "optimiser": state_copies * trained * on_device("optimizer", 1),
        "activations": activations,
        "head activations": _head_activations(recipe, config, sizes) / ranks,
        "runtime": RUNTIME_BYTES,
    }


def _head_activations(recipe: Recipe, config: ModelConfig, sizes: Sizes) -> float:
    """The head runs on each draw of each question, against the step's whole pool of options."""
    head, batch_size = config.head, recipe.train.batch_size
    draws = max(stage.draws for stage in recipe.stages)
    pool = max(stage.options[1] * len(stage.sources) for stage in recipe.stages)
    of_state = (head.width or sizes.width) * (2 + head.blocks * (7 + 4 * head.feed_forward_ratio))
    return 4 * batch_size * draws * (of_state + pool * (6 + head.blocks * head.heads))


def print_plan(recipe: Recipe, ranks: int, deepspeed: dict[str, Any] | None) -> None:
    """Data is read only where a stage's length depends on it."""
    if recipe.data is None and all(stage.steps is not None for stage in recipe.stages):
        config, spans = starting_point(recipe).config, lay_out(recipe.stages, recipe.train, {})
        for line in open_sources(recipe)[1]:
            logger.warning("Missing: %s", line)
    else:
        setup = prepare(recipe)
        config, spans = setup.start.config, list(setup.plan.schedule.spans)

    batch_size = recipe.train.batch_size
    title = f"{config.encoder}: {spans[-1].end:,} steps of {batch_size:,} questions, seed {recipe.seed}"
    header = [
        "stage",
        "steps",
        "questions",
        "rate",
        "options",
        "none",
        "draws",
        "replay",
        "state/option tokens",
        "sources",
    ]
    print_table(title, header, (_describe(span, config, batch_size) for span in spans))

    sizes = count_parameters(config)
    encoder = "encoder, trained" if config.tuning == "full" else "encoder, frozen"
    counts = {encoder: sizes.base, "LoRA": sizes.lora, "projections and head": sizes.head}
    print_table(
        "Parameters", ["part", "count"], ([name, f"{count:,}"] for name, count in counts.items() if count)
    )

    memory = estimate_memory(recipe, config, sizes, ranks, deepspeed)
    loading = sizes.base * (4 if config.tuning == "full" or recipe.train.precision == "float32" else 2)
    memory["total"] = max(
        sum(memory.values()), loading + RUNTIME_BYTES
    )  # the encoder is whole until ZeRO-3 shards it
    rows = ([name, f"{size / 2**30:.1f}"] for name, size in memory.items())
    print_table(f"Estimated memory a GPU, with {ranks} in all", ["part", "GiB"], rows)


def _describe(span: Span, config: ModelConfig, batch_size: int) -> list[str]:
    stage = span.stage
    limits = (
        stage.max_state_tokens or config.max_state_tokens,
        stage.max_option_tokens or config.max_option_tokens,
    )
    return [
        stage.name,
        f"{span.length:,}",
        f"{span.length * batch_size:,}",
        f"x{stage.rate_scale:g}",
        "{}-{}".format(*stage.options),
        f"{stage.none_rate:.0%}",
        str(stage.draws),
        f"{stage.replay:.0%}",
        "/".join(str(limit or "max") for limit in limits),
        ", ".join(
            f"{name} {weight / sum(stage.sources.values()):.0%}" for name, weight in stage.sources.items()
        ),
    ]
