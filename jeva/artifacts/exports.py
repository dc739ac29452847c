"""An export for torch: `head.safetensors`, and either `encoder/` or a peft `adapter/`."""

import json
import os
import re
from pathlib import Path

from torch import Tensor

from jeva.artifacts.manifest import HEAD, Manifest, merged_config, read_manifest, write_manifest
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.saved import SavedModel, read_tensors, write_tensors
from jeva.config import validate
from jeva.errors import JevaError
from jeva.model.config import LoraSettings
from jeva.model.declaration import write_declaration
from jeva.model.lora import ADAPTER, peft_config
from jeva.model.network import Network

_OUR_PREFIX = "encoder.backbone."
# An adapter that was trained on Qwen3.5's multimodal class has the longer prefix.
_PEFT_PREFIX = re.compile(r"^base_model\.model\.(language_model\.)?")


def write_export(
    folder: Path,
    network: Network,
    metadata: ModelMetadata,
    *,
    adapter_base_hash: str | None = None,
    base: str | None = None,
) -> None:
    """Write a merged network or, given its base's hash, only its adapter, which then names it as `base`."""
    config, backbone = network.settings, network.encoder.backbone
    if adapter_base_hash:
        config = config.model_copy(update={"encoder": base or config.encoder})
        write_adapter(folder / "adapter", network, config.encoder)
    else:
        config = merged_config(config)
        # Under its own class's names, and not those of the checkpoint that it was cut from.
        backbone.save_pretrained(folder / "encoder", max_shard_size="2GB", save_original_format=False)
        write_declaration(folder / "encoder", config, network.encoder.width)
    network.pretrained_tokenizer.save_pretrained(folder / ("adapter" if adapter_base_hash else "encoder"))
    dtype = str(backbone.dtype).removeprefix("torch.")
    manifest = Manifest(model=config, dtype=dtype, base_hash=adapter_base_hash, metadata=metadata)
    write_tensors(folder / HEAD, network.head.state_dict())
    write_manifest(folder, manifest)


def read_export(folder: Path, destination: Path | None = None) -> SavedModel:
    """`destination` is where it will be, if it is still being written."""
    manifest = read_manifest(folder)
    config, metadata = manifest.model, manifest.metadata
    weights = {f"head.{name}": weight for name, weight in read_tensors(folder / HEAD).items()}
    if manifest.base_hash:
        weights |= read_adapter(folder / "adapter")[1]
        config = config.model_copy(
            update={"encoder": _find_base(config.encoder, (destination or folder).resolve())}
        )
        tokenizer = str((folder / "adapter").resolve())
        return SavedModel(folder, config, weights, metadata, tokenizer, manifest.base_hash, manifest.dtype)
    if not (folder / "encoder").is_dir():
        raise JevaError(f"{folder} has no encoder folder. Copy the whole export.")
    config = config.model_copy(update={"encoder": str((folder / "encoder").resolve())})
    return SavedModel(folder, config, weights, metadata, dtype=manifest.dtype, owns_encoder=True)


def base_from(out: Path, encoder: str) -> str:
    """A hub id, or a folder as seen from the export, so that the two can be moved or published together."""
    if not Path(encoder).is_dir():
        return encoder
    way = Path(os.path.relpath(Path(encoder).resolve(), out.resolve()))
    if sum(part != os.pardir for part in way.parts) > 2:
        raise JevaError(
            f"An adapter-only export names its encoder's folder. Put it near {encoder}, or merge it."
        )
    return way.as_posix()


def _find_base(encoder: str, export: Path) -> str:
    """Earlier releases stored an absolute path. The base's hash shows whether the folder is the right one."""
    if encoder.startswith(os.pardir):
        return str((export / encoder).resolve())
    if not (path := Path(encoder)).is_absolute() or path.is_dir():
        return encoder
    nearby = (parent.joinpath(*path.parts[-depth:]) for parent in export.parents[:3] for depth in (1, 2))
    return str(next(filter(Path.is_dir, nearby), encoder))


def write_adapter(folder: Path, network: Network, base: str | None = None) -> None:
    config = peft_config(network.encoder.backbone, network.settings.lora)
    config.base_model_name_or_path, config.revision = (
        base or network.settings.encoder,
        network.settings.revision,
    )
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
