"""Two ways to turn a float32 encoder graph into an int8 one. The head stays in float32."""

from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic

from jeva.artifacts.onnx_graphs import without_chatter

BLOCK_SIZE = 32
INT8_ARITHMETIC = 4  # MatMulNBits' accuracy level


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
