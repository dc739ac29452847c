"""The tables of a dry run."""

from collections import Counter
from collections.abc import Sequence

from jeva.data.sampling import BatchPlan
from jeva.data.schedule import Span
from jeva.model.config import ModelConfig
from jeva.model.network import Network
from jeva.terminal import print_table
from jeva.training.costs import GIB, Device, Footprint
from jeva.training.planning.forecast import SAMPLED_STEPS, StageSample
from jeva.training.recipe import Recipe


def print_stages(spans: Sequence[Span], recipe: Recipe, config: ModelConfig) -> None:
    batch_size = recipe.train.batch_size
    title = f"{config.encoder}: {spans[-1].end:,} steps of {batch_size:,} questions, seed {recipe.seed}"
    title += ", unless validation ends it after an earlier round" * recipe.has_rounds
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
    ]
    print_table(title, [*header, "sources"], (_describe_stage(span, config, batch_size) for span in spans))


def _describe_stage(span: Span, config: ModelConfig, batch_size: int) -> list[str]:
    stage = span.stage
    limits = (
        stage.max_state_tokens or config.max_state_tokens,
        stage.max_option_tokens or config.max_option_tokens,
    )
    sources = ", ".join(
        f"{name} {weight / sum(stage.sources.values()):.0%}" for name, weight in stage.sources.items()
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
        sources,
    ]


def print_parameters(footprint: Footprint, config: ModelConfig) -> None:
    encoder = "encoder, trained" if config.tuning == "full" else "encoder, frozen"
    counts = {encoder: footprint.base, "LoRA": footprint.lora, "projections and head": footprint.head}
    print_table(
        "Parameters", ["part", "count"], ([name, f"{count:,}"] for name, count in counts.items() if count)
    )


def print_passes(plan: BatchPlan) -> None:
    schedule = plan.schedule
    read: list[Counter[str]] = [
        schedule.read_before(span.end + 1) - schedule.read_before(span.start + 1) for span in schedule.spans
    ]
    read.append(schedule.read_before(schedule.steps + 1))
    rows = (
        [
            task.name,
            f"{len(task):,}",
            *(f"{part[name] / len(task):.2f}" if part[name] else "" for part in read),
        ]
        for name, task in plan.tasks.items()
    )
    header = ["source", "questions", *(span.stage.name for span in schedule.spans), "total"]
    print_table("Passes over each source", header, rows)


def print_costs(
    samples: Sequence[StageSample],
    footprint: Footprint,
    kept_tokens: int,
    memory: dict[str, float],
    device: Device,
    utilisation: float,
    network: Network,
) -> None:
    fixed = sum(memory.values()) - memory["activations"]
    hours = [sample.hours(footprint, kept_tokens, device, utilisation) for sample in samples]
    rows = [
        [
            sample.span.stage.name,
            f"{sample.tokens:,.0f}",
            f"{sample.padding:.0%}",
            f"{(fixed + sample.activations(footprint, kept_tokens)) / GIB:.1f}",
            f"{stage_hours:.2f}",
        ]
        for sample, stage_hours in zip(samples, hours, strict=True)
    ]
    rows.append(["total", f"{sum(sample.tokens for sample in samples):,.0f}", "", "", f"{sum(hours):.2f}"])
    rate = f"{utilisation:.0%} of {device.peak_flops / 1e12:.3g} TFLOP/s"
    title = f"From up to {SAMPLED_STEPS} steps a stage, at {rate}"
    header = ["stage", "tokens", "padding", "peak GiB", "GPU-hours" if device.is_gpu else "rank-hours"]
    print_table(title, header, rows)
    print("The hours are summed over the ranks, and leave out loading, mining, validation and saving.")
    if network.settings.tuning == "frozen":
        print("A frozen encoder reads a repeated text only once, so the tokens and hours are upper bounds.")


def print_estimate(
    samples: Sequence[StageSample], footprint: Footprint, kept_tokens: int, device: Device, utilisation: float
) -> None:
    costs = {
        sample.span.stage.name: (sample.tokens, sample.hours(footprint, kept_tokens, device, utilisation))
        for sample in samples
    }
    costs["total"] = sum(tokens for tokens, _ in costs.values()), sum(hours for _, hours in costs.values())
    print_table(
        f"An ESTIMATE from the sources' stored lengths, at {utilisation:.0%} of "
        f"{device.peak_flops / 1e12:.3g} TFLOP/s",
        ["stage", "tokens", "GPU-hours" if device.is_gpu else "rank-hours"],
        ([name, f"{tokens / 1e6:,.1f}M", f"{hours:.2f}"] for name, (tokens, hours) in costs.items()),
    )
