"""Accuracy against the time of training, beside other ways to learn from a labelled table.

Each learns BANKING77's 10,003 training rows on one thread, and is graded on the 3,080 test rows, where a 95%
interval is 0.9 points each way. All but fastText start from all-MiniLM-L6-v2. Times leave out imports. jeva's
include reading the file, validation, calibration and saving, and it learns from 500 fewer rows.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
import numpy as np
import torch
from matplotlib.figure import Figure
from sentence_transformers import SentenceTransformer

from jeva.model.hardware import pick_dtype
from studies.harness import peers
from studies.harness.bench import MINILM, Bench, Table
from studies.harness.rows import local_file, local_rows, percent, top_answers

RECIPES, MODELS = ["own-data"], [MINILM]
SEEDS = 3


def contenders(bench: Bench) -> dict[tuple[str, str], Callable[..., peers.Answers]]:
    """Those on frozen vectors get the dtype that jeva picks, as sentence-transformers' tuning does."""
    name, dtype = bench.model(MINILM), pick_dtype("auto", torch.device("cpu"))
    frozen = SentenceTransformer(name, model_kwargs={"dtype": dtype})
    setfit, tuned = (partial(one, bench.folder, name) for one in (peers.setfit, peers.sentence_transformers))
    return {
        ("fastText", "25 epochs"): partial(peers.fasttext, bench.folder),
        ("Frozen vectors", "the mean of each class"): partial(peers.cosine_classifier, frozen, steps=0),
        ("Frozen vectors", "a cosine classifier"): partial(peers.cosine_classifier, frozen),
        ("Frozen vectors", "logistic regression"): partial(peers.regression, frozen),
        ("SetFit", "200 steps"): partial(setfit, steps=bench.size(200)),
        ("sentence-transformers", "one epoch"): partial(tuned, steps=bench.size(313)),
    }


def measure(bench: Bench) -> Table:
    file, train = local_file("banking77/train.csv"), local_rows("banking77/train.csv")
    test = bench.sample(local_rows("banking77/test.csv"))
    train = train.sample(300, random_state=0) if bench.is_smoke else train
    table = [["Method", "With", "Top-1", "CPU seconds"]]
    for names, learn in contenders(bench).items():
        answers, seconds = bench.once(names, partial(learn, train, test))
        table.append([*names, percent(answers == test.label), f"{seconds:.1f}"])
    settings: dict[str, list[dict[str, object]]] = {
        "`model.tuning=frozen`": [{"model.tuning": "frozen"}],
        "`train.clutter=0`": [{"train.clutter": 0}],
        f"the defaults, mean of {SEEDS} seeds": [{"seed": seed} if seed else {} for seed in range(SEEDS)],
    }
    for name, changes in settings.items():
        runs, times = zip(*(bench.train(file, change) for change in changes), strict=True)
        right = [top_answers(run, test.text) == test.label for run in runs]
        table.append(["jeva", name, percent(right), f"{np.mean(times):.1f}"])
    return table


def draw(table: Table, path: Path) -> None:
    figure, colours = Figure((9, 4), layout="constrained"), list(dict.fromkeys(row[0] for row in table[1:]))
    axes = figure.add_subplot(xscale="log", xlabel="CPU seconds of training", ylabel="Top-1 on BANKING77, %")
    for (method, setting, accuracy, seconds), marker in zip(table[1:], cycle("os^")):
        label = f"{method}: {setting.strip('`')}"
        axes.plot(float(seconds), float(accuracy), marker, color=f"C{colours.index(method)}", label=label)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "jeva"}):
        figure.savefig(path, metadata={"Date": None})
