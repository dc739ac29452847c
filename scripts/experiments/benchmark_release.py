"""Training speed beside another checkout's, on one CPU thread. The two take turns.

    git worktree add ../release d8d8a71
    python scripts/experiments/benchmark_release.py ../release

It needs BANKING77 and a quiet machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import Any

from measuring import step_lines

from jeva.data.sources import load_source
from jeva.decisions import Gold, Noul, Record
from jeva.terminal import print_table

HERE = Path(__file__).parents[2]
TURNS = 2
DECODER = {
    "encoder": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "pooling": "last",
    "head": {"unit_state": False},  # which keeps every version on the paper's start
    "templates": {"state": "Text: {state}\n{question}\nAnswer:", "option": "Text: {option}\nTopic:"},
}


def steps(
    checkout: Path, records: list[Record], model: dict[str, Any], count: int, **train: Any
) -> list[dict]:
    """The lines of `metrics.jsonl`, after a warm-up."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "rows.jsonl").write_text("\n".join(json.dumps(row.to_dict()) for row in records))
        recipe = {
            "model": model,
            "data": {"file": "rows.jsonl"},
            "stages": [{"name": "timed", "sources": {"data": 1}, "steps": count, "options": [16, 16]}],
            "train": train,
            "validation": {"rows": 2, "calibrate": False},
        }
        Path(scratch, "recipe.yaml").write_text(json.dumps(recipe))
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "jeva", "train", "recipe.yaml", "--out", "run"]
        subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
        return list(step_lines(Path(scratch, "run")))[max(1, count // 8) :]


def rows_per_second(lines: list[dict]) -> float:
    return harmonic_mean([line["rows_per_second"] for line in lines])


def useful_fraction(lines: list[dict]) -> float:
    return fmean(line["utilisation"] * (1 - line["padding_share"]) for line in lines)


def main(release: Path) -> None:
    intents = list(load_source("banking77").records("train"))
    texts = [" ".join(str(row.state) for row in intents[at : at + 20]) for at in range(0, 4000, 20)]
    questions = {
        name: Noul(instructions=f"Is it about {name}?") for name in ("cards", "fees", "cash", "PINs", "rates")
    }
    five = [Record(text, questions, {name: Gold(("true",)) for name in questions}) for text in texts]
    one = [Record(text, row.questions, row.gold) for text, row in zip(texts, intents, strict=False)]
    cases = {  # each with the settings that only this checkout has
        "MiniLM, 16 options, rows/s": (rows_per_second, intents, {}, 40, {}, {}),
        "the same, with thin gradients": (rows_per_second, intents, {}, 40, {}, {"thin_gradients": True}),
        "SmolLM2, fraction of the matrix rate": (useful_fraction, one, DECODER, 3, {"batch_size": 5}, {}),
        "SmolLM2, five questions a state, rows/s": (
            rows_per_second,
            five,
            DECODER,
            3,
            {"batch_size": 10},
            {},
        ),
    }
    rows = []
    for name, (measure, records, model, count, shared, own) in cases.items():
        theirs, ours = [], []
        for _ in range(TURNS):
            theirs += steps(release, records, model, count, **shared)
            ours += steps(HERE, records, model, count, **shared, **own)
        rows.append(
            [name, f"{measure(theirs):.2f}", f"{measure(ours):.2f}", f"{measure(ours) / measure(theirs):.2f}"]
        )
    print_table("Training on one thread", ["", "release", "this checkout", "ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path)
    main(parser.parse_args().release)
