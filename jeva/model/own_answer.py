"""What a language model itself would answer to a Noul, without the head."""

from collections.abc import Sequence

from torch import Tensor

from jeva.decisions.templates import Text
from jeva.model.network import Network


def own_log_odds(network: Network, pooled: Tensor, words: Sequence[Text]) -> Tensor:
    """[N], from the pooled prompts [N, E]. `words` are the two answers, false first."""
    embedded = network.encoder.embed([word.body for word in network.tokenize(words, "option")])
    assert embedded is not None
    return pooled @ (embedded[1] - embedded[0])
