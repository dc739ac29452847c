"""An export's folder: where it may go, its `jeva.json`, and its ONNX files. It needs no torch."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from jeva import __version__
from jeva.artifacts.metadata import STORED_BY_ALIAS, ModelMetadata
from jeva.artifacts.model_card import model_card
from jeva.artifacts.publishing import publishable
from jeva.artifacts.upgrade import FORMAT_VERSION, read_upgraded, upgrade_manifest
from jeva.errors import JevaError, damaged_file
from jeva.files import file_sha256, to_json
from jeva.model.config import ModelConfig
from jeva.model.tokenizer import TextTokenizer, TokenizerTraits
from jeva.writing import Ledger, clear_leftovers, refuse_inputs

MANIFEST = "jeva.json"
HEAD = "head.safetensors"
HEAD_GRAPH = "head.onnx"
FEATURES_GRAPH = "option-features.onnx"
ENCODER_GRAPH = "encoder/model.onnx"
ENCODER_WEIGHTS = f"{ENCODER_GRAPH}.data"
TOKENIZER = "encoder/tokenizer.json"
CATALOGUE = "catalogue.safetensors"

CARD = "README.md"
# What an earlier release, which kept no ledger, put in an export. Its card may have been edited since.
_MODEL_FILES = (MANIFEST, HEAD, HEAD_GRAPH, FEATURES_GRAPH, CATALOGUE)
_ENCODER_FILES = re.compile(
    r"(adapter_)?model.*\.(safetensors|onnx)(\.data|\.index\.json)?|vocab\.(txt|json)|merges\.txt"
    r"|((adapter_|generation_|tokenizer_)?config|tokenizer|special_tokens_map)\.json|chat_template\.jinja"
    r"|(modules|config_sentence_transformers|added_tokens)\.json|(spiece|tokenizer|sentencepiece\.bpe)\.model"
)

CHECKSUMMED = (ENCODER_GRAPH, ENCODER_WEIGHTS, FEATURES_GRAPH, HEAD_GRAPH)


class OnnxSection(BaseModel):
    """What an ONNX export needs beside its graphs."""

    tokenizer: TokenizerTraits
    sha256: dict[str, str]  # by file. ONNX Runtime would answer from damaged weights without a word
    offsets: dict[str, list[float]] = {}  # of the head's tuned options, which no graph can look up
    relevance: list[float] = []  # the head's, by which a long state's windows are weighed
    word_weight: float = 0  # likewise, of the words that a state and an option share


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


def manifest_files(manifest: Manifest) -> dict[str, str]:
    """The texts of `jeva.json` and of the model card, by name. They are safe to publish."""
    metadata = publishable(manifest.metadata)
    manifest = manifest.model_copy(update={"metadata": metadata})
    card = model_card(manifest.model, metadata, onnx_dtype=manifest.dtype if manifest.onnx else None)
    return {MANIFEST: to_json(manifest.model_dump(mode="json")), CARD: card}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Into a folder that `replacing` has given."""
    for name, text in manifest_files(manifest).items():
        (folder / name).write_text(text, encoding="utf-8")


def check_rewrite(export: Path, out: Path, overwrite: bool) -> None:
    """Before the work that leads to `rewrite_export`."""
    if out.resolve() != export.resolve():
        check_destination(out, overwrite, [export])
    if not (export / MANIFEST).is_file():
        raise JevaError(f"{export} is not an export. Run `jeva export {export} --out MODEL` first.")


def rewrite_export(
    export: Path, out: Path, manifest: Manifest, catalogue: bytes | None, *, overwrite: bool
) -> None:
    """The export's weights with another manifest, which must come from it so that it has any edits.

    In place, `jeva.json` is replaced after the catalogue, so whoever watches it finds the new vectors.
    """
    if out.resolve() != export.resolve():
        check_destination(out, overwrite, [export])  # another command may have ended since this one began
        with replacing(out) as folder:
            for path in model_files(export):
                (copy := folder / path.relative_to(export)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            if catalogue:
                (folder / CATALOGUE).write_bytes(catalogue)
            write_manifest(folder, manifest)
        return
    ledger, files = _ledger(export), manifest_files(manifest)
    ledger.adopt([export / MANIFEST])
    if catalogue:
        ledger.write_bytes(CATALOGUE, catalogue)
    ledger.write_text(MANIFEST, files[MANIFEST])
    ledger.write_text(ledger.spare_name(CARD), files[CARD])


def model_files(folder: Path) -> list[Path]:
    """Those that an export answers with."""
    inner = (path for part in ("encoder", "adapter") for path in folder.glob(f"{part}/**/*"))
    return [path for path in (*(folder / name for name in _MODEL_FILES), *inner) if path.is_file()]


def _is_card(name: str) -> bool:
    return name.startswith(Path(CARD).stem)


def _ledger(folder: Path) -> Ledger:
    ledger = Ledger(folder, "export")
    if not ledger.is_kept and (folder / MANIFEST).is_file():
        ledger.adopt(
            path
            for path in model_files(folder)
            if path.parent == folder or _ENCODER_FILES.fullmatch(path.name)
        )
    return ledger


def read_manifest(folder: Path) -> Manifest:
    return read_upgraded(Manifest, folder / MANIFEST, upgrade_manifest)


def check_destination(folder: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Before the work, so that none is lost."""
    if os.path.ismount(folder) or Path.cwd().is_relative_to(folder.resolve()):
        raise JevaError(
            f"An export takes its folder's place whole, and {folder} is in use as the working directory or a "
            "mount point. Name a folder inside it."
        )
    clear_leftovers(folder.resolve())
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise JevaError(
            f"{folder} exists and is not an export, so it will not be replaced. Choose another --out."
        )
    if not overwrite:
        raise JevaError(f"{folder} already holds an export. Choose another --out, or pass --overwrite.")
    refuse_inputs(folder, inputs)
    if not (ledger := _ledger(folder)).is_kept:
        read_manifest(folder)  # or the file of that name is the user's
    ledger.protect(name for name in ledger.names if not _is_card(name))


def replacing(folder: Path) -> AbstractContextManager[Path]:
    """Yields a new folder that takes `folder`'s place whole. A user's files stay, as does an edited card."""
    return _ledger(folder).replacing(editable=[CARD])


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
