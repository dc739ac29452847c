"""What a step costs one rank in memory, arithmetic and time: from the model's shapes, and as measured."""

import os
import re
import sys
import timeit
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import psutil
import torch
from transformers.pytorch_utils import Conv1D

from jeva.errors import JevaError, suggestion
from jeva.model.chunks import Chunk
from jeva.model.network import Network
from jeva.training.recipe import Recipe
from jeva.training.step import Work

GIB = 2**30

GPU_RUNTIME_BYTES = 2 * GIB  # the CUDA context, NCCL's buffers and the allocator's slack
KEPT_PER_FEATURE = 2.5  # values saved for the backward pass, for each output feature of a linear layer
IDLE_HEAP_LAYERS = 8  # measured: a CPU's heap keeps the freed blocks of about so many layers' activations
ATTENTION_DROPOUT = ("attention_dropout", "attention_probs_dropout_prob", "attn_pdrop")
PLANNED_FRACTION = 0.8  # of a device's memory, under `train.kept_chunks: auto`
MOST_KEPT_CHUNKS = 1024  # a frozen or tiny encoder would have room for any number
LAUNCH_SECONDS = 0.002  # the host's time to launch one pass through one layer
# Of a T5's decoder, only the keys and values of cross-attention read every token.
NOT_FOR_EACH_TOKEN = re.compile(r"lm_head|decoder\.block\.(?!.*EncDecAttention\.[kv]\b)")


class Device(NamedTuple):
    """What one rank has."""

    name: str
    memory: float  # bytes
    peak_flops: float  # of a dense matrix product; in bfloat16 on a GPU

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def capability(self) -> int:
        """Its generation, as far as the kernels care."""
        name = self.name.lower()
        return 10 if re.search(r"b[123]00", name) else 9 if re.search(r"h[128]00", name) else 8


# The data sheets' values for the SXM boards, with the memory that CUDA can use.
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


class Footprint:
    """The network may have no weights. It must not have been sharded yet."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        dtype: torch.dtype,
        ranks: int,
        deepspeed: dict[str, Any] | None,
        *,
        on_cpu: bool = False,
        banked: int | None = None,
    ) -> None:
        """`banked` is the most options in the banks at once. Without the data, they are taken to be full."""
        self._banked = banked
        self._recipe, self._ranks, self._config = recipe, ranks, network.settings
        self._zero: dict[str, Any] = deepspeed["zero_optimization"] if deepspeed else {"stage": 0}
        self._value_bytes, backbone = dtype.itemsize, network.encoder.backbone
        shape = backbone.config
        self._layers, self._width = shape.num_hidden_layers, shape.hidden_size
        # A CPU has no fused attention with dropout, which keeps the weights, the mask and their product.
        is_eager = shape._attn_implementation == "eager"
        drops = self._config.encoder_dropout and any(getattr(shape, key, 0) for key in ATTENTION_DROPOUT)
        self._attention_matrices = shape.num_attention_heads * (
            3 if drops and (on_cpu or is_eager) else is_eager
        )
        self._idle_layers = IDLE_HEAP_LAYERS if on_cpu else 0

        self.lora = sum(value.numel() for name, value in backbone.named_parameters() if ".lora_" in name)
        self.base: int = backbone.num_parameters() - self.lora
        self.head = sum(value.numel() for value in network.head.parameters())
        self._trained = sum(value.numel() for value in network.trainable().values())
        linear = {
            name: layer
            for name, layer in backbone.named_modules()
            if isinstance(layer, torch.nn.Linear | Conv1D) and not NOT_FOR_EACH_TOKEN.match(name)
        }
        self._linear_outputs = sum(
            layer.nf if isinstance(layer, Conv1D) else layer.out_features
            for name, layer in linear.items()
            if ".lora_" not in name
        )
        self._linear_weights = sum(layer.weight.numel() for layer in linear.values())
        self._trained_weights = sum(
            layer.weight.numel() for layer in linear.values() if layer.weight.requires_grad
        )

    def resident(self) -> dict[str, float]:
        """The bytes that do not depend on the batch."""
        zero, trained = self._zero, 4 * self._trained
        frozen = self._value_bytes * (self.base + self.lora + self.head - self._trained)
        state_copies = self._moments + (zero["stage"] > 0)  # ZeRO keeps a master copy

        def on_device(part: str, sharded_from: int) -> float:
            if zero.get(f"offload_{part}", {}).get("device", "none") != "none":
                return 0
            return 1 / (self._ranks if zero["stage"] >= sharded_from else 1)

        return {
            "weights": (frozen + trained) * on_device("param", 3),
            "gradients": trained / (self._ranks if zero["stage"] >= 2 else 1),
            "optimiser": state_copies * trained * on_device("optimizer", 1),
        }

    def loading(self) -> float:
        """The encoder is whole until ZeRO-3 shards it."""
        return self.base * (4 if self._config.tuning == "full" else self._value_bytes)

    def checkpoint_bytes(self) -> int:
        return 4 * self._trained * (1 + self._moments)

    @property
    def _moments(self) -> int:
        return 2 if self._recipe.optimizer.name == "adamw" else 0

    def activations(self, chunks: Sequence[Chunk], recomputed: int) -> float:
        working = 2 * max(map(self._whole, chunks), default=0) / self._layers  # a layer, and its gradients
        if self._config.tuning == "frozen":
            return working / 2
        widest = max((chunk.tokens for chunk in chunks), default=0)
        idle = (
            self._idle_layers
            * widest
            * self._value_bytes
            * KEPT_PER_FEATURE
            * self._linear_outputs
            / self._layers
        )
        return (
            working
            + idle
            + max([sum(map(self._kept, chunks[recomputed:])), *map(self._kept, chunks[:recomputed])])
        )

    def _whole(self, chunk: Chunk) -> float:
        attention = self._layers * self._attention_matrices * chunk.width
        return chunk.tokens * self._value_bytes * (KEPT_PER_FEATURE * self._linear_outputs + attention)

    def _kept(self, chunk: Chunk) -> float:
        if self._recipe.train.checkpoint_layers:
            # Each layer's input, and the last norm's in float32.
            return chunk.tokens * self._width * (self._layers * self._value_bytes + 4)
        return self._whole(chunk)

    def head_activations(self, rows: int, pool: int) -> float:
        """The head runs on each draw of each question, against a pool of options."""
        head = self._config.head
        of_state = (head.width or self._width) * (2 + head.blocks * (7 + 4 * head.feed_forward_ratio))
        return 4 * rows * (of_state + pool * (6 + head.blocks * head.heads))

    def bank_bytes(self, options: int) -> float:
        """Their vectors, a step's copy, and each block's keys and values with their gradients."""
        head = self._config.head
        return 4 * options * (head.width or self._width) * (3 + 6 * head.blocks)

    def full_step(self, kept_chunks: int) -> dict[str, float]:
        """The memory of a step that fills every budget."""
        stages, settings = self._recipe.stages, self._recipe.train
        texts = -(-settings.chunk_tokens // (self._config.max_state_tokens or 512))
        chunks = [Chunk([[]] * texts, settings.chunk_tokens // texts)] * max(1, kept_chunks)
        rows = settings.batch_size * max(stage.draws for stage in stages) // self._ranks
        pool = max(stage.options[1] * len(stage.sources) for stage in stages)
        asked = max(sum(stage.for_source(name).bank_size for name in stage.sources) for stage in stages)
        banked = asked if self._banked is None else self._banked
        head = self.head_activations(rows * (1 + bool(banked)), pool + banked) + self.bank_bytes(banked)
        return self.resident() | {"activations": self.activations(chunks, 0) + head}

    def kept_chunks(self, device: Device) -> int:
        """The recipe's own number, or as many as fit."""
        if (asked := self._recipe.train.kept_chunks) != "auto":
            return asked
        one, two = (sum(self.full_step(count).values()) for count in (1, 2))
        spare = PLANNED_FRACTION * device.memory - GPU_RUNTIME_BYTES - one
        return min(max(0, 1 + int(spare // max(two - one, 1))), MOST_KEPT_CHUNKS)

    def flops(self, chunks: Sequence[Chunk], recomputed: int) -> float:
        """In the encoder's linear layers, with padding and recomputation."""
        return sum(
            2
            * chunk.tokens
            * (self._passes(number < recomputed) * self._linear_weights + self._trained_weights)
            for number, chunk in enumerate(chunks)
        )

    def seconds(self, chunks: Sequence[Chunk], recomputed: int, device: Device, utilisation: float) -> float:
        """On a GPU, a small call takes as long as the host needs to launch it."""
        total = 0.0
        for number, chunk in enumerate(chunks):
            again = number < recomputed
            launching = LAUNCH_SECONDS * self._layers * self._passes(again) if device.is_gpu else 0
            total += max(launching, self.flops([chunk], again) / (utilisation * device.peak_flops))
        return total

    def forward_seconds(self, chunks: Sequence[Chunk], device: Device, utilisation: float) -> float:
        """With no backward pass."""
        return self.seconds(chunks, 0, device, utilisation) / self._passes(False)

    def _passes(self, recomputed: bool) -> int:
        """Through the encoder: forward, backward, and forward again for each kind of recomputation."""
        return 1 if self._config.tuning == "frozen" else 2 + self._recipe.train.checkpoint_layers + recomputed


class Meter:
    """Each rank takes a reading, and all ranks' readings make the step's metrics."""

    def __init__(self, footprint: Footprint, place: torch.device, dtype: torch.dtype, ranks: int) -> None:
        self.footprint, self.device, self._place = footprint, own_device(place, dtype, ranks), place

    def reading(self, work: Work) -> list[float]:
        flops = self.footprint.flops(work.chunks, work.recomputed)
        return [work.tokens, work.padded_tokens, flops, peak_memory(self._place)]

    def metrics(self, readings: Sequence[Sequence[float]], seconds: float) -> dict[str, float]:
        tokens, padded, flops, memory = zip(*readings, strict=True)
        return {
            "tokens": int(sum(tokens)),
            "padding_share": 1 - sum(tokens) / sum(padded) if any(padded) else 0.0,
            "tokens_per_second": sum(tokens) / seconds,
            "utilisation": sum(flops) / (seconds * len(readings) * self.device.peak_flops),
            "peak_memory_gib": max(memory) / GIB,
        }
