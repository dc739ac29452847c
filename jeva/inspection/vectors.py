"""Texts as vectors from an untrained encoder, to audit labels and to choose rows by."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from jeva.artifacts.metadata import ModelMetadata
from jeva.artifacts.saved import SavedModel
from jeva.decisions import Content
from jeva.decisions.conversations import request_text
from jeva.inference.embedder import Embedder
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.config import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, ModelConfig
from jeva.model.declaration import as_declared
from jeva.model.hardware import pick_device, pick_dtype
from jeva.model.legibility import is_foreign, sampled_texts
from jeva.model.network import Network

logger = logging.getLogger(__name__)

TEXTS_AT_ONCE = 4096


@torch.inference_mode()
def embed_states(states: list[Content], encoder: str | None, device: str | None) -> np.ndarray:
    """By an untrained encoder: one that had seen these labels would repeat their errors."""
    encoder = encoder or encoder_for(states)
    place = pick_device(device)
    config = as_declared(ModelConfig(encoder=encoder, tuning="frozen"), None)
    start = SavedModel(Path(), config, {}, ModelMetadata())
    network = Network(config, start.load_backbone(pick_dtype("auto", place), place), start.load_tokenizer())
    embedder, texts = (
        Embedder(TorchRuntime(network.eval()), truncate=True),
        [network.tokenize.templates.render_as_option(request_text(state), "choice") for state in states],
    )
    parts = [embedder.states(texts[at : at + TEXTS_AT_ONCE])[0] for at in range(0, len(texts), TEXTS_AT_ONCE)]
    if embedder.truncated:
        logger.warning("%d texts are too long, so they were judged by their beginnings.", embedder.truncated)
    return F.normalize(torch.cat(parts), dim=-1).cpu().numpy()


def encoder_for(states: Sequence[Content]) -> str:
    english = SavedModel(Path(), ModelConfig(encoder=DEFAULT_ENCODER), {}, ModelMetadata()).text_tokenizer()
    return MULTILINGUAL_ENCODER if is_foreign(sampled_texts(states), english) else DEFAULT_ENCODER
