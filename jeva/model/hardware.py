"""Which device, precision and GPU kernels to compute with."""

import ctypes
import logging
import platform
from importlib import import_module
from typing import Any, NamedTuple

import torch
from packaging.version import Version

from jeva.errors import JevaError, installed, raise_problems, suggestion

logger = logging.getLogger(__name__)

EAGER_ATTENTION_TOKENS = 1024  # beyond it, the attention matrices take too much memory
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}

MAX_GRID = 65_535  # of a CUDA launch's second axis, which the DeltaNet kernels fill with texts times heads


def pick_device(name: str | None = None) -> torch.device:
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise JevaError(f"Cannot use the device {name!r}: {str(error).splitlines()[0]}") from None


def pick_dtype(name: str | None, device: torch.device) -> torch.dtype:
    if name is None or name == "auto":
        return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    if name not in DTYPES:
        raise JevaError(f"Unknown dtype {name!r}. {suggestion(name, DTYPES)}")
    return DTYPES[name]


def describe_hardware(device: torch.device, dtype: torch.dtype) -> str:
    precision = str(dtype).removeprefix("torch.")
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, {precision}"
    return f"{platform.machine()} {device.type}, threads: {torch.get_num_threads()}, {precision}"


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without native instructions, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def trains_faster_eagerly(device: torch.device, dtype: torch.dtype, longest: int) -> bool:
    """On a CPU in bfloat16, fused attention's backward pass is several times slower than plain products."""
    return device.type == "cpu" and dtype == torch.bfloat16 and longest <= EAGER_ATTENTION_TOKENS


def keep_freed_memory() -> None:
    """glibc gives large freed blocks back to the system, so each step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(trim_threshold, -1)  # never
        libc.mallopt(mmap_threshold, 2**25)


def release_freed_memory() -> None:
    """Give the heap's holes back to the system, at the price of faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Kernel(NamedTuple):
    """An optional GPU package."""

    package: str
    module: str
    speeds_up: str

    def works(self) -> bool:
        # A wheel built for another torch is installed but fails to import, in any manner.
        try:
            import_module(self.module)
        except Exception:
            return False
        return True


FLASH_ATTENTION = Kernel("flash-attn", "flash_attn", "full attention")
DELTA_RULE = Kernel("flash-linear-attention", "fla.ops.gated_delta_rule", "DeltaNet layers")
CAUSAL_CONVOLUTION = Kernel("causal-conv1d", "causal_conv1d", "DeltaNet convolutions")
KERNELS = (FLASH_ATTENTION, DELTA_RULE, CAUSAL_CONVOLUTION)


def has_delta_layers(config: Any) -> bool:
    return "linear_attention" in (getattr(config, "layer_types", None) or [])


def kernels_in_use(config: Any, device: torch.device) -> list[Kernel]:
    """The kernels that such a model runs on that device."""
    return [
        kernel for kernel in KERNELS if device.type == "cuda" and has_delta_layers(config) and kernel.works()
    ]


def absent_kernels() -> list[str]:
    """The packages that are not installed. A machine with no GPU cannot import those that are."""
    return [kernel.package for kernel in KERNELS if not installed(kernel.package)]


def can_pack(config: Any, device: torch.device) -> bool:
    # Without flash attention, a packed row's attention would cost the square of its whole length.
    return (
        kernels_in_use(config, device) == list(KERNELS) and config._attn_implementation == "flash_attention_2"
    )


def most_texts(config: Any) -> int:
    """For one call of the DeltaNet kernels. A power of two, as every row count is."""
    return 2 ** ((MAX_GRID // getattr(config, "linear_num_value_heads", 1)).bit_length() - 1)


def kernel_faults(*, trains_on_hopper: bool) -> list[str]:
    """From the installed packages alone, so that a machine with no GPU can tell."""
    delta_rule, triton = installed("fla-core") or installed(DELTA_RULE.package), installed("triton")
    faults = []
    if delta_rule and Version(delta_rule) < Version("0.5.0"):
        faults.append(
            f"flash-linear-attention {delta_rule} computes Qwen3.5's grouped heads wrongly. "
            "Install 0.5.0 or later, or uninstall it."
        )
    is_bad = triton and Version("3.4.0") <= Version(triton) < Version("3.7.1") and not installed("tilelang")
    if delta_rule and trains_on_hopper and is_bad:
        faults.append(
            f"Triton {triton} gives wrong DeltaNet gradients on H100 and H200. Install triton>=3.7.1."
        )
    return faults


def check_kernels(config: Any, device: torch.device, *, training: bool = False) -> None:
    if DELTA_RULE in kernels_in_use(config, device):
        on_hopper = training and torch.cuda.get_device_capability(device)[0] == 9
        raise_problems("The GPU kernels cannot be trusted", kernel_faults(trains_on_hopper=on_hopper))


def attention_options(config: Any, dtype: torch.dtype, device: torch.device) -> dict[str, str]:
    """For `from_pretrained`. It says which kernels are missing."""
    if device.type != "cuda" or not has_delta_layers(config):
        return {}
    present = kernels_in_use(config, device)
    if absent := [kernel for kernel in KERNELS if kernel not in present]:
        logger.warning(
            "Slower without their kernels: %s. Texts are padded, and not packed. "
            "Install them with `pip install --no-build-isolation %s`.",
            ", ".join(kernel.speeds_up for kernel in absent),
            " ".join(kernel.package for kernel in absent),
        )
    use_flash = FLASH_ATTENTION in present and dtype != torch.float32
    return {"attn_implementation": "flash_attention_2"} if use_flash else {}
