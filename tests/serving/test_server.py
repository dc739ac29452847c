import gzip
import json
import socket
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
import typesafe_sdk as sdk
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from jeva import Jeva
from jeva.serving.queue import BATCH_BYTES
from jeva.serving.requests import Limits, Refusal, unpack
from jeva.serving.server import listen

ROUTE = "/v1/systemone"
STATE = "I was charged twice."
NOUL = {"type": "noul", "instructions": "Is the customer angry?"}
CHOICE = {"type": "choice", "instructions": "Who?", "criteria": {"billing": "Charges", "outages": None}}
SCORE = {"type": "score", "instructions": "How bad?", "criteria": ["Minor", {"level": "Serious"}, "Blocking"]}
QUESTIONS = {"angry": NOUL, "team": CHOICE, "impact": SCORE}
PACKERS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstandard.compress}


def request(state=STATE, questions=QUESTIONS, **fields):
    return json.dumps({"model": "jev-latest", "state": state, "questions": questions, **fields}).encode()


def asking(question, **changes):
    return request(questions={"q": question | changes})


def raw_state(text):
    return request("STATE").replace(b'"STATE"', text)


def post(client, body, encoding=None):
    return client.post(ROUTE, content=body, headers={"Content-Encoding": encoding} if encoding else {})


def wait_for_queue(client, length):
    for _ in range(3000):
        if client.get("/health").json() == {"status": "ok", "queued": length}:
            return
        time.sleep(0.01)
    pytest.fail(f"the queue never held {length}")


def send_part(client, body, length):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(
        f"POST {ROUTE} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode() + body
    )
    return connection


class Gated:
    """A model that answers only once `opened` is set."""

    def __init__(self, model):
        self.model, self.opened, self.batches = model, threading.Event(), []

    def __getattr__(self, name):
        return getattr(self.model, name)

    def predict(self, records):
        self.batches.append([record.state for record in records])
        assert self.opened.wait(60)
        return self.model.predict(records)


@pytest.fixture(scope="module")
def model(tiny_export):
    return Jeva.from_pretrained(tiny_export, device="cpu")


@pytest.fixture(scope="module")
def start(serve, model):
    return lambda served=model, key=None, **limits: serve(served, key, Limits(**limits))


@pytest.fixture(scope="module")
def client(start):
    return start()


def test_the_official_client_gets_all_three_answer_types(start, model):
    questions = {"angry": sdk.Noul(**NOUL), "team": sdk.Choice(**CHOICE), "impact": sdk.Score(**SCORE)}
    with sdk.TypeSafeClient(api_key="secret", base_url=str(start(key="secret").base_url)) as official:
        got = official.system_one(state=STATE, questions=questions)
        assert [card.name for card in official.models.list().models] == [model.name]
        with pytest.raises(sdk.TypeSafeBadRequestError, match="tokens, and the limit is"):
            official.system_one(state="word " * 2000, questions=questions)
    expected = model.system_one(STATE, QUESTIONS)
    assert got.nouls["angry"].noul == pytest.approx(expected.answers["angry"].noul, abs=1e-5)
    assert got.choices["team"].choice == expected.answers["team"].choice
    assert got.choices["team"].probabilities == pytest.approx(
        expected.answers["team"].probabilities, abs=1e-5
    )
    assert got.scores["impact"].score == pytest.approx(expected.answers["impact"].score, abs=1e-5)
    assert got.usage.input_tokens == expected.usage.input_tokens > 0


def test_the_official_client_is_told_that_images_are_not_read(client):
    image = sdk.Image(b"\x89PNG\r\n\x1a\n")
    with (
        sdk.TypeSafeClient(api_key="any", base_url=str(client.base_url)) as official,
        pytest.raises(sdk.TypeSafeAPIError, match="422 assets: this model reads text only"),
    ):
        official.system_one(state="photo", questions={"q": sdk.Noul(**NOUL)}, assets={"photo": image})


def test_none_is_offered_only_when_asked_for(client):
    assert "null_probability" not in post(client, asking(CHOICE)).json()["answers"]["q"]
    answer = post(client, asking(CHOICE, allow_null=True)).json()["answers"]["q"]
    assert answer["null_probability"] + sum(answer["probabilities"].values()) == pytest.approx(1)


def test_every_response_has_its_own_id(client):
    responses = [post(client, request()), post(client, b"{"), client.get("/nowhere"), client.get(ROUTE)]
    assert [response.status_code for response in responses] == [200, 422, 404, 405]
    assert len({response.headers["x-typesafe-request-id"] for response in responses}) == 4


def test_the_key_guards_everything_but_health(start):
    client = start(key="secret")
    for header in [b"", b"Bearer", b"Bearer secre", b"Bearer secret2", b"Basic secret", b"Bearer \xff"]:
        headers = {"Authorization": header} if header else {}
        for method, route in [("POST", ROUTE), ("GET", "/v1/models"), ("GET", "/metrics")]:
            response = client.request(method, route, headers=headers)
            assert response.status_code == 401
            assert response.json()["detail"]["error_type"] == "authentication_error"
        assert client.post("/v1/feedback", headers=headers).status_code == 401
    assert client.post(ROUTE, content=request(), headers={"Authorization": "Bearer secret"}).is_success
    assert client.get("/health").is_success


@pytest.mark.parametrize("encoding", PACKERS)
def test_the_body_is_bounded_once_decompressed(start, encoding):
    client, pack = start(body_bytes=1000), PACKERS[encoding]
    assert set(post(client, pack(request().ljust(1000)), encoding).json()["answers"]) == set(QUESTIONS)
    assert post(client, pack(request().ljust(1001)), encoding).status_code == 413
    assert post(client, iter([b" " * 600] * 2), encoding).status_code == 413  # with no Content-Length


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_bomb_is_not_inflated(encoding):
    bomb = PACKERS[encoding](b" " * 2**25)
    tracemalloc.start()
    with pytest.raises(Refusal) as refused:
        unpack(bomb, encoding, Limits(body_bytes=2**16))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refused.value.status == 413
    assert peak < 2**20


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_damaged_compression_is_refused(client, encoding):
    packed = PACKERS[encoding](request())
    for body in [b"", packed[:5], packed[:-1], packed[:-20], packed[:12] + b"\xff" * 40, request()]:
        assert post(client, body, encoding).status_code == 422
    assert post(client, packed, "br").status_code == 415


@pytest.mark.parametrize(
    ("limit", "build"),
    [
        (3, lambda count: request(questions=dict.fromkeys(map(str, range(count)), NOUL))),
        (8, lambda count: request(questions={"a": CHOICE, "b": SCORE | {"criteria": ["x"] * (count - 2)}})),
        (100, lambda count: request("x" * count)),
        (64, lambda count: request("STATE", {"q": NOUL}).replace(b'"STATE"', b"[" * count + b"]" * count)),
    ],
    ids=["questions", "options", "state", "nesting"],
)
def test_each_count_is_bounded(start, limit, build):
    client = start(questions=3, options=8, state_characters=300)
    assert post(client, build(limit)).status_code == 200
    refused = post(client, build(limit + 1))
    assert (refused.status_code, refused.json()["detail"]["error_type"]) == (400, "limit_error")


BAD_REQUESTS = {
    "empty": (b"", 422, "not valid JSON"),
    "array": (b"[]", 422, "expected an object"),
    "no state": (b'{"questions": {}}', 422, '["body", "state"]'),
    "no questions": (request(questions={}), 422, "at least one question"),
    "model": (request(model=3), 422, '["body", "model"]'),
    "top_k of 0": (request(top_k=0), 422, '["body", "top_k"]'),
    "top_k as text": (request(top_k="5"), 422, '["body", "top_k"]'),
    "only as text": (request(only="billing"), 422, '["body", "only"]'),
    "only nothing": (request(only=[]), 422, '["body", "only"]'),
    "surrogate in only": (request(only=["billing", "\ud800"]), 422, "surrogate"),
    "assets": (request(assets={"a": {"type": "image"}}), 422, "text only"),
    "box": (asking({"type": "box"}), 422, "text only"),
    "misspelt": (asking(NOUL, criterion={}), 422, "Did you mean 'criteria'"),
    "many fields": (asking(dict.fromkeys(map(str, range(99)))), 400, "99 fields"),
    "repeated key": (raw_state(b'{"a": 1, "a": 2}'), 422, "'a' is repeated"),
    "invalid UTF-8": (raw_state(b'"\xff"'), 422, "UTF-8"),
    "surrogate state": (request("\ud800"), 422, "surrogate"),
    "surrogate name": (request(questions={"\ud800": NOUL}), 422, "surrogate"),
    "surrogate label": (asking(CHOICE, criteria={"\ud800": None}), 422, "surrogate"),
    "surrogate field": (asking(NOUL | {"\ud800": 1}), 422, '["body", "questions", "q"]'),
    "NaN": (raw_state(b"[NaN]"), 422, "not JSON"),
    "infinite": (raw_state(b"[1e999]"), 422, "not JSON"),
    "huge integer": (raw_state(b"[" + b"9" * 5000 + b"]"), 422, "not valid JSON"),
    "huge value": (asking(SCORE, values=[0, 1, 10**400]), 422, "values"),
    "bottomless": (raw_state(b"[" * 100_000), 400, "nested"),
    "long state": (request("word " * 2000), 400, "tokens"),
    "long option": (asking(CHOICE, criteria={"a": "word " * 2000}), 400, "tokens"),
    "long question": (asking(NOUL, instructions="word " * 2000), 400, "tokens"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_told_why(client, name):
    body, status, reason = BAD_REQUESTS[name]
    response = post(client, body)
    assert response.status_code == status
    assert reason in response.text


def test_extremes_give_no_server_error(client):
    top = sys.float_info.max
    bodies = [asking(SCORE, criteria=["a", str(n)], values=[top * (1 - 2**-53), top]) for n in range(30)] + [
        asking({"type": "TYPE"}).replace(b'"TYPE"', b"[" * depth + b"]" * depth) for depth in range(940, 1000)
    ]
    assert {post(client, body).status_code for body in bodies} <= {200, 400, 422}


TEXT = st.text(max_size=4) | st.sampled_from(["\ud800", "\0", "true", "noul", "choice", "score"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just(10**400) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
FIELD = st.sampled_from(["type", "instructions", "criteria", "values", "allow_null"])


@settings(max_examples=150)
@given(st.sampled_from([NOUL, CHOICE, SCORE]), FIELD, JSON)
def test_no_value_gives_a_server_error(client, question, field, value):
    for body in (asking(question | {field: value}), request(value, {"q": NOUL}), request(questions=value)):
        assert post(client, body).status_code in (200, 422)


@pytest.mark.parametrize(("fault", "status"), [(torch.OutOfMemoryError, 400), (RuntimeError, 500)])
def test_a_failing_model_frees_its_place_and_leaks_nothing(start, model, fault, status):
    def fail(records):
        raise fault("private")

    broken = Gated(model)
    broken.predict = fail
    client = start(broken, queue=1)
    for _ in range(2):
        response = client.post(ROUTE, content=request(), headers={"Connection": "close"})
        assert response.status_code == status
        assert "private" not in response.json()["detail"]["message"]


def test_a_busy_server_reports_health_refuses_more_and_skips_clients_that_left(start, model):
    gated = Gated(model)
    client = start(gated, queue=2)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(post, client, request("first"))
        while not gated.batches and not first.done():
            time.sleep(0.01)
        with send_part(client, request("left"), len(request("left"))):
            wait_for_queue(client, 2)
        refused = post(client, request("refused"))
        gated.opened.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert first.result().status_code == 200
    wait_for_queue(client, 0)
    assert post(client, request("later")).status_code == 200
    assert gated.batches == [["first"], ["later"]]


def test_health_is_answered_while_a_body_is_decompressed(client, monkeypatch):
    entered, released = threading.Event(), threading.Event()

    def slow_unpack(*arguments):
        entered.set()
        assert released.wait(20)
        return unpack(*arguments)

    monkeypatch.setattr("jeva.serving.server.unpack", slow_unpack)
    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(post, client, gzip.compress(request()), "gzip")
        assert entered.wait(20) and client.get("/health").json()["queued"] == 1
        released.set()
    assert response.result().status_code == 200


def test_an_unfinished_body_frees_its_place(start, client, caplog):
    with send_part(client, b"{", 100):
        wait_for_queue(client, 1)
    wait_for_queue(client, 0)
    impatient = start(body_seconds=0.05)
    with send_part(impatient, b"{", 100) as stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
    wait_for_queue(impatient, 0)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_concurrent_clients_get_their_own_answers(client, model):
    states = [f"Order {number} is late" + "!" * number for number in range(32)]
    bodies = [body for state in states for body in (request(state, {state: CHOICE}), b"{")]
    with ThreadPoolExecutor(32) as pool:
        responses = list(pool.map(lambda body: post(client, body), bodies))
    assert [response.status_code for response in responses] == [200, 422] * 32
    for state, response in zip(states, responses[::2], strict=True):
        expected = model.system_one(state, {"q": CHOICE}).answers["q"].probabilities
        assert response.json()["answers"][state]["probabilities"] == pytest.approx(expected, abs=1e-5)


def behind_a_busy_model(client, gated, bodies):
    """The responses to `bodies`, which all arrive in order while the model works on another request."""
    with ThreadPoolExecutor(1 + len(bodies)) as pool:
        waiting = []
        for body in [request("first"), *bodies]:
            waiting.append(pool.submit(post, client, body))
            wait_for_queue(client, len(waiting))
        gated.opened.set()
    return [future.result() for future in waiting[1:]]


def test_requests_that_wait_share_one_call_and_keep_their_own_answers(start, model):
    reordered = CHOICE | {"criteria": dict(reversed(CHOICE["criteria"].items()))}
    renamed = CHOICE | {"criteria": {"money": "Charges", "outages": None}}
    asked = [("a", CHOICE), ("a", reordered), ("b c", renamed), ("d", SCORE), ("d", NOUL)]
    gated = Gated(model)
    responses = behind_a_busy_model(start(gated), gated, [request(state, {"q": one}) for state, one in asked])
    assert gated.batches == [["first"], [state for state, _ in asked]]
    for (state, question), response in zip(asked, responses, strict=True):
        found, expected = response.json(), model.system_one(state, {"q": question}).model_dump()
        field = "noul" if question is NOUL else "probabilities"
        assert found["answers"]["q"][field] == pytest.approx(expected["answers"]["q"][field], abs=1e-5)
        assert found["usage"] == expected["usage"]


def test_a_bad_request_in_a_batch_fails_alone(start, model):
    bodies = [
        request("a"),
        request("word " * 2000),
        b"{",
        asking(CHOICE, criteria={"a": "!" * 9000}),
        request("b"),
    ]
    gated = Gated(model)
    responses = behind_a_busy_model(start(gated), gated, bodies)
    assert [response.status_code for response in responses] == [200, 400, 422, 400, 200]
    assert "the state" in responses[1].text and "the option" in responses[3].text
    expected = model.system_one("b", QUESTIONS).answers["angry"].noul
    assert responses[4].json()["answers"]["angry"]["noul"] == pytest.approx(expected, abs=1e-5)


def test_a_large_request_is_answered_apart(start, model):
    gated = Gated(model)
    behind_a_busy_model(
        start(gated), gated, [request("a"), request("large").ljust(BATCH_BYTES), request("b")]
    )
    # A small request may overtake a large one that is still being read.
    assert gated.batches in ([["first"], ["a"], ["large"], ["b"]], [["first"], ["a", "b"], ["large"]])


def test_metrics_count_requests_and_batches(start, model, samples):
    gated = Gated(model)
    client = start(gated)
    behind_a_busy_model(client, gated, [request(), request(), b"{"])
    found = samples(client)
    expected = {
        ("jeva_requests_total", "200"): 3,
        ("jeva_requests_total", "422"): 1,
        ("jeva_request_duration_seconds_count",): 4,
        ("jeva_batch_size_count",): 2,
        ("jeva_batch_size_sum",): 4,
        ("jeva_queued_requests",): 0,
        ("jeva_option_memory_bytes",): model.memory.bytes,
    }
    assert {key: found[key] for key in expected} == expected


def test_truncation_is_logged(start, tiny_export, caplog):
    client = start(Jeva.from_pretrained(tiny_export, device="cpu", truncate=True))
    assert post(client, request("word " * 2000, {"q": NOUL})).status_code == 200
    assert "1 texts were truncated" in caplog.text


def test_eval_through_the_endpoint_equals_eval_in_process(client, tiny_export, jeva_command, tmp_path):
    systems = ["--model", tiny_export, "--baseline", client.base_url]
    outcome = jeva_command("eval", "support", *systems, "--limit", 20, "--device", "cpu", "--out", tmp_path)
    assert outcome.status == 0, outcome.err
    direct, served = (
        {line["key"]: line for line in map(json.loads, path.read_text().splitlines()[1:])}
        for path in tmp_path.glob("systems/*/predictions-*.jsonl")
    )
    assert direct.keys() == served.keys()
    assert len(direct) >= 20
    assert any("none" in line for line in direct.values())
    for key, line in direct.items():
        assert (served[key]["top"], served[key].get("abstains")) == (line["top"], line.get("abstains"))
        assert served[key]["shares"] == pytest.approx(line["shares"], abs=1e-5)
        assert served[key].get("none") == pytest.approx(line.get("none"), abs=1e-5)


def test_the_command_passes_on_its_flags_and_stays_on_loopback(
    jeva_command, model, tiny_export, tmp_path, monkeypatch
):
    calls = []

    def build(model, key, *_):
        return SimpleNamespace(
            run=lambda listeners: calls.append((len(model.memory), listeners[0].getsockname()[0], key))
        )

    monkeypatch.setattr("jeva.serving.server.build_server", build)
    monkeypatch.setenv("JEVA_API_KEY", "secret")
    model.precompute(["one", "two"], path=tmp_path / "memory")
    outcome = jeva_command("serve", tiny_export, "--port", 0, "--memory", tmp_path / "memory")
    assert (outcome.status, calls) == (0, [(2, "127.0.0.1", "secret")])


def test_the_command_explains_why_it_cannot_start(jeva_command, monkeypatch):
    def refusal():
        outcome = jeva_command("serve", "./unread", "--port", taken.getsockname()[1])
        assert outcome.status == 2
        return outcome.err

    with listen("127.0.0.1", 0) as taken:
        assert "Change --port" in refusal()
        monkeypatch.setenv("JEVA_API_KEY", "")
        assert "JEVA_API_KEY must be" in refusal()
        monkeypatch.setitem(sys.modules, "uvicorn", None)
        assert "needs uvicorn. Install the extra" in refusal()
