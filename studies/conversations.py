"""Whether a model reads a conversation by its last user turn, and uses the rest where that says too little.

Top-1 with MiniLM, with 95% Wilson intervals, on 300 test requests for tools and 400 test rows of SGD.
The untrained model is what `jeva init` makes.
The unrelated exchanges are two other test requests, each with a reply that names its tool. The wordings of
those replies and of the follow-ups are model-written. SGD's test services are not in its training rows.
On tau-bench, every fifth task is held out with all its traces. None counts as an answer on SGD and on every
assistant turn. The other rows ask for the likeliest tool. Each run is short, and has no clutter.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jeva
from jeva.data.formats.files import ReadLog, locate
from jeva.data.formats.json_rows import read_json_file
from jeva.data.sources import Split, load_source
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import Record
from jeva.decisions.conversations import request_text
from jeva.metrics.intervals import proportion_interval
from studies.harness.bench import MINILM, Bench, Table
from studies.harness.rows import percent
from studies.tools import requests

RECIPES, MODELS = ["own-data"], [MINILM]
TAU_TRACES, TAU_TOOLS = "traces/tau_bench/gpt-4o-airline.json.gz", "traces/tau_bench/tools.json"
SYSTEM = "You are a helpful assistant with access to many tools. Be brief, and confirm before you act."
FOLLOW_UPS = ["Yes, do that.", "Please go ahead", "OK, fine by me", "yep", "That's right, thank you."]
BRIEFLY = {"train.batch_size": 32, "train.clutter": 0, "optimizer.encoder_rate": 2e-3}
BRIEFLY |= {"validation.at_start": False, "validation.rows": 100}
ON_SGD = {"train.max_steps": 20, "model.templates.state": "{state}"}
ON_TRACES = {"train.max_steps": 70, "data.group_column": "task_id", "data.options": [TAU_TOOLS]}
TOOL_REQUESTS, SGD_REQUESTS = 300, 400


class Answer(NamedTuple):
    choice: str | None
    likeliest: str


def answers(model: Path, records: Sequence[Record]) -> list[Answer]:
    """A request that the model cannot read has no likeliest tool."""
    responses = jeva.Jeva.from_pretrained(model, truncate=True).predict(records)
    found = (answer for response in responses for answer in response.model_dump()["answers"].values())
    return [
        Answer(one["choice"], max(own, key=own.get) if any(own.values()) else "")
        for one in found
        for own in [one["probabilities"]]
    ]


def cell(given: Sequence[Answer], records: Sequence[Record], *, with_none: bool) -> str:
    right = (gold.labels for row in records for gold in row.gold.values())
    hits = [
        one.choice in (labels or [None]) if with_none else one.likeliest in (labels or ())
        for one, labels in zip(given, right, strict=True)
        if labels or with_none
    ]
    low, high = proportion_interval(sum(hits), len(hits))
    return f"{percent(sum(hits) / len(hits))} [{percent(low)}, {percent(high)}]"


def said(*turns: str, system: str = "") -> dict[str, Any]:
    """The user speaks last."""
    roles = zip(cycle(["user", "assistant"]), reversed(turns))
    messages = [{"role": role, "content": text} for role, text in roles][::-1]
    return {"messages": [{"role": "system", "content": system}] * bool(system) + messages}


def written(path: Path, rows: Iterable[Any]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def with_history(bench: Bench, untrained: Path) -> Table:
    records, rng = requests(bench, "tool-pool-unseen"), np.random.default_rng(0)
    records = [records[index] for index in rng.permutation(len(records))[:TOOL_REQUESTS]]
    tools = records[0].questions["tool"].options

    def exchange(besides: Record) -> tuple[str, str]:
        wanted = set(besides.gold["tool"].labels or ())
        others = (records[index] for index in rng.permutation(len(records)))
        other = next((row for row in others if wanted.isdisjoint(row.gold["tool"].labels or ())), besides)
        name = str(tools.get(min(other.gold["tool"].labels or ()))).partition(":")[0]
        return str(other.state), f"I ran {name}, and that is done. Is there anything else?"

    forms = {
        "The request alone": records,
        "After a system prompt and two unrelated exchanges": [
            replace(row, state=said(*exchange(row), *exchange(row), str(row.state), system=SYSTEM))
            for row in records
        ],
        'Followed by an offer, and "Yes, do that" or the like': [
            replace(row, state=said(str(row.state), "I can take care of that. Shall I?", reply))
            for row, reply in zip(records, cycle(FOLLOW_UPS))
        ],
    }
    given = iter(answers(untrained, [row for own in forms.values() for row in own]))
    title = f"{len(tools):,} held-out tools, untrained"
    return [
        [title, name, cell([next(given) for _ in own], own, with_none=False)] for name, own in forms.items()
    ]


def sgd_rows(split: Split, *, is_whole: bool) -> list[Record]:
    """The source writes a line for each turn."""
    rows = load_source("sgd").records(split)
    states = (said(*(line.partition(": ")[2] for line in str(row.state).splitlines())) for row in rows)
    return [
        replace(row, state=state if is_whole else request_text(state))
        for row, state in zip(rows, states, strict=True)
    ]


def on_sgd(bench: Bench) -> Table:
    table = []
    for name, is_whole in {"The last turn alone": False, "The whole conversation": True}.items():
        train, test = sgd_rows("train", is_whole=is_whole), sgd_rows("test", is_whole=is_whole)
        train, test = train[: 10 * bench.size(len(train))], test[: bench.size(SGD_REQUESTS)]
        file = written(bench.folder / f"sgd-{is_whole}.jsonl", map(Record.to_dict, train))
        run, seconds = bench.train(file, BRIEFLY, ON_SGD)
        graded = cell(answers(run, test), test, with_none=True)
        table.append(["SGD", f"{name}, trained in {seconds:,.0f} CPU seconds", graded])
    return table


def on_traces(bench: Bench, untrained: Path) -> Table:
    traces, files = [row for _, row in read_json_file(TAU_TRACES, ReadLog(TAU_TRACES))], []
    for is_test in (False, True):
        own = [row for row in traces if (row["task_id"] % 5 == 0) == is_test]
        files.append(written(bench.folder / f"tau-{is_test}.jsonl", own[: bench.size(len(own))]))
    run, seconds = bench.train(files[0], BRIEFLY, ON_TRACES)
    train, test = (load_user_data(UserData(file=str(file), options=[TAU_TOOLS])).records for file in files)
    uses = Counter(label for row in train for label in row.gold["label"].labels or [None])
    commonest = [label for label, _ in uses.most_common()]
    systems = {
        "Majority class": [Answer(commonest[0], next(filter(None, commonest)))] * len(test),
        "Untrained": answers(untrained, test),
        f"Trained in {seconds:,.0f} CPU seconds": answers(run, test),
    }
    titles = {"tau-bench, every assistant turn": True, "tau-bench, turns that call a tool": False}
    return [
        [title, name, cell(given, test, with_none=with_none)]
        for title, with_none in titles.items()
        for name, given in systems.items()
    ]


def measure(bench: Bench) -> Table:
    if not (untrained := bench.folder / "untrained-router").exists():
        jeva.init(locate(TAU_TOOLS), untrained, encoder=bench.model(MINILM))
    parts = with_history(bench, untrained), on_sgd(bench), on_traces(bench, untrained)
    return [["Rows", "", "Top-1"], *(row for part in parts for row in part)]
