"""The arithmetic of inference, which torch or ONNX Runtime does. All that is above it is shared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jeva.model.config import ModelConfig
from jeva.model.tokenizer import TextTokenizer, Tokens

Vectors = Any  # a Tensor on the model's device, or a NumPy array


class HeadOutput(NamedTuple):
    log_shares: np.ndarray  # [B, P]
    coverage_logits: np.ndarray | None  # [B], None without the gate


class Runtime(ABC):
    """An option's features are its vector, then each block's keys and values: [3D] with one block.

    Each option's are an array of their own, since a view would keep its whole batch alive in option memory.
    """

    config: ModelConfig
    tokenize: TextTokenizer
    dtype: Any  # the encoder's
    device_type: str
    width: int  # D

    @abstractmethod
    def states(self, tokens: Sequence[Tokens]) -> Vectors:
        """[N, D]"""

    @abstractmethod
    def options(self, tokens: Sequence[Tokens]) -> list[Vectors]:
        """The features of each."""

    @abstractmethod
    def relevance(self, windows: Vectors) -> Vectors | None:
        """[N], the log odds that each holds a request. None if the head has not learnt that."""

    @abstractmethod
    def word_weight(self) -> float:
        """What a match of words adds to a log share. `decide` leaves that out."""

    @abstractmethod
    def features(self, vectors: Sequence[Vectors]) -> list[Vectors]:
        """Of options' vectors of any length."""

    @abstractmethod
    def decide(self, states: Vectors, features: Vectors, counts: np.ndarray) -> HeadOutput:
        """Several states against one set of options, whose `features` are stacked."""

    def jointly(
        self, asked: Sequence[tuple[Tokens, Sequence[Tokens]]]
    ) -> list[tuple[Vectors, list[Vectors]]]:
        """For each state and its listed options, read in one sequence: [1, D], and their features."""
        raise NotImplementedError("Only torch runs a joint model.")

    @abstractmethod
    def stack(self, features: Sequence[Vectors]) -> Vectors: ...

    @abstractmethod
    def to_numpy(self, features: Sequence[Vectors]) -> np.ndarray: ...

    @abstractmethod
    def from_numpy(self, features: np.ndarray) -> list[Vectors]: ...

    @abstractmethod
    def hash_weights(self) -> str: ...

    @abstractmethod
    def describe_hardware(self) -> str: ...
