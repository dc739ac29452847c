"""Option memory: what the model computed for each option text, kept for any later set that holds it."""

import hashlib
import json
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from jeva.decisions.templates import Text
from jeva.errors import JevaError
from jeva.files import check_format_version
from jeva.inference.runtime import Runtime, Vectors
from jeva.writing import atomic_path

FORMAT_VERSION = 1
ENTRY_OVERHEAD = 700  # bytes of a tensor object, a key and a place in the table


class OptionMemory:
    """Thread-safe, and bounded in bytes: the least recently used entries go first. It holds no answers."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.hits = self.misses = 0
        self._entries: LRUCache[Text, tuple[Text, Vectors]] = LRUCache(max_bytes, lambda entry: _size(*entry))
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def bytes(self) -> int:
        return int(self._entries.currsize)

    def recall(self, texts: Sequence[Text]) -> dict[Text, Vectors]:
        with self._lock:
            found = dict(self._entries[text] for text in texts if text in self._entries)
            self.hits += len(found)
            self.misses += len(texts) - len(found)
        return found

    def store(self, entries: Iterable[tuple[Text, Vectors]]) -> None:
        with self._lock:
            for text, features in entries:
                if text not in self._entries and _size(text, features) <= self.max_bytes:
                    self._entries[text] = text, features

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


def _size(text: Text, features: Vectors) -> int:
    return features.nbytes + sys.getsizeof(text.body) + ENTRY_OVERHEAD


def vector_fingerprint(runtime: Runtime) -> str:
    """Stored vectors are keyed by text, so it does not depend on which texts a Noul is given."""
    config = runtime.config
    settings = config.pooling, config.head.heads, config.head.unit_state, config.head.min_temperature
    texts = config.templates.state, config.templates.option, config.templates.option_style
    limits = sorted(runtime.tokenize.widths.items())
    identity = repr((settings, texts, limits, runtime.hash_weights())) + " joint" * config.is_joint
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def write_memory_file(path: Path, entries: dict[Text, Vectors], fingerprint: str, runtime: Runtime) -> None:
    texts = json.dumps([(text.before, text.body, text.after) for text in entries]).encode()
    arrays = {"texts": np.frombuffer(texts, np.uint8), "features": runtime.to_numpy(list(entries.values()))}
    with atomic_path(path, replace=_is_memory_file(path)) as scratch:
        save_file(arrays, scratch, {"format_version": str(FORMAT_VERSION), "model": fingerprint})


def _is_memory_file(path: Path) -> bool:
    with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
        return set(file.keys()) == {"texts", "features"} and "format_version" in (file.metadata() or {})
    return False


def load_memory_file(path: Path, memory: OptionMemory, fingerprint: str, runtime: Runtime) -> None:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            check_format_version(int(metadata.get("format_version", 0)), FORMAT_VERSION, path)
            if metadata.get("model") != fingerprint:
                raise JevaError(f"{path} was made by another model, template or dtype. Precompute it again.")
            texts = [Text(*parts) for parts in json.loads(file.get_tensor("texts").tobytes())]
            entries = list(zip(texts, runtime.from_numpy(file.get_tensor("features")), strict=True))
    except JevaError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise JevaError(f"Cannot read {path} as option memory: {error}") from None
    needed = sum(_size(*entry) for entry in entries)
    if needed > memory.max_bytes:
        raise JevaError(
            f"{path} needs {needed:,} bytes of option memory, and memory_bytes is {memory.max_bytes:,}."
        )
    memory.store(entries)
