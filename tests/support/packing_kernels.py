"""Stand-ins for the GPU kernels: transformers' own fallbacks, called on each text in turn."""

from contextlib import contextmanager
from itertools import pairwise

import pytest
import torch
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

from jeva.model import encoder, hardware


@contextmanager
def packing_kernels(ignoring=None):
    """A kernel that is `ignoring` one of its inputs leaks, as a real one does without it."""
    convolve, recur = qwen.causal_conv1d_fn, qwen.torch_chunk_gated_delta_rule

    def convolution(states, weight, bias=None, activation=None, seq_idx=None, **_):
        split = seq_idx is not None and ignoring != "seq_idx"
        lengths = seq_idx[0].unique_consecutive(return_counts=True)[1].tolist() if split else states.shape[-1]
        return torch.cat([convolve(text, weight, bias, activation) for text in states.split(lengths, -1)], -1)

    def delta_rule(query, key, value, g, beta, cu_seqlens=None, **_):
        split = cu_seqlens is not None and ignoring != "cu_seqlens"
        assert not split or len(query) == 1
        texts = [
            recur(
                *(part[:, start:end] for part in (query, key, value, g, beta)), use_qk_l2norm_in_kernel=True
            )[0]
            for start, end in pairwise(cu_seqlens.tolist() if split else [0, query.shape[1]])
        ]
        return torch.cat(texts, 1), None

    def packed_inputs(segment_ids, positions, lengths, real=encoder._packed_inputs):
        if ignoring == "position_ids":
            positions = torch.arange(positions.shape[1])[None]
        return real(segment_ids, positions, lengths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(qwen, "causal_conv1d_fn", convolution)
        patch.setattr(qwen, "torch_chunk_gated_delta_rule", delta_rule)
        patch.setattr(encoder, "_packed_inputs", packed_inputs)
        patch.setattr(hardware, "kernels_in_use", lambda *_: list(hardware.KERNELS))
        patch.setattr(hardware, "can_pack", lambda *_: True)  # plain attention also obeys the positions
        yield
