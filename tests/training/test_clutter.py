"""Every word of a state is read, and training teaches the model which ones decide."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from toy_router import OLD, QUICK, accuracy, save_encoder, toy_rows, write_csv

import jeva

PHRASES = Path(__file__).parents[2] / "jeva/data/synthetic/clutter.yaml"
TEST = toy_rows(OLD, 40, 1)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    words = sorted(set(re.findall(r"[a-z]+|[^\w\s]", PHRASES.read_text("utf-8").lower())))
    return str(save_encoder(tmp_path_factory.mktemp("bert"), words, layers=2))


def trained(folder, rows, steps, **overrides):
    file = write_csv(folder / "rows.csv", rows)
    overrides |= {"data.file": str(file), "train.max_steps": steps}
    return jeva.train("own-data", QUICK | overrides, out=folder / "run")


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    settings = {"model.encoder": encoder, "model.tuning": "full", "optimizer.encoder_rate": 5e-3}
    settings["train.clutter"] = 0.75  # random weights have word order to learn too
    settings["optimizer.scalar_rate"] = 3e-2  # or, on some seeds, relevance lags behind so fast an encoder
    return trained(tmp_path_factory.mktemp("clutter"), toy_rows(OLD, 300, 0), 250, **settings)


@pytest.fixture(scope="module")
def model(run):
    return jeva.Jeva.from_pretrained(run)


@pytest.mark.parametrize(
    "form",
    [
        "My account is 55.\nThanks\n{} My Subscription",
        "Hi {} Team, please call me.",
        "Dear {} Hansen, two tickets please",
        "It is late.\nBest regards,\n{} Smith",
    ],
)
def test_no_word_is_deleted(model, form):
    assert model.rank(form.format("Apple")) != model.rank(form.format("Drum"))


@pytest.mark.parametrize(("label", "form"), [("thanks", "{}\nThanks"), ("polite", "Hello, {}")])
def test_a_new_class_of_courtesies_is_learnt(run, tmp_path, label, form):
    def rows(seed):
        return [row | {"text": form.format(row["text"]), "label": label} for row in toy_rows(OLD, 60, seed)]

    continued = trained(tmp_path, rows(2), 120, start_from=str(run), **{"optimizer.encoder_rate": 5e-3})
    assert accuracy(continued, rows(3)) >= 0.9 and accuracy(continued, TEST) >= 0.9


@pytest.mark.parametrize(
    "form",
    [
        "{}\n\nOn Monday, Support wrote:\n> {}\n> {}",
        "{}\n\n--- Original Message ---\nFrom: the team\n{}\n{}",
    ],
)
def test_a_quoted_reply_does_not_decide(run, form):
    others = toy_rows([*OLD[1:], OLD[0]], 40, 2)
    rows = [
        row | {"text": form.format(row["text"], other["text"], other["text"])}
        for row, other in zip(TEST, others, strict=True)
    ]
    assert accuracy(run, rows) >= 0.9


@pytest.mark.parametrize(
    "form",
    [
        '<div dir="ltr"><p style="margin:0">{}&nbsp;</p><div><br></div></div>',
        "<!DOCTYPE html>\n<html><head><style>.drum {{}}</style></head><body><b>{}</b></body></html>\n",
        '<?xml version="1.0" encoding="UTF-8"?>\n<html><body><p>{}<o:p></o:p></p></body></html>',
    ],
)
def test_html_is_read_as_it_shows(model, form):
    assert model.rank(form.format("my apples")) == model.rank("my apples")


@pytest.mark.parametrize(
    "form",
    [
        "write to <{}@example.com>",
        "<p>write to <{}@example.com></p>",
        "<html><head><title>{}</title></head><body>please</body></html>",
        "<html><body>please</body></html>\nabout my {}",
    ],
)
def test_no_word_is_lost_with_the_markup(model, form):
    assert model.rank(form.format("apple")) != model.rank(form.format("drum"))


def test_markup_stays_where_it_tells_the_labels_apart(encoder, tmp_path):
    rows = [
        row | {"text": f"<p>{row['text']}</p>", "label": "rich"} if number % 2 else row
        for number, row in enumerate(toy_rows(OLD, 40, 0))
    ]
    model = jeva.Jeva.from_pretrained(trained(tmp_path, rows, 1, **{"model.encoder": encoder}))
    assert model.rank("<p>my apples</p>") != model.rank("my apples")


@pytest.mark.parametrize("form", ["{filler} {request}", "{filler}\n\n{request}\n\n{filler}"])
def test_the_window_that_holds_the_request_decides(run, form):
    rng, words = random.Random(0), "the weather was quiet and we walked along river to old town".split()  # noqa: SIM905
    rows = [
        row | {"text": form.format(filler=" ".join(rng.choices(words, k=600)), request=row["text"])}
        for row in TEST
    ]
    assert accuracy(run, rows) >= 0.9


@pytest.mark.parametrize("pair", ["😀😡", "☀☂"])
def test_symbols_are_read_by_their_names(model, pair):
    assert model.rank(f"it came today{pair[0]}") != model.rank(f"it came today{pair[1]}")


@pytest.mark.parametrize("words", [200, 3000])
def test_a_long_option_is_read_to_its_end(model, words):
    options = {label: f"{'thing ' * words}{label} {label}" for label in OLD[:2]}
    assert len({share for _, share in model.rank("my apples", options)}) == 2


def test_onnx_weighs_windows_alike(run, model, tmp_path):
    jeva.export(run, tmp_path / "onnx", format="onnx")
    state = "the river was quiet " * 100 + "my apples"
    vectors = jeva.Jeva.from_pretrained(tmp_path / "onnx").encode_states([state])
    np.testing.assert_allclose(vectors, model.encode_states([state]), atol=1e-4)
