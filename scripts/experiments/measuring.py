"""What the benchmark scripts share. Memory figures need Linux."""

import json
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from jeva.model.network import Network

MIB, GIB = 2**20, 2**30


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that one measurement's memory and warm caches do not reach the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def memory(field: str = "VmHWM", process: int | str = "self") -> int:
    """Bytes of resident memory: VmHWM is the peak, and VmRSS the present."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0])


def forget_peak_memory(process: int | str = "self") -> None:
    Path(f"/proc/{process}/clear_refs").write_text("5")


def seconds(action: Callable[[], Any]) -> float:
    began = time.perf_counter()
    action()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def matrix_rate(device: str = "cpu", dtype: torch.dtype = torch.bfloat16) -> float:
    """The best FLOP/s of a large product on this device, with the present threads."""
    size = 1536 if device == "cpu" else 8192
    left, right = torch.randn(2, size, size, device=device, dtype=dtype)
    return 2 * size**3 / min(seconds(lambda: torch.nn.functional.linear(left, right)) for _ in range(20))


def useful_flops_per_token(network: Network) -> int:
    """Linear layers only: 2 a weight forward, 2 back, and 2 more if it is trained.

    Attention, the head, padding and recomputation count for nothing.
    """
    layers = (module for module in network.encoder.modules() if isinstance(module, torch.nn.Linear))
    return sum((6 if layer.weight.requires_grad else 4) * layer.weight.numel() for layer in layers)


def step_lines(run: Path) -> Iterator[dict[str, Any]]:
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return (line for line in lines if "step" in line)


def write_records(path: Path, states: list[str], options: list[str]) -> None:
    """A file for timing only: each state gets an arbitrary option as its answer."""
    question = {
        "type": "choice",
        "instructions": "Which?",
        "criteria": dict.fromkeys(options),
        "allow_null": True,
    }
    with path.open("w") as file:
        for index, state in enumerate(states):
            gold = {"q": {"label": options[index % min(len(options), 8)]}}
            print(json.dumps({"state": state, "questions": {"q": question}, "gold": gold}), file=file)
