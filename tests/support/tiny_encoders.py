"""A run with random weights for any kind of encoder."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel

import jeva
from jeva.model.random_models import byte_tokenizer

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


def tiny_run_of(kind, folder: Path, **overrides):
    """ModernBERT's second layer has a window, and Mistral's and Qwen's heads share their keys."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=300, pad_token_id=0, num_key_value_heads=1, initializer_range=0.2, **SIZES
    )
    AutoModel.from_config(config).save_pretrained(folder / kind)
    byte_tokenizer().save_pretrained(folder / kind)
    recipe = folder / "recipe.yaml"
    recipe.write_text("stages: [{name: one, sources: {support: 1}, steps: 2}]")
    settings = {
        "model.encoder": str(folder / kind),
        "model.pooling": "mean",  # the byte tokenizer has no first or last token to pool
        "model.head.width": 16,
        "model.max_state_tokens": 400,
        "model.max_option_tokens": 400,
        "train.batch_size": 4,
        "train.precision": "float32",
        "validation.rows": 24,
    }
    return jeva.train(recipe, settings | overrides, out=folder / "run")
