"""The same run under each launcher, as separate programs on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from run_logs import losses

import jeva
from jeva.artifacts import checkpoints
from jeva.training.distributed.launch import loopback_environment

pytest.importorskip("deepspeed")

SETTINGS = {"train.max_steps": 3, "validation.rows": 4}
TRAIN = ["train", "tiny-qwen35", *(f"{key}={value}" for key, value in SETTINGS.items())]
ENVIRONMENT = os.environ | {
    "GLOO_SOCKET_IFNAME": "lo",
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return pytest.approx(
        losses(jeva.train("tiny-qwen35", SETTINGS, out=tmp_path_factory.mktemp("alone"))), rel=1e-4
    )


@pytest.fixture
def start():
    started = []

    def popen(command, **environment):
        started.append(
            psutil.Popen(list(map(str, command)), env=ENVIRONMENT | environment, stdin=subprocess.DEVNULL)
        )
        return started[-1]

    yield popen
    for process in started:
        if process.poll() is None:
            for member in [*process.children(recursive=True), process]:
                member.kill()


def free_port():
    return loopback_environment(1)[0]["MASTER_PORT"]


@pytest.mark.parametrize(
    "launcher",
    [
        "accelerate launch --use_deepspeed --num_processes 2 "
        "--main_process_ip 127.0.0.1 --main_process_port {} -m",
        "deepspeed --num_gpus 2 --master_addr 127.0.0.1 --master_port {} --module",
    ],
    ids=["accelerate", "deepspeed"],
)
def test_outside_launchers(start, expected, tmp_path, launcher):
    assert start([*launcher.format(free_port()).split(), "jeva", *TRAIN, "--out", tmp_path]).wait(300) == 0
    assert losses(tmp_path) == expected


def test_two_torchruns_join_as_two_nodes(start, expected, tmp_path):
    script = Path(__file__).parents[2] / "train" / "multinode.sh"
    cluster = {"NODES": "2", "RANKS_PER_NODE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    nodes = [start([script, *TRAIN[1:], "--out", tmp_path], NODE_RANK=rank, **cluster) for rank in "01"]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert losses(tmp_path) == expected


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)])
def test_our_launcher_leaves_no_rank_behind(start, tmp_path, number, status):
    launcher = start(
        [
            "jeva",
            *TRAIN,
            "train.max_steps=5000",
            "checkpoint.every_steps=5000",
            "--nproc",
            2,
            "--out",
            tmp_path,
        ]
    )
    metrics = tmp_path / "metrics.jsonl"
    deadline = time.monotonic() + 300
    while not (metrics.exists() and metrics.stat().st_size):
        assert launcher.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)
    ranks = launcher.children()
    launcher.send_signal(number)
    assert (len(ranks), launcher.wait(120)) == (2, status)
    _, alive = psutil.wait_procs(ranks, timeout=10)
    assert all(rank.status() == psutil.STATUS_ZOMBIE for rank in alive)
    if number == signal.SIGTERM:
        assert checkpoints.newest_checkpoint(tmp_path).state.step == len(losses(tmp_path))
