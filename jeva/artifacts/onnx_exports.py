"""An export for ONNX Runtime: `jeva.json`, three graphs and a tokenizer. Reading it needs no torch."""

from dataclasses import dataclass
from pathlib import Path

from jeva.artifacts.manifest import Manifest, OnnxSection
from jeva.artifacts.metadata import ModelMetadata
from jeva.errors import JevaError, damaged_file
from jeva.model.config import ModelConfig
from jeva.model.tokens import TextTokenizer

ENCODER_GRAPH = "encoder/model.onnx"
ENCODER_WEIGHTS = f"{ENCODER_GRAPH}.data"
TOKENIZER = "encoder/tokenizer.json"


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


def read_onnx_export(folder: Path, manifest: Manifest) -> OnnxExport:
    assert manifest.onnx is not None
    return OnnxExport(folder, manifest.model, manifest.metadata, manifest.dtype, manifest.onnx)
