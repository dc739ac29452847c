"""What happens when classes are added: to the old ones' accuracy, and to a calibrated none rate.

    python scripts/experiments/check_adding_classes.py continuing OUT
    python scripts/experiments/check_adding_classes.py false-alarms OUT

The same command again resumes.
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas

import jeva
from jeva.config import read_yaml
from jeva.data.sources import load_source
from jeva.terminal import print_table

NONE = "none"
RATE = 0.05


def table(source: str, split: str) -> pandas.DataFrame:
    rows = load_source(source).records(split)
    return pandas.DataFrame(
        {"text": row.state, "label": (gold.labels or [NONE])[0]} for row in rows for gold in row.gold.values()
    )


def some_labels(rows: pandas.DataFrame, count: int, seed: int = 0) -> list[str]:
    return np.random.default_rng(seed).permutation(sorted(set(rows.label) - {NONE}))[:count].tolist()


def trained(rows: pandas.DataFrame, run: Path, **overrides: object) -> Path:
    """The export."""
    if not (model := run.with_name(f"{run.name}-model")).exists():
        jeva.export(jeva.train(rows, overrides, out=run), model)
    return model


def continuing(out: Path, split: str) -> None:
    """BANKING77: 60 intents, and then a file of only the other 17."""
    train, test = table("banking77", "train"), table("banking77", split)
    new = some_labels(train, 17)
    first = trained(train[~train.label.isin(new)], out / "60-intents")
    with tempfile.TemporaryDirectory() as elsewhere, patch.dict(os.environ, XDG_STATE_HOME=elsewhere):
        held = trained(train[train.label.isin(new)], out / "held", start_from=str(first))
    models = {
        "untrained encoder": trained(train, out / "untrained", **{"train.max_steps": 0}),
        "60 intents": first,
        "continued, with only the export": held,
        "continued, with the run": trained(
            train[train.label.isin(new)], out / "replayed", start_from=str(first)
        ),
        "all 77 at once": trained(train, out / "77-intents"),
    }
    rows, is_new = [], test.label.isin(new).to_numpy()
    for name, folder in models.items():
        answers = [one.answers["label"] for one in jeva.Jeva.from_pretrained(folder).predict(list(test.text))]
        top = np.array([max(one.probabilities, key=one.probabilities.get) for one in answers]) == test.label
        chosen = np.array([one.choice for one in answers]) == test.label
        rows.append(
            [name, *(f"{right[part].mean():.1%}" for right in (top, chosen) for part in (~is_new, is_new))]
        )
    print_table(f"BANKING77, {split}", ["", "old", "new", "old, with none", "new, with none"], rows)


def none_rates(model: jeva.Jeva, rows: pandas.DataFrame, sets: list[dict[str, str | None]]) -> list[str]:
    """On rows whose answer is in the set, and on out-of-scope rows."""
    alarms, catches = [], []
    for options in sets:
        questions = {"q": jeva.Choice(criteria=options, allow_null=True)}
        outside = rows[rows.label == NONE].iloc[:: len(sets)]
        for found, part in ((alarms, rows[rows.label.isin(options)]), (catches, outside)):
            responses = model.predict({"state": text, "questions": questions} for text in part.text)
            found += [response.answers["q"].choice is None for response in responses]
    return [f"{len(alarms):,}", f"{np.mean(alarms):.1%}", f"{np.mean(catches):.1%}"]


def false_alarms(out: Path, split: str) -> None:
    """CLINC: a router of 120 intents, calibrated on the validation split."""
    train, validation, test = (table("clinc150", name) for name in ("train", "validation", split))
    new = some_labels(train, 30)
    model = trained(train[~train.label.isin(new)], out / "120-intents", **{"data.none_label": NONE})
    router, small = out / "router", out / "int8"
    jeva.calibrate(
        model, validation[~validation.label.isin(new)], false_alarm=RATE, out=router, overwrite=True
    )
    jeva.export(router, small, format="onnx", int8=True, overwrite=True)

    own = dict.fromkeys(sorted(set(train.label) - {NONE, *new}))
    reworded, shuffled = (
        read_yaml(Path(__file__).with_name("clinc_reworded.yaml")),
        some_labels(train, 150, 1),
    )
    shuffled = [label for label in shuffled if label in own]
    cases = {
        "all 120 options": (router, [own]),
        "16 of them, 7 sets": (router, [dict.fromkeys(shuffled[at : at + 16]) for at in range(0, 112, 16)]),
        "all 120, in int8": (small, [own]),
        "30 of 150 new": (router, [own | dict.fromkeys(new)]),
        "24 of 120 reworded": (router, [own | {label: reworded[label] for label in shuffled[:24]}]),
        "all 120 reworded": (router, [{label: reworded[label] for label in own}]),
    }
    rows = (
        [name, *none_rates(jeva.Jeva.from_pretrained(folder), test, sets)]
        for name, (folder, sets) in cases.items()
    )
    print_table(f"CLINC, {split}", ["", "answerable rows", "false alarms", "out of scope caught"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["continuing", "false-alarms"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    (continuing if arguments.check == "continuing" else false_alarms)(arguments.out, arguments.split)
