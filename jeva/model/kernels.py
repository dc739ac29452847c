"""The optional GPU kernels of Qwen3.5: which of them work, and which versions compute wrongly."""

import logging
from importlib import import_module
from typing import Any, NamedTuple

import torch
from packaging.version import Version

from jeva.errors import raise_problems
from jeva.packages import installed

logger = logging.getLogger(__name__)

MAX_GRID = 65_535  # of a CUDA launch's second axis, which the DeltaNet kernels fill with texts times heads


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


def in_use(config: Any, device: torch.device) -> list[Kernel]:
    """The kernels that such a model runs on that device."""
    return [
        kernel for kernel in KERNELS if device.type == "cuda" and has_delta_layers(config) and kernel.works()
    ]


def can_pack(config: Any, device: torch.device) -> bool:
    # Without flash attention, a packed row's attention would cost the square of its whole length.
    return in_use(config, device) == list(KERNELS) and config._attn_implementation == "flash_attention_2"


def most_texts(config: Any) -> int:
    """For one call of the DeltaNet kernels. A power of two, as every row count is."""
    return 2 ** ((MAX_GRID // getattr(config, "linear_num_value_heads", 1)).bit_length() - 1)


def version_faults(*, trains_on_hopper: bool) -> list[str]:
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


def check_versions(config: Any, device: torch.device, *, training: bool = False) -> None:
    if DELTA_RULE in in_use(config, device):
        on_hopper = training and torch.cuda.get_device_capability(device)[0] == 9
        raise_problems("The GPU kernels cannot be trusted", version_faults(trains_on_hopper=on_hopper))


def attention_options(config: Any, dtype: torch.dtype, device: torch.device) -> dict[str, str]:
    """For `from_pretrained`. It says which kernels are missing."""
    if device.type != "cuda" or not has_delta_layers(config):
        return {}
    present = in_use(config, device)
    if absent := [kernel for kernel in KERNELS if kernel not in present]:
        logger.warning(
            "Slower without their kernels: %s. Texts are padded, and not packed. "
            "Install them with `pip install --no-build-isolation %s`.",
            ", ".join(kernel.speeds_up for kernel in absent),
            " ".join(kernel.package for kernel in absent),
        )
    use_flash = FLASH_ATTENTION in present and dtype != torch.float32
    return {"attn_implementation": "flash_attention_2"} if use_flash else {}
