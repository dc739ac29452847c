"""Everything that defines a model apart from its weights. It is stored with them."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from jeva.config import Settings
from jeva.decisions.templates import Templates

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

Pooling = Literal["mean", "last", "cls", "decoder"]


class LoraSettings(Settings):
    rank: PositiveInt = 16
    alpha: PositiveFloat = 32
    dropout: float = Field(default=0.0, ge=0, lt=1)
    targets: list[str] | None = None  # None is every linear layer


class HeadSettings(Settings):
    width: PositiveInt | None = None  # None is the encoder's width
    heads: PositiveInt = 8
    blocks: int = Field(default=1, ge=0)
    gate: bool = True
    unit_state: bool = True
    final_norm: bool = False
    feed_forward_ratio: PositiveFloat = 4
    min_temperature: PositiveFloat = 1e-4


class ModelConfig(Settings):
    """A recipe's `model` section."""

    architecture: Literal["decoupled", "joint"] = "decoupled"
    encoder: str = DEFAULT_ENCODER
    revision: str | None = None
    start: Literal["paper", "language-model"] = "paper"  # a new run chooses by its encoder, unless told
    pooling: Pooling = "mean"
    tuning: Literal["lora", "frozen", "full"] = "lora"
    encoder_dropout: bool = False
    lora: LoraSettings = LoraSettings()
    head: HeadSettings = HeadSettings()
    templates: Templates = Templates()
    max_state_tokens: PositiveInt | None = None  # None is all that the encoder can read
    max_option_tokens: PositiveInt | None = None

    @property
    def is_joint(self) -> bool:
        return self.architecture == "joint"

    @property
    def has_readout(self) -> bool:
        return self.start == "language-model"

    @property
    def needs_whole_model(self) -> bool:
        """Whether the parts that only generation uses are loaded: a T5's decoder, and output embeddings."""
        return self.has_readout or self.pooling == "decoder"
