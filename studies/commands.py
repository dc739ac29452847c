"""What each command costs from start to exit, and what a request costs from Python and over HTTP.

A command's time is the CPU seconds of its process, with Python's bytecode and the files in the system's
cache. The rows are CLINC's, with 150 intents. The exports are of the default run on 1,000 of them.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import httpx

import jeva
from studies.harness.bench import MINILM, Bench, Table
from studies.harness.rows import NONE, source_rows
from studies.serving import served

RECIPES, MODELS = ["own-data"], [MINILM]
SMALL, LARGE, REQUESTS = 1000, 10_000, 300
# A command that reads ROWS is timed on both sizes. The others are the small model's own files.
COMMANDS = [
    "--help",
    "recipes",
    "doctor",
    "data check ROWS",
    "data audit ROWS --out doubts.csv --encoder ENCODER",
    "train --data ROWS --out RUN model.encoder=ENCODER model.tuning=frozen",
    "train --data small.csv --out run model.encoder=ENCODER",
    "export run --out torch",
    "export run --out int8 --format onnx --int8",
    "predict torch one.txt",
    "predict int8 one.txt",
    "predict torch ROWS",
    "predict int8 ROWS",
    "calibrate torch later.csv --false-alarm 0.05 --out router",
    "eval later.csv --model torch --out results",
]


def seconds(bench: Bench, folder: Path, command: str, size: str) -> str:
    names = {"ROWS": f"{size}.csv", "RUN": f"{size}-run", "doubts.csv": f"{size}-doubts.csv"}
    words = [names.get(word, word).replace("ENCODER", bench.model(MINILM)) for word in command.split()]

    def run() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "jeva", *words], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return f"{bench.once(words, run):.1f}"


def requests(model: Path, texts: list[str]) -> list[str]:
    """Milliseconds for each, one at a time: from Python, and in the server's process."""
    loaded = jeva.Jeva.from_pretrained(model)
    loaded.system_one("warming up")
    began = time.process_time()
    for text in texts:
        loaded.system_one(text)
    direct = time.process_time() - began
    with served(model) as (url, server), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        client.post("/v1/systemone", json={"state": "warming up"}).raise_for_status()
        began = sum(server.cpu_times()[:2])
        for text in texts:
            client.post("/v1/systemone", json={"state": text}).raise_for_status()
        over_http = sum(server.cpu_times()[:2]) - began
    return [f"{1000 * spent / len(texts):.1f} ms" for spent in (direct, over_http)]


def measure(bench: Bench) -> Table:
    (folder := bench.folder / "commands").mkdir(parents=True, exist_ok=True)
    rows = source_rows("clinc150", "train").query(f"label != '{NONE}'").sample(frac=1, random_state=0)
    parts = {
        "small": rows[:SMALL],
        "large": rows[: SMALL if bench.is_smoke else LARGE],
        "later": rows[-SMALL:],
    }
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.csv", index=False)
    (folder / "one.txt").write_text(rows.text.iloc[-1], "utf-8")

    table = [["", f"Up to {SMALL:,} rows", f"{LARGE:,} rows"]]
    for command in COMMANDS[: bench.size(len(COMMANDS))]:
        small = seconds(bench, folder, command, "small")
        large = seconds(bench, folder, command, "large") if "ROWS" in command else ""
        shown = [word for word in command.split() if "ENCODER" not in word and word != "--encoder"]
        table.append([f"`jeva {' '.join(shown)}`", small, large])
    for form in () if bench.is_smoke else ("torch", "int8"):
        times = requests(folder / form, list(rows.text[-REQUESTS:]))
        table += [
            [f"A request to {form}, {way}", own, ""]
            for way, own in zip(("in Python", "served"), times, strict=True)
        ]
    return table
