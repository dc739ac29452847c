"""Jeva against Runoff: train both architectures on the same data, and grade them beside the baselines.

    python scripts/experiments/compare.py OUT

It runs the `paper` suite, with a smaller sample for each slow system, and writes one table into OUT.
Every second round is capped at four options, and all systems run in bfloat16 where that is fast.
The same command again resumes, and takes the timings afresh.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import jeva
from jeva.evaluation.report.summary import Column, columns, render_tables
from jeva.writing import Ledger

LM = "lm:google/flan-t5-base"
ENTAILMENT = "entailment:cross-encoder/nli-MiniLM2-L6-H768"
UNTRAINED = "embedding:sentence-transformers/all-MiniLM-L6-v2"
FEW_TOOLS, MOST_TOOLS = 128, "2048 options"


class Sample(NamedTuple):
    """Questions from each set. A smaller sample is the start of a larger one."""

    banking20: int = 300
    none: int = 300
    few_tools: int = 300
    many_tools: int = 300
    labels: int = 300


# A language model's letters end before 32 options, so it meets the tools only under Runoff.
SYSTEMS = {
    "flan-t5-base, listwise": (LM, Sample(few_tools=0, many_tools=0, labels=100)),
    "flan-t5-base, cyclic": (f"cyclic:{LM}", Sample(20, 0, 0, 0, 20)),
    "flan-t5-base, Runoff": (f"runoff:{LM}", Sample(100, 60, 10, 1, 40)),
    "Joint, listwise": ("jeva:{joint}", Sample(many_tools=40)),
    "Joint, Runoff": ("runoff:jeva:{joint}", Sample(few_tools=100, many_tools=30, labels=100)),
    "Entailment": (ENTAILMENT, Sample(few_tools=20, many_tools=0, labels=100)),
    "Untrained encoder": (UNTRAINED, Sample()),
    "Jeva": ("jeva:{decoupled}", Sample()),
    "Jeva, then flan-t5-base": (f"shortlist:{LM}", Sample(300, 100, 40, 20, 40)),
    "Jeva, then joint": ("shortlist:jeva:{joint}", Sample()),
}


def grade(name: str, runs: dict[str, Path], out: Path) -> list[Column]:
    spec, sample = SYSTEMS[name]
    found = []
    for field, rows in sample._asdict().items():
        if not rows:
            continue
        results = jeva.evaluate(
            "paper",
            out=out,
            baselines=[spec.format(**runs)],
            names=[name],
            only=["tools" if field.endswith("tools") else field],
            limit=rows,
            timed={"banking20": 5, "many_tools": 1}.get(field, 0),
            option_budget=FEW_TOOLS if field == "few_tools" else None,
            shortlister=str(runs["decoupled"]),
            max_candidates=4,
            dtype="auto",
            truncate=True,
            show=False,
        )
        (experiment,) = results.experiments
        if not experiment.ran:
            raise SystemExit(" ".join(experiment.notes))
        if field.endswith("tools"):
            sizes = [size for size, _ in experiment.headline]
            few = [size for size in sizes if int(size.split()[0]) <= FEW_TOOLS]
            kept = few if field == "few_tools" else [size for size in sizes if size not in few]
            experiment.headline = [(size, "accuracy") for size in kept]
            experiment.headline += [(MOST_TOOLS, "latency_ms")] * (MOST_TOOLS in kept)
        found += columns(results)
    return found


def side_by_side(found: list[Column]) -> list[Column]:
    table: dict[str, Column] = {}
    for column in found:
        so_far = table.get(column.title, column)
        table[column.title] = column._replace(
            by_system={**so_far.by_system, **column.by_system},
            incomplete={*so_far.incomplete, *column.incomplete},
            trained={*so_far.trained, *column.trained},
        )
    return list(table.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    runs = {
        architecture: jeva.train("comparison", {"model.architecture": architecture}, out=out / architecture)
        for architecture in ("decoupled", "joint")
    }
    found = [column for name in SYSTEMS for column in grade(name, runs, out / "answers")]
    for name, text in render_tables(list(SYSTEMS), side_by_side(found)).items():
        Ledger(out, "results").write_text(name, text)
    print((out / "table.md").read_text("utf-8"))
