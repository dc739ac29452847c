"""The toy encoder, with the words by which `jeva init` measures how alike unrelated texts are."""

import re

from toy_router import save_encoder

from jeva.exporting.untrained import UNRELATED_TEXTS


def save_router_encoder(folder):
    words = re.findall(r"\w+|\S", " ".join([*UNRELATED_TEXTS, "Parameters:"]).lower())
    return str(save_encoder(folder, words))
