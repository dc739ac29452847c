"""The export folder: `jeva.json`, `head.safetensors`, and either `encoder/` or `adapter/`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from safetensors import SafetensorError
from torch import Tensor

from jeva import __version__
from jeva.artifacts.adapters import read_adapter, write_adapter
from jeva.artifacts.metadata import STORED_BY_ALIAS, ModelMetadata
from jeva.artifacts.model_card import model_card
from jeva.artifacts.saved import SavedModel, read_tensors, write_tensors
from jeva.disk import atomic_path, read_versioned_json, to_json
from jeva.errors import JevaError
from jeva.model.config import ModelConfig
from jeva.model.network import Network
from jeva.settings import validate

FORMAT_VERSION = 1
MANIFEST = "jeva.json"
HEAD = "head.safetensors"
_OUR_ENTRIES = (MANIFEST, HEAD, "README.md", "encoder", "adapter")


class Manifest(BaseModel):
    """What `jeva.json` holds."""

    model_config = STORED_BY_ALIAS

    format_version: int = FORMAT_VERSION
    written_by: str = f"jeva {__version__}"
    model: ModelConfig
    dtype: str
    base_hash: str | None = None  # of the encoder that an adapter-only export needs
    metadata: ModelMetadata = Field(validation_alias="facts", serialization_alias="facts")


def check_destination(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise JevaError(
            f"{folder} exists and is not an export, so it will not be replaced. Choose another --out."
        )
    if not overwrite:
        raise JevaError(f"{folder} already holds an export. Choose another --out, or pass --overwrite.")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a new folder that takes `folder`'s place whole, with any files that a user keeps there."""
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        yield scratch
        if folder.is_dir():
            shutil.copytree(
                folder,
                scratch,
                symlinks=True,
                ignore=lambda parent, _: _OUR_ENTRIES if Path(parent) == folder else (),
                dirs_exist_ok=True,
            )


def write_export(
    folder: Path, network: Network, metadata: ModelMetadata, *, adapter_base_hash: str | None = None
) -> None:
    """Write a merged network or, given its base's hash, only its adapter."""
    config, backbone = network.settings, network.encoder.backbone
    if adapter_base_hash:
        write_adapter(folder / "adapter", network)
    else:
        config = config.model_copy(update={"encoder": "encoder", "revision": None, "tuning": "frozen"})
        try:
            # Under its own class's names, and not those of the checkpoint that it was cut from.
            backbone.save_pretrained(folder / "encoder", max_shard_size="2GB", save_original_format=False)
        except SafetensorError as error:
            raise OSError(str(error)) from error
    network.tokenize.pretrained.save_pretrained(folder / ("adapter" if adapter_base_hash else "encoder"))
    dtype = str(backbone.dtype).removeprefix("torch.")
    manifest = Manifest(model=config, dtype=dtype, base_hash=adapter_base_hash, metadata=metadata)
    write_head(folder, manifest, network.head.state_dict())


def write_head(folder: Path, manifest: Manifest, head: dict[str, Tensor]) -> None:
    """Everything but the encoder, which is all that calibration changes."""
    metadata = ModelMetadata(
        **{
            **manifest.metadata.model_dump(),
            **_without_paths(manifest.metadata.model_dump(include=_PATH_HOLDERS)),
        }
    )
    manifest = manifest.model_copy(update={"metadata": metadata})
    write_tensors(folder / HEAD, head)
    (folder / MANIFEST).write_text(to_json(manifest.model_dump(mode="json")), encoding="utf-8")
    (folder / "README.md").write_text(model_card(manifest.model, metadata), encoding="utf-8")


_PATH_HOLDERS = {"base_model", "recipe", "trained_on", "validation"}


def _without_paths(value: Any) -> Any:
    """An export travels, and the folders of the machine that made it are nobody's business."""
    if isinstance(value, dict):
        return {_without_paths(key): _without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    return validate(Manifest, read_versioned_json(path, FORMAT_VERSION), str(path))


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
