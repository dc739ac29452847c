"""What words, the second look, anchors and the ordinal loss each add.

Top-1 with 95% intervals. Words and the second look are switched off in the trained `general`, on the test
rows of its own table. Anchors are tried in two runs of 50 steps, whose second looks are fitted on 40 rows a
source. The ordinal loss is tried on MiniLM, with three seeds, on 500 validation rows.
"""

from pathlib import Path
from statistics import fmean

from jeva import Jeva
from jeva.data.tasks import Example
from jeva.decisions import Record
from jeva.decisions.gold import right_outcomes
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
    runs = [
        bench.train("general", change, graded, {"train.max_steps": 50}).run for change in (unanchored, {})
    ]
    marks = [[mark(bench, run, general.TASKS[name]) for name in ANCHORED] for run in runs]
    return [
        ["Anchors", name, *(rate(one.whole) for one in both)]
        for name, *both in zip(ANCHORED, *marks, strict=True)
    ]


def level_error(run: Path, examples: list[Example]) -> float:
    responses = Jeva.from_pretrained(run).predict(Record(one.state, {"q": one.question}) for one in examples)
    scores = [response.model_dump()["answers"]["q"]["score"] for response in responses]
    levels = [int(right_outcomes(one.gold, one.question)[0] or 0) for one in examples]
    return fmean(abs(score - level) for score, level in zip(scores, levels, strict=True))


def on_scales(bench: Bench) -> Table:
    rows, tops, errors = Rows("sst5", 500, "validation"), [], []
    for weight in (0, 1):
        changes = ({"train.ordinal_loss": weight, "seed": seed} for seed in range(3))
        runs = [bench.train("general", SCALES, UNGRADED, change).run for change in changes]
        tops.append(", ".join(percent(mark(bench, run, rows).whole) for run in runs))
        errors.append(", ".join(f"{level_error(run, rows.examples(bench)):.2f}" for run in runs))
    return [["Ordinal loss", "SST-5", *tops], ["Ordinal loss", "The same, mean error in levels", *errors]]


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
        *on_scales(bench),
    ]
