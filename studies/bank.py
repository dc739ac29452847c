"""What an option bank saves, and whether accuracy holds.

One epoch of the `tools` recipe, with two seeds. Top-1 is on the test split of the held-out tools, among all
of them, where a 95% interval is about 3 points each way. A rate is from the CPU time that a run takes beyond
one of no steps, so it includes filling and searching the bank.
"""

from typing import Any

from jeva.artifacts.opening import open_model
from jeva.training.recipe import load_recipe
from studies.harness.bench import MINILM, UNTRAINED, Bench, Table, Trained
from studies.harness.marking import Rows, majority, mark
from studies.harness.rows import percent

RECIPES, MODELS = ["tools"], [MINILM]
HELD_OUT, SEEDS = Rows("tool-pool-unseen"), (0, 1)
ONE_EPOCH = {"stages.0.epochs": 1, "validation": {"rows": 2, "max_options": 4, "calibrate": False}}
WAYS = {  # the most options of a row, its mined ones, and the size of the bank
    "256 fresh options": (256, 0, 0),
    "A bank, with mined options": (16, 1, 4096),
    "A bank": (16, 0, 4096),
}


def train(bench: Bench, way: tuple[int, int, int], change: dict[str, Any]) -> Trained:
    most, mined, bank = way
    stage = {"stages.0.options": [2, most], "stages.0.mined_options": mined, "stages.0.bank_size": bank}
    return bench.train("tools", ONE_EPOCH, stage, change)


def measure(bench: Bench) -> Table:
    first = next(iter(WAYS.values()))
    _, idle = (train(bench, first, UNTRAINED | {"seed": seed}) for seed in SEEDS)  # one pays for the imports
    table = [
        ["Training", "Top-1, by seed", "Mean", "Rows a second"],
        ["Majority class", "", majority(HELD_OUT.examples(bench)), ""],
        ["None", "", percent(mark(bench, idle.run, HELD_OUT).whole), ""],
    ]
    for name, way in WAYS.items():
        runs = [train(bench, way, {"seed": seed}) for seed in SEEDS]
        marks = [mark(bench, run, HELD_OUT).whole for run, _ in runs]
        steps = sum(open_model(run).metadata.step or 0 for run, _ in runs)
        rate = steps * load_recipe("tools").train.batch_size / sum(own - idle.seconds for _, own in runs)
        table.append([name, ", ".join(map(percent, marks)), percent([*marks[0], *marks[1]]), f"{rate:.1f}"])
    return table
