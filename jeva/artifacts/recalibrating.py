"""Copying an export with another none threshold."""

import shutil
from pathlib import Path

from jeva.artifacts.destinations import replacing
from jeva.artifacts.manifest import FEATURES_GRAPH, HEAD, HEAD_GRAPH, read_manifest, write_manifest
from jeva.artifacts.metadata import ModelMetadata


def write_calibrated_copy(export: Path, out: Path, metadata: ModelMetadata, shift: float) -> None:
    """Every coverage logit of the copy is lower by `shift`."""
    manifest = read_manifest(export).model_copy(update={"metadata": metadata})
    with replacing(out) as folder:
        part = "adapter" if manifest.base_hash else "encoder"
        shutil.copytree(export / part, folder / part, copy_function=shutil.copyfile)
        if manifest.onnx:
            manifest.onnx.coverage_shift += shift
            for graph in (FEATURES_GRAPH, HEAD_GRAPH):
                shutil.copyfile(export / graph, folder / graph)
        else:
            from jeva.artifacts.exports import write_shifted_head  # it imports torch

            write_shifted_head(export / HEAD, folder / HEAD, manifest.model.head, shift)
        write_manifest(folder, manifest)
