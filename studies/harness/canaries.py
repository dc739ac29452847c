"""A three-step run of each backbone family. Its numbers move when training or answering does."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from pandas import DataFrame

import jeva
from studies.harness.bench import TINY, tiny_model

TOLERANCE = 1e-3  # CPUs round float32 in different orders
TEAMS = ["billing", "delivery", "repairs"]
QUESTIONS = {
    "choice": jeva.Choice(instructions="Which team?", criteria=dict.fromkeys(TEAMS), allow_null=True),
    "score": jeva.Score(instructions="How urgent?", criteria=["Later", "Soon", "Now"]),
    "noul": jeva.Noul(instructions="Is it late?"),
}
STATES = ["<p>Where is my order?</p>", "It rained all week. " * 30 + "\n\nMy screen broke."]
OWN_FILE = "own file"


def _train(name: str, scratch: Path) -> Path:
    small = TINY | {"train.max_steps": 3, "train.batch_size": 12, "validation.rows": 32}
    if name != OWN_FILE:
        (recipe := scratch / "canary.yaml").write_text(
            "stages: [{name: one, sources: {support: 1}, steps: 3}]"
        )
        return jeva.train(recipe, small | {"model.encoder": tiny_model(name, scratch)}, out=scratch / "run")
    rows = DataFrame(
        {
            "text": f"Ticket {number} is for {TEAMS[number % 3]}.",
            "team": TEAMS[number % 3],
            "tags": TEAMS[number % 2 : 2 + number % 3],
        }
        for number in range(160)
    )
    own = {"model.encoder": tiny_model("bert", scratch), "model.window_tokens": 128}
    own["data.validation_share"] = 0.25  # enough for the labels to be fitted
    return jeva.train(rows, small | own | {"data.label_column": ["team", "tags"]}, out=scratch / "run")


@cache
def canary(name: str) -> list[float]:
    """The losses, and then the answers, of a backbone family or of what only a user's own file gets."""
    with tempfile.TemporaryDirectory() as scratch:
        run = _train(name, Path(scratch))
        lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
        values = [line["loss"] for line in lines if "loss" in line]
        model = jeva.Jeva.from_pretrained(run, truncate=True)
        for state in STATES:
            for answer in (
                model.system_one(state, None if name == OWN_FILE else QUESTIONS)
                .model_dump()["answers"]
                .values()
            ):
                values += answer.get("probabilities", {}).values() or [answer["noul"]]
        # Calibration flattens so weak a model's probabilities, and these scores come before it.
        values += (model.encode_states(STATES) @ model.encode_options(TEAMS).T).ravel().tolist()
    return [round(value, 6) for value in values]


def agree(values: list[float], stored: list[float]) -> bool:
    return len(values) == len(stored) and np.allclose(values, stored, rtol=0, atol=TOLERANCE)
