"""A whole model: tokenizer, encoder and head, built from a config."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from jeva.errors import JevaError
from jeva.model.backbone import check_weight_names, output_embeddings
from jeva.model.config import ModelConfig
from jeva.model.encoder import TextEncoder
from jeva.model.head import DecisionHead
from jeva.model.lora import add_lora
from jeva.model.tokenizer import TextTokenizer


class Network(nn.Module):
    """The head and any adapters are float32, whatever the backbone's dtype."""

    def __init__(self, config: ModelConfig, backbone: Any, tokenizer: Any, *, lean_lora: bool = True) -> None:
        super().__init__()
        self.settings, self.pretrained_tokenizer = config, tokenizer
        self.tokenize = TextTokenizer.from_transformers(tokenizer, backbone.config, config)
        backbone.requires_grad_(config.tuning == "full")
        if (
            config.needs_whole_model
            and output_embeddings(backbone) is not backbone.get_input_embeddings().weight
        ):
            output_embeddings(backbone).requires_grad_(False)  # only the few rows that options use would move
        if config.tuning == "lora":
            add_lora(backbone, config.lora, lean=lean_lora)
        self.encoder = TextEncoder(backbone, config.pooling, self.tokenize.pad_id, readout=config.has_readout)
        if self.encoder.is_causal and config.pooling == "cls":
            raise JevaError(
                "model.pooling: a decoder's first token sees nothing of the text. Use last or mean."
            )
        self.head = DecisionHead(self.encoder.width, config.head, readout=config.has_readout)
        self.head.to(backbone.device)

    @property
    def device(self) -> torch.device:
        return self.head.state_projection.weight.device

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    @torch.no_grad()
    def load_trainable(self, weights: Mapping[str, Tensor], origin: object) -> None:
        parameters = self.trainable()
        check_weight_names(origin, parameters.keys() - weights.keys(), weights.keys() - parameters.keys())
        for name, parameter in parameters.items():
            if weights[name].shape != parameter.shape:
                shapes = f"{list(weights[name].shape)}, not {list(parameter.shape)}"
                raise JevaError(f"{origin} does not fit the model: {name} has the shape {shapes}.")
            parameter.copy_(weights[name])
