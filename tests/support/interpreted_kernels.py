"""flash-linear-attention's own Triton kernels, run on the CPU by Triton's interpreter."""

import builtins
from contextlib import contextmanager
from importlib import import_module
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F

from jeva.model import kernels


def attention(query, key, value, bounds, key_bounds, longest, most_keys, *, scale, window_size, enable_gqa):
    """torch's variable-length attention is compiled for CUDA alone, so it is the one stand-in."""
    assert window_size == (-1, 0) and bounds.dtype == key_bounds.dtype == torch.int32
    assert bounds.diff().max() == longest and key_bounds.diff().max() == most_keys
    texts = []
    for own, keys in zip(pairwise(bounds.tolist()), pairwise(key_bounds.tolist()), strict=True):
        parts = [
            part[slice(*span)].transpose(0, 1) for part, span in ((query, own), (key, keys), (value, keys))
        ]
        rows, columns = parts[0].shape[1], parts[1].shape[1]
        mask = torch.ones(rows, columns, dtype=torch.bool).tril(columns - rows)
        texts.append(F.scaled_dot_product_attention(*parts, mask, scale=scale, enable_gqa=enable_gqa))
    return torch.cat(texts, 1).transpose(0, 1)


@contextmanager
def real_kernels():
    """A model that is built inside packs its texts. transformers' own layers stay on plain torch."""
    import triton.language as tl
    from triton.runtime.autotuner import Autotuner

    run = Autotuner.run

    def untuned(self, *arguments, **keywords):  # timing needs a GPU
        self.configs = self.configs[:1]
        return run(self, *arguments, **keywords)

    def counted(*bounds):  # a compiled loop's counter is a tensor
        return (tl.full((), number, tl.int32) for number in builtins.range(*map(int, bounds)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Autotuner, "run", untuned)
        patch.setattr(import_module("fla.ops.common.chunk_delta_h"), "range", counted, raising=False)
        patch.setattr("torch.nn.attention.varlen.varlen_attn", attention)
        patch.setattr(kernels, "can_pack", lambda _: True)
        yield
