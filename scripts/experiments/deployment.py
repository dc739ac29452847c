"""The part of the inference benchmark that compares ONNX exports, installs and servers. It needs Linux."""

import cProfile
import http.client
import json
import os
import pstats
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
from deployment_accuracy import compare_answers
from load_test import encode, running_server, same
from measuring import forget_peak_memory, memory

import jeva
from jeva.data.sources import load_source
from jeva.decisions.questions import with_options

ROOT = Path(__file__).parents[2]
# Its ONNX back end needs an older transformers than jeva does.
SENTENCE_TRANSFORMERS = ["torch==2.13.0", "transformers==4.57.*", "sentence-transformers[onnx]<6"]
ROUNDS = 5  # the contenders take turns, so that a slow spell of the machine reaches them all
TEXTS_A_ROUND = 160
TEXTS_A_TURN = 40
CLIENTS = 16
MB = 1e6


class Install(NamedTuple):
    """A model, and the Python that opens it."""

    model: Path
    python: Path = Path(sys.executable)

    @property
    def environment(self) -> dict[str, str]:
        threads = str(torch.get_num_threads())
        return {"OMP_NUM_THREADS": threads, "CUDA_VISIBLE_DEVICES": ""}


@cache
def sixteen_option_requests() -> list[list[dict[str, Any]]]:
    """A list for each round. No text comes twice."""
    records = random.Random(0).sample(load_source("banking77").records("test"), ROUNDS * TEXTS_A_ROUND)
    question = records[0].questions["intent"].model_copy(update={"allow_null": True})
    sixteen = with_options(question, list(question.options)[:16]).model_dump(exclude_none=True)
    requests = [{"state": record.state, "questions": {"q": sixteen}} for record in records]
    return [requests[start::ROUNDS] for start in range(ROUNDS)]


def warm_requests(contenders: dict[str, tuple[Install, str, list[str]]]) -> dict[str, float]:
    """Each is an install, the library that `timing_worker.py` calls, and further arguments."""
    rounds, times = sixteen_option_requests(), {name: [] for name in contenders}

    def timed(worker: subprocess.Popen[str], requests: list[dict[str, Any]]) -> list[float]:
        print(json.dumps(requests), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    with ExitStack() as stack:
        workers = {}
        for name, (install, library, arguments) in contenders.items():
            command = [
                install.python,
                "-P",
                Path(__file__).with_name("timing_worker.py"),
                library,
                install.model,
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            worker = subprocess.Popen([*command, *arguments], env=os.environ | install.environment, **pipes)
            workers[name] = stack.enter_context(worker)
            timed(worker, rounds[0][:10])
        for requests, start in product(rounds, range(0, TEXTS_A_ROUND, TEXTS_A_TURN)):
            for name, worker in workers.items():
                times[name] += timed(worker, requests[start : start + TEXTS_A_TURN])
    return {f"warm request, {name} (ms)": 1000 * median(seconds) for name, seconds in times.items()}


def torch_profile(export: Path) -> dict[str, float]:
    """cProfile slows Python and not the arithmetic, so it overstates all but the linear layers."""
    model, requests = jeva.Jeva.from_pretrained(export, device="cpu"), sixteen_option_requests()[0]
    model.system_one(**requests[0])
    with cProfile.Profile() as profile:
        for request in requests:
            model.system_one(**request)
    spent = Counter()
    for (_, _, function), (*_, seconds, _) in pstats.Stats(profile).stats.items():
        spent[function] += seconds
    parts = {
        "encoder": "_encode_chunk",
        "linear layers": "<built-in method torch._C._nn.linear>",
        "head": "decide",
    }
    return {
        f"share of a torch request, {part} (%)": 100 * spent[function] / spent["system_one"]
        for part, function in parts.items()
    }


class Server(NamedTuple):
    """Its clients are the standard library's, which take little of the cores that they share with it."""

    address: str
    pid: int

    def post(self, bodies: list[bytes], clients: int = 1, status: int = 200) -> tuple[float, list[Any]]:
        """The seconds that all took, and their responses. Each client sends its next as soon as it can."""
        waiting, responses = iter(enumerate(bodies)), {}

        def client(_: int) -> None:
            with closing(http.client.HTTPConnection(self.address.removeprefix("http://"))) as connection:
                for index, body in waiting:
                    connection.request("POST", "/v1/systemone", body)
                    response = connection.getresponse()
                    responses[index] = response.read()
                    assert response.status == status, responses[index]

        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(client, range(clients)))
        return time.perf_counter() - began, [json.loads(responses[index]) for index in range(len(bodies))]


@contextmanager
def serving(install: Install) -> Iterator[Server]:
    with running_server(install.model, python=install.python, variables=install.environment) as (
        address,
        process,
    ):
        yield Server(address, process.pid)


def server_figures(name: str, install: Install) -> dict[str, float]:
    rounds = [[encode(**request) for request in requests] for requests in sixteen_option_requests()]
    starts, alone, together = [], [], []
    for _ in range(3):
        began = time.perf_counter()
        with serving(install) as server:
            server.post(rounds[0][:1])
            starts.append(time.perf_counter() - began)

    with serving(install) as server:
        server.post(rounds[0][:CLIENTS], CLIENTS)
        for bodies in rounds:
            (one, expected), (many, found) = server.post(bodies), server.post(bodies * 2, CLIENTS)
            assert all(map(same, found, expected * 2)), "An answer changed with the number of clients."
            alone.append(len(expected) / one)
            together.append(len(found) / many)
        peak = memory("VmHWM", server.pid)

        forget_peak_memory(server.pid)
        before = memory("VmRSS", server.pid)
        huge = encode("text", {"q": {"type": "choice", "criteria": {"huge": "!" * 4_000_000}}})
        refusal, _ = server.post([huge], status=400)
        growth = memory("VmHWM", server.pid) - before
    return {
        f"start and first answer, {name} (s)": median(starts),
        f"peak memory, {name} (MB)": peak / MB,
        f"1 client, {name} (requests/s)": median(alone),
        f"{CLIENTS} clients, {name} (requests/s)": median(together),
        f"4 MB refusal, {name} (ms)": 1000 * refusal,
        f"4 MB growth, {name} (MB)": growth / MB,
    }


RATIOS = [
    ("warm request, torch (ms)", "warm request, float32 (ms)"),
    ("warm request, torch (ms)", "warm request, int8 (ms)"),
    ("warm request, int8 (ms)", "warm request, sentence-transformers (ms)"),
    ("warm request, int8 (ms)", "warm request, sentence-transformers int8 (ms)"),
    ("start and first answer, float32 (s)", "start and first answer, torch (s)"),
    ("start and first answer, int8 (s)", "start and first answer, torch (s)"),
    ("16 clients, torch (requests/s)", "1 client, torch (requests/s)"),
]


def pip_install(folder: Path, *arguments: str | Path) -> Path:
    """Into a virtual environment of its own, whose Python it returns."""
    python = folder / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", *arguments], check=True)
    return python


def measure(export: Path, folder: Path) -> dict[str, float]:
    """`export` is the `banking77` recipe's. `folder` gets the other exports and installs."""
    folder.mkdir(exist_ok=True)
    for name in ("float32", "int8"):
        jeva.export(export, folder / name, format="onnx", int8=name == "int8", overwrite=True)
    compare_answers({"torch": export, "float32": folder / "float32", "int8": folder / "int8"})

    pip_install(folder / "without-torch", "-r", ROOT / "requirements-runtime.txt")  # as the Dockerfile does
    small = pip_install(folder / "without-torch", "--no-deps", "--force-reinstall", ROOT)
    ours = {
        "torch": Install(export),
        "float32": Install(folder / "float32", small),
        "int8": Install(folder / "int8", small),
    }
    theirs = Install(
        shutil.copytree(export / "encoder", folder / "encoder", dirs_exist_ok=True),
        pip_install(folder / "sentence-transformers", "--no-compile", *SENTENCE_TRANSFORMERS),
    )
    quantization = "avx512_vnni" if torch.cpu.get_capabilities().get("avx512_vnni") else "avx2"
    figures = warm_requests(
        {name: (install, "jeva", []) for name, install in ours.items()}
        | {
            "sentence-transformers": (theirs, "sentence-transformers", []),
            "sentence-transformers int8": (theirs, "sentence-transformers", [quantization]),
        }
    )
    figures |= torch_profile(export)
    for name, install in ours.items():
        figures |= server_figures(name, install)
    kibibytes = int(subprocess.check_output(["du", "-sk", folder / "without-torch"]).split()[0])
    return figures | {"install without torch (MB)": 1024 * kibibytes / MB}
