"""Measuring a real step: its speed, its share of the devices' peak rate, and the most memory so far."""

from collections.abc import Sequence

import torch

from jeva.training.costs.devices import GIB, own_device, peak_memory
from jeva.training.costs.footprint import Footprint
from jeva.training.step import Work


class Meter:
    """Each rank takes a reading, and all ranks' readings make the step's figures."""

    def __init__(self, footprint: Footprint, place: torch.device, dtype: torch.dtype, ranks: int) -> None:
        self.footprint, self.device, self._place = footprint, own_device(place, dtype, ranks), place

    def reading(self, work: Work) -> list[float]:
        flops = self.footprint.flops(work.chunks, work.recomputed)
        return [work.tokens, work.padded_tokens, flops, peak_memory(self._place)]

    def figures(self, readings: Sequence[Sequence[float]], seconds: float) -> dict[str, float]:
        tokens, padded, flops, memory = zip(*readings, strict=True)
        return {
            "tokens": int(sum(tokens)),
            "padding_share": 1 - sum(tokens) / sum(padded) if any(padded) else 0.0,
            "tokens_per_second": sum(tokens) / seconds,
            "utilisation": sum(flops) / (seconds * len(readings) * self.device.peak_flops),
            "peak_memory_gib": max(memory) / GIB,
        }
