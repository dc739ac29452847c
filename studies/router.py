"""How a router from `jeva init` does with no labels, and what a request costs among thousands of tools.

Recall at 5 is the share of a request's right tools that are among the first five, on test splits, with 95%
bootstrap intervals. All three systems read the same text of each tool, and a refused request finds none.
semantic-router 1.1.1 has a route for each tool, with its own `HuggingFaceEncoder` and local index. Small talk
is five of CLINC150's intents, such as greetings. Times are the median CPU time of 300 new requests for the
top 5, which the systems take in turns.
"""

import gzip
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import jeva
from jeva.data.formats.beir import read_beir
from jeva.data.tables.options import read_options
from jeva.decisions import Record
from jeva.decisions.templates import Text
from jeva.metrics import statistics
from jeva.metrics.intervals import bootstrap, percentile_interval
from jeva.model.words import WordMatcher
from studies.harness.bench import MINILM, Bench, Table
from studies.harness.rows import local_file, percent, source_rows

RECIPES, MODELS = list[str](), [MINILM]
TOP, TIMED_REQUESTS, FEW_TOOLS = 5, 300, 16
SMALL_TALK = ("greeting", "goodbye", "thank_you", "how_old_are_you", "what_are_your_hobbies")

Servers = list[dict[str, Any]]  # each has its `server` and its `tools`
Search = Callable[[str], Sequence[str]]


def lines(path: Path) -> list[Any]:
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return list(map(json.loads, text.splitlines()))


def held_out_tools() -> Servers:
    """Many share a name, so each has a server of its own."""
    return [
        {
            "server": str(number),
            "tools": [
                {
                    "id": row["_id"],
                    "name": row["title"],
                    "description": row["text"],
                    "inputSchema": {"properties": {name: {} for name in row["metadata"]["parameters"]}},
                }
            ],
        }
        for number, row in enumerate(lines(local_file("tool_pool/heldout/corpus.jsonl", "beir")))
    ]


def livemcpbench_tools() -> Servers:
    servers = lines(local_file("livemcpbench/catalogue.jsonl.gz", "tools"))
    for server in servers:
        for tool in server["tools"]:
            tool["id"] = f"{server['server']}/{tool['name']}".replace(" ", "_")
    return servers


def toolsdk_tools() -> Servers:
    packages = json.loads(gzip.decompress(local_file("toolsdk/packages-list.json.gz", "tools").read_bytes()))
    listed = ((name, package.get("tools")) for name, package in packages.items())
    return [{"server": name, "tools": list(tools.values())} for name, tools in listed if tools]


def catalogue_file(bench: Bench, name: str, servers: Servers) -> Path:
    bench.folder.mkdir(parents=True, exist_ok=True)
    (path := bench.folder / f"{name}.json").write_text(json.dumps(servers[: bench.size(len(servers))]))
    return path


def initialised(bench: Bench, file: Path) -> Path:
    if not (folder := file.with_suffix("")).exists():
        jeva.init(file, folder, encoder=bench.model(MINILM))
    return folder


def by_jeva(model: jeva.Jeva) -> Search:
    def search(request: str) -> list[str]:
        answer = model.system_one(request, top_k=TOP).answers["tool"].model_dump()
        return [label for label, chance in answer["probabilities"].items() if chance]

    return search


def by_words(model: jeva.Jeva, file: Path) -> Search:
    definitions, match = read_options(str(file)).definitions, WordMatcher(model.runtime.tokenize)
    labels, texts = list(definitions), [Text("", str(text), "") for text in definitions.values()]
    return lambda request: [
        labels[best] for best in np.argsort(-match([Text("", request, "")], texts)[0])[:TOP]
    ]


def by_semantic_router(bench: Bench, file: Path) -> Search:
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import HuggingFaceEncoder

    # By length, since it pads each batch to its longest text.
    tools = sorted(read_options(str(file)).definitions.items(), key=lambda tool: len(str(tool[1])))
    routes = [Route(name=label, utterances=[text]) for label, text in tools]
    router = IndexedRouter(HuggingFaceEncoder(name=bench.model(MINILM), device="cpu"), routes, top_k=TOP)
    return lambda request: [choice.name for choice in router(request, limit=TOP)]  # type: ignore[union-attr, misc]


def requests(bench: Bench, folder: str, split: str) -> list[Record]:
    records = read_beir(local_file(f"{folder}/corpus.jsonl", "beir").parent, split)
    return records[: bench.size(len(records))]


def recalls(search: Search, model: jeva.Jeva, records: list[Record]) -> np.ndarray:
    found = ({model.tools[label]["id"] for label in search(str(row.state))} for row in records)
    right = (set(gold.labels or ()) for row in records for gold in row.gold.values())
    return np.array([len(own & wanted) / len(wanted) for own, wanted in zip(found, right, strict=True)])


def with_interval(values: np.ndarray) -> str:
    bounds = percentile_interval(bootstrap([statistics.mean(values)], range(len(values)))[0]) or ()
    return f"{percent(values)} [{', '.join(map(percent, bounds))}]"


def none_rate(model: jeva.Jeva, states: Sequence[Any]) -> str:
    answers = (model.system_one(state, top_k=1).answers["tool"].model_dump() for state in states)
    return percent([answer["choice"] is None for answer in answers])


def accuracy_column(bench: Bench, servers: Servers, folder: str, development: str) -> dict[str, str]:
    file, test = catalogue_file(bench, Path(folder).name, servers), requests(bench, folder, "test")
    model = jeva.Jeva.from_pretrained(initialised(bench, file), truncate=True)
    ours, words, theirs = (
        recalls(search, model, test)
        for search in (by_jeva(model), by_words(model, file), by_semantic_router(bench, file))
    )
    intents = source_rows("clinc150", "validation")
    small_talk = bench.sample(intents[intents.label.isin(SMALL_TALK)]).text.tolist()
    answerable = [row.state for row in requests(bench, folder, development)]
    return {
        "Tools": f"{len(model.tools):,}",
        "Test requests": f"{len(test):,}",
        "Recall at 5: BM25": with_interval(words),
        "Recall at 5: semantic-router": with_interval(theirs),
        "Recall at 5: `jeva init`": with_interval(ours),
        "Its lead over semantic-router": with_interval(ours - theirs),
        "Answered none, %: development requests": none_rate(model, answerable),
        "Answered none, %: test requests": none_rate(model, [row.state for row in test]),
        "Answered none, %: small talk": none_rate(model, small_talk),
    }


def speed_column(bench: Bench) -> dict[str, str]:
    servers = toolsdk_tools()
    few = [{"server": own["server"], "tools": own["tools"][:1]} for own in servers[:FEW_TOOLS]]
    file, int8, small = catalogue_file(bench, "toolsdk", servers), bench.folder / "int8", bench.folder / "few"
    if not int8.exists():
        jeva.export(initialised(bench, file), int8, format="onnx", int8=not bench.is_smoke)
    jeva.init(catalogue_file(bench, "few", few), small, start_from=int8, overwrite=True)
    model = jeva.Jeva.from_pretrained(int8, truncate=True)
    systems = {
        f"Request, ms: int8, only {FEW_TOOLS} tools": by_jeva(
            jeva.Jeva.from_pretrained(small, truncate=True)
        ),
        "Request, ms: int8": by_jeva(model),
        "Request, ms: torch": by_jeva(jeva.Jeva.from_pretrained(initialised(bench, file), truncate=True)),
        "Request, ms: semantic-router": by_semantic_router(bench, file),
    }
    states = [str(row.state) for row in requests(bench, "tool_pool/heldout", "dev")][:TIMED_REQUESTS]
    times: dict[str, list[float]] = {name: [] for name in systems}
    for turn in np.array_split(states, 10):  # in runs, or each system would find the CPU's cache cold
        for name, search in systems.items():
            search("warming up")
            for state in turn.tolist():
                began = time.process_time()
                search(state)
                times[name].append(time.process_time() - began)
    return {"Tools": f"{len(model.tools):,}"} | {
        name: f"{1000 * median(own):.1f}" for name, own in times.items()
    }


def measure(bench: Bench) -> Table:
    speed = speed_column(bench)
    columns = {
        "Held-out tools": accuracy_column(bench, held_out_tools(), "tool_pool/heldout", "dev"),
        "LiveMCPBench": accuracy_column(bench, livemcpbench_tools(), "livemcpbench", "agent_searches"),
        "ToolSDK": speed,
    }
    titles = dict.fromkeys(title for column in columns.values() for title in column)
    return [
        ["", *columns],
        *([title, *(column.get(title, "") for column in columns.values())] for title in titles),
    ]
