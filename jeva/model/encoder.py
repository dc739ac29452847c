"""One pooled vector for each text, whatever else is in the batch."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from jeva.model.chunks import Chunk, plan_chunks
from jeva.model.config import Pooling
from jeva.model.hardware import release_freed_memory

TokenIds = Sequence[int]

# A block mask keeps packed texts apart only where attention is all that mixes positions, and every
# layer takes the mask as given. Recurrent layers, as in Qwen3.5, leak through it without an error.
PACKABLE = {"bert", "llama"}


class TextEncoder(nn.Module):
    """A pretrained transformer and its pooling."""

    def __init__(self, backbone: Any, pooling: Pooling, pad_id: int) -> None:
        super().__init__()
        self.backbone, self.pooling, self.pad_id = backbone, pooling, pad_id
        config = backbone.config
        self.width: int = config.hidden_size
        self.is_causal = any(getattr(module, "is_causal", False) for module in backbone.modules())
        self.packs = config.model_type in PACKABLE and config._attn_implementation in ("sdpa", "eager")
        # RoBERTa spends two positions on an offset.
        self._max_width = getattr(config, "max_position_embeddings", 2**20) - 2

    def plan(self, texts: Sequence[TokenIds], budget: int) -> list[Chunk]:
        return plan_chunks([len(ids) for ids in texts], budget, pack=self.packs, max_width=self._max_width)

    def forward(
        self, texts: Sequence[TokenIds], chunks: Sequence[Chunk], *, recompute: bool = False
    ) -> Tensor:
        """[N, E] in float32. With `recompute`, the backward pass holds one chunk's activations at a time."""
        # Tensors as arguments: `checkpoint` replays dropout only on the devices that it finds among them.
        encode: Callable[..., Tensor] = (
            partial(checkpoint, self._encode_afresh, use_reentrant=False) if recompute else self._encode_chunk
        )
        pooled = [encode(*self._lay_out(texts, chunk), chunk) for chunk in chunks]
        order = np.argsort([index for chunk in chunks for row in chunk.rows for index in row])
        return torch.cat(pooled)[torch.from_numpy(order)]

    def _encode_afresh(self, ids: Tensor, *layout: Any) -> Tensor:
        # The graph's small nodes split the blocks that a chunk frees, so the heap would grow with each.
        if ids.is_cpu:
            release_freed_memory()
        return self._encode_chunk(ids, *layout)

    def _encode_chunk(self, ids: Tensor, segment_ids: Tensor, positions: Tensor, chunk: Chunk) -> Tensor:
        inputs: dict[str, Any]
        if not chunk.joined and any(len(row) > 1 for row in chunk.rows):
            inputs = {"attention_mask": self._block_mask(segment_ids), "position_ids": positions}
        else:
            # Under a causal mask no token sees the padding to its right.
            inputs = {} if self.is_causal else {"attention_mask": (segment_ids >= 0).long()}
        if self.is_causal:
            inputs["use_cache"] = False
        return self._pool(self.backbone(input_ids=ids, **inputs).last_hidden_state, segment_ids, chunk)

    def encode_continuations(self, prefix: TokenIds, endings: Sequence[TokenIds], fan_out: int) -> Tensor:
        """[N, E] for `prefix` joined to each ending, reading it once. It cannot be trained through."""
        assert self.is_causal and self.pooling == "last"
        shared = self.backbone(
            input_ids=torch.tensor([prefix], device=self.backbone.device), use_cache=True
        ).cache
        pooled = []
        for start in range(0, len(endings), fan_out):
            group = endings[start : start + fan_out]
            chunk = Chunk([[index] for index in range(len(group))], max(map(len, group)))
            ids, segment_ids, _ = self._lay_out(group, chunk)
            cache = copy.deepcopy(shared) if start + fan_out < len(endings) else shared  # reading changes it
            cache.reorder_cache(ids.new_zeros(len(group)))  # the one fan-out that recurrent layers support
            hidden = self.backbone(input_ids=ids, cache=cache, use_cache=True).last_hidden_state
            pooled.append(self._pool(hidden, segment_ids, chunk))
        return torch.cat(pooled)

    def _lay_out(self, texts: Sequence[TokenIds], chunk: Chunk) -> tuple[Tensor, ...]:
        """Token, segment and position ids, each [R, T]. A segment is one text of a row; padding has -1."""
        ids, segment_ids, positions = layout = np.zeros((3, len(chunk.rows), chunk.width), dtype=np.int64)
        ids[:], segment_ids[:] = self.pad_id, -1
        counting = np.arange(chunk.width)
        for row, indices in enumerate(chunk.rows):
            start = 0
            for segment, index in enumerate(indices):
                length = len(texts[index])
                span = row, slice(start, start + length)
                ids[span], segment_ids[span], positions[span] = texts[index], segment, counting[:length]
                start += length
        return torch.from_numpy(layout).to(self.backbone.device).unbind()

    def _block_mask(self, segment_ids: Tensor) -> Tensor:
        """[R, 1, T, T], added to attention logits so that a token sees only its own text."""
        visible = segment_ids[:, None, :, None] == segment_ids[:, None, None, :]
        if self.is_causal:
            visible = visible.tril()
        dtype = self.backbone.dtype
        return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)

    def _pool(self, hidden: Tensor, segment_ids: Tensor, chunk: Chunk) -> Tensor:
        segment_count = max(map(len, chunk.rows))
        member = (
            segment_ids[:, None, :] == torch.arange(segment_count, device=segment_ids.device)[:, None]
        )  # [R, texts, T]
        if self.pooling != "mean":
            place = member.cumsum(-1)
            member &= place == (1 if self.pooling == "cls" else place[..., -1:])
        # A product and not a scatter, because a GPU's scatter adds in no fixed order.
        with torch.autocast(hidden.device.type, enabled=False):
            pooled = (member.float() @ hidden.float()) / member.sum(-1, keepdim=True).clamp(min=1)
        taken = [
            row * segment_count + segment
            for row, texts in enumerate(chunk.rows)
            for segment in range(len(texts))
        ]
        return pooled.flatten(0, 1)[taken]
