"""Finding what a model cannot read: over-long texts, unknown scripts, and options that it would confuse."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from jeva.decisions import Content, Question
from jeva.decisions.conversations import request_text
from jeva.decisions.templates import Templates, Text
from jeva.errors import JevaError, LimitError, excerpt
from jeva.model.config import MULTILINGUAL_ENCODER
from jeva.model.tokenizer import Role, TextTokenizer

# Where a user finds a row, its state, its question, and any wordings that replace the question's own.
Asked = tuple[str, Content, Question, Sequence[Content | None]]

_SPECIAL_TOKENS = 8  # more than a tokenizer adds
SAMPLED_CHARACTERS, SAMPLED_TEXTS = 400, 2000
NOTABLE_FRACTION = 0.2
SPELT_OUT = 0.8  # tokens a letter, from which the vocabulary has the letters and none of the words
FOREIGN_PIECES = 1.7  # tokens a word, for an English vocabulary. English seldom needs 1.4
SYLLABIC = {"CJK", "HIRAGANA", "KATAKANA", "HANGUL"}  # there, a token for each character is usual
LONGEST_NAME = 3  # words. In a longer text, case alone makes no other meaning
MOST_REMEMBERED = 2**20
MOST_FRAMED = 1024  # questions whose wordings are kept rendered
ADVICE = f"train with model.encoder={MULTILINGUAL_ENCODER}"
_WORD = re.compile(r"[^\W\d_]+")


def length_problems(
    rows: Iterable[Asked],
    tokenize: TextTokenizer,
    *,
    truncate: bool,
    limits: Mapping[str, int] | None = None,
) -> list[str]:
    """One line for each text that answering or training would refuse. `limits` tighten the model's."""
    limits, problems = limits or tokenize.limits, []
    widths = {role: min(limit, tokenize.widths[role]) for role, limit in limits.items()}
    # No token is shorter than a byte, so most texts need no tokenising.
    safe = {role: width - _SPECIAL_TOKENS for role, width in widths.items()}
    suspects = _texts_over(safe, rows, tokenize.templates, truncate)
    if truncate:
        suspects = iter({item[1:]: item for item in suspects}.values())
    while batch := list(islice(suspects, 1024)):
        for (place, role, text), length in zip(
            batch, tokenize.count([item[2] for item in batch]), strict=True
        ):
            try:
                if length > widths[role]:
                    tokenize([text], role, truncate=truncate, limit=limits[role])
            except LimitError as error:
                problems.append(f"{place}: {error}")
    return list(dict.fromkeys(problems))


def _texts_over(
    sizes: Mapping[str, int], rows: Iterable[Asked], templates: Templates, truncate: bool
) -> Iterator[tuple[str, Role, Text]]:
    """Those of more bytes than `sizes`. With `truncate`, only the text around the body can fail to fit."""
    seen, rendered, body = set(), object(), "a"
    framed: dict[int, tuple[Question, Sequence[Content | None], list[Text], int]] = {}
    for place, state, question, wordings in rows:
        if id(question) not in framed or framed[id(question)][1] != wordings:
            framed = framed if len(framed) < MOST_FRAMED else {}
            frames = [templates.render_state("", question, wording) for wording in wordings or [None]]
            framed[id(question)] = question, wordings, frames, max(map(_bytes, frames))
        _, _, frames, longest = framed[id(question)]
        if not truncate and state is not rendered:  # a record's questions come one after another
            rendered, body = state, templates.render_state(state, question).body
        if longest + _bytes(body) > sizes["state"]:
            texts = (frame._replace(body=body) for frame in frames)
            yield from ((place, "state", text) for text in texts if _bytes(text) > sizes["state"])
        if id(question) not in seen:
            seen.add(id(question))
            parts = (part for text in templates.render_options(question) for part in text.parts)
            texts = (part._replace(body="a") if truncate else part for part in parts)
            yield from ((place, "option", text) for text in texts if _bytes(text) > sizes["option"])


def _bytes(text: Text | str) -> int:
    return len(str(text).encode())


class TwinFinder:
    """Refuses options that differ, but not after tokenising: they would tie for ever."""

    def __init__(self, tokenize: TextTokenizer) -> None:
        self._tokenize = tokenize
        self._tokens_of: dict[int, int] = {}  # hash to hash, so that no text is kept alive

    def check(self, options: Sequence[Text]) -> None:
        known = self._tokens_of = self._tokens_of if len(self._tokens_of) < MOST_REMEMBERED else {}
        keys = list(map(hash, options))
        new = {key: text for key, text in zip(keys, options, strict=True) if key not in known}
        plain = {key: text for key, text in new.items() if not text.others}
        tokens = self._tokenize.body_ids([*plain.values()], "option") if plain else []
        known.update({key: key for key in new.keys() - plain.keys()})
        for key, ids in zip(plain, tokens, strict=True):  # one that fills the limit is refused for its length
            known[key] = hash(tuple(ids)) if len(ids) < self._tokenize.limits["option"] else key
        if len(set(map(known.__getitem__, keys))) == len(keys):
            return
        first_with: dict[int, str] = {}
        # Where names are identifiers, `createLabel` and `create_label` mean the same.
        gist = partial(_gist, cased_words=0 if self._tokenize.templates.split_identifiers else LONGEST_NAME)
        for key, text in zip(keys, options, strict=True):
            if gist(twin := first_with.setdefault(known[key], text.body)) != gist(text.body):
                raise JevaError(
                    f"the encoder cannot tell the options {excerpt(twin)} and {excerpt(text.body)} apart: "
                    f"its tokenizer drops what they differ by. Give them definitions, or {ADVICE}."
                )


def _gist(text: str, cased_words: int) -> str:
    words = unicodedata.normalize("NFKC", text).split()
    return "".join(words).casefold() if len(words) > cased_words else "".join(words)


@cache
def _script(letter: str) -> str:
    return unicodedata.name(letter, "UNKNOWN").partition(" ")[0].partition("-")[0]


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text[:SAMPLED_CHARACTERS]))


def main_script(text: str) -> str:
    if text.isascii():
        return "LATIN"
    letters = Counter(map(_script, "".join(_words(text))))
    return max(letters, key=letters.__getitem__, default="LATIN")


def unreadable_script(text: str, tokenize: TextTokenizer, trained: Collection[str] | None = ()) -> str | None:
    """The text's script, if the vocabulary has no words of it. A byte-level vocabulary does not show that.

    A model learns to read one that it was `trained` on, letter by letter. None is for an unknown training.
    """
    script = main_script(text)
    if script == "LATIN" or tokenize.unknown_id is None or script in (trained or ()):
        return None
    words = [word for word in _words(text) if script in map(_script, word)]
    (ids,), letters = tokenize.pieces([" ".join(words)]), sum(map(len, words))
    is_lost = ids.count(tokenize.unknown_id) >= NOTABLE_FRACTION * len(ids)
    is_spelt = script not in SYLLABIC and letters >= 6 and len(ids) >= SPELT_OUT * letters
    return script if is_lost or (is_spelt and trained is not None) else None


def script_refusal(text: str, script: str) -> JevaError:
    return JevaError(
        f"this model cannot read the {script.title()} script of {excerpt(text)}. For that, {ADVICE}."
    )


def sampled_texts(states: Sequence[Content], most: int = SAMPLED_TEXTS) -> list[str]:
    """At random, because a stride can fall in step with a file's own order."""
    return list(map(request_text, random.Random(0).sample(states, min(most, len(states)))))


def scripts_of(texts: Sequence[str]) -> set[str]:
    """Those of enough texts to learn from."""
    counts = Counter(map(main_script, texts))
    return {script for script, count in counts.items() if count >= 0.02 * len(texts)}


def is_foreign(texts: Sequence[str], english: TextTokenizer) -> bool:
    """Whether many are in a language that an English vocabulary lacks the words of."""
    words = [[word for word in _words(text) if len(word) > 1] for text in texts]
    pieces = english.pieces([" ".join(own) for own in words])
    foreign = sum(
        bool(own) and (main_script(text) != "LATIN" or len(ids) >= FOREIGN_PIECES * len(own))
        for text, own, ids in zip(texts, words, pieces, strict=True)
    )
    return foreign >= NOTABLE_FRACTION * len(texts)
