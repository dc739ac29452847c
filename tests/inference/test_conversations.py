import json
from pathlib import Path

import numpy as np
import pytest
from chats import SYSTEM, call, reply, result, user
from toy_router import OLD

import jeva
from jeva.artifacts.opening import open_model
from jeva.decisions.templates import Text
from jeva.model.windows import join_transcripts, transcript_logits
from jeva.model.words import WordMatcher

QUESTION = jeva.Choice(instructions="Which?", criteria=dict.fromkeys(OLD))
EARLIER = [SYSTEM, user("brick bricks"), reply("the brick"), user("drum drums"), reply("the drum")]


def chances(model, state, question=QUESTION):
    return model.system_one(state, {"q": question}).answers["q"].probabilities


def best(model, state):
    own = model.system_one(state).answers["label"].probabilities
    return max(own, key=own.get)


@pytest.mark.parametrize("label", OLD)
def test_the_last_user_turn_leads(router, label):
    model = jeva.Jeva.from_pretrained(router.model)
    assert best(model, {"messages": [*EARLIER, user(f"my {label} {label}s")]}) == label


def test_the_transcript_decides_only_where_the_request_fits_no_option():
    options, transcripts = np.eye(3)[:2], np.array([[0, 0.96, 0.28]] * 2)
    requests = np.array([[0.6, 0, 0.8], [0.1, 0, 0.99]])  # both fit less well than their transcripts
    logits = transcript_logits(requests, transcripts, options)
    joined = join_transcripts(requests, transcripts, logits, unit=True)
    assert (joined @ options.T).argmax(1).tolist() == [0, 1]
    assert transcript_logits(requests, transcripts, options, np.array([0, -np.inf]))[1] < 0 < logits[1]


def test_a_conversations_answer_does_not_depend_on_its_batch(router):
    model = jeva.Jeva.from_pretrained(router.model)
    states = [[*EARLIER, user("please")], "please", [user("apple"), reply("the"), user("cloud " * 300)]]
    for state, response in zip(states, model.predict({"state": state} for state in states), strict=True):
        alone = model.system_one(state).answers["label"].probabilities
        assert response.answers["label"].probabilities == pytest.approx(alone, abs=1e-5)


def test_a_request_is_read_with_the_latest_call_where_there_is_room(router):
    tokenize = open_model(router.model).text_tokenizer()
    messages = [user("apple"), call("brick"), result("1"), call("drum"), result("2")]
    request = tokenize.templates.render_state(messages, QUESTION).request
    whole, alone = (
        tokenize([Text("", text, "")], "state") for text in ("apple call: drum result: 2", "apple")
    )
    assert tokenize([request], "state") == whole and tokenize([request], "state", limit=5) == alone


def test_earlier_words_count_for_less(router):
    tokenize = open_model(router.model).text_tokenizer()
    state = tokenize.templates.render_state([user("brick"), reply("the"), user("apple")], QUESTION)
    ((apple, brick, cloud),) = WordMatcher(tokenize)([state], [Text("", label, "") for label in OLD[:3]])
    assert apple > 3 * brick > cloud == 0


def test_a_language_model_reads_one_transcript_and_loses_the_oldest_turns_first(tiny_export):
    tokenize = open_model(tiny_export).text_tokenizer()

    def read(messages, **limits):
        (tokens,) = tokenize([tokenize.templates.render_state(messages, QUESTION)], "state", **limits)
        assert len(tokens.ids) <= limits.get("limit", tokenize.limits["state"]) and not tokens.cut
        return tokenize._backend.decode(list(tokens.ids))

    assert "\nuser: brick bricks\nassistant: the brick\nuser: drum" in read([*EARLIER, user("yes")])
    turns = [message for n in range(2000) for message in (user(f"ask {n}"), reply(f"say {n}"))]
    text = read([*turns, user("the request"), call("look"), result("x" * 10**6)], limit=300)
    assert "say 1999\nuser: the request\ncall: look\nresult: xxx" in text and "ask 0" not in text
    assert "Which?" in text
    with pytest.raises(jeva.JevaError, match="the limit is 300"):
        read([*EARLIER, user("long " * 100)], limit=300)

    model = jeva.Jeva.from_pretrained(tiny_export)
    assert chances(model, [*EARLIER, user("yes")]) != chances(model, "yes") == chances(model, [user("yes")])


@pytest.mark.parametrize("name", ["export", "onnx"])
def test_an_earlier_releases_export_still_reads_messages_as_json(name):
    model = jeva.Jeva.from_pretrained(Path(__file__).parents[1] / "fixtures/51b49d7" / name)
    messages = [*EARLIER, user("apple")]
    as_json = model.system_one(json.dumps(messages, sort_keys=True)).answers
    assert model.system_one(messages).answers == as_json != model.system_one("apple").answers
