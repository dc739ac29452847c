"""Writing an ONNX export: tracing its three graphs, and checking them against torch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from jeva.artifacts.manifest import (
    ENCODER_GRAPH,
    FEATURES_GRAPH,
    HEAD_GRAPH,
    TOKENIZER,
    Manifest,
    OnnxSection,
    checksums,
    merged_config,
    read_manifest,
    read_onnx_export,
    write_manifest,
)
from jeva.artifacts.metadata import ModelMetadata
from jeva.errors import JevaError
from jeva.exporting.checks import (
    probabilities,
    requests_of_other_sizes,
    require_close,
    sample_requests,
)
from jeva.inference.onnx_runtime import OnnxRuntime
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.backbone import load_config, output_embeddings
from jeva.model.config import ModelConfig
from jeva.model.head import DecisionHead
from jeva.model.network import Network

logger = logging.getLogger(__name__)

BERT_LIKE = ("bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta")
LLAMA_LIKE = ("llama", "mistral", "qwen2", "qwen3")
EXPORTABLE = (*BERT_LIKE, "modernbert", *LLAMA_LIKE, "t5")
OPSET = 20


TOLERANCE = 1e-4


def check_exportable(config: ModelConfig) -> None:
    if config.is_joint:
        raise JevaError("A joint model cannot be exported to ONNX. Export it without --format onnx.")
    if (kind := load_config(config.encoder, config.revision).model_type) not in EXPORTABLE:
        raise JevaError(
            f"This model's encoder is a {kind}, and ONNX exports are made of these: {', '.join(EXPORTABLE)}. "
            "Export it without --format onnx."
        )


class _Encoder(nn.Module):
    """From right-padded texts, one a row, to their vectors [N, D] as states and as options."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoder, self.head = network.encoder, network.head

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        body_ids: Tensor | None = None,
        body_mask: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """A readout also takes the ids and the mask of each option's text without its template."""
        options = {"use_cache": False} if self.encoder.is_causal else {}
        hidden = self.encoder.stack(input_ids=input_ids, attention_mask=attention_mask, **options)
        pooled = self.encoder.pool_segments(hidden.last_hidden_state, attention_mask - 1, 1)[:, 0]
        embedded = None if body_ids is None or body_mask is None else self._embed(body_ids, body_mask)
        return self.head.project_states(pooled), self.head.project_options(pooled, embedded)

    def _embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        """An EmbeddingBag would be traced into a loop."""
        embeddings = F.embedding(ids, output_embeddings(self.encoder.backbone))
        return (embeddings * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


class _Features(nn.Module):
    """From options' vectors, or sums of their examples' vectors, to their features side by side."""

    def __init__(self, head: DecisionHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, options: Tensor) -> Tensor:
        return torch.cat(self.head.option_features(F.normalize(options, dim=-1)), dim=1)


class _Head(nn.Module):
    """Several states against one set of options."""

    def __init__(self, head: DecisionHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: Tensor, features: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
        # In the graph a split is a copy, which takes longer than the product with thousands of options.
        parts = features.split(self.head.width, dim=1) if self.head.blocks else [features]
        decision = self.head(states, list(parts), counts[None])
        return tuple(part for part in (decision.log_shares, decision.coverage_logits) if part is not None)


def write_onnx_export(folder: Path, network: Network, metadata: ModelMetadata) -> None:
    """In float32. The network must be merged."""
    head = network.head
    network.encoder.backbone.set_attn_implementation("eager")  # the fused kind traces into a slower graph
    ids, vectors = torch.ones(2, 3, dtype=torch.long), torch.ones(5, head.width)
    texts, bodies = {0: "texts", 1: "tokens"}, {0: "texts", 1: "body_tokens"}
    inputs = {"input_ids": (ids, texts), "attention_mask": (ids.clone(), texts)}
    if head.readout:
        inputs |= {name: (ids.new_ones(2, 4), bodies) for name in ("body_ids", "body_mask")}
    (folder / ENCODER_GRAPH).parent.mkdir()
    _trace(
        _Encoder(network),
        inputs,
        ["states", "options"],
        folder / ENCODER_GRAPH,
        external_data=True,  # which may exceed 2 GB
    )
    _trace(_Features(head), {"options": (vectors, {0: "options"})}, ["features"], folder / FEATURES_GRAPH)
    _trace(
        _Head(head),
        {
            "states": (torch.ones(2, head.width), {0: "states"}),
            "features": (_Features(head)(vectors).detach(), {0: "options"}),
            "counts": (torch.ones(len(vectors)), {0: "options"}),
        },
        ["log_shares", "coverage_logits"] if head.coverage else ["log_shares"],
        folder / HEAD_GRAPH,
    )
    (folder / TOKENIZER).write_text(network.tokenize.to_json(), encoding="utf-8")
    offsets = dict(zip(head.offsets.row_of, head.offsets.table.tolist(), strict=True)) if head.offsets else {}
    manifest = Manifest(
        model=merged_config(network.settings),
        dtype="float32",
        onnx=OnnxSection(
            tokenizer=network.tokenize.traits,
            sha256=checksums(folder),
            offsets=offsets,
            word_weight=TorchRuntime(network).word_weight(),
            relevance=head.relevance.direction.tolist() if head.relevance else [],
        ),
        metadata=metadata,
    )
    write_manifest(folder, manifest)


def _trace(
    module: nn.Module,
    inputs: dict[str, tuple[Tensor, dict[int, str]]],
    outputs: list[str],
    path: Path,
    *,
    external_data: bool = False,
) -> None:
    """Each input is an example, with the names of the axes whose size may vary."""
    examples, axes = zip(*inputs.values(), strict=True)
    with without_chatter():
        program: Any = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
            opset_version=OPSET,
            verbose=False,
        )
        ClearMetadataAndDocStringPass()(program.model)  # its stack traces hold this machine's paths
        program.save(path, external_data=external_data)


@contextmanager
def without_chatter() -> Iterator[None]:
    """The exporter and the quantisers log what no user can act on, some of it to the root logger."""
    level, placeholder = logging.root.manager.disable, logging.NullHandler()
    logging.disable(logging.WARNING)
    logging.root.addHandler(placeholder)  # or they would give it a handler, which would outlive them
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(placeholder)
        logging.disable(level)


def write_checked(folder: Path, network: Network, metadata: ModelMetadata) -> None:
    """The network must be merged, and in float32."""
    requests = sample_requests() + requests_of_other_sizes()
    expected = probabilities(TorchRuntime(network), requests, metadata)
    write_onnx_export(folder, network, metadata)
    require_close(probabilities(load_runtime(folder), requests, metadata), expected, TOLERANCE)


def load_runtime(folder: Path) -> OnnxRuntime:
    return OnnxRuntime(read_onnx_export(folder, read_manifest(folder)))
