"""From rendered texts to token ids, and finding the texts that a model cannot read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel
from tokenizers import Tokenizer

from jeva.decisions import Content, Question, Record, render_content
from jeva.decisions.templates import Templates, Text
from jeva.errors import JevaError, LimitError, excerpt
from jeva.model.config import ModelConfig

BATCH_CHARACTERS = 2**16  # tokenised at once, so that a refusal comes before the rest is read

Role = Literal["state", "option"]

SLICE_CHARACTERS = 2**13
EXACT_COUNT = 2**15  # tokens; a count that only informs is extrapolated beyond it
SPARE_TOKENS = 256  # the word that is cut may be read differently, so it must lie well past the limit

# Where a user finds a row, its state, its question, and any wordings that replace the question's own.
Asked = tuple[str, Content, Question, Sequence[Content | None]]

_SPECIAL_TOKENS = 8  # more than a tokenizer adds

NOTABLE_FRACTION = 0.2
MOST_CHECKED = 2000
ADVICE = "Reword them, or use a multilingual encoder."


class Tokens(NamedTuple):
    """One text's token ids."""

    ids: tuple[int, ...]
    shared: int  # this many leading ids do not depend on the text after the body
    cut: bool  # whether the end of the body was removed
    body: tuple[int, ...] = ()  # an option's, without its template, where the model has a readout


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
        self.traits, self.pad_id, self.unknown_id = traits, traits.pad_id, traits.unknown_id
        self._backend, self._has_readout = Tokenizer.from_str(tokenizer_json), config.has_readout
        self._backend.no_truncation()  # some tokenizer files ask for these, silently
        self._backend.no_padding()
        probe = self._backend.encode("a")
        content = [position for position, special in enumerate(probe.special_tokens_mask) if not special]
        self.opening, self._closing = probe.ids[: content[0]], probe.ids[content[-1] + 1 :]
        if config.is_joint and not self._closing:  # a marker, without which listed options would run together
            self._closing = [traits.end_id]

        readable = traits.max_tokens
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

    @classmethod
    def from_transformers(cls, pretrained: Any, encoder_config: Any, config: ModelConfig) -> Self:
        pad_id = pretrained.pad_token_id or pretrained.eos_token_id or 0
        traits = TokenizerTraits(
            pad_id=pad_id,
            end_id=pretrained.eos_token_id or pad_id,
            # Byte-level tokenizers know every text, and lend this role to their end mark.
            unknown_id=None if pretrained.unk_token == pretrained.eos_token else pretrained.unk_token_id,
            max_tokens=min(
                pretrained.model_max_length, getattr(encoder_config, "max_position_embeddings", 2**20)
            ),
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
            excess = max(0, len(start) + len(end) - limit)
            if excess:
                can_cut = len(beginning.ids) - excess > len(encode_alone(text.before).ids)
                if not (truncate and can_cut):
                    raise _too_long(text, role, limit, excess, beginning.unread + ending.unread, can_cut)
                start = start[:-excess]
            tokenized.append(Tokens(tuple(start + end) or (self.pad_id,), len(start), excess > 0))
        if role == "option" and self._has_readout:
            bodies = self.body_ids(texts, role)
            return [
                text._replace(body=tuple(ids[:limit])) for text, ids in zip(tokenized, bodies, strict=True)
            ]
        return tokenized

    def fits(self, text: Text, role: Role, limit: int | None = None) -> bool:
        """Whether truncation can bring it within the limit."""
        return self.count([text._replace(body="a")])[0] < min(limit or self.limits[role], self.limits[role])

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

    def body_ids(self, texts: Sequence[Text], role: Role) -> list[list[int]]:
        """As far as the model reads."""
        limit = self.limits[role]
        return [body.ids[:limit] for body in self._encode((text.body for text in texts), limit)]

    def _encode(self, texts: Iterable[str], limit: int) -> Iterator[_Encoded]:
        for batch in _batches(texts):
            clipped = [clip(text, limit, self._count_whole) for text in batch]
            for text, read, ids in zip(batch, clipped, self._ids(clipped), strict=True):
                yield _Encoded(ids, unread_tokens(text, read, len(ids)))

    def _count_whole(self, text: str) -> int:
        return len(self._ids([text])[0])

    def _ids(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)]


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


def length_problems(
    rows: Iterable[Asked],
    templates: Templates,
    tokenize: TextTokenizer,
    *,
    truncate: bool,
    limits: Mapping[str, int] | None = None,
) -> list[str]:
    """One line for each text that answering or training would refuse. `limits` tighten the model's."""
    limits, problems = limits or tokenize.limits, []
    texts = _texts(rows, templates)
    if truncate:  # then only the text around the body can fail to fit
        shortest = ((place, role, text._replace(body="a")) for place, role, text in texts)
        texts = iter({item[1:]: item for item in shortest}.values())
    # No token is shorter than a byte, so most texts need no tokenising.
    suspects = (item for item in texts if len(str(item[2]).encode()) + _SPECIAL_TOKENS > limits[item[1]])
    while batch := list(islice(suspects, 1024)):
        for (place, role, text), length in zip(
            batch, tokenize.count([item[2] for item in batch]), strict=True
        ):
            try:
                if length > limits[role]:
                    tokenize([text], role, truncate=truncate, limit=limits[role])
            except LimitError as error:
                problems.append(f"{place}: {error}")
    return list(dict.fromkeys(problems))


def _texts(rows: Iterable[Asked], templates: Templates) -> Iterator[tuple[str, Role, Text]]:
    seen = set()
    for place, state, question, wordings in rows:
        for wording in wordings or [question.instructions]:
            yield place, "state", templates.render_state(state, question, wording)
        if id(question) not in seen:
            seen.add(id(question))
            options = templates.render_options(question)
            yield from ((place, "option", part) for text in options for part in text.parts)


def illegible(ids: Mapping[str, Sequence[int]], unknown_id: int, role: Role) -> str | None:
    """A warning, if there is cause for one. `ids` has the tokens of each text."""
    faulty = [(body, tuple(own)) for body, own in ids.items() if unknown_id in own]
    first_with: dict[tuple[int, ...], str] = {}
    for body, own in faulty if role == "option" else ():
        if (twin := first_with.setdefault(own, body)) != body:
            return (
                f"The encoder cannot tell the options {excerpt(twin)} and {excerpt(body)} apart, "
                f"as it does not know their characters. {ADVICE}"
            )
    unknown, total = sum(own.count(unknown_id) for _, own in faulty), sum(map(len, ids.values()))
    if faulty and unknown >= NOTABLE_FRACTION * total:
        return (
            f"The encoder does not know {unknown / total:.0%} of the {role}s' tokens, "
            f"as in {excerpt(faulty[0][0])}. {ADVICE}"
        )
    return None


def reading_warnings(tokenize: TextTokenizer, templates: Templates, records: Sequence[Record]) -> list[str]:
    """Of texts that the encoder cannot read, such as Chinese or emoji for an English one."""
    if tokenize.unknown_id is None:
        return []
    questions = {id(question): question for record in records for question in record.questions.values()}
    options = [
        part for one in questions.values() for text in templates.render_options(one) for part in text.parts
    ]
    states = list(dict.fromkeys(Text("", render_content(record.state), "") for record in records))
    by_role: dict[Role, list[Text]] = {"state": states[:: 1 + len(states) // MOST_CHECKED], "option": options}
    warnings = []
    for role, texts in by_role.items():
        ids = dict(zip((text.body for text in texts), tokenize.body_ids(texts, role), strict=True))
        warnings.append(illegible(ids, tokenize.unknown_id, role))
    return list(filter(None, warnings))
