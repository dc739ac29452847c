"""What words, the second look, anchors and the ordinal loss each add.

Top-1 with 95% intervals. Words and the second look are switched off in the trained `general`, on the test
rows of its own table. The run with no anchors has only 50 steps, so it has had less time to forget than the
whole one, and its second look is fitted on 40 rows a source.
The ordinal loss is tried on MiniLM, with three seeds, on 500 validation rows.
"""

from jeva.training.recipe import load_recipe
from studies import general
from studies.harness.bench import FLAN_T5, MINILM, Bench, Table
from studies.harness.marking import Rows, mark, rate
from studies.harness.rows import percent

RECIPES, MODELS = ["general"], [FLAN_T5, MINILM]
CHOICES = ["Policies", "Seal-Tools, 2,048 tools", "Held-out tools", "CommonsenseQA † ‡", "BANKING77 ‡"]
ANCHORED = ["Policies", "CommonsenseQA † ‡", "RTE † ‡"]
UNGRADED = {"validation": {"rows": 2, "max_options": 4, "calibrate": False}}
SCALES = {
    "model": {"encoder": MINILM, "tuning": "full"},
    "stages": [{"name": "scales", "sources": {"sst5": 3, "emobank": 1}, "steps": 60}],
    "train.batch_size": 32,
    "optimizer": {"encoder_rate": 1e-4},
}


def without_anchors(bench: Bench) -> list[list[str]]:
    (stage,) = load_recipe("general").stages
    unanchored = {f"stages.0.by_source.{name}.anchor_share": 0 for name in stage.by_source}
    graded = {"validation.rows": 40, "validation.false_alarm": None, "validation.at_start": False}
    runs = bench.train("general", unanchored, graded, {"train.max_steps": 50}).run, general.trained(bench).run
    marks = [[mark(bench, run, general.TASKS[name]) for name in ANCHORED] for run in runs]
    return [
        ["Anchors", name, *(rate(one.whole) for one in both)]
        for name, *both in zip(ANCHORED, *marks, strict=True)
    ]


def on_scales(bench: Bench, ordinal_loss: float) -> str:
    changes = ({"train.ordinal_loss": ordinal_loss, "seed": seed} for seed in range(3))
    runs = (bench.train("general", SCALES, UNGRADED, change).run for change in changes)
    return ", ".join(percent(mark(bench, run, Rows("sst5", 500, "validation")).whole) for run in runs)


def measure(bench: Bench) -> Table:
    marks = {name: mark(bench, general.trained(bench).run, general.TASKS[name]) for name in CHOICES}
    return [
        ["Part", "Task", "Without", "With"],
        *(
            ["Words, in the first pass", name, rate(one.vectors_alone), rate(one.first_pass)]
            for name, one in marks.items()
        ),
        *(["Second look", name, rate(one.first_pass), rate(one.whole)] for name, one in marks.items()),
        *without_anchors(bench),
        ["Ordinal loss", "SST-5", on_scales(bench, 0), on_scales(bench, 1)],
    ]
