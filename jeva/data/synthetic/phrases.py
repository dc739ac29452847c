"""The generators' model-written phrases, dealt out so that no two splits share one."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from jeva.config import read_yaml
from jeva.errors import JevaError, suggestion

Item = TypeVar("Item")

_DEAL = ("train", "train", "train", "test", "train", "train", "validation", "test")


@cache
def read_phrases(name: str) -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name(f"{name}.yaml"))


def dealt_to(split: str, items: Sequence[Item]) -> list[Item]:
    """Of every eight items, train has five, validation one and test two."""
    if split not in _DEAL:
        raise JevaError(f"{split!r} is not a split. {suggestion(split, dict.fromkeys(_DEAL))}")
    return [item for position, item in enumerate(items) if _DEAL[position % len(_DEAL)] == split]
