"""The rules that keep Qwen3.5's GPU kernels right and fast, tried without a GPU."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from packing_kernels import packing_kernels

from jeva import JevaError
from jeva.model import hardware
from jeva.model.chunks import plan_buckets, plan_packed
from jeva.model.encoder import TextEncoder
from jeva.model.random_models import QWEN_4B, random_config, random_model

LENGTHS = st.lists(st.integers(1, 300), max_size=120)


def tiny_encoder():
    return TextEncoder(random_model("random:qwen3.5-tiny"), "last", 0)


def test_texts_are_packed_when_the_kernels_keep_them_apart(caplog):
    with packing_kernels():
        encoder = tiny_encoder()
        assert encoder.layout == "packed" and encoder.packing_error() < 1e-5 and "Packed" not in caplog.text


@pytest.mark.parametrize("ignored", ["seq_idx", "cu_seqlens", "position_ids"])
def test_each_kind_of_leak_sends_texts_back_to_padding_with_a_message(ignored, caplog):
    with packing_kernels(ignoring=ignored):
        assert tiny_encoder().layout == "bucketed"
    assert "differ from padded ones" in caplog.text


def test_kernels_that_refuse_to_pack_send_texts_back_to_padding(monkeypatch, caplog):
    monkeypatch.setattr(hardware, "can_pack", lambda *_: True)  # the CPU fallbacks do refuse
    assert tiny_encoder().layout == "padded"
    assert "Packed texts fail" in caplog.text


@pytest.mark.parametrize("layout", ["packed", "bucketed"])
@pytest.mark.parametrize("training", [True, False])
def test_thousands_of_short_texts_stay_within_the_launch_grid(layout, training):
    encoder, config = tiny_encoder().train(training), random_config(QWEN_4B)
    encoder.layout, encoder.backbone.config = layout, config
    chunks = encoder.plan([(5, 6)] * 5000, 2**20)
    most = max(max(len(chunk.rows), sum(map(len, chunk.rows))) for chunk in chunks)
    assert 500 < most <= 65_535 // config.linear_num_value_heads


@given(LENGTHS, st.integers(1, 4096), st.sampled_from([1, 4, 1024]), st.booleans())
def test_buckets_and_packed_rows_hold_every_text_once_within_the_limits(lengths, budget, most, shrink):
    packed = plan_packed(lengths, budget, max_texts=most)
    for chunks in (plan_buckets(lengths, budget, max_rows=most, shrink=shrink), packed):
        held = [index for chunk in chunks for row in chunk.rows for index in row]
        assert sorted(held) == list(range(len(lengths)))
        for chunk in chunks:
            texts = sum(map(len, chunk.rows))
            assert 0 < texts <= most and (chunk.tokens <= budget or texts == 1)
            assert all(sum(lengths[index] for index in row) <= chunk.width for row in chunk.rows)
    assert sum(chunk.tokens for chunk in packed) == sum(lengths)


def test_training_meets_at_most_thirty_shapes_whatever_the_lengths():
    rng, shapes = np.random.default_rng(0), set()
    for _ in range(400):
        lengths = rng.lognormal(rng.uniform(1, 8), rng.uniform(0, 1.5), rng.integers(1, 900))
        chunks = plan_buckets(lengths.clip(1, 4096).astype(int).tolist(), 16_384, max_rows=1024, shrink=False)
        shapes |= {(len(chunk.rows), chunk.width) for chunk in chunks}
    assert 10 < len(shapes) <= 30


@pytest.mark.parametrize(
    ("versions", "capability", "training", "refusal"),
    [
        ({"fla-core": "0.4.2"}, 8, False, "Install 0.5.0"),
        ({"flash-linear-attention": "0.4.2"}, 9, True, "Install 0.5.0"),
        ({"fla-core": "0.5.0", "triton": "3.6.0"}, 9, True, "triton>=3.7.1"),
        ({"fla-core": "0.5.0", "triton": "3.6.0"}, 9, False, None),
        ({"fla-core": "0.5.0", "triton": "3.6.0"}, 8, True, None),
        ({"fla-core": "0.5.0", "triton": "3.7.1"}, 9, True, None),
    ],
)
def test_versions_that_compute_wrongly_are_refused(monkeypatch, versions, capability, training, refusal):
    monkeypatch.setattr(hardware, "installed", versions.get)
    monkeypatch.setattr(hardware.Kernel, "works", lambda _: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (capability, 0))
    try:
        hardware.check_kernels(random_config(QWEN_4B), torch.device("cuda"), training=training)
    except JevaError as error:
        assert refusal and refusal in str(error)
    else:
        assert refusal is None
