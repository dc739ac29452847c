"""A model with no training: an embedding model, under a head that is set by rule.

The numbers were chosen on the development splits of six sets of tools and intents. Those for cosines are
fractions of the way from the encoder's cosine of unrelated texts to 1, which differs much among encoders.
"""

import math
from pathlib import Path

import numpy as np
import torch

from jeva.artifacts.exports import read_export, write_export
from jeva.artifacts.manifest import CATALOGUE, replacing
from jeva.artifacts.metadata import Calibration, ModelMetadata
from jeva.artifacts.saved import SavedModel
from jeva.decisions.templates import Templates
from jeva.errors import JevaError
from jeva.inference.catalogue import MAX_CATALOGUE
from jeva.inference.model import Jeva, encode_catalogue
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.backbone import read_licence, resolve_commit
from jeva.model.config import HeadSettings, ModelConfig
from jeva.model.declaration import as_declared
from jeva.model.head import raw_temperature
from jeva.model.network import Network
from jeva.model.start import is_language_model

TEMPERATURE, GATE_TEMPERATURE, WORD_WEIGHT = 0.06, 0.03, 0.17
THRESHOLD = 0.09  # for one option
THRESHOLD_RISE = 0.012  # times the log of their number, since the best of many wrong options is closer
UNRELATED_TEXTS = (
    "Book a table for two on Friday evening.",
    "Convert this spreadsheet to a PDF file.",
    "How tall is the highest mountain in Peru?",
    "My knee hurts when I climb the stairs.",
    "Play some quiet piano music.",
    "Restart the database server.",
    "What did the central bank decide about interest rates?",
    "Translate the contract into Polish.",
    "Who won the football match last night?",
    "Water the tomatoes twice a week.",
)


def write_untrained(encoder: str, out: Path, metadata: ModelMetadata) -> None:
    config = _config(encoder, has_tools=bool(metadata.tools))
    start, cpu = SavedModel(Path(), config, {}, metadata), torch.device("cpu")
    network = Network(config, start.load_backbone(torch.float32, cpu), start.load_tokenizer()).eval()
    _set_head(network)
    shifts = [(count, THRESHOLD_RISE * math.log(count) / GATE_TEMPERATURE) for count in (1, MAX_CATALOGUE)]
    origin = {"base_model": config.encoder, "licence": read_licence(config.encoder, config.revision)}
    metadata = metadata.model_copy(
        update=origin | {"trained_on": [], "scripts": [], "calibration": Calibration(shifts=shifts)}
    )
    with replacing(out) as folder:
        write_export(folder, network, metadata)
        del network
        if catalogue := encode_catalogue(TorchRuntime.load(read_export(folder), None, None), metadata, {}):
            (folder / CATALOGUE).write_bytes(catalogue)


def _config(encoder: str, *, has_tools: bool) -> ModelConfig:
    """Words help with tools, and hurt with short intents. An untrained set block would only cost time."""
    encoder = str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder
    if is_language_model(encoder, revision := resolve_commit(encoder, None)):
        raise JevaError(
            f"{encoder} is a language model, whose start is fitted on rows. Name an embedding model, "
            "or train it and give its export as --from."
        )
    head, templates = HeadSettings(blocks=0, words=has_tools), Templates(split_identifiers=has_tools)
    config = ModelConfig(encoder=encoder, revision=revision, tuning="frozen", head=head, templates=templates)
    config = as_declared(config, revision)
    state = config.templates.state.removesuffix("\n{question}")  # which leaves the encoder's own prompt
    return config.model_copy(update={"templates": config.templates.model_copy(update={"state": state})})


@torch.no_grad()
def _set_head(network: Network) -> None:
    head, floor = network.head, network.settings.head.min_temperature
    identity = torch.eye(head.width)
    head.load_state_dict({"state_projection.weight": identity, "option_projection.weight": identity}, False)
    model = Jeva(TorchRuntime(network), ModelMetadata(), truncate=True)
    cosines = model.encode_states(UNRELATED_TEXTS) @ model.encode_options(UNRELATED_TEXTS).T
    unrelated = float(cosines[~np.eye(len(cosines), dtype=bool)].mean())
    span = 1 - unrelated
    scalars = {
        "temperature.raw": raw_temperature(span * TEMPERATURE, floor),
        "coverage.temperature.raw": raw_temperature(span * GATE_TEMPERATURE, floor),
        "coverage.threshold": torch.tensor([unrelated + span * THRESHOLD]),
    }
    if head.word_weight:
        scalars["word_weight.raw"] = raw_temperature(WORD_WEIGHT, 0)
    head.load_state_dict(scalars, strict=False)
