"""An export for ONNX Runtime: `jeva.json`, three graphs and a tokenizer. Reading it needs no torch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from jeva.artifacts.manifest import (
    ENCODER_GRAPH,
    ENCODER_WEIGHTS,
    FEATURES_GRAPH,
    HEAD_GRAPH,
    MANIFEST,
    TOKENIZER,
    Manifest,
    OnnxSection,
)
from jeva.artifacts.metadata import ModelMetadata
from jeva.errors import JevaError, damaged_file
from jeva.model.config import ModelConfig
from jeva.model.tokens import TextTokenizer

CHECKSUMMED = (ENCODER_GRAPH, ENCODER_WEIGHTS, FEATURES_GRAPH, HEAD_GRAPH)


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
            with (folder / name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise damaged_file(folder / name, error) from None
    return found


def read_onnx_export(folder: Path, manifest: Manifest) -> OnnxExport:
    assert manifest.onnx is not None
    return OnnxExport(folder, manifest.model, manifest.metadata, manifest.dtype, manifest.onnx)
