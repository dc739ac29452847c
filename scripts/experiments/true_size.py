"""The 4B recipe at its true size with random bfloat16 weights, on one machine with 24 GB and no GPU.

It trains, stops on SIGTERM, resumes, exports merged and answers a request, each as its own program,
and prints their peak memory beside the dry run's estimate. It needs about 15 GB of disk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import GIB, step_lines, write_records

from jeva.terminal import print_table


def run(*arguments: object, stop_when: Path | None = None) -> list[str]:
    began = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "jeva", *map(str, arguments)])
    if stop_when:
        while not stop_when.exists() and process.poll() is None:
            time.sleep(0.5)
        time.sleep(1)  # into the first step
        process.terminate()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != (143 if stop_when else 0):
        sys.exit(f"`jeva {arguments[0]}` failed.")
    return [f"{time.monotonic() - began:.0f}", f"{1024 * usage.ru_maxrss / GIB:.1f}"]


def main(folder: Path, encoder: str) -> None:
    rows, run_folder, model = folder / "rows.jsonl", folder / "run", folder / "model"
    write_records(rows, [f"Parcel {index} is late." for index in range(8)], ["delivery", "billing"])
    stage = {"name": "short", "sources": {"data": 1}, "steps": 3, "none_rate": 0}
    settings = [
        f"model.encoder={encoder}",
        f"stages=[{json.dumps(stage)}]",
        "train.batch_size=2",
        "train.start_rows=2",
        "validation.rows=1",
        "validation.at_start=false",
        "validation.sources=[]",
        "validation.holdout_options={}",
        "validation.false_alarm=null",
    ]
    train = [
        "train",
        "jeva-4b",
        *settings,
        "train.chunk_tokens=256",
        "checkpoint.keep=1",
        "--data",
        rows,
        "--out",
        run_folder,
    ]

    run(*train, "--dry-run", "--gpu", "cpu")
    table = [
        ["train, stop and save", *run(*train, stop_when=run_folder / "metrics.jsonl")],
        ["resume and finish", *run(*train)],
        ["export merged", *run("export", run_folder, "--out", model)],
    ]
    (folder / "request.txt").write_text("Where is my parcel?\n")
    table.append(["answer a request", *run("predict", model, folder / "request.txt")])
    print("Losses:", *(f"{line['loss']:.3f}" for line in step_lines(run_folder)))
    print_table("Measured", ["", "seconds", "peak GiB"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="random:qwen3.5-4b")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().encoder)
