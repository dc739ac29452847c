"""The dry run's tokens and memory beside a real run's, on two CPU ranks with long texts.

It needs the deepspeed extra, BANKING77, and about 12 GB of memory.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import step_lines, write_records

from jeva.data.sources import load_source
from jeva.terminal import print_table

CASES = {
    "MiniLM, tuned whole": ["banking77", "model.max_state_tokens=512", "train.batch_size=16"],
    "SmolLM2, LoRA": ["banking77-smollm2", "model.max_state_tokens=1024", "train.batch_size=4"],
    "The same, layers recomputed": [
        "banking77-smollm2",
        "model.max_state_tokens=1024",
        "train.batch_size=4",
        "train.checkpoint_layers=true",
    ],
}
STEPS = 30  # more than the dry run samples


def write_long_texts(path: Path) -> None:
    """Of 20 to 70 messages each, or some 250 to 900 tokens."""
    records, rng = load_source("banking77").records("train"), np.random.default_rng(0)
    messages = [str(record.state) for record in records]
    states = [" ".join(rng.choice(messages, size)) for size in rng.integers(20, 70, 600)]
    write_records(path, states, list(records[0].questions["intent"].options))


def compare(settings: list[str], rows: Path, run: Path) -> list[str]:
    stage = {"name": "long", "sources": {"data": 1}, "steps": STEPS, "options": [8, 16]}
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
    with tempfile.TemporaryDirectory() as scratch:
        write_long_texts(rows := Path(scratch, "rows.jsonl"))
        table = [[name, *compare(settings, rows, Path(scratch, name))] for name, settings in CASES.items()]
    header = ["", "tokens, dry", "real", "error", "GiB a rank, dry", "real", "error"]
    print_table("Two ranks on ZeRO-2", header, table)
