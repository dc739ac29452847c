"""An export for torch: `jeva.json`, `head.safetensors`, and either `encoder/` or `adapter/`."""

from pathlib import Path

from jeva.artifacts.adapters import read_adapter, write_adapter
from jeva.artifacts.manifest import HEAD, Manifest, merged_config, read_manifest, write_manifest
from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.saved import SavedModel, read_tensors, write_tensors
from jeva.disk import writing_safetensors
from jeva.errors import JevaError
from jeva.model.config import HeadSettings
from jeva.model.head import CoverageGate
from jeva.model.network import Network


def write_export(
    folder: Path, network: Network, metadata: ModelMetadata, *, adapter_base_hash: str | None = None
) -> None:
    """Write a merged network or, given its base's hash, only its adapter."""
    config, backbone = network.settings, network.encoder.backbone
    if adapter_base_hash:
        write_adapter(folder / "adapter", network)
    else:
        config = merged_config(config)
        with writing_safetensors():
            # Under its own class's names, and not those of the checkpoint that it was cut from.
            backbone.save_pretrained(folder / "encoder", max_shard_size="2GB", save_original_format=False)
    network.pretrained_tokenizer.save_pretrained(folder / ("adapter" if adapter_base_hash else "encoder"))
    dtype = str(backbone.dtype).removeprefix("torch.")
    manifest = Manifest(model=config, dtype=dtype, base_hash=adapter_base_hash, metadata=metadata)
    write_tensors(folder / HEAD, network.head.state_dict())
    write_manifest(folder, manifest)


def write_shifted_head(source: Path, destination: Path, settings: HeadSettings, shift: float) -> None:
    """A copy whose threshold lowers every coverage logit by `shift`."""
    head = read_tensors(source)
    gate = CoverageGate(settings.min_temperature)
    gate.load_state_dict({name: head[f"coverage.{name}"] for name in gate.state_dict()})
    threshold = gate.threshold + shift * gate.temperature()
    write_tensors(destination, head | {"coverage.threshold": threshold.detach()})


def read_export(folder: Path) -> SavedModel:
    manifest = read_manifest(folder)
    config, metadata = manifest.model, manifest.metadata
    weights = {f"head.{name}": weight for name, weight in read_tensors(folder / HEAD).items()}
    if manifest.base_hash:
        weights |= read_adapter(folder / "adapter")[1]
        tokenizer = str((folder / "adapter").resolve())
        return SavedModel(folder, config, weights, metadata, tokenizer, manifest.base_hash, manifest.dtype)
    if not (folder / "encoder").is_dir():
        raise JevaError(f"{folder} has no encoder folder. Copy the whole export.")
    config = config.model_copy(update={"encoder": str((folder / "encoder").resolve())})
    return SavedModel(folder, config, weights, metadata, dtype=manifest.dtype, owns_encoder=True)
