"""Finding texts that are copies of one another, but for a detail such as a signature or a number."""

import re
from collections.abc import Sequence

import mmh3
import numpy as np
from scipy.sparse import coo_array, csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import norm

from jeva.decisions.content import Content, text_key

ALIKE = 0.6  # a cosine
COMPARED_CHARACTERS = 1000
LEADS = 8  # of a text's phrases, the rarest, each of which suggests one other text to compare it with
UNSHARED_WEIGHT = 0.3  # against 1 for a phrase that two texts have
PAIRS_AT_ONCE = 20_000
# In Thai, Lao, Chinese and Japanese, which have no spaces, each character counts as a word.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\w")


def copy_groups(states: Sequence[Content]) -> list[int]:
    """A number for each text, which it shares with its copies, and with theirs."""
    keys = [text_key(state) for state in states]
    number = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    if len(number) < 3:  # too few to tell what is rare
        return [number[key] for key in keys]
    vectors, uses = _phrase_vectors([key[:COMPARED_CHARACTERS] for key in number])
    pairs = _likely_pairs(vectors, uses)
    batches = np.array_split(pairs, 1 + len(pairs) // PAIRS_AT_ONCE)
    cosines = np.concatenate([vectors[own[:, 0]].multiply(vectors[own[:, 1]]).sum(1).A1 for own in batches])
    alike = pairs[cosines >= ALIKE]
    links = coo_array((np.ones(len(alike)), tuple(alike.T)), shape=(len(number), len(number)))
    _, groups = connected_components(links, directed=False)
    return groups[[number[key] for key in keys]].tolist()


def _phrase_vectors(texts: Sequence[str]) -> tuple[csr_matrix, np.ndarray]:
    """Unit vectors of phrases of up to three words, and how many texts have each phrase.

    What most texts share, such as a greeting, counts for little. So does what one text alone has.
    """
    found = list(map(_phrase_hashes, texts))
    _, phrases, uses = np.unique(np.concatenate(found), return_inverse=True, return_counts=True)
    weights = np.where(uses > 1, np.log(len(texts) / uses) / np.log(len(texts) / 2), UNSHARED_WEIGHT)
    shape = len(texts), max(len(uses), 1)
    vectors = csr_matrix((weights[phrases], phrases, np.cumsum([0, *map(len, found)])), shape=shape)
    lengths = norm(vectors, axis=1)
    vectors.data /= np.repeat(np.where(lengths, lengths, 1), np.diff(vectors.indptr))
    return vectors, uses


def _phrase_hashes(text: str) -> np.ndarray:
    """Those of scikit-learn's HashingVectorizer, whose import would double the time of `jeva data check`."""
    words = _WORD.findall(text.lower())
    phrases = (" ".join(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words) - size + 1))
    return np.array(sorted({abs(mmh3.hash(phrase)) for phrase in phrases}), int)


def _likely_pairs(vectors: csr_matrix, uses: np.ndarray) -> np.ndarray:
    """[N, 2]. Each text is paired with the next that has one of its leads, so the work is linear."""
    texts, phrases = np.repeat(np.arange(vectors.shape[0]), np.diff(vectors.indptr)), vectors.indices
    texts, phrases = texts[uses[phrases] > 1], phrases[uses[phrases] > 1]
    phrases = phrases[np.lexsort((uses[phrases], texts))]
    is_lead = np.arange(len(texts)) - np.searchsorted(texts, texts) < LEADS
    order = np.argsort(phrases[is_lead], kind="stable")
    texts, phrases = texts[is_lead][order], phrases[is_lead][order]
    return np.unique(np.stack([texts[:-1], texts[1:]], axis=1)[phrases[:-1] == phrases[1:]], axis=0)
