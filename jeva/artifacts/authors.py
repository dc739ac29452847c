"""The layout in which Jeva's authors released their model, read from its description alone."""

import pickle
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from jeva.artifacts.exports import read_adapter
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.saved import SavedModel
from jeva.config import read_yaml, validate
from jeva.errors import JevaError
from jeva.model.config import ModelConfig

CONFIG, HEAD = "config.yaml", "head.pt"
ADAPTER, WHOLE = "backbone_adapter", "backbone_full"

_TEMPLATES = {
    "state": "Decision type: {type}\nQuestion: {question}\nState:\n{state}",
    "option": "Option for {type}: {option}",
    "option_style": "labelled",
    "noul_criteria": False,
    "conversations": False,
}
_DEFAULT_LIMITS = {"state": 9000, "option": 8192}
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
    # The folders that are there count for more than `tune_mode`, as in the authors' loader.
    mode = model.get("tune_mode", "lora")
    is_adapted, is_whole = (folder / ADAPTER).is_dir(), (folder / WHOLE).is_dir()
    if mode in ("lora", "full") and not (is_adapted or is_whole):
        raise JevaError(f"{folder} has neither {ADAPTER}/ nor {WHOLE}/, and its tune_mode is {mode}.")
    encoder = folder / (WHOLE if is_whole else model["backbone"])
    values: dict[str, Any] = {
        "encoder": str(encoder.resolve()) if encoder.is_dir() else model["backbone"],
        "pooling": model.get("pooling", "last"),
        "tuning": "lora" if is_adapted else "frozen",
        "head": {"unit_state": False, "width": len(weights["head.state_projection.weight"])}
        | {ours: model[theirs] for theirs, ours in _HEAD_KEYS.items() if theirs in model},
        "templates": _TEMPLATES,
        "max_state_tokens": data.get("max_state_length"),
        "max_option_tokens": data.get("max_option_length"),
    }
    if is_adapted:
        values["lora"], adapter = read_adapter(folder / ADAPTER)
        weights |= adapter
    tokenizer = str((folder / "tokenizer").resolve()) if (folder / "tokenizer").is_dir() else None
    dtype = "bfloat16" if model.get("torch_dtype", "bf16") in ("bf16", "bfloat16") else "float32"
    base = folder / model["backbone"]
    metadata = ModelMetadata(
        name=folder.resolve().name, base_model=str(base.resolve()) if base.is_dir() else model["backbone"]
    )
    config = validate(ModelConfig, values, str(folder / CONFIG))
    return _with_default_limits(SavedModel(folder, config, weights, metadata, tokenizer, dtype=dtype))


def _with_default_limits(saved: SavedModel) -> SavedModel:
    """The authors' own, as far as the encoder reads."""
    absent = [role for role in _DEFAULT_LIMITS if getattr(saved.config, f"max_{role}_tokens") is None]
    readable = saved.text_tokenizer().widths if absent else {}
    limits = {f"max_{role}_tokens": min(_DEFAULT_LIMITS[role], readable[role]) for role in absent}
    return replace(saved, config=saved.config.model_copy(update=limits))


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
