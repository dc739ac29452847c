"""The 4B recipe's GPU time on 8 H100s, with and without each saving, from the real planner.

    JEVA_DATA_DIR=... python scripts/estimate_4b.py

It needs no GPU and no Qwen files: SmolLM2's tokenizer counts the tokens. The recipe's largest sources are
replaced by stand-ins, whose lengths are assumptions. Every estimate is of the same questions.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoTokenizer

from jeva.model.chunks import Layout
from jeva.model.random_models import QWEN_4B, random_config
from jeva.model.tokens import TextTokenizer
from jeva.terminal import print_table
from jeva.training.costs.devices import GPUS
from jeva.training.costs.footprint import Footprint
from jeva.training.costs.forecast import StageSample, sample_stages
from jeva.training.distributed.zero import deepspeed_config
from jeva.training.setup.preparation import empty_network, prepare
from jeva.training.setup.recipe import Recipe
from jeva.training.setup.recipe_files import load_recipe

RANKS, GPU, UTILISATION = 8, GPUS["h100"], 0.4
TOKENIZER = "HuggingFaceTB/SmolLM2-135M"
WORDS = [
    "the",
    "of",
    "and",
    "to",
    "in",
    "is",
    "that",
    "for",
    "it",
    "with",
    "as",
    "on",
    "be",
    "at",
    "by",
    "this",
    "from",
    "or",
    "an",
]  # a token each
SMALLER = {"natural-instructions": "natural-instructions-small", "mnli": "snli"}


class Assumed(NamedTuple):
    """Median tokens, and sizes."""

    state: int
    option: int
    options: int
    own_options: bool = False  # whether each question has its own


ASSUMED = {
    "toolret-train": Assumed(state=60, option=150, options=40_000),
    "mind2web": Assumed(state=100, option=25, options=400, own_options=True),
    "mldr-train": Assumed(state=20, option=3300, options=2_000),
}


def write_stand_in(folder: Path, name: str) -> Path:
    rng, assumed = np.random.default_rng(0), ASSUMED[name]

    def texts(median: int, count: int) -> list[str]:
        return [
            " ".join(rng.choice(WORDS, int(size) + 5))
            for size in rng.lognormal(np.log(median - 5), 0.5, count)
        ]

    def rows(count: int, options: int) -> Iterator[dict[str, Any]]:
        for query in texts(assumed.state, count):
            if assumed.own_options:
                criteria = dict(zip(map(str, range(options)), texts(assumed.option, options), strict=True))
                question = {
                    "type": "choice",
                    "instructions": "Which?",
                    "criteria": criteria,
                    "allow_null": True,
                }
                yield {"state": query, "questions": {"q": question}, "gold": {"q": {"label": "0"}}}
            else:
                right, *wrong = texts(assumed.option, options // count)
                yield {"query": query, "positive": right, "negative": wrong}

    for split, count, options in [("train", 500, assumed.options), ("validation", 4, 8)]:
        (folder / f"{name}-{split}.jsonl").write_text("\n".join(map(json.dumps, rows(count, options))))
    source = {"path": ".", "splits": {split: f"{name}-{split}.jsonl" for split in ("train", "validation")}}
    triplets = {"converter": "triplets", "settings": {"wordings": ["Which one fits this request?"]}}
    (path := folder / f"{name}.yaml").write_text(
        json.dumps(source | ({"converter": "records"} if assumed.own_options else triplets))
    )
    return path


def with_stand_ins(folder: Path) -> Recipe:
    replaced = SMALLER | {name: str(write_stand_in(folder, name)) for name in ASSUMED}
    stages = [stage.model_dump(exclude_unset=True) for stage in load_recipe("jeva-4b").stages]
    for stage in stages:
        sources = stage["sources"]
        for name in replaced.keys() & sources.keys():
            sources[replaced[name]] = sources.get(replaced[name], 0) + sources.pop(name)
    return load_recipe("jeva-4b", {"model.encoder": QWEN_4B, "stages": stages, "validation.sources": []})


def main(folder: Path) -> None:
    recipe = with_stand_ins(folder)
    setup = prepare(recipe)
    network = empty_network(setup.start, recipe.train, torch.device("cuda"))
    network.tokenize = TextTokenizer(
        AutoTokenizer.from_pretrained(TOKENIZER), random_config(QWEN_4B), setup.start.config
    )
    footprint = Footprint(network, recipe, torch.bfloat16, RANKS, deepspeed_config(recipe, RANKS))
    unlimited = recipe.model_copy(
        update={"stages": [stage.model_copy(update={"by_source": {}}) for stage in recipe.stages]}
    )

    def sampled(layout: Layout, chosen: Recipe) -> list[StageSample]:
        network.encoder.layout = layout
        plan = replace(setup.plan, schedule=setup.curriculum.plan(chosen, setup.plan.templates).schedule)
        return sample_stages(plan, chosen, network, RANKS)

    def hours(samples: list[StageSample], kept_chunks: int) -> list[float]:
        kept_tokens = kept_chunks * recipe.train.chunk_tokens
        return [sample.hours(footprint, kept_tokens, GPU, UTILISATION) for sample in samples]

    def hours_recomputing_all_or_nothing(sample: StageSample) -> float:
        def seconds(chunks: Any) -> float:
            overflows = sum(chunk.tokens for chunk in chunks) > 8 * recipe.train.chunk_tokens
            return footprint.seconds(chunks, len(chunks) * overflows, GPU, UTILISATION)

        steps = [RANKS * max(seconds(load.chunks) for load in loads) for loads in sample.steps.values()]
        return sample.span.length * float(np.mean(steps)) / 3600

    auto, plain = footprint.kept_chunks(GPU), sampled("padded", unlimited)
    variants = {"no savings": (plain, list(map(hours_recomputing_all_or_nothing, plain)))}
    for name, samples in {
        "packed, MLDR not limited": sampled("packed", unlimited),
        "the recipe, padded": sampled("bucketed", recipe),
        "the recipe, packed": sampled("packed", recipe),
    }.items():
        variants[name] = samples, hours(samples, auto)

    rows = []
    for name, (samples, by_stage) in variants.items():
        shapes = max(
            len(
                {
                    (len(c.rows), c.width)
                    for s in samples
                    for loads in s.steps.values()
                    for c in loads[rank].chunks
                }
            )
            for rank in range(RANKS)
        )
        rows.append(
            [
                name,
                f"{sum(sample.tokens for sample in samples) / 1e6:,.0f}M",
                " ".join(f"{sample.padding:.0%}" for sample in samples),
                "" if "packed" in name else shapes,
                " ".join(f"{value:.1f}" for value in by_stage),
                f"{sum(by_stage):.1f}",
                f"{sum(by_stage) / sum(variants['no savings'][1]):.2f}",
            ]
        )
    header = ["", "tokens", "padding by stage", "shapes a rank", "hours by stage", "GPU-hours", "ratio"]
    print_table(f"{RANKS} H100s at {UTILISATION:.0%} of their peak; `auto` keeps {auto} chunks", header, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
