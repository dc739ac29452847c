"""Whether step 0 and the second look hold as the language model grows, and whether a decoder then learns.

Top-1 on 100 validation rows a cell, so up to 10 points each way is chance. Every model has `general`'s
settings, a start that is fitted on 24 rows, and no calibration: the two passes count equally. The last row
has 20 steps of 24 questions, none of them a policy.
"""

from studies.harness.bench import FLAN_T5, SMOLLM2, Bench, Table
from studies.harness.marking import Rows, majority, mark
from studies.harness.rows import percent

RECIPES, MODELS = ["general"], [FLAN_T5, SMOLLM2]
DECODER = "HuggingFaceTB/SmolLM2-360M-Instruct"
RUNS = [
    *((model, 0) for model in ("google/flan-t5-small", FLAN_T5, "google/flan-t5-large", DECODER, SMOLLM2)),
    (DECODER, 20),
]
NOULS, POLICIES, INTENTS = (
    Rows(name, 100, "validation") for name in ("everyday-nouls", "policies", "banking77")
)
COLUMNS = {
    "Everyday Nouls": (NOULS, "whole"),
    "Policies, first pass": (POLICIES, "first_pass"),
    "Policies, second look": (POLICIES, "whole"),
    "BANKING77, first pass": (INTENTS._replace(looks=False), "first_pass"),
}
STAGE = {
    "name": "sample",
    "sources": {"banking77": 12, "everyday": 5, "nlupp": 4, "commonsense-qa": 3},
    "options": [16, 24],
    "by_source": {"commonsense-qa": {"second_looks": 1, "anchor_share": 0.8}},
}
SMALL = {
    "stages": [STAGE],
    "train.batch_size": 24,
    "train.start_rows": 24,
    "optimizer": {"encoder_rate": 1e-3, "head_rate": 1e-3},
    "validation": {"rows": 1, "max_options": 2, "calibrate": False},
}


def measure(bench: Bench) -> Table:
    table = [
        ["Model", *COLUMNS],
        ["Majority", *(majority(rows.examples(bench)) for rows, _ in COLUMNS.values())],
    ]
    for model, steps in RUNS:
        run = bench.train("general", SMALL, {"model.encoder": model, "train.max_steps": steps}).run
        cells = (percent(getattr(mark(bench, run, rows), kind)) for rows, kind in COLUMNS.values())
        table.append([model.partition("/")[2] + ", trained" * (steps > 0), *cells])
    return table
