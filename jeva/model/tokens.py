"""From rendered texts to token ids, within a model's length limits."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tokenizers import Tokenizer

from jeva.decisions.templates import Text
from jeva.errors import JevaError, LimitError, excerpt
from jeva.model.config import ModelConfig

Role = Literal["state", "option"]


class Tokens(NamedTuple):
    """One text's token ids."""

    ids: tuple[int, ...]
    shared: int  # this many leading ids do not depend on the text after the body
    cut: int  # this many were removed from the end of the body


class TextTokenizer:
    """The text after the body is tokenised apart, so a state has the same ids under every question."""

    def __init__(self, pretrained: Any, encoder_config: Any, config: ModelConfig) -> None:
        self.pretrained = pretrained
        self._backend = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
        self._backend.no_truncation()  # some tokenizer files ask for these, silently
        self._backend.no_padding()
        probe = self._backend.encode("a")
        content = [position for position, special in enumerate(probe.special_tokens_mask) if not special]
        self._opening, self._closing = probe.ids[: content[0]], probe.ids[content[-1] + 1 :]
        self.pad_id: int = pretrained.pad_token_id or pretrained.eos_token_id or 0
        # Byte-level tokenizers know every text, and lend this role to their end mark.
        self.unknown_id: int | None = (
            None if pretrained.unk_token == pretrained.eos_token else pretrained.unk_token_id
        )
        if config.is_joint and not self._closing:  # a marker, without which listed options would run together
            self._closing = [pretrained.eos_token_id or self.pad_id]

        readable = min(pretrained.model_max_length, getattr(encoder_config, "max_position_embeddings", 2**20))
        if config.is_joint:  # any state must fit beside any one option
            readable //= 2
        self.limits = {
            "state": config.max_state_tokens or readable,
            "option": config.max_option_tokens or readable,
        }
        for role, limit in self.limits.items():
            if limit > readable:
                reader = "each side of a joint model" if config.is_joint else "the encoder"
                raise JevaError(f"model.max_{role}_tokens is {limit}, but {reader} reads only {readable}.")
        self.window = sum(self.limits.values())  # the longest sequence of a joint model

    def __call__(
        self, texts: Sequence[Text], role: Role, *, truncate: bool = False, limit: int | None = None
    ) -> list[Tokens]:
        """`limit` may tighten the model's own."""
        limit = min(limit or self.limits[role], self.limits[role])
        endings = list({text.after for text in texts})
        ending_ids = dict(zip(endings, self._encode(endings), strict=True))
        tokenized = []
        for text, ids in zip(texts, self._encode([text.before + text.body for text in texts]), strict=True):
            start, end = self._opening + ids, ending_ids[text.after] + self._closing
            excess = max(0, len(start) + len(end) - limit)
            if excess:
                self._check_can_cut(text, role, len(ids), limit, excess, truncate)
                start = start[:-excess]
            tokenized.append(Tokens(tuple(start + end) or (self.pad_id,), len(start), excess))
        return tokenized

    def fits(self, text: Text, role: Role, limit: int | None = None) -> bool:
        """Whether truncation can bring it within the limit."""
        return self.count([text._replace(body="a")])[0] < min(limit or self.limits[role], self.limits[role])

    def count(self, texts: Sequence[Text]) -> list[int]:
        """Lengths in tokens, before any truncation."""
        starts = self._encode([text.before + text.body for text in texts])
        ends = self._encode([text.after for text in texts])
        marks = len(self._opening) + len(self._closing)
        return [marks + len(start) + len(end) for start, end in zip(starts, ends, strict=True)]

    def body_ids(self, texts: Sequence[Text]) -> list[list[int]]:
        return self._encode([text.body for text in texts])

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    def _check_can_cut(
        self, text: Text, role: Role, length: int, limit: int, excess: int, truncate: bool
    ) -> None:
        fault = f"the {role} {excerpt(text.body)} takes {limit + excess:,} tokens, and the limit is {limit:,}"
        if length - excess <= len(self._encode([text.before])[0]):
            raise LimitError(
                f"{fault}. The question or template alone fills that, and is never cut: shorten it."
            )
        if not truncate:
            raise LimitError(f"{fault}. Shorten it, or ask for truncation (--truncate).")
