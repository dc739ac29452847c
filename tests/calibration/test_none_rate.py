"""A calibrated false-alarm rate holds on other sets of options, and in int8."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from toy_router import OLD, toy_rows

import jeva
from jeva import Choice, Jeva
from jeva.artifacts.opening import open_model
from jeva.calibration import false_alarms
from jeva.inference.embedder import Embedder

RATE = 0.1
TEST = toy_rows(OLD, 1000, seed=9)


@pytest.fixture(scope="module")
def calibrated(router, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    jeva.calibrate(router.model, toy_rows(OLD, 1500, seed=4), false_alarm=RATE, out=folder / "model")
    return folder / "model"


def none_rate(model, criteria_for):
    requests = (
        {
            "state": row["text"],
            "questions": {"q": Choice(criteria=criteria_for(row["label"]), allow_null=True)},
        }
        for row in TEST
    )
    return np.mean([one.answers["q"].choice is None for one in Jeva.from_pretrained(model).predict(requests)])


@pytest.mark.parametrize("size", [2, 4])
def test_the_rate_holds_at_any_size(calibrated, size):
    rng = random.Random(0)
    rate = none_rate(
        calibrated, lambda label: dict.fromkeys([label, *rng.sample(sorted({*OLD} - {label}), size - 1)])
    )
    assert rate == pytest.approx(RATE, abs=0.035)


@pytest.mark.parametrize("wording", ["{0}y {0}s thing", "about the {0}ish {0}"])
def test_reworded_options_are_not_taken_for_none(calibrated, wording):
    assert none_rate(calibrated, lambda _: {label: wording.format(label) for label in OLD}) < 2 * RATE


def test_remembered_states_are_read_once_and_calibrate_alike(router, tmp_path, monkeypatch):
    rows, read, windows = toy_rows(OLD, 300, seed=4), Counter(), Embedder.windows
    monkeypatch.setattr(Embedder, "windows", lambda self, texts: read.update(texts) or windows(self, texts))
    jeva.calibrate(router.model, rows, false_alarm=RATE, out=tmp_path / "fast")
    assert max(read.values()) == 1
    monkeypatch.setattr(false_alarms, "RememberingEmbedder", Embedder)
    jeva.calibrate(router.model, rows, false_alarm=RATE, out=tmp_path / "plain")
    fast, plain = (open_model(tmp_path / name).metadata.calibration for name in ("fast", "plain"))
    assert max(read.values()) > 2
    np.testing.assert_allclose(fast.shifts, plain.shifts, atol=1e-4)
    assert fast.allowance == pytest.approx(plain.allowance, abs=1e-4)


def test_none_is_still_the_answer_where_nothing_fits(calibrated):
    assert none_rate(calibrated, lambda label: dict.fromkeys(sorted({*OLD} - {label}))) > 0.9


@pytest.mark.parametrize("count", [5, 150])
def test_too_few_rows_are_refused(router, tmp_path, count):
    with pytest.raises(jeva.JevaError, match=r"too few .* Give 160 or more"):
        jeva.calibrate(router.model, toy_rows(OLD, count, seed=4), false_alarm=0.05, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("way", ["some of them", "on another machine"])
def test_training_rows_are_refused(router, tmp_path, request, way):
    rows = toy_rows(OLD, 1200, seed=0)
    if way == "some of them":
        rows = rows[:200] + toy_rows(OLD, 200, seed=5)
    else:
        request.getfixturevalue("elsewhere")
    with pytest.raises(jeva.JevaError, match="was trained on about"):
        jeva.calibrate(router.model, rows, false_alarm=RATE, out=tmp_path / "out")


@pytest.mark.usefixtures("traced_once")
def test_int8_is_calibrated_again(calibrated, tmp_path, monkeypatch, caplog):
    """A tiny encoder loses little in int8, so its gate is pushed, as a real one's is by rounding."""
    from jeva.inference.onnx_runtime import OnnxRuntime

    decide = OnnxRuntime.decide

    def biased(self, *arguments):
        shares, logits = decide(self, *arguments)
        return shares, logits - 0.5 * (self.dtype == np.int8)

    monkeypatch.setattr(OnnxRuntime, "decide", biased)
    caplog.set_level("INFO", "jeva")
    jeva.export(calibrated, tmp_path / "small", format="onnx", int8=True)
    rates = [none_rate(model, lambda _: dict.fromkeys(OLD)) for model in (calibrated, tmp_path / "small")]
    assert rates[1] == pytest.approx(rates[0], abs=0.02)
    assert re.search(r"% of 1\d\d answers change", caplog.text)


@pytest.mark.usefixtures("traced_once")
def test_int8_is_refused_where_it_changes_the_users_answers(router, jeva_command, tmp_path, monkeypatch):
    """As for an encoder that rounding harms on this user's words alone."""
    from jeva.inference.onnx_runtime import OnnxRuntime

    states = OnnxRuntime.states

    def harmed(self, tokens):
        is_hit = [
            self.dtype == np.int8 and self.tokenize.pieces(["apple"])[0][0] in text.ids for text in tokens
        ]
        return states(self, tokens) * np.where(is_hit, np.float32(-1), np.float32(1))[:, None]

    monkeypatch.setattr(OnnxRuntime, "states", harmed)
    outcome = jeva_command("export", router.model, "--format", "onnx", "--int8", "--out", tmp_path / "small")
    assert outcome.status == 2 and "the bound is 3%" in outcome.err and not (tmp_path / "small").exists()


@pytest.mark.parametrize(
    ("way", "message"), [("no rows", "--data FILE"), ("training rows", "was trained on")]
)
def test_int8_needs_held_out_rows(router, jeva_command, tmp_path, request, way, message):
    flags = ["--data", router.rows] if way == "training rows" else request.getfixturevalue("elsewhere") or []
    outcome = jeva_command(
        "export", router.model, "--format", "onnx", "--int8", *flags, "--out", tmp_path / "small"
    )
    assert outcome.status == 2 and message in outcome.err
