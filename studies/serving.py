"""How soon a server with thousands of tools answers, and what FastMCP's tool search finds with it.

The start is the median of five, from launching `jeva serve` on an int8 export of ToolSDK's tools to its first
answer, with the files in the system's cache. The searches are LiveMCPBench's model-written `agent_searches`,
through FastMCP 4.2 with its default settings, and the router is from `jeva init`, with no training.
"""

import asyncio
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
import numpy as np
import psutil
from typesafe_sdk import AsyncTypeSafeClient

import jeva
from jeva.decisions import Record
from studies import router
from studies.harness.bench import MINILM, Bench, Table

RECIPES, MODELS = list[str](), [MINILM]
STARTS = 5
OFFLINE = {"FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_CHECK_FOR_UPDATES": "off", "no_proxy": "*"}


@contextmanager
def served(model: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "jeva", "serve", str(model), "--port", "0", "--truncate"]
    environment = {name: value for name, value in os.environ.items() if name != "JEVA_API_KEY"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            found = (re.search(r"^Serving .* at (\S+)", line) for line in server.stderr or ())
            yield next(filter(None, found))[1], psutil.Process(server.pid)
        finally:
            server.terminate()


def first_answer(model: Path) -> tuple[float, float, float]:
    """Seconds by the clock, those in which other jobs held its core (as Linux counts), and of CPU time."""
    with httpx.Client(timeout=60) as client:
        began = time.perf_counter()
        with served(model) as (url, process):
            client.post(f"{url}/v1/systemone", json={"state": "Send an email", "top_k": 5}).raise_for_status()
            clock, counts = time.perf_counter() - began, Path(f"/proc/{process.pid}/schedstat")
            waited = int(counts.read_text().split()[1]) / 1e9 if counts.exists() else math.nan
            return clock, waited, sum(process.cpu_times()[:2])


async def recalls(transform: Any, servers: router.Servers, records: list[Record]) -> np.ndarray:
    from fastmcp import Client, FastMCP
    from fastmcp.tools import Tool

    mcp, ids = FastMCP("tools", transforms=[transform]), dict[str, str]()
    for tool in (tool for server in servers for tool in server["tools"]):
        name = tool["name"] if tool["name"] not in ids else f"{tool['name']}_{len(ids)}"
        ids[name] = tool["id"]
        mcp.add_tool(Tool(name=name, description=tool.get("description"), parameters=tool["inputSchema"]))
    shares = []
    async with Client(mcp) as agent:
        for record in records:
            result = await agent.call_tool("search_tools", {"query": record.state}, raise_on_error=False)
            right = {label for gold in record.gold.values() for label in gold.labels or ()}
            shares.append(len(right & {ids[tool["name"]] for tool in result.data or ()}) / len(right))
    return np.array(shares)


async def searches(bench: Bench, url: str) -> Table:
    from fastmcp.experimental.transforms.jev_search import JevSearchTransform
    from fastmcp.server.transforms.search import BM25SearchTransform

    servers, records = router.livemcpbench_tools(), router.requests(bench, "livemcpbench", "agent_searches")
    servers = servers[: bench.size(len(servers))]
    async with AsyncTypeSafeClient(base_url=url, api_key="any", timeout=120) as client:
        transforms = {
            "its BM25": BM25SearchTransform(),
            "`jeva serve`": JevSearchTransform(client=client),
        }
        return [
            [f"FastMCP's recall at 5, %: {name}", router.with_interval(await recalls(one, servers, records))]
            for name, one in transforms.items()
        ]


@patch.dict(os.environ, OFFLINE)
def measure(bench: Bench) -> Table:
    model = router.initialised(bench, router.catalogue_file(bench, "toolsdk", router.toolsdk_tools()))
    if not (int8 := bench.folder / "int8").exists():
        jeva.export(model, int8, format="onnx", int8=not bench.is_smoke)
    clock, waited, cpu = np.median([first_answer(int8) for _ in range(bench.size(STARTS))], axis=0)
    with served(model) as (url, _):
        found = asyncio.run(searches(bench, url))
    return [
        ["", "Result"],
        ["Tools in the catalogue", f"{len(jeva.Jeva.from_pretrained(int8).tools):,}"],
        ["First answer, seconds by the clock", f"{clock:.1f}"],
        ["Of those, waiting while other jobs held the core", f"{waited:.1f}"],
        ["First answer, seconds of CPU time", f"{cpu:.1f}"],
        *found,
    ]
