"""Everything that defines a model apart from its weights. It is stored with them."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from jeva.config import Location, Settings
from jeva.decisions.templates import Templates

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
Pooling = Literal["mean", "last", "cls", "decoder"]


class LoraSettings(Settings):
    rank: PositiveInt = 16
    """The adapter's rank."""
    alpha: PositiveFloat = 32
    """Its output is scaled by `alpha / rank`."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """Dropout on the adapter's input."""
    targets: list[str] | None = None
    """Names of the layers to adapt. By default, every linear layer. A name that matches none is an error."""


class HeadSettings(Settings):
    width: PositiveInt | None = None
    """The width of state and option vectors. By default, the encoder's."""
    heads: PositiveInt = 8
    """Attention heads in each set-attention block."""
    blocks: int = Field(default=1, ge=0)
    """Set-attention blocks. With 0, options are scored by a plain dot product."""
    gate: bool = True
    """Whether there is a coverage gate. Without it, the model never answers none."""
    unit_state: bool = True
    """Scale the state to unit length before the blocks."""
    final_norm: bool = False
    """Apply RMSNorm to the state after the blocks."""
    feed_forward_ratio: PositiveFloat = 4
    """The inner width of a block's feed-forward layer, as a multiple of `width`."""
    words: bool = Field(default=False, exclude_if=lambda words: not words)
    """Also score a Choice's or Tags' options by the words that they share with the state."""
    relevance: bool = False
    """Learn which windows of a long state hold the request, and let them decide. `train.clutter` sets it."""
    min_temperature: PositiveFloat = 1e-4
    """The floor of every learnt temperature."""
    tuned_options: list[str] = Field(default_factory=list, exclude_if=lambda keys: not keys)
    """Hashes of the options that have a learnt offset to their vector. A run fills this in."""


class ModelConfig(Settings):
    """A recipe's `model` section."""

    architecture: Literal["decoupled", "joint"] = "decoupled"
    """`joint` reads the state and its options in one sequence, as a control."""
    encoder: Location = DEFAULT_ENCODER
    """A hub id or a folder. `random:qwen3.5-tiny` and `random:qwen3.5-4b` have seeded random weights. If none
    is named and your own file is not in English, a multilingual one is used.
    """
    revision: str | None = None
    """The hub revision. By default the newest, which the run then pins."""
    start: Literal["paper", "language-model"] = "paper"
    """How the head is initialised. A new run on a decoder or a T5 chooses `language-model`."""
    pooling: Pooling = "mean"
    """How token states become one vector. By default, as the encoder's sentence-transformers files declare.
    The `language-model` start chooses `last`, or `decoder` for a T5.
    """
    tuning: Literal["lora", "frozen", "full"] = "lora"
    """Which of the encoder's weights are trained."""
    encoder_dropout: bool = False
    """Keep the encoder's own dropout on in training."""
    second_look: int = Field(default=0, ge=0, le=16, exclude_if=lambda count: not count)
    """Read the state again with each of a Choice's leading options, up to this many. 0 is the paper's form.
    """
    lora: LoraSettings = LoraSettings()
    head: HeadSettings = HeadSettings()
    templates: Templates = Templates()
    max_state_tokens: PositiveInt | None = None
    """The longest state, with its question and template. By default, 65,536 where it is read in windows, and
    otherwise all that the encoder reads.
    """
    window_tokens: int | None = Field(default=None, ge=16)
    """With mean or cls pooling, a longer state is read in windows of this length, whose vectors are joined.
    By default, all that the encoder reads.
    """
    max_option_tokens: PositiveInt | None = None
    """The longest option, with its template. By default 16,384, read in windows; for a joint model, half of
    what the encoder reads.
    """

    @property
    def is_joint(self) -> bool:
        return self.architecture == "joint"

    @property
    def reads_windows(self) -> bool:
        return self.pooling in ("mean", "cls") and not self.is_joint

    @property
    def has_readout(self) -> bool:
        return self.start == "language-model"

    @property
    def needs_whole_model(self) -> bool:
        """Whether the parts that only generation uses are loaded: a T5's decoder, and output embeddings."""
        return self.has_readout or self.pooling == "decoder"
