"""Train `curriculum-small` with each part left out or changed, and grade every run on the same rows.

    python scripts/ablate.py OUT [VARIANT ...] [--steps N]

The rows are validation rows. The same command again resumes.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import jeva
from jeva.artifacts.opening import open_model
from jeva.terminal import print_table
from jeva.training.setup.curriculum import lay_out
from jeva.training.setup.recipe_files import load_recipe

RECIPE = "curriculum-small"
ADDED_SOURCES = ("everyday", "natural-instructions-small")
COLUMNS = {
    "negation": ["negation"],
    "policies": ["policies-wide"],
    "intents": ["banking77", "clinc150"],
    "unseen options": ["massive, unseen options", "toole, unseen options", "seal-tools"],
    "reading": ["arc-easy", "commonsense-qa"],
}

Overrides = dict[str, Any]


def every_stage(change: Callable[[dict[str, Any]], dict[str, Any]]) -> Overrides:
    stages = [stage.model_dump() for stage in load_recipe(RECIPE).stages]
    return {"stages": [stage | change(stage) for stage in stages]}


def without_added_sources(stage: dict[str, Any]) -> dict[str, Any]:
    sources = {name: share for name, share in stage["sources"].items() if name not in ADDED_SOURCES}
    if distil := stage["distil"]:
        distil = distil | {"sources": [name for name in distil["sources"] if name not in ADDED_SOURCES]}
    return {"sources": sources, "distil": distil}


def one_stage() -> Overrides:
    """The five stages' rows and distilled texts, with nothing mined or blended: compare with `no-blend`."""
    recipe = load_recipe(RECIPE)
    spans, rows = lay_out(recipe.stages, recipe.train, {}), Counter[str]()
    for span in spans:
        rows.update({name: share * span.length for name, share in span.mixture.items()})
    distil = recipe.stages[-1].model_dump()["distil"]
    distil["texts"] = round(distil["texts"] * spans[-1].length / spans[-1].end)
    stage = {"name": "mixed", "sources": dict(rows), "steps": spans[-1].end, "options": [2, 16]}
    return {"stages": [stage | {"distil": distil, "max_state_tokens": 160, "max_option_tokens": 160}]}


LORA = {"model.tuning": "lora", "optimizer.encoder_rate": 1e-3}
NO_REPHRASING = {"train.rephrase": False}
NO_BLEND, NO_DISTIL = {"blend": 1}, {"distil": None}
VARIANTS: dict[str, Overrides] = {
    "untrained": {"train.max_steps": 0},
    "shipped": {},
    "paper": LORA
    | NO_REPHRASING
    | every_stage(lambda stage: without_added_sources(stage) | NO_BLEND | NO_DISTIL),
    "one-stage": one_stage(),
    "no-distil": every_stage(lambda _: NO_DISTIL),
    "no-blend": every_stage(lambda _: NO_BLEND),
    "no-rephrasing": NO_REPHRASING,
    "no-added-sources": every_stage(without_added_sources),
}


def grade(variant: str, out: Path, steps: int | None) -> list[str]:
    quiet = {"validation.at_start": False, "validation.calibrate": False, "validation.sources": []}
    quiet |= {"validation.rows": 1, "validation.max_options": 2, "validation.false_alarm": None}
    run = jeva.train(RECIPE, quiet | {"train.max_steps": steps} | VARIANTS[variant], out=out / variant)

    # A run of no steps grades its starting model on sources of its own choice.
    held_out = load_recipe(RECIPE).validation
    names = {name.partition(",")[0] for tasks in COLUMNS.values() for name in tasks} - set(held_out.sources)
    grading = {
        "start_from": str(run),
        "stages": [{"name": "grading", "sources": dict.fromkeys(sorted(names), 1), "steps": 0}],
        "validation.calibrate": False,
        "validation.false_alarm": None,
    }
    figures = open_model(jeva.train(RECIPE, grading, out=out / f"{variant}-graded")).metadata.validation
    means = (fmean(figures[task]["accuracy"] for task in tasks) for tasks in COLUMNS.values())
    return [variant, *(f"{100 * mean:.1f}" for mean in means)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("variants", nargs="*", help=f"all by default: {', '.join(VARIANTS)}")
    parser.add_argument("--steps", type=int, help="shorten every run to this many steps")
    arguments = parser.parse_args()
    if unknown := set(arguments.variants) - set(VARIANTS):
        parser.error(f"{min(unknown)!r} is not one of: {', '.join(VARIANTS)}")
    table = [grade(variant, arguments.out, arguments.steps) for variant in arguments.variants or VARIANTS]
    print_table("Top-1 on validation rows, %", ["", *COLUMNS], table)
