"""From an answer, by way of the log and its feedback, to training rows."""

import errno
import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from toy_router import NEW, NO_CLUTTER, OLD, QUICK, toy_rows

from jeva import Jeva, JevaError
from jeva.data.tables.questions import TableSchema
from jeva.data.user_data import load_user_data, user_data_from
from jeva.decisions import parse_record
from jeva.serving.decision_log import DecisionLog


def ask(client, state="my apple", **fields):
    response = client.post("/v1/systemone", json={"state": state, **fields})
    assert response.status_code == 200, response.text
    return response.headers["x-typesafe-request-id"]


def tell(client, request_id, label):
    return client.post("/v1/feedback", json={"request_id": request_id, "gold": {"tool": {"label": label}}})


def lines(path, kind):
    return [line for line in map(json.loads, path.read_bytes().splitlines()) if line["jeva_log"] == kind]


def read(path, questions=None, need_gold=True, **flags):
    return load_user_data(user_data_from(path, flags), TableSchema(questions), need_gold=need_gold)


def labelled(path, questions=None, **flags):
    return [(record.state, record.gold["tool"].labels) for record in read(path, questions, **flags).records]


@pytest.fixture(scope="module")
def model(catalogue):
    return Jeva.from_pretrained(catalogue)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "decisions.jsonl"


@pytest.fixture
def start(serve, model, path):
    return lambda served=model: serve(served, log=DecisionLog(path))


@pytest.fixture
def client(start):
    return start()


def test_there_is_no_log_unless_asked_for(serve, model):
    response = tell(client := serve(model), ask(client), "apple")
    assert response.status_code == 404 and "--decision-log" in response.text


@pytest.mark.parametrize("is_made_first", [False, True])
def test_only_its_owner_can_read_it(start, path, is_made_first):
    if is_made_first:
        path.touch()
        path.chmod(0o644)
    ask(start())
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_command_keeps_a_log_and_never_adds_to_another_file(jeva_command, catalogue, path, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert jeva_command("serve", catalogue, "--port", 0, "--decision-log", path).status == 0 and path.exists()
    path.write_text('{"id": "mine"}\n')
    for taken in (path, path.parent):
        outcome = jeva_command("serve", catalogue, "--port", 0, "--decision-log", taken)
        assert outcome.status == 2 and "is not a decision log" in outcome.err
    assert path.read_text() == '{"id": "mine"}\n'


def test_a_line_is_small_however_large_the_catalogue(init, start, catalogue, path, tmp_path):
    names = [f"apple_{number}" for number in range(300)]
    init([{"name": name, "inputSchema": {}} for name in names], tmp_path / "large", start_from=catalogue)
    client, own = start(Jeva.from_pretrained(tmp_path / "large")), dict.fromkeys(names)
    for fields in [{}, {"only": names[1:]}, {"questions": {"q": {"type": "choice", "criteria": own}}}] * 3:
        ask(client, **fields)
    decisions = lines(path, "decision")
    assert [len(decisions), len(lines(path, "question")), len(lines(path, "allowed"))] == [9, 2, 1]
    assert max(len(json.dumps(line)) for line in decisions) < 800


def test_feedback_joins_after_a_restart_and_the_last_word_counts(start, path, model, samples):
    first, states = (
        start(),
        ["my apple", {"messages": [{"role": "user", "content": "чай\u2028\r"}]}, "a", "b"],
    )
    ids, second = [ask(first, state) for state in states], start()
    for index, label in [(0, "drum"), (1, "brick"), (0, "apple"), (2, None)]:
        assert tell(second, ids[index], label).json() == {"request_id": ids[index]}
    assert labelled(path) == [(states[0], ("apple",)), (states[1], ("brick",)), ("a", ())]
    assert [record.id for record in read(path, need_gold=False).records] == ids
    assert all(record.questions == model.questions for record in read(path).records)
    said = [line["answers"]["tool"]["choice"] for line in lines(path, "decision")]
    right = sum([said[0] == "drum", said[1] == "brick", said[0] == "apple", said[2] is None])
    found = samples(second)
    assert [found.get(("jeva_feedback_total", "tool", one), 0) for one in ("true", "false")] == [
        right,
        4 - right,
    ]


def test_servers_may_share_a_log(start, path):
    clients = [start(), start()]

    def one_turn(number):
        return tell(
            clients[number % 2], ask(clients[1 - number % 2], str(number)), OLD[number % 4]
        ).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(one_turn, range(40))) == {200}
    assert dict(labelled(path)) == {str(number): (OLD[number % 4],) for number in range(40)}


def test_bad_feedback_is_told_why_and_changes_nothing(client, path):
    known, narrowed = ask(client), ask(client, only=["cloud", "drum"])
    before, gold = path.read_bytes(), {"tool": {"label": "apple"}}
    unknown = ["", "\ud800", "f" * 32, "0" * 20 + known[20:], lines(path, "question")[0]["id"]]
    for body, status, reason in [
        *(({"request_id": other, "gold": gold}, 404, "no request with this id") for other in unknown),
        ({"request_id": known, "gold": {"tool": {"label": "aple"}}}, 422, "Did you mean 'apple'"),
        ({"request_id": known, "gold": gold | {"tol": {"label": "apple"}}}, 422, "Did you mean 'tool'"),
        ({"request_id": narrowed, "gold": gold}, 422, "'apple' is not an option"),
        *(
            ({"request_id": known, "gold": one}, 422, "by question name")
            for one in ({}, "apple", {"tool": None})
        ),
        ({"request_id": known}, 422, '["body", "gold"]'),
        ({"request_id": 1, "gold": gold}, 422, '["body", "request_id"]'),
        ([], 422, "expected an object"),
    ]:
        response = client.post("/v1/feedback", content=json.dumps(body))
        assert response.status_code == status and reason in response.text, body
    assert path.read_bytes() == before
    assert tell(client, known, "apple").is_success


@pytest.mark.parametrize("is_moved", [True, False])
def test_a_log_that_is_moved_or_emptied_begins_again_whole(client, path, tmp_path, is_moved):
    tell(client, early := ask(client, "early"), "apple")
    old = (shutil.move if is_moved else shutil.copy)(path, tmp_path / "old.jsonl")
    if not is_moved:
        path.write_bytes(b"")
    tell(client, ask(client, "late"), "drum")
    assert tell(client, early, "brick").status_code == 404
    assert labelled(path) == [("late", ("drum",))]
    (both := tmp_path / "both.jsonl").write_bytes(old.read_bytes() + path.read_bytes())
    assert labelled(both) == [("early", ("apple",)), ("late", ("drum",))]


def test_half_a_line_spoils_no_other(start, client, path):
    early, torn = ask(client, "early"), ask(client, "torn")
    path.write_bytes(path.read_bytes()[:-20])
    client = start()
    statuses = [tell(client, one, "drum").status_code for one in (early, torn, ask(client, "late"))]
    assert statuses == [200, 404, 200]
    with pytest.raises(JevaError, match="line 3: not valid JSON"):
        read(path)
    assert labelled(path, skip_bad_rows=True) == [("early", ("drum",)), ("late", ("drum",))]


def test_a_full_disk_stops_no_answer_and_feedback_can_be_sent_again(
    client, path, samples, monkeypatch, caplog
):
    known, before, write = ask(client), path.read_bytes(), os.write

    def fill_up(descriptor, data):
        if b"jeva_log" not in data:
            return write(descriptor, data)
        write(descriptor, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        ask(client), ask(client)
        assert tell(client, known, "apple").status_code == 503
    assert path.read_bytes() == before and caplog.text.count("go unlogged") == 1
    assert samples(client)["jeva_unlogged_decisions_total",] == 2
    assert tell(client, known, "apple").is_success


def test_old_decisions_are_asked_with_todays_catalogue(
    init, start, client, path, model, toy_tools, catalogue, tmp_path
):
    for state, label in [("kept", "brick"), ("retired", "apple"), ("none", None)]:
        tell(client, ask(client, state), label)
    for state, label in [("narrowed", "drum"), ("perhaps not allowed", None)]:
        tell(client, ask(client, state, only=["cloud", "drum"]), label)
    init(toy_tools[1:], tmp_path / "next", start_from=catalogue)
    ask(start(today := Jeva.from_pretrained(tmp_path / "next")))
    assert labelled(path) == [("kept", ("brick",)), ("none", ()), ("narrowed", ("drum",))]
    assert all(record.questions == today.questions for record in read(path).records)
    assert "Left out the feedback on 2 decisions" in " ".join(read(path).notes)
    assert ("retired", ("apple",)) in labelled(path, model.questions)


def test_a_request_keeps_its_own_questions_of_every_type(client, path):
    questions = {
        "a": {"type": "noul", "criteria": {"true": "apple", "false": None}},
        "b": {"type": "score", "criteria": ["apple", {"level": None}], "values": [1, 5]},
        "c": {"type": "tags", "criteria": {"apple": None, "drum": "drums"}},
    }
    gold = {"a": {"label": True}, "b": {"score": 2}, "c": {"labels": []}}
    request_id = ask(client, questions=questions)
    for name in gold:
        assert client.post(
            "/v1/feedback", json={"request_id": request_id, "gold": {name: gold[name]}}
        ).is_success
    (record,) = read(path).records
    assert record == parse_record(
        {"id": request_id, "state": "my apple", "questions": questions, "gold": gold}
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:2], "no feedback to learn from"),
        (lambda rows: [rows[0], rows[2]], "no feedback to learn from"),
        (lambda rows: rows[1:], "line 1: the line with its question is not above it"),
        (lambda rows: [*rows, '{"text": "a"}'], "line 4: is not a line of a decision log"),
        (lambda rows: [*rows[:2], rows[2].replace("apple", "pear")], "line 3: gold.tool: label: 'pear'"),
        (lambda rows: [*rows[:2], rows[2].replace('version":1', 'version":2')], "Upgrade jeva"),
    ],
)
def test_a_log_that_cannot_be_learnt_from_says_why(client, path, edit, message):
    tell(client, ask(client), "apple")
    path.write_text("\n".join(edit(path.read_text().splitlines())))
    with pytest.raises(JevaError, match=message):
        read(path)


def test_a_model_learns_from_its_log(client, path, model, catalogue, jeva_command, tmp_path):
    """No tool's description has these requests' words, so only the feedback can teach them."""
    called = {"eagle": "drum", "fern": "cloud"}
    for row in toy_rows(NEW, 64, seed=0):
        assert tell(client, ask(client, row["text"], top_k=1), called[row["label"]]).is_success
    keys = [
        f"{key}={value}"
        for key, value in (
            QUICK | NO_CLUTTER | {"train.max_steps": 50, "optimizer.encoder_rate": 1e-2}
        ).items()
    ]
    outcome = jeva_command("train", "--data", path, "--from", catalogue, *keys, "--out", tmp_path / "run")
    assert outcome.status == 0, outcome.err
    trained, rows = Jeva.from_pretrained(tmp_path / "run"), toy_rows(NEW, 40, seed=1)
    before, after = (
        sum(one.rank(row["text"])[0][0] == called[row["label"]] for row in rows) for one in (model, trained)
    )
    assert before < 25 and after > 35
    assert trained.questions == model.questions and trained.tools == model.tools
