"""A device that keeps its data on the CPU, and refuses mixed operands as CUDA does."""

from contextlib import contextmanager, nullcontext
from functools import cache
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
NAME = "second"
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
        self = cls._make_wrapper_subclass(cls, inner.shape, device=f"{NAME}:0", **layout)
        self.inner = inner
        return self

    def tolist(self):
        return self.inner.tolist()

    def numpy(self, *, force=False):
        assert force, f"a tensor on {NAME} was read as an array"
        return self.inner.numpy(force=True)

    def __repr__(self):
        return f"Remote({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return run(function, arguments, keywords or {})


def run(function, arguments, keywords):
    operands = (arguments[0], *arguments[2:]) if function in INDEXING else (arguments, keywords)
    tensors = [leaf for leaf in tree_leaves(operands) if isinstance(leaf, torch.Tensor)]
    is_remote = any(isinstance(tensor, Remote) for tensor in tree_leaves((arguments, keywords)))
    if is_remote and function is not aten.copy_.default:
        assert all(isinstance(one, Remote) or one.dim() == 0 for one in tensors), f"{function}: two devices"
    if keywords.get("device") is not None:
        is_remote = keywords["device"].type == NAME
        keywords = keywords | {"device": torch.device("cpu")} if is_remote else keywords
    inner = tree_map(lambda leaf: leaf.inner if isinstance(leaf, Remote) else leaf, (arguments, keywords))
    result = function(*inner[0], **inner[1])
    if (returns := function._schema.returns) and returns[0].alias_info and returns[0].alias_info.is_write:
        return keywords.get("out", arguments[0])
    return tree_map(
        lambda leaf: Remote(leaf) if is_remote and isinstance(leaf, torch.Tensor) else leaf, result
    )


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return run(function, arguments, keywords or {})


class _Literals(torch.overrides.TorchFunctionMode):
    """These fill their tensor below the dispatcher."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if function == torch.Tensor.data.__set__ and isinstance(arguments[0], Remote):
            arguments[0].inner = arguments[1].inner
        if function is torch.Tensor.new_tensor:
            like, *arguments = arguments
            function, keywords = torch.tensor, {"dtype": like.dtype, "device": like.device} | keywords
        if function in (torch.tensor, torch.as_tensor) and (device := keywords.pop("device", None)):
            return function(*arguments, **keywords).to(device)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(
            arguments[1], list
        ):
            arguments = arguments[0], torch.tensor(arguments[1], dtype=torch.long), *arguments[2:]
        return function(*arguments, **keywords)


@cache
def _register():
    _setup_privateuseone_for_python_backend(NAME)
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]


@contextmanager
def second_device():
    _register()
    # Inference mode would hand composite operators over whole, so plain no_grad stands in for it.
    plain = patch.object(
        torch._C, "_InferenceMode", lambda is_on: torch.no_grad() if is_on else nullcontext()
    )
    with plain, _Literals(), _Factories(), torch.autograd.set_multithreading_enabled(False):
        yield torch.device(NAME, 0)
