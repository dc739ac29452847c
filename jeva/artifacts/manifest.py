"""An export's folder: where it may go, its `jeva.json`, and its ONNX files. It needs no torch."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from jeva import __version__
from jeva.artifacts.metadata import STORED_BY_ALIAS, ModelMetadata
from jeva.artifacts.model_card import model_card
from jeva.config import validate
from jeva.errors import JevaError, damaged_file
from jeva.files import atomic_path, file_sha256, read_versioned_json, to_json
from jeva.model.config import ModelConfig
from jeva.model.tokenizer import TextTokenizer, TokenizerTraits

FORMAT_VERSION = 3  # 1 was for torch and 2 for ONNX. They lack only keys whose defaults fit them

MANIFEST = "jeva.json"
HEAD = "head.safetensors"
HEAD_GRAPH = "head.onnx"
FEATURES_GRAPH = "option-features.onnx"
ENCODER_GRAPH = "encoder/model.onnx"
ENCODER_WEIGHTS = f"{ENCODER_GRAPH}.data"
TOKENIZER = "encoder/tokenizer.json"

_OUR_ENTRIES = (MANIFEST, HEAD, HEAD_GRAPH, FEATURES_GRAPH, "README.md", "encoder", "adapter")

CHECKSUMMED = (ENCODER_GRAPH, ENCODER_WEIGHTS, FEATURES_GRAPH, HEAD_GRAPH)


class OnnxSection(BaseModel):
    """What an ONNX export needs beside its graphs."""

    tokenizer: TokenizerTraits
    sha256: dict[str, str]  # by file. ONNX Runtime would answer from damaged weights without a word
    coverage_shift: float = 0  # taken off the coverage logit, so that calibration rewrites no graph


class Manifest(BaseModel):
    """What `jeva.json` holds."""

    model_config = STORED_BY_ALIAS

    format_version: int = FORMAT_VERSION
    written_by: str = f"jeva {__version__}"
    model: ModelConfig
    dtype: str
    base_hash: str | None = None  # of the encoder that an adapter-only export needs
    onnx: OnnxSection | None = Field(default=None, exclude_if=lambda section: section is None)
    metadata: ModelMetadata = Field(validation_alias="facts", serialization_alias="facts")


def merged_config(config: ModelConfig) -> ModelConfig:
    """The settings of an export that holds its own encoder, and has no adapter."""
    return config.model_copy(update={"encoder": "encoder", "revision": None, "tuning": "frozen"})


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """With the model card that follows from it."""
    known = manifest.metadata.model_dump()
    metadata = ModelMetadata(**known | {key: _without_paths(known[key]) for key in _PATH_HOLDERS})
    manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION, "metadata": metadata})
    (folder / MANIFEST).write_text(to_json(manifest.model_dump(mode="json")), encoding="utf-8")
    card = model_card(manifest.model, metadata, onnx_dtype=manifest.dtype if manifest.onnx else None)
    (folder / "README.md").write_text(card, encoding="utf-8")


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


@dataclass(frozen=True)
class OnnxExport:
    """Its settings and metadata, before any graph is loaded."""

    origin: Path
    config: ModelConfig
    metadata: ModelMetadata
    dtype: str
    onnx: OnnxSection

    def text_tokenizer(self) -> TextTokenizer:
        path = self.origin / TOKENIZER
        try:
            return TextTokenizer(path.read_text(encoding="utf-8"), self.onnx.tokenizer, self.config)
        except JevaError:
            raise
        except Exception as error:  # tokenizers raises nothing narrower
            raise damaged_file(path, error) from None

    def check_graphs(self) -> None:
        for name, found in checksums(self.origin).items():
            if found != self.onnx.sha256.get(name):
                raise damaged_file(
                    self.origin / name, ValueError(f"its checksum is not the one in {MANIFEST}")
                )


def checksums(folder: Path) -> dict[str, str]:
    found = {}
    for name in CHECKSUMMED:
        try:
            found[name] = file_sha256(folder / name)
        except OSError as error:
            raise damaged_file(folder / name, error) from None
    return found


def read_onnx_export(folder: Path, manifest: Manifest) -> OnnxExport:
    assert manifest.onnx is not None
    return OnnxExport(folder, manifest.model, manifest.metadata, manifest.dtype, manifest.onnx)
