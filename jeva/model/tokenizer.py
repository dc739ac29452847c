"""From rendered texts to token ids."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel
from tokenizers import Tokenizer

from jeva.decisions.templates import Text
from jeva.errors import JevaError, LimitError, excerpt
from jeva.model.config import ModelConfig
from jeva.model.transcripts import transcript_ids

BATCH_CHARACTERS = 2**16  # tokenised at once, so that a refusal comes before the rest is read

Role = Literal["state", "option"]
OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")  # from after the pad's id

LONGEST_STATE = 2**16  # tokens, or about a hundred pages
LONGEST_OPTION = 2**14
FEWEST_BODY_TOKENS = 8  # in a window
TRANSCRIPT_TOKENS = 128  # where a request is also read alone. A longer mean would blur what came last
COMMON_TOKENS = 15_000
SENTENCE_ENDS, SHORTEST_SENTENCE = ".!?\u3002", 4  # tokens
SLICE_CHARACTERS = 2**13
EXACT_COUNT = 2**15  # tokens; a count that only informs is extrapolated beyond it
SPARE_TOKENS = 256  # the word that is cut may be read differently, so it must lie well past the limit


class Tokens(NamedTuple):
    """One text's token ids."""

    ids: tuple[int, ...]
    shared: int  # this many leading ids do not depend on the text after the body
    cut: bool  # whether the end of the body was removed
    body: tuple[int, ...] = ()  # an option's, without its template, where the model has a readout
    breaks: tuple[int, ...] = ()  # where, in `ids`, a further window begins. Each has the whole template

    @property
    def window_count(self) -> int:
        return len(self.breaks) + 1

    @property
    def windows(self) -> list["Tokens"]:
        if not self.breaks:
            return [self]
        spans = pairwise((0, *self.breaks, len(self.ids)))
        return [Tokens(self.ids[start:end], 0, False, self.body) for start, end in spans]


class TokenizerTraits(BaseModel):
    """What transformers knows of a tokenizer and its encoder, beyond `tokenizer.json`."""

    pad_id: int
    end_id: int
    unknown_id: int | None
    max_tokens: int


class _Encoded(NamedTuple):
    ids: list[int]
    unread: int  # an estimate of the tokens that were clipped off


class TextTokenizer:
    """The text after the body is tokenised apart, so a state has the same ids under every question."""

    def __init__(self, tokenizer_json: str, traits: TokenizerTraits, config: ModelConfig) -> None:
        self.config = config
        self.traits, self.pad_id, self.unknown_id = traits, traits.pad_id, traits.unknown_id
        self._backend, self._has_readout = Tokenizer.from_str(tokenizer_json), config.has_readout
        self._backend.no_truncation()  # some tokenizer files ask for these, silently
        self._backend.no_padding()
        tokens = [*config.templates.control_tokens.split(), *control_tokens(self._backend)]
        # Texts must be rendered by these, in which a user's text cannot become a control token.
        self.templates = config.templates.model_copy(
            update={"control_tokens": " ".join(dict.fromkeys(tokens))}
        )

        probe = self._backend.encode("a")
        content = [position for position, special in enumerate(probe.special_tokens_mask) if not special]
        self.opening, self._closing = probe.ids[: content[0]], probe.ids[content[-1] + 1 :]
        if config.is_joint and not self._closing:  # a marker, without which listed options would run together
            self._closing = [traits.end_id]

        readable = traits.max_tokens
        if config.is_joint:  # any state must fit beside any one option
            readable //= 2
        self.limits = {
            "state": config.max_state_tokens
            or (max(LONGEST_STATE, readable) if config.reads_windows else readable),
            "option": config.max_option_tokens
            or (readable if config.is_joint else max(LONGEST_OPTION, readable)),
        }
        self.widths = dict(self.limits)  # the most that is read at once
        if not config.is_joint:
            self.widths["option"] = min(self.limits["option"], readable)
        if config.reads_windows:
            self.widths["state"] = min(self.limits["state"], config.window_tokens or readable, readable)
        for role, limit in self.widths.items():
            if limit > readable:
                reader = "each side of a joint model" if config.is_joint else "the encoder"
                raise JevaError(f"model.max_{role}_tokens is {limit}, but {reader} reads only {readable}.")
        self.window = sum(self.limits.values())  # the longest sequence of a joint model

    @classmethod
    def from_transformers(cls, pretrained: Any, encoder_config: Any, config: ModelConfig) -> Self:
        pad_id = pretrained.pad_token_id or pretrained.eos_token_id or 0
        positions = getattr(encoder_config, "max_position_embeddings", 2**20)
        if getattr(encoder_config, "model_type", None) in OFFSET_POSITIONS:
            positions -= encoder_config.pad_token_id + 1
        traits = TokenizerTraits(
            pad_id=pad_id,
            end_id=pretrained.eos_token_id or pad_id,
            # Byte-level tokenizers know every text, and lend this role to their end mark.
            unknown_id=None if pretrained.unk_token == pretrained.eos_token else pretrained.unk_token_id,
            max_tokens=min(pretrained.model_max_length, positions),
        )
        return cls(pretrained.backend_tokenizer.to_str(), traits, config)

    def to_json(self) -> str:
        return self._backend.to_str()

    def __call__(
        self, texts: Sequence[Text], role: Role, *, truncate: bool = False, limit: int | None = None
    ) -> list[Tokens]:
        """`limit` may tighten the model's own."""
        limit = min(limit or self.limits[role], self.limits[role])
        encode_alone = cache(lambda part: next(self._encode([part], limit)))
        beginnings = self._encode((text.before + text.body for text in texts), limit)
        tokenized = []
        for text, beginning in zip(texts, beginnings, strict=True):
            ending = encode_alone(text.after)
            start, end = self.opening + beginning.ids, ending.ids + self._closing
            step = encode_alone(text.step).ids
            start += step if len(start) + len(step) + len(end) <= min(limit, self.widths[role]) else []
            if text.history:
                frame = self.opening + encode_alone(text.before).ids
                if told := self._transcript(text, min(limit, self.widths[role]) - len(frame) - len(end)):
                    tokenized.append(Tokens((*frame, *told, *end), len(frame) + len(told), False))
                    continue
            excess = max(0, len(start) + len(end) - limit)
            if excess:
                can_cut = len(beginning.ids) - excess > len(encode_alone(text.before).ids)
                if not (truncate and can_cut):
                    raise _too_long(text, role, limit, excess, beginning.unread + ending.unread, can_cut)
                start = start[:-excess]
            if len(start) + len(end) <= self.widths[role]:
                tokenized.append(Tokens(tuple(start + end) or (self.pad_id,), len(start), excess > 0))
            else:
                lead = len(self.opening) + len(encode_alone(text.before).ids)
                windows = self._in_windows(text, role, start[:lead], start[lead:], end)
                tokenized.append(windows._replace(cut=excess > 0))
        if role == "option" and self._has_readout:
            bodies = self.body_ids(texts, role)
            return [
                text._replace(body=tuple(ids[:limit])) for text, ids in zip(tokenized, bodies, strict=True)
            ]
        return tokenized

    def reads_twice(self, text: Text) -> bool:
        """A mean over a whole transcript would drown its request, so that is read alone too."""
        return self.config.reads_windows and bool(text.history)

    def _transcript(self, text: Text, room: int) -> list[int]:
        is_alone = not self.reads_twice(text)
        room = room if is_alone else min(room, TRANSCRIPT_TOKENS)
        return transcript_ids(
            text, room, lambda line: next(self._encode([line], room)).ids, is_alone=is_alone
        )

    def _in_windows(
        self, text: Text, role: Role, before: list[int], body: list[int], after: list[int]
    ) -> Tokens:
        width = self.widths[role]
        if (room := width - len(before) - len(after)) < FEWEST_BODY_TOKENS:
            raise _too_long(text, role, width, len(body) - room, 0, can_cut=False)
        # Where a window decides, they overlap, and each sentence is one too, so that a request stands out.
        decides = role == "state" and self.config.head.relevance
        overlap = room // 4 if decides else 0
        count = -(-(len(body) - overlap) // (room - overlap))
        stride = -(-(len(body) - overlap) // count)
        size = stride + overlap
        starts = (min(number * stride, len(body) - size) for number in range(count))
        bodies = [body[at : at + size] for at in starts]
        bodies += [one for one in self._sentences(body) if len(one) < room] if decides else []
        windows = [(*before, *one, *after) for one in bodies]
        return Tokens(tuple(chain(*windows)), 0, False, breaks=tuple(accumulate(map(len, windows[:-1]))))

    @cached_property
    def _sentence_ends(self) -> set[int]:
        marked = self.pieces([f"a{mark}" for mark in SENTENCE_ENDS])
        return {ids[-1] for ids in marked if ids[-1] != self.unknown_id}

    def _sentences(self, ids: list[int]) -> Iterator[list[int]]:
        """A very short one joins the next."""
        start = 0
        for end, token in enumerate(ids, 1):
            if end == len(ids) or (token in self._sentence_ends and end - start >= SHORTEST_SENTENCE):
                yield ids[start:end]
                start = end

    def fits(self, text: Text, role: Role, limit: int | None = None) -> bool:
        """Whether truncation can bring it within the limit."""
        return self.count([text._replace(body="a")])[0] < min(limit or self.widths[role], self.widths[role])

    def count(self, texts: Sequence[Text]) -> list[int]:
        """Lengths in tokens, before any truncation."""
        limit = max(EXACT_COUNT, *self.limits.values())
        starts = self._encode((text.before + text.body for text in texts), limit)
        ends = self._encode((text.after for text in texts), limit)
        marks = len(self.opening) + len(self._closing)
        return [
            marks + sum(len(part.ids) + part.unread for part in parts)
            for parts in zip(starts, ends, strict=True)
        ]

    def count_plain(self, text: str) -> int:
        """Without special tokens."""
        return estimate_tokens(text, self._count_whole)

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        """Of short texts, without any template or special token."""
        return self._ids([text if text.isascii() else self._with_names(text) for text in texts])

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    def _with_names(self, text: str) -> str:
        """A symbol that the vocabulary lacks, such as an emoji, is read by its Unicode name."""
        symbols = [one for one in set(text) if not one.isascii() and unicodedata.category(one)[0] == "S"]
        names = {
            ord(symbol): f" {unicodedata.name(symbol).lower()} "
            for symbol, ids in zip(symbols, self._ids(symbols), strict=True)
            if self.unknown_id in ids
        }
        return text.translate(names)

    def common_words(self) -> list[str]:
        """The vocabulary's first words, which are its commonest."""
        ids = [[token] for token in range(min(COMMON_TOKENS, self._backend.get_vocab_size()))]
        words = map(str.strip, self._backend.decode_batch(ids))
        return [word for word in words if word.isalpha() and len(word) > 2]

    def body_ids(self, texts: Sequence[Text], role: Role) -> list[list[int]]:
        """As far as the model reads."""
        limit = self.limits[role]
        return [body.ids[:limit] for body in self._encode((text.body for text in texts), limit)]

    def _encode(self, texts: Iterable[str], limit: int) -> Iterator[_Encoded]:
        for batch in _batches(texts):
            clipped = [clip(text, limit, self._count_whole) for text in batch]
            for text, read, ids in zip(batch, clipped, self.pieces(clipped), strict=True):
                yield _Encoded(ids, unread_tokens(text, read, len(ids)))

    def _count_whole(self, text: str) -> int:
        return len(self.pieces([text])[0])


def option_key(ids: Sequence[int]) -> str:
    return hashlib.blake2b(repr(tuple(ids)).encode(), digest_size=8).hexdigest()


def control_tokens(backend: Tokenizer) -> list[str]:
    """The special tokens, and added ones that look like markup, as <think> does."""
    added = backend.get_added_tokens_decoder().values()
    return [
        token.content for token in added if token.special or re.fullmatch(r"<\S+>|\[\S+\]", token.content)
    ]


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(text)
        if characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def _too_long(text: Text, role: Role, limit: int, excess: int, unread: int, can_cut: bool) -> LimitError:
    length = f"about {round(limit + excess + unread, -2):,}" if unread else f"{limit + excess:,}"
    advice = (
        "Shorten it, or ask for truncation (--truncate)."
        if can_cut
        else "The question or template alone fills that, and is never cut: shorten it."
    )
    return LimitError(
        f"the {role} {excerpt(text.body)} takes {length} tokens, and the limit is {limit:,}. {advice}"
    )


def clip(text: str, limit: int, count_tokens: Callable[[str], int]) -> str:
    """All of `text`, or a beginning that has the same first `limit` tokens and is over the limit too."""
    enough = wanted = limit + SPARE_TOKENS
    seen = 0
    for end in range(SLICE_CHARACTERS, len(text), SLICE_CHARACTERS):
        seen += count_tokens(text[end - SLICE_CHARACTERS : end])
        if seen >= wanted:
            if count_tokens(text[:end]) >= enough:  # slices count a word that they share twice
                return text[:end]
            wanted = 2 * seen
    return text


def unread_tokens(text: str, clipped: str, clipped_tokens: int) -> int:
    """As if the rest were like the beginning."""
    return clipped_tokens * (len(text) - len(clipped)) // max(1, len(clipped))


def estimate_tokens(text: str, count_tokens: Callable[[str], int]) -> int:
    clipped = clip(text, EXACT_COUNT, count_tokens)
    tokens = count_tokens(clipped)
    return tokens + unread_tokens(text, clipped, tokens)
