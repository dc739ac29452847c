import csv
import io
import json
import re

import pytest
from chats import SYSTEM, call, reply, result, tool, user
from hypothesis import given
from hypothesis import strategies as st

from jeva import Choice, JevaError, Noul
from jeva.data.tables.questions import TableSchema
from jeva.data.tables.traces import ROW_CHARACTERS
from jeva.data.user_data import load_user_data, user_data_from
from jeva.decisions.conversations import request_text, transcript

TOOLS = [tool("find", "Find an order."), tool("refund", "Pay back."), tool("idle", "Never called.")]
TRACE = [SYSTEM, reply("Hello"), user("Refund me"), call("find"), result("Order 7"), reply("Order 7?")]
TRACE += [user("Yes"), reply("Refunding."), call("refund", "find"), result("Done")]
ANSWERS = [("find",), (), ("refund", "find")]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def answers(data):
    return [gold.labels for row in data.records for gold in row.gold.values()]


def as_sheet(messages):
    csv.writer(sheet := io.StringIO()).writerows([["chat", "note"], [json.dumps(messages), "x"]])
    return sheet.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        lines({"messages": TRACE}),
        lines({"task_id": 3, "reward": 1, "traj": TRACE}),
        lines({"request": {"messages": TRACE}, "took": 2}),
        lines(TRACE, TRACE[:4]),
        as_sheet(TRACE),
    ],
)
def test_each_assistant_turn_is_a_row(read, content):
    data = read(content, "traces")
    assert answers(data) == ANSWERS
    assert [request_text(row.state) for row in data.records] == ["Refund me", "Refund me", "Yes"]
    assert transcript(data.records[1].state).endswith("call: find\nresult: Order 7")
    assert len(set(data.groups)) == 1


KINDS = {
    "user": user,
    "result": result,
    "reply": reply,
    "call": lambda mark: call(f"tool{mark}", text=mark, arguments=mark),
    "tool_use": lambda mark: reply([{"type": "tool_use", "name": f"tool{mark}", "input": {"a": mark}}]),
}


@given(st.lists(st.sampled_from(sorted(KINDS)), max_size=14))
def test_no_state_holds_its_own_answer_or_anything_later(kinds):
    kinds = ["user", *kinds, "call"]
    messages = [KINDS[kind](f"<{place}>") for place, kind in enumerate(kinds)]
    is_reply = [message["role"] == "assistant" for message in messages]
    starts = [place for place in range(1, len(kinds)) if is_reply[place] and not is_reply[place - 1]]
    records = load_user_data(user_data_from([{"messages": messages}], {})).records
    for start, row in zip(starts, records, strict=True):
        assert set(map(int, re.findall(r"<(\d+)>", json.dumps(row.state)))) == set(range(start))
        end = [*is_reply, False].index(False, start)
        called = tuple(f"tool<{place}>" for place in range(start, end) if kinds[place] != "reply")
        assert row.gold["label"].labels == called


def test_a_long_trace_gives_rows_of_bounded_size(read):
    steps = [
        message for step in range(400) for message in (call("find"), result(f"{step} " * (step % 9 * 200)))
    ]
    data = read(lines({"messages": [user("begin " * 9000), *steps]}), "long.jsonl")
    assert len(data.records) == 400 and data.records[0].state == ("begin " * 9000).strip()
    assert max(len(json.dumps(row.state)) for row in data.records[1:]) < 3 * ROW_CHARACTERS
    last = transcript(data.records[-1].state)
    assert last.startswith("user: begin") and last.endswith("398")


def test_the_options_are_the_files_or_else_those_that_the_traces_list_and_call(read, tmp_path):
    data = read(lines({"messages": TRACE, "tools": TOOLS[1:]}), "traces.jsonl")
    assert data.questions["label"].options == {
        "find": None,
        "idle": "idle: Never called.",
        "refund": "refund: Pay back.",
    }
    assert data.tools == {"refund": TOOLS[1], "idle": TOOLS[2]}
    (file := tmp_path / "tools.json").write_text(json.dumps(TOOLS[:2]))
    data = read(lines({"messages": TRACE, "tools": TOOLS}), "traces.jsonl", options=[str(file)])
    assert data.tools == {"find": TOOLS[0], "refund": TOOLS[1]} and len(data.questions["label"].options) == 2
    with pytest.raises(JevaError, match=r"line 2: messages\.1: the label 'fnd' is not an option"):
        read(
            lines({"messages": TRACE}, {"messages": [user("a"), call("fnd")]}), "b.jsonl", options=[str(file)]
        )


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"messages": "hello"}, "messages: expected an array"),
        ({"other": 1}, "messages: expected an array"),
        ({"messages": [user("a"), "b"]}, "messages.1: expected an object"),
        ({"messages": [{"content": "a"}]}, "messages.0.role: expected"),
        ({"messages": [user("a"), {"role": "bot", "content": "b"}]}, "messages.1.role: .* not 'bot'"),
        ({"messages": [{"role": "user"}]}, "messages.0.content: missing"),
        ({"messages": [user("\ud800"), call("find")]}, "messages.0: holds half"),
        ({"messages": [user("a"), call("")]}, "messages.1.tool_calls.0.function.name: expected"),
        ({"messages": [user("a"), reply("b") | {"tool_calls": "find"}]}, "messages.1.tool_calls: expected"),
        ({"messages": [user("a"), reply([{"type": "tool_use"}])]}, "messages.1.content.0.name: expected"),
        ({"messages": [SYSTEM, call("find")]}, "messages: has no user turn"),
        ({"messages": TRACE, "tools": [{"description": "x"}]}, "tools.0: expected a tool with a name"),
    ],
)
def test_a_malformed_trace_is_named_and_the_others_are_kept(read, bad, fault):
    content = lines({"messages": TRACE}, bad, {"messages": [user("Hi"), call("find")]})
    with pytest.raises(JevaError, match=rf"(?s)traces\.jsonl.*line 2: {fault}") as error:
        read(content, "traces.jsonl")
    assert str(error.value).count("line ") == 1
    assert answers(read(content, "traces.jsonl", skip_bad_rows=True)) == [*ANSWERS, ("find",)]


@pytest.mark.parametrize("role", ["questions", "continued"])
@pytest.mark.parametrize("listed", [[], TOOLS])
def test_old_traces_leave_a_models_catalogue_as_it_is(role, listed, caplog):
    catalogue = {"refund": "Reworded.", "new": "Added since."}
    schema = TableSchema(**{role: {"label": Choice(criteria=catalogue, allow_null=True)}})
    data = load_user_data(user_data_from([{"messages": TRACE, "tools": listed}], {}), schema)
    assert data.questions["label"].options == catalogue and not data.tools
    assert answers(data) == [(), ("refund",)] and "lacks, such as 'find'" in caplog.text


def test_a_reply_teaches_none_only_if_most_tools_were_offered(read):
    rows = ({"messages": [user(f"Hi {n}"), reply("No.")], "tools": TOOLS[n:]} for n in range(3))
    assert [row.state for row in read(lines(*rows), "traces.jsonl").records] == ["Hi 0", "Hi 1"]


def test_a_name_that_two_servers_share_is_either_and_a_retired_one_is_neither():
    tools = {f"{server}.find": tool("find", server) for server in "ab"}
    schema = TableSchema(continued={"label": Choice(criteria=dict.fromkeys(tools))}, tools=tools)
    rows = [{"messages": [user(name), call(name)]} for name in ("find", "fax")]
    data = load_user_data(user_data_from(rows, {}), schema)
    assert answers(data) == [("a.find", "b.find")] and data.questions["label"].options.keys() == tools.keys()


def test_a_chat_whose_reply_is_a_label(read):
    pairs = [("Wet", "rain"), ("Dry", "sun"), ("Damp", "rain"), ("Hot", "sun")]
    data = read(
        lines(*({"messages": [SYSTEM, user(text), reply(label)]} for text, label in pairs)), "a.jsonl"
    )
    assert [(row.state, *row.gold["label"].labels) for row in data.records] == pairs


def test_replies_in_prose_are_no_labels(read):
    chats = [{"messages": [user("Hi"), reply(f"Good day to you, number {n}")]} for n in range(4)]
    with pytest.raises(JevaError, match="call no tool"):
        read(lines(*chats), "chats.jsonl")


def test_a_label_beside_the_assistants_answer_is_asked_about(read):
    content = lines({"messages": TRACE, "category": "orders"})
    with pytest.raises(JevaError, match=r"--label-column 'messages' .* --text-column 'messages'"):
        read(content, "both.jsonl")
    assert answers(read(content, "both.jsonl", label_column="messages")) == ANSWERS
    assert answers(read(content, "both.jsonl", text_column="messages")) == [("orders",)]


def test_a_model_of_other_labels_is_graded_on_them_and_not_on_the_calls():
    schema = TableSchema({"label": Choice(criteria={"good": None, "bad": None})}, ["messages"])
    data = load_user_data(user_data_from([{"messages": TRACE, "outcome": "good"}], {}), schema)
    assert answers(data) == [("good",)]


def test_a_conversation_to_answer_stays_whole():
    settings, schema = user_data_from([{"messages": TRACE}], {}), TableSchema({"q": Noul(instructions="?")})
    assert [row.state for row in load_user_data(settings, schema, need_gold=False).records] == [TRACE]


def test_groups_follow_a_column_and_survive_converting(read, tmp_path, jeva_command):
    rows = [{"job": job, "traj": [user(text), call("find")]} for job, text in zip("aab", "xyz", strict=True)]
    assert read(lines(*rows), "traces.jsonl", group_column="job").groups == list("aab")
    converted = jeva_command("data", "convert", tmp_path / "traces.jsonl", "--group-column", "job").out
    assert read(converted, "records.jsonl").groups == list("aab")
    with pytest.raises(JevaError, match="no column is 'jobs'"):
        read(lines(*rows), "traces.jsonl", group_column="jobs")
