"""LoRA adapters in peft's folder layout."""

import json
import re
from pathlib import Path

from torch import Tensor

from jeva.artifacts.saved import read_tensors, write_tensors
from jeva.errors import JevaError
from jeva.model.config import LoraSettings
from jeva.model.lora import ADAPTER, peft_config
from jeva.model.network import Network
from jeva.settings import validate

_OUR_PREFIX = "encoder.backbone."
# An adapter that was trained on Qwen3.5's multimodal class has the longer prefix.
_PEFT_PREFIX = re.compile(r"^base_model\.model\.(language_model\.)?")


def write_adapter(folder: Path, network: Network) -> None:
    config = peft_config(network.encoder.backbone, network.settings.lora)
    config.base_model_name_or_path, config.revision = network.settings.encoder, network.settings.revision
    config.save_pretrained(folder)
    weights = {
        "base_model.model." + name.removeprefix(_OUR_PREFIX).replace(f".{ADAPTER}.", "."): weight
        for name, weight in network.trainable().items()
        if name.startswith(_OUR_PREFIX)
    }
    write_tensors(folder / "adapter_model.safetensors", dict(weights))


def read_adapter(folder: Path) -> tuple[LoraSettings, dict[str, Tensor]]:
    path = folder / "adapter_config.json"
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise JevaError(f"Cannot read {path}: {error}") from None
    if variants := [
        key for key in ("use_dora", "use_rslora", "rank_pattern", "alpha_pattern") if config.get(key)
    ]:
        raise JevaError(f"{path}: only plain LoRA is supported, and this adapter sets {variants[0]}.")
    stored = {
        _PEFT_PREFIX.sub("", name): weight
        for name, weight in read_tensors(folder / "adapter_model.safetensors").items()
    }
    targets = config.get("target_modules")
    if isinstance(targets, list):
        targets = sorted({target.removeprefix("language_model.") for target in targets})
    else:  # a pattern, written for the class that it was trained on
        targets = sorted({name.partition(".lora_")[0] for name in stored})
    values = {
        "rank": config.get("r"),
        "alpha": config.get("lora_alpha"),
        "dropout": config.get("lora_dropout", 0),
    }
    weights = {
        _OUR_PREFIX + re.sub(r"\.(lora_[AB])\.", rf".\1.{ADAPTER}.", name): weight
        for name, weight in stored.items()
    }
    return validate(LoraSettings, values | {"targets": targets}, str(path)), weights
