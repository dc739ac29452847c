"""The layout in which Jeva's authors released their model, read from its description alone."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from jeva.artifacts.adapters import read_adapter
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.saved import SavedModel
from jeva.errors import JevaError
from jeva.model.config import ModelConfig
from jeva.settings import read_yaml, validate

CONFIG, HEAD = "config.yaml", "head.pt"

_TEMPLATES = {
    "state": "Decision type: {type}\nQuestion: {question}\nState:\n{state}",
    "option": "Option for {type}: {option}",
    "option_style": "labelled",
}
_HEAD_KEYS = {
    "projection_dim": "width",
    "decision_num_heads": "heads",
    "decision_depth": "blocks",
    "normalize_state": "unit_state",
    "decision_final_norm": "final_norm",
    "decision_ffn_ratio": "feed_forward_ratio",
    "min_temperature": "min_temperature",
}
_WEIGHT_NAMES = {
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "o_proj": "output",
    "tau_set": "temperature",
    "gamma": "strength",
    "ffn_norm": "norm",
    "gate_proj": "gate",
    "up_proj": "up",
    "down_proj": "down",
    "tau_dec": "temperature",
    "tau_cov": "coverage.temperature",
    "coverage_bias": "coverage.threshold",
}


def read_authors_model(folder: Path) -> SavedModel:
    settings = read_yaml(folder / CONFIG)
    model, data = settings.get("model"), settings.get("data") or {}
    if not isinstance(model, dict) or not isinstance(model.get("backbone"), str):
        raise JevaError(f"{folder / CONFIG}: model.backbone is missing.")
    weights = _read_head(folder / HEAD)
    tuning = model.get("tune_mode", "lora")
    encoder = folder / ("backbone_full" if tuning == "full" else model["backbone"])
    values: dict[str, Any] = {
        "encoder": str(encoder.resolve()) if tuning == "full" or encoder.is_dir() else model["backbone"],
        "pooling": model.get("pooling", "last"),
        "tuning": "lora" if tuning == "lora" else "frozen",
        "head": {"unit_state": False}
        | {ours: model[theirs] for theirs, ours in _HEAD_KEYS.items() if theirs in model},
        "templates": _TEMPLATES,
        "max_state_tokens": data.get("max_state_length"),
        "max_option_tokens": data.get("max_option_length"),
    }
    if tuning == "lora":
        values["lora"], adapter = read_adapter(folder / "backbone_adapter")
        weights |= adapter
    tokenizer = str((folder / "tokenizer").resolve()) if (folder / "tokenizer").is_dir() else None
    dtype = {"bf16": "bfloat16", "bfloat16": "bfloat16"}.get(str(model.get("torch_dtype")), "float32")
    metadata = ModelMetadata(name=folder.resolve().name, base_model=model["backbone"])
    return SavedModel(
        folder, validate(ModelConfig, values, str(folder / CONFIG)), weights, metadata, tokenizer, dtype=dtype
    )


def _read_head(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        weights = {
            "state_projection.weight": stored["context_proj"]["weight"],
            "option_projection.weight": stored["option_proj"]["weight"],
        }
        for name, weight in stored["core"].items():
            weights[
                re.sub(r"\w+", lambda part: _WEIGHT_NAMES.get(part[0], part[0]), name.replace(".ffn.", "."))
            ] = weight
    except KeyError as error:
        raise JevaError(f"{path} has no {error}.") from None
    except (OSError, RuntimeError, EOFError, TypeError, pickle.UnpicklingError) as error:
        raise JevaError(f"Cannot read {path} as plain weights: {str(error).partition(chr(10))[0]}") from None
    return {f"head.{name}": torch.atleast_1d(weight).float() for name, weight in weights.items()}
