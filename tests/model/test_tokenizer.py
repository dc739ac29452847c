"""Reading only the beginning of a huge text, against tokenising all of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from jeva.decisions.templates import Text
from jeva.errors import LimitError
from jeva.model import tokenizer
from jeva.model.config import ModelConfig
from jeva.model.tokenizer import TextTokenizer, TokenizerTraits

LIMIT = 64
PIECES = ["the ", "cards", " were", "!", " ", "\n", "a", "é", "支付", "\u200b", "12"]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 3, 150, 3000])), min_size=1).map(
    lambda runs: "".join(piece * count for piece, count in runs)
)


@pytest.fixture(scope="module", params=["wordpiece", "bpe", "unigram"])
def plain(request):
    model, splitter, trainer = {
        "wordpiece": (
            models.WordPiece(unk_token="?"),
            pre_tokenizers.BertPreTokenizer(),
            trainers.WordPieceTrainer,
        ),
        "bpe": (models.BPE(), pre_tokenizers.ByteLevel(), trainers.BpeTrainer),
        "unigram": (models.Unigram(), pre_tokenizers.Metaspace(), trainers.UnigramTrainer),
    }[request.param]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    if request.param == "wordpiece":
        tokenizer.normalizer = normalizers.BertNormalizer()
    corpus = [first * 4 + second for first in PIECES for second in PIECES]
    tokenizer.train_from_iterator(corpus, trainer(vocab_size=90, special_tokens=["?"], show_progress=False))
    return tokenizer


def limited(plain):
    traits = TokenizerTraits(pad_id=0, end_id=0, unknown_id=None, max_tokens=512)
    config = ModelConfig(encoder="any", max_state_tokens=LIMIT, max_option_tokens=LIMIT)
    return TextTokenizer(plain.to_str(), traits, config)


@given(text=TEXTS)
def test_a_text_is_cut_as_if_all_of_it_had_been_tokenised(plain, text):
    whole = plain.encode(text).ids
    (found,) = limited(plain)([Text("", text, "")], "state", truncate=True)
    assert (list(found.ids), found.cut) == (whole[:LIMIT] or [0], len(whole) > LIMIT)


@pytest.mark.parametrize("part", ["body", "after"])
def test_a_huge_text_is_refused_after_a_small_part_of_it(plain, monkeypatch, part):
    tokenize, read = limited(plain), []
    ids = tokenize.pieces
    monkeypatch.setattr(tokenize, "pieces", lambda texts: read.extend(texts) or ids(texts))
    with pytest.raises(LimitError, match=r"takes about [\d,]{7,} tokens, and the limit is 64"):
        tokenize([Text("", "a", "")._replace(**{part: "!" * 4_000_000})] * 3, "option")
    assert sum(map(len, read)) < 100_000


def test_a_count_is_exact_up_to_a_bound_and_close_beyond_it(plain):
    for repeats, error in [(tokenizer.EXACT_COUNT // 20, 0), (tokenizer.EXACT_COUNT, 0.01)]:
        text = "the cards were " * repeats
        assert limited(plain).count_plain(text) == pytest.approx(len(plain.encode(text).ids), rel=error)
