"""Load `jeva serve` on loopback with sound, malformed and oversized requests, and check every response."""

import argparse
import gzip
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil
import zstandard

from jeva import Jeva
from jeva.serving.requests import Limits
from jeva.serving.server import KEY_VARIABLE
from jeva.terminal import print_table

MIB = 2**20
BAD_SHARE = 0.25
TOLERANCE = 1e-5
MAX_GROWTH = 0.1  # in resident memory, from the end of the second round to the end of the last
PACKERS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstandard.compress}
TOPICS = ["billing", "delivery", "returns", "login", "software", "repairs", "plans", "privacy"]
NOUL = {"type": "noul", "instructions": "Is it late?"}


class Case(NamedTuple):
    body: bytes
    status: int
    encoding: str = "identity"
    answer: dict[str, Any] | None = None


def encode(state: Any, questions: dict[str, Any]) -> bytes:
    return json.dumps({"model": "jev-latest", "state": state, "questions": questions}).encode()


def sound_case(model: Jeva, number: int, draw: random.Random) -> Case:
    """No two have the same state or question name."""
    options = draw.sample(TOPICS, draw.randint(2, len(TOPICS)))
    choice = {"type": "choice", "criteria": dict.fromkeys(options), "allow_null": draw.random() < 0.5}
    questions = {f"q{number}": draw.choice([NOUL, choice, {"type": "score", "criteria": options}])}
    state = f"Order {number}: {' '.join(draw.choices(TOPICS, k=3))}"
    encoding = draw.choice(list(PACKERS))
    answer = model.system_one(state, questions).model_dump()
    return Case(PACKERS[encoding](encode(state, questions)), 200, encoding, answer)


def bad_cases() -> list[Case]:
    limits, sound = Limits(), encode("text", {"q": NOUL})
    bomb = b" " * (16 * limits.body_bytes)
    many_options = {"type": "score", "criteria": ["level"] * (limits.options + 1)}
    return [
        Case(sound[:-5], 422),
        Case(sound.replace(b"text", b"\xff"), 422),
        Case(encode("\ud800", {"q": NOUL}), 422),
        Case(encode([float("nan")], {"q": NOUL}), 422),
        Case(encode("text", {"q": {"type": "box"}}), 422),
        Case(gzip.compress(sound)[:-12], 422, "gzip"),
        Case(zstandard.compress(sound)[:-12], 422, "zstd"),
        Case(b"[" * 100_000, 400),
        Case(encode("word " * 20_000, {"q": NOUL}), 400),
        Case(encode("text", {"q": many_options}), 400),
        Case(encode("text", dict.fromkeys(map(str, range(limits.questions + 1)), NOUL)), 400),
        Case(sound.ljust(limits.body_bytes + 1), 413),
        Case(gzip.compress(bomb), 413, "gzip"),
        Case(zstandard.compress(bomb), 413, "zstd"),
    ]


def same(got: Any, expected: Any) -> bool:
    if isinstance(got, dict) and isinstance(expected, dict):
        return got.keys() == expected.keys() and all(same(got[key], expected[key]) for key in got)
    if isinstance(got, float) and isinstance(expected, float):
        return abs(got - expected) <= TOLERANCE
    return got == expected


def send(client: httpx.Client, case: Case) -> tuple[int, bool]:
    """The status, and whether the response was the right one."""
    response = client.post("/v1/systemone", content=case.body, headers={"Content-Encoding": case.encoding})
    right = response.status_code == case.status and (not case.answer or same(response.json(), case.answer))
    return response.status_code, right


@contextmanager
def running_server(
    model: str | Path,
    *flags: str,
    python: str | Path = sys.executable,
    variables: dict[str, str] | None = None,
) -> Iterator[tuple[str, psutil.Process]]:
    command = [python, "-P", "-m", "jeva", "serve", model, "--port", "0", *flags]
    environment = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}
    server = subprocess.Popen(command, env=environment | (variables or {}), stderr=subprocess.PIPE, text=True)
    assert server.stderr
    try:
        for line in server.stderr:
            print(line, end="", file=sys.stderr)
            if address := re.search(r"^Serving .* at (http://127\.0\.0\.1:\d+)$", line):
                break
        else:
            sys.exit("The server did not start.")
        threading.Thread(target=sys.stderr.writelines, args=[server.stderr], daemon=True).start()
        yield address[1], psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an export's or a run's folder")
    parser.add_argument("--dtype", default="float32", help="int8 for an export in int8")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=8, help="memory is read after each; at least 3")
    parser.add_argument("--requests", type=int, default=400, help="in each round")
    arguments = parser.parse_args()
    if arguments.rounds < 3 or min(arguments.clients, arguments.requests) < 1:
        parser.error("it takes at least 3 rounds, 1 client and 1 request")

    model, draw, bad = (
        Jeva.from_pretrained(arguments.model, dtype=arguments.dtype),
        random.Random(0),
        bad_cases(),
    )
    statuses: Counter[int] = Counter()
    rows, resident, mismatches = [], [], 0
    connections = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    with (
        running_server(arguments.model, "--dtype", arguments.dtype) as (address, server),
        httpx.Client(base_url=address, timeout=300, limits=connections, trust_env=False) as client,
        ThreadPoolExecutor(arguments.clients) as clients,
    ):
        print(f"Resident memory before any request: {server.memory_info().rss / MIB:.0f} MiB")
        for index in range(arguments.rounds):
            cases = [
                draw.choice(bad) if draw.random() < BAD_SHARE else sound_case(model, number, draw)
                for number in range(index * arguments.requests, (index + 1) * arguments.requests)
            ]
            started = time.perf_counter()
            results = list(clients.map(lambda case: send(client, case), cases))
            seconds, wrong = time.perf_counter() - started, sum(not right for _, right in results)
            statuses.update(status for status, _ in results)
            mismatches += wrong
            resident.append(server.memory_info().rss / MIB)
            rows.append([index + 1, f"{seconds:.1f}", wrong, f"{resident[-1]:.0f}"])

    growth = resident[-1] / resident[1] - 1
    print_table("Rounds", ["round", "seconds", "mismatches", "resident MiB"], rows)
    print_table("Responses", ["status", "count"], sorted(statuses.items()))
    print(f"\n{mismatches} mismatches. Resident memory changed by {growth:+.1%} after round 2.")
    sys.exit(1 if mismatches or growth > MAX_GROWTH else 0)


if __name__ == "__main__":
    main()
