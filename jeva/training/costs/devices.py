"""The device that a run is planned for: a GPU by name, or this machine's own."""

import os
import re
import sys
import timeit
from functools import cache
from typing import NamedTuple

import psutil
import torch

from jeva.errors import JevaError, suggestion

GIB = 2**30


class Device(NamedTuple):
    """What one rank has."""

    name: str
    memory: float  # bytes
    peak_flops: float  # of a dense matrix product; in bfloat16 on a GPU

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def is_hopper(self) -> bool:
        return bool(re.search(r"h[128]00", self.name.lower()))


# The data sheets' figures for the SXM boards, with the memory that CUDA can use.
GPUS = {
    device.name: device
    for device in [
        Device("h100", 79 * GIB, 989e12),
        Device("h200", 139 * GIB, 989e12),
        Device("b200", 178 * GIB, 2250e12),
        Device("a100", 79 * GIB, 312e12),
        Device("a100-40gb", 39 * GIB, 312e12),
        Device("l40s", 44 * GIB, 362e12),
        Device("rtx4090", 23 * GIB, 165e12),
    ]
}


def named_gpu(name: str) -> Device:
    if (key := name.lower().replace(" ", "")) not in GPUS:
        raise JevaError(f"Unknown GPU {name!r}. {suggestion(key, [*GPUS, 'cpu'])}")
    return GPUS[key]


def own_device(device: torch.device, dtype: torch.dtype, ranks: int) -> Device:
    """A CPU's memory is shared among this machine's ranks. A rate with no data sheet is measured."""
    if device.type != "cuda":
        sharing = int(os.environ.get("LOCAL_WORLD_SIZE", ranks))
        return Device("cpu", psutil.virtual_memory().total / sharing, matrix_rate(device, dtype))
    card = torch.cuda.get_device_properties(device)
    is_listed = not re.search("pcie|nvl|mig", name := card.name.lower().replace(" ", ""))
    rates = [gpu.peak_flops for key, gpu in GPUS.items() if is_listed and key in name]
    return Device(card.name, card.total_memory, rates[0] if rates else matrix_rate(device, dtype))


@cache
def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """The best FLOP/s of a plain product, with the present threads."""
    size = 4096 if device.type == "cuda" else 512
    matrix = torch.ones(size, size, device=device, dtype=dtype)

    def multiply() -> None:
        torch.nn.functional.linear(matrix, matrix)[0, 0].item()  # reading a value waits for a GPU

    return 2 * size**3 / min(timeit.repeat(multiply, number=1, repeat=5))


def peak_memory(device: torch.device) -> int:
    """This process's, in bytes, since it began."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
