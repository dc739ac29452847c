"""LoRA through peft: adding adapters, a leaner forward pass for them, and merging."""

from typing import Any

import torch
import torch.nn.functional as F
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners import lora
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from transformers.pytorch_utils import Conv1D

from jeva.errors import JevaError, suggestion
from jeva.model.config import LoraSettings

ADAPTER = "default"


class AdaptedLinear(torch.autograd.Function):
    """A frozen layer and its adapter as one node, so that both passes add their terms inside a product.

    With dropout, it keeps the mask and not a dropped copy of the rows, which other layers keep anyway.
    """

    @staticmethod
    def forward(
        context: Any,
        rows: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        down: Tensor,
        up: Tensor,
        dropout: float,
    ) -> Tensor:
        dropped, kept = torch.native_dropout(rows, dropout, True) if dropout else (rows, None)
        narrow, context.scale = dropped @ down.T, 1 / (1 - dropout)
        context.save_for_backward(rows, weight, down, up, narrow, kept)
        return F.linear(rows, weight, bias).addmm_(narrow, up.T)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, down, up, narrow, kept = context.saved_tensors
        of_narrow, of_rows = gradient @ up, None
        if kept is not None:
            of_narrow, rows = of_narrow.mul_(context.scale), rows * kept
        if context.needs_input_grad[0] and kept is None:
            of_rows = (gradient @ weight).addmm_(of_narrow, down)
        elif context.needs_input_grad[0]:
            of_rows = (of_narrow @ down).mul_(kept).addmm_(gradient, weight)
        # Transposing the narrow operand is the cheaper way round.
        return of_rows, None, None, of_narrow.T @ rows, (narrow.T @ gradient).T, None


class FoldedLinear(torch.autograd.Function):
    """A layer with `up @ down` added to its frozen weight, so that the rows pass through one matrix."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor
    ) -> Tensor:
        context.save_for_backward(rows, weight, down, up)  # not the sum: each chunk would keep a copy
        return F.linear(rows, weight.addmm(up, down), bias)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        # Autograd would first form the whole weight's gradient, which costs as much as full tuning.
        rows, weight, down, up = context.saved_tensors
        of_rows = gradient @ weight.addmm(up, down) if context.needs_input_grad[0] else None
        return of_rows, None, None, (gradient @ up).T @ rows, gradient.T @ (rows @ down.T)


class IdleSkippingLinear(torch.autograd.Function):
    """The same layer, for gradients in which whole rows are zero. Its backward pass leaves those out."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor, folds: bool
    ) -> Tensor:
        context.save_for_backward(rows, weight, down, up)
        if folds:
            return F.linear(rows, weight.addmm(up, down), bias)
        return F.linear(rows, weight, bias).addmm_(rows @ down.T, up.T)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, down, up = context.saved_tensors
        (busy,) = torch.linalg.vector_norm(gradient, dim=1).nonzero(as_tuple=True)
        gradient, of_rows = gradient.index_select(0, busy), None
        of_narrow, read = gradient @ up, rows.index_select(0, busy)
        if context.needs_input_grad[0]:
            of_rows = torch.zeros_like(rows).index_copy_(0, busy, (gradient @ weight).addmm_(of_narrow, down))
        return of_rows, None, None, of_narrow.T @ read, gradient.T @ (read @ down.T), None


class LeanLoraLinear(lora.Linear):
    """peft's layer widens every activation to the adapter's float32. This one narrows the adapter instead.

    It also scales the small matrix, which saves a pass over the output. The base layer must stay frozen,
    and autocast off.
    """

    skips_idle_rows = False

    def forward(self, x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        if self.disable_adapters or self.merged or self.active_adapters != [ADAPTER] or arguments or keywords:
            return super().forward(x, *arguments, **keywords)
        rows, base = x.reshape(-1, x.shape[-1]), self.get_base_layer()
        down = self.lora_A[ADAPTER].weight.to(x.dtype)
        up = (self.lora_B[ADAPTER].weight * self.scaling[ADAPTER]).to(x.dtype)
        dropout = getattr(self.lora_dropout[ADAPTER], "p", 0.0) if self.training else 0.0
        if self.skips_idle_rows and not dropout:
            output = IdleSkippingLinear.apply(rows, base.weight, base.bias, down, up, self._folds(rows))
        elif self._folds(rows) and not dropout:
            output = FoldedLinear.apply(rows, base.weight, base.bias, down, up)
        else:
            output = AdaptedLinear.apply(rows, base.weight, base.bias, down, up, dropout)
        return output.view(*x.shape[:-1], -1)

    def _folds(self, rows: Tensor) -> bool:
        """In bfloat16 the sum would round small updates away, and for few rows it does not pay."""
        return rows.dtype == torch.float32 and len(rows) >= min(self.in_features, self.out_features)


def peft_config(backbone: nn.Module, settings: LoraSettings) -> Any:
    linear = [
        name
        for name, module in backbone.named_modules()
        if isinstance(module, nn.Linear | Conv1D | lora.Linear) and name != "lm_head"  # it is never called
    ]
    kinds = sorted({name.rpartition(".")[2] for name in linear} - {"base_layer", ADAPTER})
    for target in settings.targets or []:  # peft is silent about a name that matches nothing
        if not any(name == target or name.endswith(f".{target}") for name in linear):
            raise JevaError(
                f"model.lora.targets: no linear layer is named {target!r}. {suggestion(target, kinds)}"
            )
    return LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=settings.targets or kinds,
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in backbone.modules()),
    )


def add_lora(backbone: nn.Module, settings: LoraSettings, *, lean: bool = True) -> None:
    """Freeze `backbone` and give it float32 adapters. ZeRO-3 needs `lean` off: it fetches a weight
    only when that weight's own module is called."""
    config = peft_config(backbone, settings)
    if lean:
        config._register_custom_module({nn.Linear: LeanLoraLinear})
    inject_adapter_in_model(config, backbone, ADAPTER)
    for parameter in backbone.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()


@torch.no_grad()
def merge_lora(backbone: Any) -> None:
    """Fold the adapters in, one layer at a time: add in float32, then round once to the layer's dtype."""
    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, lora.Linear):
            base = layer.get_base_layer()
            base.weight.data = (base.weight.float() + layer.get_delta_weight(ADAPTER)).to(base.weight.dtype)
            backbone.set_submodule(name, base)
    if hasattr(backbone, "peft_config"):
        del backbone.peft_config
