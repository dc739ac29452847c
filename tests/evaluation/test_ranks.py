import json
import signal
from functools import partial

import pytest
from rank_processes import kill_while_answering, run_on

from jeva.evaluation.scoring.results import read_results
from jeva.training.distributed.launch import loopback_environment


def predictions(out):
    """Every whole line, so that a request that was answered twice would show."""
    lines = (line for path in out.glob("systems/*/*.jsonl") for line in path.read_text().splitlines()[1:])
    return sorted((json.loads(line) for line in lines if line.endswith("}")), key=json.dumps)


@pytest.fixture
def command(tiny_export):
    systems = "--model", tiny_export, "--baseline", "sorted:lm:random:qwen3.5-tiny", "--dtype", "float32"
    return lambda out: [*map(str, ("eval", "policies", *systems, "--limit", 8, "--timed", 1, "--out", out))]


def test_two_ranks_give_the_predictions_of_one_even_after_a_kill(command, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    assert run_on(1, command(one), one).statuses == [0]
    together = [*command(two), "--nproc", "2"]
    killed = run_on(2, together, two, partial(kill_while_answering, rank=1, after=2))
    assert killed.statuses[1] == -signal.SIGKILL and 0 < len(predictions(two)) < len(predictions(one))
    assert not (two / "results.json").exists()

    assert run_on(2, together, two).statuses == [0, 0]
    assert predictions(two) == predictions(one)
    first, second = (read_results(out / "results.json").experiments[0].figures[""] for out in (one, two))
    assert first.pop("latency_ms").keys() == second.pop("latency_ms").keys() and first == second


def test_a_mistake_is_reported_once(tmp_path):
    ended = run_on(
        2,
        ["eval", "policies", "--nproc", "2", "--model", str(tmp_path), "--out", str(tmp_path)],
        tmp_path / "log",
    )
    assert ended.statuses == [2, 2] and ended.errors.count("holds no Jeva model") == 1


def test_without_nproc_another_jobs_ranks_are_not_joined(
    jeva_command, systems, topics_file, tmp_path, monkeypatch
):
    for name, value in loopback_environment(2)[0].items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("torch.distributed.init_process_group", lambda *_, **__: pytest.fail("it joined"))
    assert jeva_command("eval", topics_file, "--model", "reader", "--out", tmp_path).status == 0
