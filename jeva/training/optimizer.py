"""The optimiser, with a learning rate for each kind of parameter."""

from collections import defaultdict

import torch

from jeva.model.network import Network
from jeva.training.setup.recipe import OptimizerSettings


def build_optimizer(network: Network, settings: OptimizerSettings) -> torch.optim.Optimizer:
    usual_encoder_rate = 5e-5 if network.settings.tuning == "full" else 1e-3
    rates = {
        "encoder": usual_encoder_rate if settings.encoder_rate is None else settings.encoder_rate,
        "head": settings.head_rate,
        # W_down reads a vector of length sqrt(D) and writes into one of length 1. At the head's
        # rate it swamps the state, and a decoder then never leaves chance.
        "down": settings.head_rate / network.head.width**0.5
        if settings.down_rate is None
        else settings.down_rate,
        "scalars": settings.scalar_rate,
    }
    members = defaultdict(list)
    for name, parameter in network.trainable().items():
        members[_kind(name, parameter)].append(parameter)
    groups = [
        {
            "params": parameters,
            "lr": rates[kind],
            "weight_decay": 0 if kind == "scalars" else settings.weight_decay,
        }
        for kind, parameters in members.items()
    ]
    return torch.optim.SGD(groups) if settings.name == "sgd" else torch.optim.AdamW(groups, fused=True)


def _kind(name: str, parameter: torch.Tensor) -> str:
    if name.startswith("encoder."):
        return "encoder"
    if parameter.numel() == 1:
        return "scalars"
    return "down" if name.endswith(".down.weight") else "head"
