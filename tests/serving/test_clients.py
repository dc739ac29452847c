"""Other people's routers, unchanged, against a server on loopback."""

import asyncio
from importlib.util import find_spec

import pytest
import typesafe_sdk
from toy_router import OLD

from jeva import Jeva
from jeva.decisions import parse_record
from jeva.serving.tool_search import FITS, as_routing

KEY = "secret"


@pytest.fixture(autouse=True)
def nothing_leaves_the_machine(monkeypatch):
    monkeypatch.setenv("FASTMCP_TELEMETRY_MODE", "off")
    monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def model(catalogue):
    return Jeva.from_pretrained(catalogue)


@pytest.fixture(scope="module")
def url(serve, model):
    return str(serve(model, KEY).base_url)


@pytest.mark.skipif(not find_spec("semantic_router"), reason="scripts/install.sh dev installs it")
def test_semantic_router_routes_by_the_models_answers(url, model):
    from semantic_router import DecisionRouter, Route
    from semantic_router.decision_models import SystemOneDecisionModel

    criteria = {name: f"about {name}s" for name in OLD}
    routes = [Route(name=name, description=text) for name, text in criteria.items()]
    router = DecisionRouter(SystemOneDecisionModel(name="jeva", base_url=url, api_key=KEY), routes)
    try:
        found = [(choice.name, choice.confidence) for choice in router("my drums", limit=None)]
        accuracy = router.evaluate([f"my {name}s" for name in OLD], OLD)
    finally:
        router.close()
    expected = model.rank("my drums", criteria)
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert dict(found) == pytest.approx(dict(expected), abs=1e-5)
    assert accuracy == 1


def search(url, tools, query, **settings):
    """The names that an MCP client finds."""
    from fastmcp import Client, FastMCP
    from fastmcp.experimental.transforms.jev_search import JevSearchTransform

    async def run():
        async with typesafe_sdk.AsyncTypeSafeClient(base_url=url, api_key=KEY) as jeva:
            server = FastMCP("toys", transforms=[JevSearchTransform(client=jeva, **settings)])
            for tool in tools:
                server.tool(lambda: None, name=tool["name"], description=tool["description"])
            async with Client(server) as agent:
                return (await agent.call_tool("search_tools", {"query": query})).data

    return [tool["name"] for tool in asyncio.run(run()) or ()]


@pytest.mark.parametrize("settings", [{}, {"close_read": False}, {"shortlist": 1, "chunk_size": 3}])
def test_fastmcp_finds_the_tool_with_a_router(url, toy_tools, settings):
    assert search(url, toy_tools, "about ferns", **settings)[0] == "fern"


def test_fastmcp_keeps_the_tools_that_the_gate_passes(url, model, toy_tools):
    query, tools = "about drums", toy_tools[:4]
    fit = {name: model.system_one(query, only=[name]).answers["tool"].probabilities[name] for name in OLD}
    second, first = sorted(fit.values())[-2:]
    assert search(url, tools, query, fit_threshold=(first + second) / 2) == ["drum"]
    assert search(url, tools, query, fit_threshold=0) == [name for name, _ in model.rank(query)]


def test_fastmcp_is_answered_as_it_asks_by_a_model_that_reads_questions(serve, tiny_export, toy_tools):
    model, states = Jeva.from_pretrained(tiny_export), []
    predict = model.predict
    model.predict = lambda records: states.extend(one.state for one in records) or predict(records)
    found = search(str(serve(model, KEY).base_url), toy_tools[:2], "a brick", fit_threshold=0)
    assert sorted(found) == ["apple", "brick"]
    assert [state["request"] for state in states] == ["a brick"]


def test_no_other_request_is_restated():
    which = {"type": "choice", "instructions": "Which of these tools is the right one to call?"}
    questions = {
        "which": which | {"criteria": {"a": "apples"}},
        "fits::a": {"type": "noul", "instructions": FITS.format("a")},
    }
    state = {"request": "my apple", "tools": {"a": "apples"}}

    def restated(state=state, **changes):
        return as_routing(parse_record({"state": state, "questions": questions | changes}))

    assert restated().state == "my apple"
    assert not restated(**{"fits::a": {"type": "noul", "instructions": "Is it safe?"}})
    assert not restated(which=questions["which"] | {"instructions": "Which is cheapest?"})
    for other in ("my apple", state | {"user": "Ann"}, state | {"tools": ["a"]}, state | {"request": 1}):
        assert not restated(other)
