import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from chats import call, reply, result, tool, user
from toy_router import FILLER, OLD, train_on

import jeva
from jeva.artifacts.opening import open_model
from jeva.artifacts.run_rows import read_rows
from jeva.data.groups import by_opening
from jeva.data.sampling import Sampling, draw_rows
from jeva.data.tasks import Task
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import Record
from jeva.training.batches import Batcher

TOOLS = [tool(label, f"The {label}") for label in OLD]


def write_traces(path, count, seed):
    """Each call answers "please", so only the history tells which it is."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        label = OLD[number % len(OLD)]
        request = " ".join([label, label + "s", *rng.sample(FILLER[:5], 3), str(rng.randrange(10**4))])
        messages = [user(request), reply(f"{label}?"), user("please"), call(label), result("1"), reply("the")]
        rows.append({"task": number // 3, "messages": messages[: rng.choice([4, 6])], "tools": TOOLS})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    settings = {"model.encoder": encoder, "data.group_column": "task", "train.max_steps": 120}
    return train_on(write_traces(folder / "traces.jsonl", 90, 0), folder / "run", **settings)


def traces_by_side(run):
    rows = read_rows(run)
    return ({int(row.id.partition(".")[0]) - 1 for row in rows[side]} for side in ("train", "validation"))


def test_it_learns_the_call_from_the_history_and_keeps_the_schemas(run, tmp_path):
    model = jeva.Jeva.from_pretrained(run)
    rows = load_user_data(UserData(file=str(write_traces(tmp_path / "new.jsonl", 20, 1)))).records
    calls = [row for row in rows if row.gold["label"].labels]
    assert all(
        model.select_tools(row.state, top_k=1)[0]["function"]["name"] in row.gold["label"].labels
        for row in calls
    )
    assert len(calls) == 20


def test_a_group_stays_on_one_side(run):
    train, validation = ({line // 3 for line in side} for side in traces_by_side(run))
    assert validation and train.isdisjoint(validation) and len(train | validation) == 30


def test_eval_grades_every_assistant_turn(run, tmp_path, jeva_command):
    file = write_traces(tmp_path / "new.jsonl", 8, 1)
    outcome = jeva_command("eval", file, "--model", run, "--out", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    assert f"{len(load_user_data(UserData(file=str(file))).records)} questions" in outcome.out


@pytest.mark.usefixtures("traced_once")
def test_onnx_reads_a_conversation_as_torch_does(run, tmp_path):
    jeva.export(run, tmp_path / "onnx", format="onnx")
    state = [user("drum drums"), reply("drum?"), user("please")]
    ours, theirs = (
        jeva.Jeva.from_pretrained(path).system_one(state).answers["label"]
        for path in (run, tmp_path / "onnx")
    )
    assert theirs.probabilities == pytest.approx(ours.probabilities, abs=1e-4)


def test_traces_teach_an_earlier_releases_model_to_read_conversations(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "fixtures/51b49d7/export", tmp_path / "old")
    file = write_traces(tmp_path / "traces.jsonl", 24, 0)
    for _ in range(2):  # the same command finds its own run
        run = train_on(file, tmp_path / "run", start_from=str(old), **{"train.max_steps": 2})
    assert open_model(run).config.templates.conversations
    train, validation = traces_by_side(run)
    assert validation and train.isdisjoint(validation)


def test_logged_states_are_grouped_by_their_first_user_turn():
    states = [state for text in "abcde" for state in (text, [user(text), reply("Sure?"), user("yes")])]
    assert by_opening([Record(state, {}) for state in states]) == list("aabbccddee")
    assert by_opening([Record(state, {}) for state in states[::2]]) == []


def test_a_conversation_is_on_the_rank_of_its_request(run):
    tokenize, records = open_model(run).text_tokenizer(), read_rows(run)["train"][:24]
    task = Task("traces", records)
    rows = draw_rows(task, range(len(task)), tokenize.templates, Sampling((4, 4)), np.random.default_rng(0))
    batches = [Batcher(tokenize, rank, 3)(rows) for rank in range(3)]
    assert sorted(place for batch in batches for place in batch.positions) == list(range(len(rows)))
    for batch in batches:
        for row, whole, alone in zip(batch.rows, batch.state_of_row, batch.bare_of_row, strict=True):
            expected = [text.ids for text in tokenize([row.state, row.state.request], "state")]
            assert [batch.shard.states[whole], batch.shard.states[alone]] == expected
