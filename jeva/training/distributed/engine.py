"""Updating parameters and reading them back whole, with or without DeepSpeed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from accelerate import Accelerator, DeepSpeedPlugin, PartialState
from accelerate.state import AcceleratorState
from torch import Tensor, nn
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from jeva.model.network import Network
from jeva.training.distributed.ranks import Ranks
from jeva.training.recipe import OptimizerSettings, Recipe

MOMENTS = ("exp_avg", "exp_avg_sq")
TEMPERATURES = {
    "set": "head.blocks.0.temperature.raw",
    "decision": "head.temperature.raw",
    "coverage": "head.coverage.temperature.raw",
}


class Engine:
    """Call `module` for a step's forward pass. Every rank must make the same calls in the same order."""

    def __init__(
        self,
        module: nn.Module,
        network: Network,
        recipe: Recipe,
        ranks: Ranks,
        deepspeed: dict[str, Any] | None,
        *,
        offsets_only: bool = False,
    ) -> None:
        self._ranks, self._clip_norm = ranks, recipe.optimizer.clip_norm
        self._parameters = network.trainable()
        self._shapes = {name: parameter.shape for name, parameter in self._parameters.items()}
        self._stage = deepspeed["zero_optimization"]["stage"] if deepspeed else 0
        self._moments = MOMENTS if recipe.optimizer.name == "adamw" else ()
        self._floor = network.settings.head.min_temperature
        self._optimizer = build_optimizer(network, recipe.optimizer, offsets_only=offsets_only)
        self._skips = False
        self._optimizer.register_step_pre_hook(self._drop_gradients_if_skipping)
        self._learning_rates = [group["lr"] for group in self._optimizer.param_groups]

        if deepspeed:  # without this, accelerate on a CPU takes every rank to be the only one
            PartialState(cpu=ranks.device.type == "cpu")
        self.accelerator = Accelerator(
            deepspeed_plugin=DeepSpeedPlugin(hf_ds_config=deepspeed, zero3_init_flag=False)
            if deepspeed
            else None,
            mixed_precision="no",  # it would cast the head too
            log_with="wandb" if recipe.tracking.wandb else None,
        )
        self.module, _ = self.accelerator.prepare(module, self._optimizer)
        unset_hf_deepspeed_config()  # or ZeRO-3 would partition any model that is loaded later
        if self._stage in (1, 2) and self._moments:
            self._make_adam_state()

        assert self.accelerator.num_processes == ranks.count, "accelerate does not see every rank"
        assert not deepspeed or type(self.module).__name__ == "DeepSpeedEngine", (
            "accelerate ignored DeepSpeed"
        )
        assert all(parameter.dtype == torch.float32 for parameter in self._parameters.values())

    def _make_adam_state(self) -> None:
        """ZeRO 1 and 2 look for it once, after the first group's step, when the others have none yet."""
        for group in self._optimizer.param_groups:
            [shard] = group["params"]
            zeros = {key: torch.zeros_like(shard) for key in MOMENTS}
            self._optimizer.state[shard] = {"step": shard.new_zeros(()), **zeros}

    def update(self, loss: Tensor, lr_factor: float) -> float:
        """`loss` is this rank's part of the global mean. Returns the gradient's norm before clipping.

        If any rank's gradient is not finite, no rank's weights or moments change, and the norm is NaN.
        """
        for group, learning_rate in zip(self._optimizer.param_groups, self._learning_rates, strict=True):
            group["lr"] = learning_rate * lr_factor
        if self._stage:
            self.module.backward(loss * self._ranks.count)  # DeepSpeed averages the ranks
            # It skips a step by itself only in half precision. Its own step must still run, to clear up.
            self._skips = self.module.optimizer.has_overflow()
            self.module.step()
            return math.nan if self._skips else float(self.module.get_global_grad_norm())
        loss.backward()
        parameters = self._parameters.values()
        norm = float(torch.nn.utils.clip_grad_norm_(parameters, self._clip_norm or math.inf, foreach=True))
        self._skips = not math.isfinite(norm)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return math.nan if self._skips else norm

    def _drop_gradients_if_skipping(self, *_: object) -> None:
        if self._skips:
            self._optimizer.zero_grad()

    def warm_up(self, loss: Tensor) -> None:
        """An update that changes no weight and makes the optimiser's state, whatever the batch."""
        hooks = [value.register_hook(torch.zeros_like) for value in self._parameters.values()]
        self.update(loss, lr_factor=0)
        for hook in hooks:
            hook.remove()

    def weights(self) -> dict[str, Tensor]:
        """Every rank must ask, and only the main rank gets them; so too with `moments`."""
        return self._on_main((name, self._whole(name, None)) for name in self._parameters)

    def weight(self, name: str) -> Tensor:
        return self._whole(name, None).to("cpu", copy=True)

    def temperatures(self) -> dict[str, float]:
        present = {label: name for label, name in TEMPERATURES.items() if name in self._parameters}
        return {
            label: self._floor + float(F.softplus(self._whole(name, None))) for label, name in present.items()
        }

    def moments(self) -> dict[str, Tensor]:
        return self._on_main(
            (f"{name}/{key}", self._whole(name, key)) for name in self._parameters for key in self._moments
        )

    def _on_main(self, tensors: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in tensors if self._ranks.is_main}

    def _whole(self, name: str, moment: str | None) -> Tensor:
        parameter = self._parameters[name]
        if not self._stage or (self._stage < 3 and not moment):  # until ZeRO-3, every rank has all weights
            whole = self._optimizer.state[parameter][moment] if moment else parameter
        else:
            from deepspeed.utils import safe_get_full_fp32_param, safe_get_full_optimizer_state

            whole = (
                safe_get_full_optimizer_state(parameter, moment)
                if moment
                else safe_get_full_fp32_param(parameter)
            )
        return whole.detach().view(self._shapes[name])

    @torch.no_grad()
    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Every rank gives the same whole tensors. ZeRO keeps a second copy of each, in the optimiser."""
        for name, value in weights.items():
            parameter: Any = self._parameters[name]  # ZeRO adds to its attributes
            value = value.to(parameter.device)
            if self._stage == 3:
                from deepspeed.utils import safe_set_local_fp32_param

                safe_set_local_fp32_param(parameter, self._own_part(value))
                parameter.ds_tensor.copy_(self._own_part(value))
                continue
            if self._stage:
                parameter.set_full_hp_param(value)
            parameter.copy_(value)
        if self._stage == 3:  # or the small weights that it keeps whole would stay as they were
            self.module.empty_partition_cache()

    def _own_part(self, value: Tensor) -> Tensor:
        """Under ZeRO-3, setting a full value fails unless the ranks divide its size."""
        padded = F.pad(value.flatten(), (0, -value.numel() % self._ranks.count))
        return padded.chunk(self._ranks.count)[self._ranks.index]

    def load_moments(self, moments: Mapping[str, Tensor], step: int) -> None:
        """Call it after `warm_up`: ZeRO's views of the optimiser's state do not exist before."""
        for name in self._parameters:
            for key in self._moments:
                self._set_moment(name, key, moments[f"{name}/{key}"])
        for state in self._optimizer.state.values():
            if "step" in state:
                state["step"].fill_(step)

    def _set_moment(self, name: str, moment: str, value: Tensor) -> None:
        parameter = self._parameters[name]
        if not self._stage:
            self._optimizer.state[parameter][moment].copy_(value)
            return
        from deepspeed import utils

        if self._stage == 3:
            utils.safe_set_local_optimizer_state(parameter, self._own_part(value), moment)
        else:
            utils.safe_set_full_optimizer_state(parameter, value, moment)

    def close(self) -> None:
        if self._stage:
            self.module.destroy()  # its hooks would keep the weights alive
        if self._stage == 3:  # with layer checkpointing, its autograd classes still hold the modules
            for parameter in self.module.parameters():
                parameter.ds_tensor = None
        self.accelerator.free_memory()
        AcceleratorState._reset_state(reset_partial_state=True)  # it is global, and another run may follow


def build_optimizer(
    network: Network, settings: OptimizerSettings, *, offsets_only: bool = False
) -> torch.optim.Optimizer:
    """With `offsets_only`, every other weight stays as it is."""
    encoder_default = 5e-5 if network.settings.tuning == "full" else 1e-3
    learning_rates = {
        "encoder": encoder_default if settings.encoder_rate is None else settings.encoder_rate,
        "head": settings.head_rate,
        # W_down reads a vector of length sqrt(D) and writes into one of length 1. At the head's
        # rate it swamps the state, and a decoder then never leaves chance.
        "down": settings.head_rate / network.head.width**0.5
        if settings.down_rate is None
        else settings.down_rate,
        "scalars": settings.scalar_rate,
    }
    if offsets_only:
        learning_rates = dict.fromkeys(learning_rates, 0.0)
    learning_rates["offsets"] = settings.scalar_rate if offsets_only else settings.head_rate
    members = defaultdict(list)
    for name, parameter in network.trainable().items():
        members[_kind(name, parameter)].append(parameter)
    groups = [
        {
            "params": parameters,
            "lr": learning_rates[kind],
            "weight_decay": 0 if kind in ("scalars", "offsets") else settings.weight_decay,
        }
        for kind, parameters in members.items()
    ]
    return torch.optim.SGD(groups) if settings.name == "sgd" else torch.optim.AdamW(groups, fused=True)


def _kind(name: str, parameter: torch.Tensor) -> str:
    if name.startswith("encoder."):
        return "encoder"
    if name.startswith("head.offsets."):
        return "offsets"
    if parameter.numel() == 1 or name.startswith("head.relevance."):
        return "scalars"
    return "down" if name.endswith(".down.weight") else "head"
