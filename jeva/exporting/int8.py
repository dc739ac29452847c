"""Quantising an ONNX export, and holding it to the float32 one's answers on its owner's rows."""

import logging
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic

from jeva.artifacts.manifest import ENCODER_GRAPH, ENCODER_WEIGHTS, checksums, read_manifest, write_manifest
from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.calibration.none_threshold import matching_shift
from jeva.decisions import Question, Record, Tags, TagsAnswer, make_answer
from jeva.decisions.questions import allows_none
from jeva.errors import JevaError
from jeva.exporting.onnx import load_runtime, without_chatter
from jeva.inference.catalogue import Encodings
from jeva.inference.predictor import Predictor, QuestionOutput

logger = logging.getLogger(__name__)

BLOCK_SIZE = 32
INT8_ARITHMETIC = 4  # MatMulNBits' accuracy level
MOST_CHANGED = 0.03


def with_one_scale(source: Path, target: Path) -> None:
    """A layer's activations share one scale. It is the fastest, and one outlier coarsens them all."""
    with without_chatter():
        _quantize(onnx.load(source), target)


def with_block_scales(source: Path, target: Path) -> None:
    """Every 32 activations have a scale of their own."""
    with without_chatter():
        # Importing it configures logging.
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(
            onnx.load(source),
            bits=8,
            block_size=BLOCK_SIZE,
            is_symmetric=True,
            accuracy_level=INT8_ARITHMETIC,
        )
        quantizer.process()
        _quantize(quantizer.model.model, target)  # the embeddings are left


def _quantize(model: onnx.ModelProto, target: Path) -> None:
    del model.graph.value_info[:]  # the quantiser transposes weights, and then trips over their old shapes
    quantize_dynamic(
        model,
        target,
        per_channel=True,
        reduce_range=True,  # 7-bit weights, because sums of 8-bit products overflow on a CPU without VNNI
        # The head's projections are Gemm nodes, so this leaves them out.
        nodes_to_quantize=[node.name for node in model.graph.node if node.op_type in ("MatMul", "Gather")],
        op_types_to_quantize=["MatMul", "Gather"],
        use_external_data_format=True,
    )


QUANTIZERS = {"one scale a layer": with_one_scale, "a scale a block": with_block_scales}  # fastest first


def quantize_export(folder: Path, rows: Sequence[Record], known: Encodings) -> Encodings:
    """By the fastest method that changes few answers, once its none threshold has been set again.

    `known` is of the catalogue in float32. The result is of the catalogue in int8.
    """
    manifest, graph = read_manifest(folder).model_copy(update={"dtype": "int8"}), folder / ENCODER_GRAPH
    assert manifest.onnx
    tops, margins, _ = _answers(folder, manifest.metadata, rows, known)
    gated, files = np.isfinite(margins), (graph, folder / ENCODER_WEIGHTS)
    with tempfile.TemporaryDirectory(dir=folder) as float32:
        for path in files:
            shutil.move(path, float32)
        for name, quantize in QUANTIZERS.items():
            quantize(Path(float32, graph.name), graph)
            manifest.onnx.sha256 = checksums(folder)
            write_manifest(folder, manifest)
            new_tops, new_margins, encodings = _answers(folder, manifest.metadata, rows, {})
            shift = matching_shift(margins[gated], new_margins[gated])
            changed = np.mean(np.where(margins > 0, tops, -1) != np.where(new_margins > shift, new_tops, -1))
            logger.info("In int8 with %s, %.1f%% of %d answers change.", name, 100 * changed, len(tops))
            if changed <= MOST_CHANGED:
                fitted = manifest.metadata.calibration or Calibration()
                manifest.metadata.calibration = fitted.model_copy(update={"int8_shift": shift})
                write_manifest(folder, manifest)
                return encodings
            for path in files:
                path.unlink()
    raise JevaError(
        f"int8 changes {changed:.1%} of this model's answers, and the bound is {MOST_CHANGED:.0%}, "
        "so the export was not kept. Leave out --int8."
    )


def _answers(
    folder: Path, metadata: ModelMetadata, rows: Sequence[Record], known: Encodings
) -> tuple[np.ndarray, np.ndarray, Encodings]:
    """For each question, its likeliest option and its margin over none. For Tags, a hash of the labels."""
    predictor = Predictor(runtime := load_runtime(folder), truncate=True, metadata=metadata)
    predictor.prepare((metadata.table_schema().questions or {}).values(), known)
    whole_options = {} if predictor.embedder.truncated else predictor.catalogue.encodings(runtime)
    found = [
        _summary(question, outputs[name])
        for record, outputs in predictor(rows)
        for name, question in record.questions.items()
    ]
    tops, margins = np.array(found).T
    return tops, margins, whole_options


def _summary(question: Question, output: QuestionOutput) -> tuple[int, float]:
    answer = (
        make_answer(question, output.shares, output.null_probability) if isinstance(question, Tags) else None
    )
    if isinstance(answer, TagsAnswer):
        return zlib.crc32(repr(sorted(answer.tags)).encode()), np.inf
    return int(np.argmax(output.shares)), output.margin if allows_none(question) else np.inf
