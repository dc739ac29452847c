"""The dry run's tokens and memory beside a real run's, on two CPU ranks with long texts.

    python scripts/experiments/check_dry_run.py OUT

It needs the deepspeed extra, BANKING77, and about 12 GB of memory. The same command again resumes.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from measuring import step_lines, write_records

from jeva.data.sources import load_source
from jeva.terminal import print_table

DECODER = [
    "banking77-smollm2",
    "model.start=paper",
    r"model.templates.state=Text: {state}\nTopic:",
    r"model.templates.option=Text: {option}\nTopic:",
    "model.max_state_tokens=1024",
    "train.batch_size=4",
]
# Steps, then settings. A dry run samples 24 steps, so only a longer case can miss in its tokens.
CASES = {
    "MiniLM, tuned whole": (30, ["banking77", "model.max_state_tokens=512", "train.batch_size=16"]),
    "SmolLM2, LoRA": (6, DECODER),
    "The same, layers recomputed": (6, [*DECODER, "train.checkpoint_layers=true"]),
    "MiniLM, LoRA": (
        6,
        ["banking77", "model.tuning=lora", "model.encoder_dropout=false", "train.batch_size=24"],
    ),
}


def write_long_texts(path: Path) -> None:
    """Of 20 to 70 messages each, or some 250 to 900 tokens."""
    records, rng = load_source("banking77").records("train"), np.random.default_rng(0)
    messages = [str(record.state) for record in records]
    states = [" ".join(rng.choice(messages, size)) for size in rng.integers(20, 70, 600)]
    write_records(path, states, list(records[0].questions["intent"].options))


def compare(length: int, settings: list[str], rows: Path, run: Path) -> list[str]:
    stage = {"name": "long", "sources": {"data": 1}, "steps": length, "options": [8, 16]}
    command = [sys.executable, "-m", "jeva", "train", *settings, f"stages=[{json.dumps(stage)}]"]
    command += ["validation.rows=4", "--truncate", "--nproc", "2", "--data", str(rows), "--out", str(run)]
    plan = subprocess.check_output([*command, "--dry-run", "--gpu", "cpu"], text=True)
    [(tokens, memory)] = re.findall(r"(?m)^long +([\d,]+) +\d+% +([\d.]+) +[\d.]+ *$", plan)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    steps = list(step_lines(run))
    real_tokens, real_memory = sum(step["tokens"] for step in steps), steps[-1]["peak_memory_gib"]
    return [
        tokens,
        f"{real_tokens:,}",
        f"{int(tokens.replace(',', '')) / real_tokens - 1:+.1%}",
        memory,
        f"{real_memory:.1f}",
        f"{float(memory) / real_memory - 1:+.0%}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    write_long_texts(rows := out / "rows.jsonl")
    table = [[name, *compare(*case, rows, out / name)] for name, case in CASES.items()]
    header = ["", "tokens, dry", "real", "error", "GiB a rank, dry", "real", "error"]
    print_table("Two ranks on ZeRO-2", header, table)
