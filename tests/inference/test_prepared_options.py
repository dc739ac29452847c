"""A prepared catalogue must answer as the same options do when a request brings them."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_catalogue import save_router_encoder
from toy_router import FILLER, NEW, OLD

import jeva
from jeva import Choice, Jeva, JevaError
from jeva.artifacts.metadata import Calibration
from jeva.artifacts.opening import open_model
from jeva.decisions import Record
from jeva.decisions.questions import with_options
from jeva.decisions.templates import OptionSet, Templates
from jeva.inference.model import load_runtime
from jeva.model.words import WordIndex

WORDS, DRAW = [*OLD, *NEW, *FILLER], random.Random(0)
CRITERIA = {f"t{number}": " ".join(DRAW.sample(WORDS, 3)) for number in range(30)}
CRITERIA |= {"twin": CRITERIA["t0"], "other twin": CRITERIA["t0"]}
QUESTION = Choice(criteria=CRITERIA, examples={"t5": ["eagles", "my ferns"]}, allow_null=True)

states = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
subsets = st.lists(st.sampled_from(list(CRITERIA)), min_size=1, unique=True)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_router_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    """A model that matches words, with `QUESTION` as its catalogue."""
    folder = tmp_path_factory.mktemp("catalogue")
    (folder / "tool.json").write_text('[{"name": "apple", "inputSchema": {}}]')
    rows = [
        {"label": label, "description": text, "examples": QUESTION.examples.get(label, [])}
        for label, text in CRITERIA.items()
    ]
    (folder / "options.json").write_text(json.dumps(rows))
    model = jeva.init(folder / "tool.json", folder / "model", encoder=encoder)
    return jeva.init(folder / "options.json", model, start_from=model)


@pytest.fixture(scope="module")
def saved(folder):
    """Half of its options count as learnt, so that the allowance for the others is used."""
    saved = open_model(folder)
    changes = {
        "calibration": Calibration(shifts=[(2, 0), (30, 1)], allowance=0.7),
        "learnt_options": OptionSet(QUESTION, saved.config.templates).checksums()[::2],
    }
    return replace(saved, metadata=saved.metadata.model_copy(update=changes))


@pytest.fixture(scope="module")
def prepared(saved):
    return Jeva.from_opened(saved, memory_bytes=0)


def answer(model, *arguments, **bounds):
    return model.system_one(*arguments, **bounds).answers["tool"]


@pytest.mark.parametrize("second_look", [0, 3])
def test_it_answers_as_the_plain_path(saved, second_look):
    templates = saved.config.templates.model_copy(update={"state": "{state} {question}"})
    saved = saved.with_config(second_look=second_look, templates=templates)
    prepared, plain = Jeva.from_opened(saved), Jeva(load_runtime(saved, None, None), saved.metadata)
    prepared.prepare()

    @given(states, st.none() | subsets)
    def check(state, only):
        found = answer(prepared, state, only=only)
        expected = answer(plain, state, {"tool": with_options(QUESTION, only or CRITERIA)})
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
        assert found.null_probability == pytest.approx(expected.null_probability, abs=1e-5)

    check()
    assert prepared._predictor.catalogue.sets and not plain._predictor.catalogue.sets


@given(states, st.none() | subsets, st.integers(1, 40))
def test_top_k_is_the_head_of_the_whole_answer(prepared, state, only, top_k):
    whole, bounded = answer(prepared, state, only=only), answer(prepared, state, only=only, top_k=top_k)
    ranking = prepared.rank(state, only=only)
    assert list(bounded.probabilities.items()) == [
        (one, whole.probabilities[one]) for one, _ in ranking[:top_k]
    ]
    assert bounded.model_copy(update={"probabilities": whole.probabilities}) == whole
    assert prepared.rank(state, only=only, top_k=top_k) == ranking[:top_k]


@given(states, st.permutations(list(CRITERIA)))
def test_order_and_labels_change_no_bit(prepared, state, order):
    expected = answer(prepared, state)
    assert answer(prepared, state, only=order) == expected
    examples = {f"{label}!": texts for label, texts in QUESTION.examples.items()}
    renamed = Choice(criteria={f"{one}!": CRITERIA[one] for one in order}, examples=examples, allow_null=True)
    found = answer(prepared, state, {"tool": renamed})
    assert {label[:-1]: chance for label, chance in found.probabilities.items()} == expected.probabilities


def test_a_file_in_another_order_and_with_other_labels_makes_the_same_model(encoder, tmp_path):
    found = []
    for prefix, labels in {"a": list(CRITERIA), "b": list(CRITERIA)[::-1]}.items():
        (file := tmp_path / f"{prefix}.json").write_text(
            json.dumps({prefix + one: CRITERIA[one] for one in labels})
        )
        ranking = Jeva.from_pretrained(jeva.init(file, tmp_path / prefix, encoder=encoder)).rank("my apple")
        found.append([(label[1:], share) for label, share in ranking])
    assert found[0] == found[1]


def test_a_request_does_no_work_on_the_options(prepared, monkeypatch):
    for owner, name in [(Templates, "render_options"), (WordIndex, "of"), (OptionSet, "checksums")]:
        monkeypatch.setattr(owner, name, None)
    monkeypatch.setattr(prepared.runtime, "options", None)
    assert (
        len(answer(prepared, "apple", top_k=2).probabilities)
        == len(prepared.rank("a", only=["t1", "t2"]))
        == 2
    )


@pytest.mark.parametrize(
    "change", [{"criteria": CRITERIA | {"t5": "drums"}}, {"examples": {"t5": ["drums"]}}]
)
def test_a_label_that_is_defined_anew_is_not_taken_from_it(prepared, saved, change):
    questions, plain = {"tool": QUESTION.model_copy(update=change)}, Jeva(prepared.runtime, saved.metadata)
    found, expected = (answer(model, "drums", questions).probabilities for model in (prepared, plain))
    assert found == pytest.approx(expected, abs=1e-5)
    assert found != pytest.approx(answer(prepared, "drums").probabilities, abs=1e-5)


def test_requests_of_one_batch_keep_their_own_bounds(prepared):
    requests = [{"state": "apple", "top_k": 2}, {"state": "apple", "only": ["t3", "retired"]}, "apple"]
    responses = prepared.predict([*requests, Record("apple", prepared.questions, top_k=4)])
    assert [len(one.answers["tool"].probabilities) for one in responses] == [2, 1, len(CRITERIA), 4]


@pytest.mark.parametrize(
    "bounds", [{"top_k": 0}, {"top_k": True}, {"top_k": "5"}, {"only": "t1"}, {"only": [1]}, {"only": ["no"]}]
)
def test_bad_bounds_are_refused(prepared, bounds):
    with pytest.raises(JevaError, match=f"^{next(iter(bounds))}: "):
        prepared.system_one("apple", **bounds)


def test_predict_takes_bounds_from_flags_and_from_each_line(folder, tmp_path, jeva_command):
    def predict(rows, *flags):
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return jeva_command("predict", folder, tmp_path / "rows.jsonl", *flags)

    rows = [{"state": "apple"}, {"state": "brick", "top_k": 1}, {"state": "drum", "only": ["t1", "t9"]}]
    lines = predict(rows, "--top-k", 2, "--only", "t1", "--only", "t2", "--only", "t3").out.splitlines()
    shown = [set(json.loads(line)["answers"]["tool"]["probabilities"]) for line in lines]
    assert list(map(len, shown)) == [2, 1, 1] and shown[2] == {"t1"} and shown[0] < {"t1", "t2", "t3"}
    refused = predict([*rows, {"state": "fern", "top_k": -1}])
    assert (refused.status, refused.out) == (2, "") and "line 4: top_k: expected" in refused.err
