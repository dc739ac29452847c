"""Which published rows make up train, validation and test, and when two texts count as one."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from pydantic import Field, model_validator

from jeva.decisions.content import Content, text_key
from jeva.errors import JevaError
from jeva.settings import Settings

Split = Literal["train", "validation", "test"]

# A text that occurs in several splits stays in the first of these.
MOST_PROTECTED_FIRST: tuple[Split, ...] = ("test", "validation", "train")


def text_hash(content: Content) -> int:
    """64 bits that ignore case and spacing, and are equal on every machine and in every release."""
    return int.from_bytes(blake2b(text_key(content).encode(errors="surrogatepass"), digest_size=8).digest())


class SplitSettings(Settings):
    """A share of a published split or, without `share`, all of it that other splits leave."""

    published: str = Field(alias="from")
    share: float | None = Field(None, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, values: Any) -> Any:
        return {"from": values} if isinstance(values, str) else values


class Portion(NamedTuple):
    """The rows of a published split whose group hashes into [low, high)."""

    published: str
    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def holds(self, group: Content) -> bool:
        return self.low * 2**64 <= text_hash(group) < self.high * 2**64


def portions(splits: Mapping[Split, SplitSettings]) -> dict[Split, Portion]:
    """Lay the splits side by side, shares first, so that no two can hold the same row."""
    declared = [name for name in MOST_PROTECTED_FIRST if name in splits]
    taken: dict[str, float] = {}
    result = {}
    for name in sorted(declared, key=lambda name: splits[name].share is None):
        published, share = splits[name].published, splits[name].share
        low = taken.get(published, 0.0)
        high = 1.0 if share is None else round(low + share, 12)
        if low >= 1 or high > 1:
            raise JevaError(
                f"splits.{name}: the other splits leave too little of {published!r}. Splits must be "
                f"disjoint: give each a smaller part, as in {{from: {published}, share: 0.1}}."
            )
        result[name] = Portion(published, low, high)
        taken[published] = high
    return result
