"""Long texts, and vectors."""

import random
import shutil

import numpy as np
import pytest
from huggingface_hub import ModelCard
from toy_router import FILLER, OLD, accuracy, save_encoder, toy_rows, train_on, write_csv
from transformers import AutoTokenizer, RobertaConfig, RobertaModel

import jeva
from jeva.data.user_data import UserData, load_user_data
from jeva.inspection.audit import audit


def trained(encoder, folder, rows, **overrides):
    return train_on(
        write_csv(folder / "rows.csv", rows), folder / "run", **{"model.encoder": str(encoder)} | overrides
    )


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    return trained(encoder, tmp_path_factory.mktemp("plain"), toy_rows(OLD, 200, 0))


def behind_filler(rows):
    rng = random.Random(0)
    return [row | {"text": " ".join([*rng.choices(FILLER, k=200), *[row["text"]] * 6])} for row in rows]


@pytest.mark.parametrize("truncate", [False, True])
def test_the_end_of_a_long_text_decides(encoder, tmp_path, truncate):
    long_run = trained(
        encoder, tmp_path, behind_filler(toy_rows(OLD, 120, 0)), **{"train.truncate": truncate}
    )
    assert accuracy(long_run, behind_filler(toy_rows(OLD, 20, 1))) >= 0.9


def test_windows_are_the_mean_of_their_parts(run):
    model, rng = jeva.Jeva.from_pretrained(run), random.Random(0)
    parts = [" ".join(rng.choices(FILLER + OLD, k=100)) for _ in range(3)]
    (whole,), mean = model.encode_states([" ".join(parts)]), model.encode_states(parts).mean(0)
    np.testing.assert_allclose(whole, mean / np.linalg.norm(mean), atol=1e-5)
    with pytest.raises(jeva.JevaError, match="the limit is 65,536"):
        model.system_one("my pin " * 1_000_000)


@pytest.mark.parametrize("words", [513, 600])
def test_roberta_spends_two_positions(encoder, tmp_path, words):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    RobertaModel(
        RobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=514, **sizes)
    ).save_pretrained(tmp_path / "roberta")
    tokenizer.save_pretrained(tmp_path / "roberta")
    model = jeva.Jeva.from_pretrained(
        trained(tmp_path / "roberta", tmp_path, toy_rows(OLD, 20, 0), **{"train.max_steps": 1}), truncate=True
    )
    assert len(model.rank("pin " * (words - 2), [*OLD, "my " * words])) == 5 and model.truncated == 0


@pytest.mark.parametrize("place", ["adapter", "models/adapter"])
def test_an_adapter_moves_with_its_encoder(tmp_path, place):
    project = tmp_path / "project"
    own = trained(save_encoder(project / "bert"), project, toy_rows(OLD, 20, 0), **{"train.max_steps": 2})
    jeva.export(own, project / place, adapter_only=True)
    before = jeva.Jeva.from_pretrained(project / place).rank("my pin")
    moved = shutil.move(project, tmp_path / "moved") / place
    assert jeva.Jeva.from_pretrained(moved).rank("my pin") == before
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in moved.rglob("*.*"))


@pytest.mark.parametrize("position", [0, 30])
def test_the_audit_doubts_a_label_that_only_a_swap_has(encoder, tmp_path, position):
    rows = toy_rows(OLD, 60, 0)
    rows[position]["label"] = "zebra"
    doubts = audit(load_user_data(UserData(file=str(write_csv(tmp_path / "rows.csv", rows)))), encoder, None)
    assert doubts[0].label == "zebra"


@pytest.mark.parametrize(("rows_a_label", "message"), [(1, "labels that recur"), (2, "in parts")])
def test_the_audit_refuses_too_many_labels(read, rows_a_label, message):
    data = read(
        [{"text": f"row {number}", "label": f"l{number // rows_a_label}"} for number in range(20_000)]
    )
    with pytest.raises(jeva.JevaError, match=message):
        audit(data, "never loaded", None)


def test_vectors_are_in_the_given_order_and_shortlist_rightly(run):
    faiss, model = pytest.importorskip("faiss"), jeva.Jeva.from_pretrained(run)
    options = [f"{label} {word}" for word in FILLER for label in OLD]
    vectors = model.encode_options(options)
    np.testing.assert_allclose(
        model.encode_options([options[5], options[0], options[5]]), vectors[[5, 0, 5]], atol=1e-5
    )
    (index := faiss.IndexFlatIP(vectors.shape[1])).add(vectors)
    _, (nearest,) = index.search(model.encode_states(["my clouds"]), 10)
    assert (
        model.rank("my clouds", [options[row] for row in nearest])[0][0]
        == model.rank("my clouds", options)[0][0]
    )


def test_the_card_has_the_hubs_metadata(tmp_path):
    (save_encoder(tmp_path / "bert") / "README.md").write_text("---\nlicense: mit\n---\n")
    jeva.export(
        trained(tmp_path / "bert", tmp_path, toy_rows(OLD, 40, 0), **{"train.max_steps": 1}),
        tmp_path / "model",
    )
    card = ModelCard.load(tmp_path / "model/README.md").data
    assert (card.license, card.labels, card.eval_results[0].metric_type) == (
        "mit",
        {"label": OLD},
        "accuracy",
    )
