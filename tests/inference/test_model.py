import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import jeva
from jeva import Choice, Jeva, JevaError, Noul, Score
from jeva.errors import LimitError

STATE = "My parcel has not arrived, and I was charged twice for it."
# Few letters, so that duplicate texts, and texts of one length, are common.
DEFINITIONS = st.lists(
    st.text("ab é", min_size=1, max_size=3) | st.text(min_size=1, max_size=40), min_size=1, max_size=8
)


@pytest.fixture(scope="module")
def model(tiny_export):
    return Jeva.from_pretrained(tiny_export)


@pytest.fixture(scope="module")
def forgetful(tiny_export):
    return Jeva.from_pretrained(tiny_export, memory_bytes=0)


def choose(model, criteria, state=STATE):
    question = Choice(instructions="Which?", criteria=criteria, allow_null=True)
    return model.system_one(state, {"q": question}).answers["q"]


def labelled(definitions, prefix="label"):
    return {f"{prefix}{index}": definition for index, definition in enumerate(definitions)}


def assert_close(one, other):
    assert one.probabilities == pytest.approx(other.probabilities, abs=1e-5)


@given(DEFINITIONS, st.randoms())
def test_any_order_gives_bit_identical_answers(model, forgetful, definitions, random):
    criteria = labelled(definitions)
    shuffled = dict(random.sample(list(criteria.items()), len(criteria)))
    for system in (forgetful, model):
        assert choose(system, criteria) == choose(system, shuffled)
    answer = choose(model, criteria)
    assert sum(answer.probabilities.values()) + answer.null_probability == pytest.approx(1)
    assert len({(criteria[label], p) for label, p in answer.probabilities.items()}) == len(set(definitions))


@given(DEFINITIONS)
def test_renaming_defined_labels_changes_nothing(forgetful, definitions):
    one = choose(forgetful, labelled(definitions))
    other = choose(forgetful, {f"z{99 - index}": text for index, text in enumerate(definitions)})
    assert list(one.probabilities.values()) == list(other.probabilities.values())
    assert one.null_probability == other.null_probability


@given(DEFINITIONS)
def test_memory_changes_no_answer(model, forgetful, definitions):
    remembered, fresh = (choose(system, labelled(definitions)) for system in (model, forgetful))
    assert_close(remembered, fresh)
    assert remembered.choice == fresh.choice


def test_a_new_set_of_known_options_encodes_nothing(model):
    choose(model, labelled(["one", "two"])), choose(model, labelled(["three"]))
    misses = model.memory.misses
    choose(model, labelled(["three", "one"], "other"))
    assert model.memory.misses == misses


def test_predict_equals_single_requests_and_encodes_each_option_once(forgetful):
    records = [
        {
            "state": f"message {index}" * (1 + index % 5),
            "questions": {"q": {"type": "choice", "criteria": labelled("abcde"[index % 3 :])}},
        }
        for index in range(70)
    ]
    misses = forgetful.memory.misses
    together = list(forgetful.predict(records))
    assert forgetful.memory.misses - misses == 5
    for record, response in list(zip(records, together, strict=True))[::9]:
        assert_close(response.answers["q"], forgetful.system_one(**record).answers["q"])


def test_a_state_is_read_once_for_all_its_questions(model):
    questions = {
        f"q{index}": Score(instructions="How bad" + "?" * index, criteria=["low", "high"])
        for index in range(5)
    }
    separate = {
        name: model.system_one(STATE * 4, {name: one}).answers[name] for name, one in questions.items()
    }
    read = []
    embeddings = model.runtime.network.encoder.backbone.embed_tokens
    with embeddings.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel())):
        together = model.system_one(STATE * 4, questions).answers
    assert sum(read) < 2 * len(STATE * 4)
    for name in questions:
        assert_close(together[name], separate[name])


def test_memory_is_bounded_and_safe_between_threads(tiny_export, forgetful):
    small = Jeva.from_pretrained(tiny_export, memory_bytes=8000)
    sets = [labelled(f"option {(index + offset) % 20}" for offset in range(4)) for index in range(40)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda criteria: choose(small, criteria), sets))
    assert 0 < small.memory.bytes <= 8000 and len(small.memory) < 20
    for criteria, answer in zip(sets, answers, strict=True):
        assert_close(answer, choose(forgetful, criteria))


def test_a_memory_file_serves_only_its_own_model(model, tiny_run, tiny_export, tmp_path):
    criteria, path = labelled(["red", "green"]), tmp_path / "options.safetensors"
    model.precompute(criteria, path=path)
    again = Jeva.from_pretrained(tiny_export)
    again.load_memory(path)
    assert choose(again, criteria) == choose(model, criteria) and again.memory.misses == 0

    jeva.export(tiny_run, tmp_path / "earlier", checkpoint=3)
    jeva.export(tiny_run, tmp_path / "reworded")
    manifest = json.loads((tmp_path / "reworded/jeva.json").read_text())
    manifest["model"]["templates"]["option"] = "> {option}"
    (tmp_path / "reworded/jeva.json").write_text(json.dumps(manifest))
    for other in ("earlier", "reworded"):
        with pytest.raises(JevaError, match="another model"):
            Jeva.from_pretrained(tmp_path / other).load_memory(path)

    with pytest.raises(JevaError, match="memory_bytes"):
        Jeva.from_pretrained(tiny_export, memory_bytes=10).load_memory(path)
    save_file(load_file(path), tmp_path / "newer", {"format_version": "2"})
    with pytest.raises(JevaError, match="Upgrade"):
        model.load_memory(tmp_path / "newer")


def test_rank_orders_the_same_shares(model):
    criteria = labelled(["red", "green", "blue"])
    answer, ranked = choose(model, criteria), model.rank(STATE, criteria, instructions="Which?", top_k=2)
    assert [label for label, _ in ranked] == sorted(criteria, key=answer.probabilities.get, reverse=True)[:2]
    assert ranked[0][1] * (1 - answer.null_probability) == pytest.approx(max(answer.probabilities.values()))


def test_a_noul_is_the_true_share_of_a_two_option_choice(model):
    questions = {
        "noul": Noul(instructions="Late?"),
        "choice": Choice(instructions="Late?", criteria={"true": " Yes", "false": " No"}),
    }
    answers = model.system_one(STATE, questions).answers
    assert answers["noul"].noul == answers["choice"].probabilities["true"]


def test_remembered_questions_answer_bare_text(model):
    assert {answer.type for answer in model.system_one("").answers.values()} == {"choice", "noul", "score"}


def test_over_long_text_is_refused_unless_truncation_is_asked_for(model, tiny_export, caplog):
    with pytest.raises(LimitError, match="limit is 1,024"):
        choose(model, {"a": None}, "x" * 2000)
    cutting = Jeva.from_pretrained(tiny_export, truncate=True)
    choose(cutting, labelled(["y" * 2000 + "1", "y" * 2000 + "2"]), "x" * 2000)
    assert cutting.truncated == 3 and "identical" in caplog.text


def test_bfloat16_stays_near_float32(model, tiny_export):
    half = Jeva.from_pretrained(tiny_export, dtype="bfloat16")
    assert half.dtype == torch.bfloat16 and half.fingerprint != model.fingerprint
    criteria = labelled(["red", "green"])
    assert choose(half, criteria).probabilities == pytest.approx(
        choose(model, criteria).probabilities, abs=0.05
    )


@pytest.mark.parametrize("requests", ["one text", {"state": "x"}, [None], 3])
def test_predict_refuses_what_is_not_a_list_of_requests(model, requests):
    with pytest.raises(JevaError, match="request"):
        list(model.predict(requests))
