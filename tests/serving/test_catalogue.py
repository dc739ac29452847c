"""Requests that ask the model's own question, and a catalogue that changes under them."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jeva import Jeva
from jeva.artifacts.opening import open_model
from jeva.decisions import make_answer
from jeva.inference.model import load_runtime
from jeva.serving.watch import ExportWatch

ROUTE = "/v1/systemone"
CHAT = [
    {"role": "system", "content": "the thing"},
    {"role": "user", "content": "my brick"},
    {"role": "assistant", "content": "for the number"},
    {"role": "user", "content": "my apple please"},
]


def ask(client, state="my apple", **fields):
    response = client.post(ROUTE, json={"state": state, **fields})
    assert response.status_code == 200, response.text
    return response.json()["answers"]["tool"]


def card(client):
    return client.get("/v1/models").json()["models"][0]


def wait_until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.fixture(scope="module")
def model(catalogue):
    return Jeva.from_pretrained(catalogue)


@pytest.fixture(scope="module")
def client(serve, model):
    return serve(model)


@pytest.fixture
def folder(catalogue, tmp_path):
    return shutil.copytree(catalogue, tmp_path / "model")


@pytest.fixture
def watching(serve, folder):
    watch = ExportWatch(folder, seconds=0.02)
    yield serve(Jeva.from_pretrained(folder), watch=watch)
    watch.seconds = 3600


@pytest.mark.parametrize("state", ["my apple", CHAT, {"messages": CHAT}])
@pytest.mark.parametrize("fields", [{}, {"top_k": 2}, {"top_k": 1, "only": ["cloud", "drum", "retired"]}])
def test_a_request_without_questions_is_answered_as_in_python(client, model, state, fields):
    expected, found = model.system_one(state, **fields).answers["tool"], ask(client, state, **fields)
    assert found["choice"] == expected.choice
    assert list(found["probabilities"]) == list(expected.probabilities)
    assert found["probabilities"] == pytest.approx(expected.probabilities, abs=1e-5)


def test_top_k_keeps_the_best_as_they_were_and_only_leaves_out_the_rest(client):
    best = sorted(ask(client)["probabilities"].items(), key=lambda pair: -pair[1])
    assert list(ask(client, top_k=2)["probabilities"].items()) == best[:2]
    narrowed = ask(client, only=["cloud", "drum"])
    assert set(narrowed["probabilities"]) == {"cloud", "drum"} and narrowed["choice"] != "apple"


def test_a_model_with_no_question_says_so(serve, catalogue):
    saved = open_model(catalogue)
    bare = Jeva(load_runtime(saved, "cpu", None), saved.metadata.model_copy(update={"questions": None}))
    response = (client := serve(bare)).post(ROUTE, json={"state": "a"})
    assert response.status_code == 422 and "remembers no question" in response.text
    assert card(client)["catalogue"] is None


def test_a_cascade_judges_the_whole_answer_and_sends_only_the_best(serve, model):
    class Teacher:
        seconds = 60

        def doubted(self, record, response):
            assert len(response.answers["tool"].probabilities) == 4
            return ["tool"] * (record.state == "hard")

        def answers(self, record, names, is_wanted):
            yield "tool", make_answer(record.questions["tool"], [0.1, 0.2, 0.3, 0.4])

    client = serve(model, deferral=Teacher())
    assert len(ask(client, top_k=2)["probabilities"]) == 2
    assert list(ask(client, "hard", top_k=2)["probabilities"].values()) == [0.4, 0.3]


def test_the_metrics_have_the_none_rate_the_confidence_and_the_fingerprint(serve, model, samples):
    client = serve(model)
    answers = [ask(client, state) for state in ("apple apples", "brick: about bricks", "你好，你好吗")]  # noqa: RUF001
    own = {"type": "choice", "criteria": {"apple": None, "drum": None}}
    ask(client, questions={"tool": own})
    found, nones = samples(client), sum(answer["choice"] is None for answer in answers)
    assert 0 < nones == found["jeva_none_answers_total", "tool"] < 3
    assert found["jeva_nullable_answers_total", "tool"] == found["jeva_confidence_count", "tool"] == 3
    assert found["jeva_confidence_sum", "tool"] == pytest.approx(sum(one["confidence"] for one in answers))
    assert found["jeva_confidence_count", ""] == 1 and ("jeva_nullable_answers_total", "") not in found
    assert found["jeva_model_info", model.catalogue_fingerprint, model.fingerprint] == 1
    assert card(client).items() >= {
        ("fingerprint", model.fingerprint),
        ("catalogue", model.catalogue_fingerprint),
    }


def test_sixteen_clients_see_no_error_and_no_mixed_answer_across_ten_catalogues(
    init, watching, folder, toy_tools
):
    """Each catalogue has labels of its own, on another four of the definitions."""
    states, expected, is_over = ["my apple", "the fern", "a drum", "cloudy eagle"], {}, threading.Event()
    seen = [[] for _ in range(16)]

    def note_the_catalogue():
        model = Jeva.from_pretrained(folder)
        answers = [response.answers["tool"] for response in model.predict(states)]
        expected[mark := model.catalogue_fingerprint] = dict(zip(states, answers, strict=True))
        return mark

    def keep_asking(number):
        while not is_over.wait(0.02):
            response = watching.post(ROUTE, json={"state": states[number % 4]})
            assert response.status_code == 200, response.text
            seen[number].append((response.headers["x-jeva-catalogue"], response.json()["answers"]["tool"]))

    def all_have_seen(mark):
        assert not [client.result() for client in clients if client.done()]
        return all(own and own[-1][0] == mark for own in seen)

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(keep_asking, number) for number in range(16)]
        try:
            for version in range(11):
                if version:
                    tools = (toy_tools * 2)[version % 6 :][:4]
                    renamed = [tool | {"name": f"{tool['name']}_{version}"} for tool in tools]
                    init(renamed, folder, start_from=folder)
                mark = note_the_catalogue()
                wait_until(lambda mark=mark: all_have_seen(mark))
        finally:
            is_over.set()
    assert [client.result() for client in clients] == [None] * 16 and len(expected) == 11
    for number, own in enumerate(seen):
        marks = [mark for mark, _ in own]
        assert marks == sorted(marks, key=list(expected).index)
        for mark, answer in own:
            right = expected[mark][states[number % 4]]
            assert answer["choice"] == right.choice
            assert answer["probabilities"] == pytest.approx(right.probabilities, abs=1e-5)


@pytest.mark.parametrize("damage", ["half", "gone", "newer"])
def test_a_bad_change_leaves_the_old_model_until_it_is_mended(
    init, watching, folder, toy_tools, samples, caplog, damage
):
    before, manifest = ask(watching), folder / "jeva.json"
    text = manifest.read_text()
    manifest.unlink()
    if damage != "gone":
        newer = text.replace('"format_version": ', '"format_version": 9', 1)
        manifest.write_text(text[:100] if damage == "half" else newer)
    wait_until(lambda: samples(watching)["jeva_model_behind",] and "goes on answering" in caplog.text)
    assert ask(watching) == before
    manifest.write_text(text)
    init(toy_tools, folder, start_from=folder)
    wait_until(lambda: len(ask(watching)["probabilities"]) == 6)
    assert not samples(watching)["jeva_model_behind",]


def test_other_weights_are_taken_up_and_a_link_may_be_turned(serve, catalogue, router, tmp_path):
    (link := tmp_path / "current").symlink_to(catalogue)
    watch = ExportWatch(link, seconds=0.02)
    client, trained = serve(Jeva.from_pretrained(link), watch=watch), Jeva.from_pretrained(router.model)
    (turned := tmp_path / "next").symlink_to(router.model)
    turned.replace(link)
    wait_until(lambda: card(client)["fingerprint"] == trained.fingerprint)
    watch.seconds = 3600
    found = client.post(ROUTE, json={"state": "my drum"}).json()["answers"]["label"]["probabilities"]
    assert found == pytest.approx(trained.system_one("my drum").answers["label"].probabilities, abs=1e-5)


def test_a_model_that_was_read_while_its_files_changed_is_read_again(init, folder, toy_tools, monkeypatch):
    watch, model = ExportWatch(folder), Jeva.from_pretrained(folder)
    usual = model.reloaded

    def overtaken():
        loaded = usual()
        init(toy_tools, folder, start_from=folder)
        monkeypatch.undo()
        return loaded

    monkeypatch.setattr(model, "reloaded", overtaken)
    init(toy_tools[:5], folder, start_from=folder)
    (successor,) = filter(None, [watch.successor(model) for _ in range(6)])
    assert len(successor.questions["tool"].options) == 6
