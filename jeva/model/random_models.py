"""Qwen3.5's real class with seeded random weights, for checking a set-up without a download."""

import zlib
from typing import Any

import numpy as np
import torch
from accelerate import init_empty_weights
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

from jeva.errors import JevaError, suggestion

RANDOM_PREFIX = "random:"

QWEN_4B = "random:qwen3.5-4b"

_SHAPES: dict[str, dict[str, Any]] = {
    "random:qwen3.5-tiny": {
        "vocab_size": 257,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 2,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 0]},
    },
    QWEN_4B: {
        "vocab_size": 248_320,
        "hidden_size": 2560,
        "intermediate_size": 9216,
        "num_hidden_layers": 32,
        "num_attention_heads": 16,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 32,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "max_position_embeddings": 262_144,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e7, "mrope_section": [11, 11, 10]},
    },
}


def random_config(name: str) -> Any:
    if name not in _SHAPES:
        raise JevaError(f"Unknown random model {name!r}. {suggestion(name, _SHAPES)}")
    shape = _SHAPES[name] | {"rope_parameters": dict(_SHAPES[name]["rope_parameters"])}
    return AutoConfig.for_model("qwen3_5_text", tie_word_embeddings=True, **shape)


def random_model(name: str, *, causal_lm: bool = False, dtype: torch.dtype = torch.float32) -> Any:
    with init_empty_weights(include_buffers=False):
        builder = AutoModelForCausalLM if causal_lm else AutoModel
        model = builder.from_config(random_config(name), dtype=dtype)
    stack: nn.Module = model.base_model
    weights = {key: _draw(key, value.shape).to(dtype) for key, value in stack.named_parameters()}
    stack.load_state_dict(weights, assign=True)
    if causal_lm:
        model.lm_head.weight = model.get_input_embeddings().weight
    return model.eval()


def _draw(name: str, shape: torch.Size) -> Tensor:
    """Raw PCG64 output never changes between versions, so a checkpoint can name these weights by hash."""
    if len(shape) == 1:
        if name.endswith("A_log"):
            return torch.full(shape, -3.0)  # slow decay, so that recurrent layers remember a whole text
        return torch.ones(shape) if name.endswith("linear_attn.norm.weight") else torch.zeros(shape)
    bits = np.random.PCG64(zlib.crc32(name.encode())).random_raw(shape.numel() // 8 + 1)
    steps = torch.from_numpy(bits.view(np.int8)[: shape.numel()]).view(shape)
    return steps.float().mul_(1 / (128 * shape[-1] ** 0.5))


def byte_tokenizer() -> Any:
    symbols = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<|end|>"]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|end|>", pad_token="<|end|>")
