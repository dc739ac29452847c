"""Jeva beside a language model that reads the options in one prompt, and beside that model under Runoff.

Percentages of 100 test questions, so up to 10 points each way is chance. ‡ means trained on that source.
A flip is an answer that changes when the options are reordered or relabelled. The time is the median of five
Banking20 requests, and `general` is its merged export. Runoff's second round is capped at three options,
which its paper does not do.
"""

from pathlib import Path

import jeva
from studies import general
from studies.harness.bench import FLAN_T5, MINILM, Bench, Table

RECIPES, MODELS = ["comparison", "general"], [MINILM, FLAN_T5]
COLUMNS = {  # a part, its condition and a metric
    "Banking20": ("banking20", "", "accuracy"),
    "Policies": ("policies", "aligned", "accuracy"),
    "8 unseen tools": ("few-tools", "8 options", "accuracy"),
    "2,048 unseen tools": ("many-tools", "2048 options", "accuracy"),
    "Order flips": ("banking20", "", "flip_rate"),
    "Label flips": ("policies", "misleading", "changed"),
    "CPU ms": ("banking20", "", "latency_ms"),
}


def cells(bench: Bench, system: str) -> list[str]:
    parts = ["banking20", "policies", "few-tools"] + ["many-tools"] * ("lm:" not in system)
    suite = Path(__file__).with_suffix(".yaml")
    results = bench.evaluate(suite, system, only=parts, max_candidates=3, dtype="auto")
    by_part, row = {one.part: one for one in results.experiments}, []
    for part, condition, metric in COLUMNS.values():
        if part not in parts:
            row.append("not run")
            continue
        value = by_part[part].figures[condition][metric][system].value
        mark = " ‡" * (metric == "accuracy" and by_part[part].systems[system].trained == "trained")
        row.append(f"{value if metric == 'latency_ms' else 100 * value:,.0f}{mark}")
    return row


def measure(bench: Bench) -> Table:
    if not (merged := bench.folder / "general, merged").exists():
        jeva.export(general.trained(bench).run, merged, dtype="auto")
    systems = {
        "flan-t5-base, one prompt": f"lm:{bench.model(FLAN_T5)}",
        "flan-t5-base, Runoff": f"runoff:lm:{bench.model(FLAN_T5)}",
        "flan-t5-base, Jeva `general`": f"jeva:{merged}",
        "MiniLM, untrained": f"embedding:{bench.model(MINILM)}",
        "MiniLM, Jeva `comparison`": f"jeva:{bench.train('comparison').run}",
    }
    return [["System", *COLUMNS], *([name, *cells(bench, system)] for name, system in systems.items())]
