"""Check a GPU machine before a long run, with no download.

It compares the installed kernels with the plain fallback, then trains the 4B recipe's model with random
weights for a few steps. `--tiny` does the same at a size that suits a CPU.
"""

import argparse
import copy
import sys
import tempfile
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import torch
from measuring import GIB, matrix_rate, memory, step_lines, write_records
from transformers import AutoModel, PreTrainedConfig

import jeva
from jeva.model import hardware
from jeva.model.config import LoraSettings
from jeva.model.encoder import TextEncoder
from jeva.model.lora import add_lora
from jeva.model.random_models import QWEN_4B, random_config
from jeva.terminal import print_table
from jeva.training.setup.dry_run import count_parameters
from jeva.training.setup.recipe_files import load_recipe

KERNEL_TOLERANCE = 0.1  # bfloat16 rounding gives a few percent, and a broken kernel about 1


def few_layers(name: str) -> PreTrainedConfig:
    config = random_config(name)
    config.vocab_size, config.layer_types = 257, config.layer_types[:4]
    config.num_hidden_layers = len(config.layer_types)
    return config


def kernel_errors(name: str, device: torch.device) -> dict[str, float]:
    """Relative errors of a few layers in bfloat16, against float32 on the CPU, where no kernel runs."""
    config = few_layers(name)
    torch.manual_seed(0)
    fast = AutoModel.from_config(config, dtype=torch.bfloat16)
    plain = copy.deepcopy(fast).float()
    if device.type == "cuda" and hardware.FLASH_ATTENTION.works():
        fast.set_attn_implementation("flash_attention_2")
    ids, probe = torch.randint(257, (2, 160)), torch.randn(2, 160, config.hidden_size)

    def results(model: torch.nn.Module) -> dict[str, torch.Tensor]:
        hidden = model(input_ids=ids.to(model.device), use_cache=False).last_hidden_state.float().cpu()
        (hidden * probe).sum().backward()
        found = {"output": hidden.detach()}
        for kind in ("linear_attn", "self_attn"):
            gradients = [value.grad.flatten() for key, value in model.named_parameters() if kind in key]
            found[f"{kind} gradient"] = torch.cat(gradients).float().cpu()
        return found

    ours, reference = results(fast.to(device)), results(plain)
    return {key: float((ours[key] - reference[key]).norm() / reference[key].norm()) for key in ours}


def recomputation_error(name: str, device: torch.device) -> float:
    """The gradient with chunks recomputed against the one with them kept, with dropout on."""
    backbone = AutoModel.from_config(few_layers(name), dtype=torch.bfloat16).to(device)
    add_lora(backbone, LoraSettings(dropout=0.3))
    encoder, texts = TextEncoder(backbone, "last", 0).train(), torch.randint(257, (4, 80)).tolist()
    adapters = [value for key, value in backbone.named_parameters() if "lora_B" in key]

    def gradient(recompute: bool) -> torch.Tensor:
        torch.manual_seed(0)
        pooled = encoder(texts, encoder.plan(texts, 160), recompute=recompute)
        return torch.cat([part.flatten() for part in torch.autograd.grad(pooled[:, 0].sum(), adapters)])

    return float((gradient(True) - gradient(False)).norm() / gradient(False).norm())


def tokens_per_second(overrides: dict[str, object], state_tokens: int, steps: int) -> float:
    rng = np.random.default_rng(0)
    states = ["".join(rng.choice(list("abcde "), state_tokens)) for _ in range(200)]  # a token is a byte here
    stage = {"name": "check", "sources": {"data": 1}, "steps": steps}
    with tempfile.TemporaryDirectory() as scratch:
        write_records(Path(scratch, "rows.jsonl"), states, [f"option {index}" for index in range(16)])
        settings = {"data.file": f"{scratch}/rows.jsonl", "stages": [stage], "validation.rows": 4}
        run = jeva.train("jeva-4b", overrides | settings, out=Path(scratch, "run"))
        return harmonic_mean([line["tokens_per_second"] for line in step_lines(run)][steps // 2 :])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument(
        "--peak-tflops", type=float, help="the data sheet's bfloat16 rate; default: a measured one"
    )
    arguments, device = parser.parse_args(), hardware.pick_device()
    if device.type == "cpu" and not arguments.tiny:
        parser.error("there is no GPU here; --tiny runs on a CPU")
    name = "random:qwen3.5-tiny" if arguments.tiny else QWEN_4B
    overrides: dict[str, object] = {"model.encoder": name, "train.batch_size": 2 if arguments.tiny else 32}

    errors = kernel_errors(name, device) | {"recomputed gradient": recomputation_error(name, device)}
    in_use = [kernel.package for kernel in hardware.KERNELS if device.type == "cuda" and kernel.works()]
    rows = [
        [key, f"{error:.3f}", "ok" if error < KERNEL_TOLERANCE else "WRONG"] for key, error in errors.items()
    ]
    print_table(
        f"Kernels ({', '.join(in_use) or 'none'}) against the fallback", ["", "relative error", ""], rows
    )

    speed = tokens_per_second(overrides, *((64, 2) if arguments.tiny else (992, 8)))
    peak_memory = torch.cuda.max_memory_allocated() if device.type == "cuda" else memory()
    sizes = count_parameters(load_recipe("jeva-4b", overrides).model)
    flops = speed * (4 * (sizes.base - random_config(name).vocab_size * sizes.width) + 6 * sizes.lora)
    peak = arguments.peak_tflops * 1e12 if arguments.peak_tflops else matrix_rate(device.type)
    row = [f"{speed:,.0f}", f"{flops / peak:.1%} of {peak / 1e12:.2f} TFLOP/s", f"{peak_memory / GIB:.1f}"]
    print_table(
        "Training, with recomputation counted as waste", ["tokens/s", "utilisation", "peak GiB"], [row]
    )
    return 0 if all(error < KERNEL_TOLERANCE for error in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
