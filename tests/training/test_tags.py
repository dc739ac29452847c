"""Several labels a row, from training to a served model."""

import csv
import json
import random

import numpy as np
import pytest
import torch
from rank_processes import run_on
from toy_router import FILLER, NEW, OLD, train_on, write_csv

import jeva
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import make_answer
from jeva.inspection.audit import audit
from jeva.model.head import Decision
from jeva.model.losses import tags_loss
from jeva.serving.requests import Limits, read_request
from jeva.systems.base import from_wire

BLANKS = {"blank_labels": "none"}
OWN_BLANKS = {"data.blank_labels": "none"}


def tagged_rows(count, seed, labels=OLD):
    rng, rows = random.Random(seed), []
    for number in range(count):
        own = rng.sample(labels, number % 3)
        words = [*(label + rng.choice(["", "s", "y"]) for label in own), *rng.sample(FILLER, 2), str(number)]
        rows.append({"text": " ".join(rng.sample(words, len(words))), "label": "; ".join(own)})
    return rows


@pytest.fixture(scope="module")
def export(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tags")
    rows = write_csv(folder / "rows.csv", tagged_rows(1100, 0))
    jeva.export(
        train_on(rows, folder / "run", **{"model.encoder": encoder, "train.max_steps": 200} | OWN_BLANKS),
        folder / "model",
    )
    return folder / "model"


@pytest.fixture
def later(tmp_path):
    return write_csv(tmp_path / "later.csv", tagged_rows(150, 1))


def test_it_learns_and_answers_beside_a_sheet(export, later, jeva_command, tmp_path):
    assert jeva_command("predict", export, later, "--out", tmp_path / "out.csv").status == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (
        np.mean([set(row["label"].split("; ")) == set(row["label_answer"].split("; ")) for row in rows])
        > 0.85
    )
    assert all(0 <= float(row["label_probability_apple"]) <= 1 for row in rows)


def test_eval_gives_scikit_learns_f1(export, later, encoder, tmp_path):
    from sklearn.metrics import f1_score

    rows, model = tagged_rows(150, 1), jeva.Jeva.from_pretrained(export)
    rows[0]["label"] = "apple; drum"
    answers = [response.answers["label"].tags for response in model.predict(rows)]
    found = [[label in own for label in OLD] for own in answers]
    right = [[label in row["label"] for label in OLD] for row in rows]
    baseline = f"embedding:{encoder}"
    (result,) = jeva.evaluate(
        rows, model=export, baselines=[baseline], out=tmp_path / "out", timed=0, data=BLANKS
    ).experiments
    for kind in ("micro", "macro"):
        (metric,) = result.figures[""][f"{kind}_f1"].values()
        assert metric.value == pytest.approx(f1_score(right, found, average=kind)) and metric.value < 1
    by_label = [result.figures[f"label {label}"]["f1"][f"jeva:{export}"].value for label in OLD]
    assert by_label == pytest.approx(f1_score(right, found, average=None))
    assert "pointwise:" in result.systems[baseline].problems[0].first_reason


def test_neither_order_nor_names_matter(export):
    model = jeva.Jeva.from_pretrained(export)
    plain, other = (
        model.system_one("my apple and clouds", {"q": jeva.Tags(criteria=dict(pairs))}).answers["q"]
        for pairs in (zip(OLD, OLD, strict=True), zip("dcba", OLD[::-1], strict=True))
    )
    assert sorted(plain.tags) == ["apple", "cloud"] and sorted(other.tags) == ["a", "c"]
    assert list(plain.probabilities.values()) == list(other.probabilities.values())[::-1]


def test_a_request_over_http_may_add_a_label_by_its_definition(export):
    question = {"type": "tags", "criteria": dict.fromkeys(OLD) | {"fruit": "apples"}}
    body = json.dumps({"state": "my apple", "questions": {"q": question}}).encode()
    record = read_request(body, Limits()).record
    (response,) = jeva.Jeva.from_pretrained(export).predict([record])
    answer = response.model_dump()["answers"]["q"]
    assert sorted(answer["tags"]) == ["apple", "fruit"]
    read = from_wire(record.questions["q"], answer)
    again = make_answer(record.questions["q"], read.shares.tolist(), read.none)
    assert again.probabilities == pytest.approx(answer["probabilities"])


def test_the_loss_is_that_of_the_answers_probabilities():
    log_shares, coverage = torch.tensor([[0.6, 0.3, 0.1, 0.0]]).log(), torch.tensor([1.5])
    loss = tags_loss(Decision(None, None, log_shares, log_shares, coverage), torch.tensor([[1.0, 1, 0, 0]]))
    question = jeva.Tags(criteria=dict.fromkeys("abc"))
    a, b, c = make_answer(question, [0.6, 0.3, 0.1], float((-coverage).sigmoid())).probabilities.values()
    assert float(loss) == pytest.approx(-np.log(a * b * (1 - c)), abs=1e-5)


def test_calibration_sets_the_threshold(export, later, tmp_path):
    best = jeva.calibrate(export, later, out=tmp_path / "best", **BLANKS).tags["label"]
    strict = jeva.calibrate(export, later, false_alarm=0.3, out=tmp_path / "strict", **BLANKS).tags["label"]
    assert best.f1 > 0.9 and 0.5 < strict.recall < 0.9
    assert jeva.Jeva.from_pretrained(tmp_path / "strict").questions["label"].threshold == strict.threshold


def test_onnx_answers_alike(export, tmp_path):
    pytest.importorskip("onnxscript")
    jeva.export(export, tmp_path / "onnx", format="onnx")
    texts = ["my apple and clouds", "the pin " * 200 + "drums"]
    ours, theirs = (jeva.Jeva.from_pretrained(folder) for folder in (export, tmp_path / "onnx"))
    for one, other in zip(ours.predict(texts), theirs.predict(texts), strict=True):
        assert one.answers["label"].probabilities == pytest.approx(
            other.answers["label"].probabilities, abs=1e-4
        )
    np.testing.assert_allclose(ours.encode_states(texts), theirs.encode_states(texts), atol=1e-4)
    np.testing.assert_allclose(ours.encode_options(), theirs.encode_options(), atol=1e-4)


def test_the_audit_finds_a_missing_label_and_a_stray_one(encoder, tmp_path):
    rows = [
        *tagged_rows(200, 2),
        {"text": "apples apple my", "label": ""},
        {"text": "apples apple pin", "label": "apple; drum"},
    ]
    doubts = audit(
        load_user_data(UserData(file=str(write_csv(tmp_path / "rows.csv", rows)), **BLANKS)), encoder, None
    )
    top = {(doubt.state, doubt.label, doubt.suggested) for doubt in doubts[:5]}
    assert {("apples apple my", None, "apple"), ("apples apple pin", "drum", None)} <= top


def test_a_vector_is_never_read_in_the_models_own_order(export, tmp_path):
    with pytest.raises(jeva.JevaError, match="in order, with --options"):
        jeva.evaluate([{"text": "my drum", "label": [1, 0, 0, 0]}], model=export, out=tmp_path / "out")


def test_a_continued_model_keeps_its_type(export, tmp_path):
    rows = write_csv(tmp_path / "new.csv", [row for row in tagged_rows(30, 3, NEW) if row["label"] in NEW])
    run = train_on(rows, tmp_path / "run", start_from=str(export), **{"train.max_steps": 1})
    assert jeva.Jeva.from_pretrained(run).questions["label"].type == "tags"


def test_labels_can_be_added_by_continuing(export, tmp_path):
    rows = write_csv(tmp_path / "new.csv", tagged_rows(300, 3, NEW))
    model = jeva.Jeva.from_pretrained(train_on(rows, tmp_path / "run", start_from=str(export), **OWN_BLANKS))
    answers = [
        sorted(one.answers["label"].tags) for one in model.predict(["my apple drums", "my eagle ferns"])
    ]
    assert answers == [["apple", "drum"], NEW]


def test_two_ranks_train_coded_tags_on_long_texts_as_one_does(encoder, tmp_path):
    pytest.importorskip("deepspeed")
    rows = [
        {
            "text": f"{'my pin ' * 70 * (number % 3)}{row['text']}",
            "label": ";".join(f"c{n}" for n, one in enumerate(OLD) if one in row["label"]),
        }
        for number, row in enumerate(tagged_rows(60, 0))
    ]
    command = ["train", "--data", str(write_csv(tmp_path / "rows.csv", rows)), f"model.encoder={encoder}"]
    command += ["train.max_steps=3", "train.batch_size=8", "train.precision=float32", "optimizer.name=sgd"]
    command += ["--blank-labels", "none"]
    found = []
    for ranks in (1, 2):
        ended = run_on(ranks, [*command, "--out", str(run := tmp_path / f"run-{ranks}")], run)
        assert ended.statuses == [0] * ranks, ended.errors
        found.append(jeva.Jeva.from_pretrained(run).system_one("my apple").answers["label"].probabilities)
    assert found[0] == pytest.approx(found[1], abs=1e-4)
