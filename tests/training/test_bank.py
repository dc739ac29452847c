"""The option bank, against encoding every option afresh, and across ranks and kills."""

import json
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rank_processes as twists
import torch
from rank_processes import train_on

from jeva import JevaError
from jeva.artifacts import checkpoints
from jeva.data.sampling import target_slots
from jeva.training.bank import OptionBanks
from jeva.training.batches import Batcher
from jeva.training.costs import Footprint
from jeva.training.distributed.ranks import Ranks
from jeva.training.mining import Miner
from jeva.training.planning.forecast import sample_stages
from jeva.training.recipe import load_recipe
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule

LABELS = [f"{first} {second}" for first in "abcdef" for second in "uvwxyz"]


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    question = {"type": "choice", "instructions": "?", "criteria": dict.fromkeys(LABELS), "allow_null": True}
    rows = (
        {
            "state": f"{label} {at * 7919 * n % 1000} " + "abcdefghijkl"[at] * n,
            "questions": {"q": question},
            "gold": {"q": {"labels": LABELS[at : at + n]}},
        }
        for at, label in enumerate(LABELS[:12])
        for n in (1, 2, 3)
    )
    (file := tmp_path_factory.mktemp("bank") / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    stage = {"name": "one", "sources": {str(file): 1}, "options": [2, 4], "mined_options": 1, "bank_size": 99}
    return {
        "stages": [stage | {"steps": 10}],
        "remember": None,
        "model.start": "paper",
        "model.head.words": True,
        "train.batch_size": 4,
        "validation": {"rows": 2, "max_options": 4, "calibrate": False},
        "mining.max_similarity": 2,
        "checkpoint.every_steps": 3,
    }


def start(settings, max_similarity=2):
    setup = prepare(load_recipe("tiny-qwen35", settings))
    network, _ = build_network(setup, torch.device("cpu"), None)
    module = StepModule(network, setup.recipe.train, Ranks(), banks=OptionBanks(max_similarity))
    miner = Miner(
        setup.plan, TrainingRuntime(module, module, Ranks()), Batcher(network.tokenize), setup.recipe.mining
    )
    module.banks.vectors = miner.fill_banks(setup.plan.schedule.spans[0])
    return setup, module.eval(), miner


def test_a_full_bank_gives_the_loss_of_encoding_every_option(settings):
    setup, module, miner = start(settings)
    (task,) = setup.plan.tasks.values()
    rows = [row for step in (1, 2, 3) for row in setup.plan.rows(step, {}) if row.bank]
    assert any(row.stored_answers for row in rows)
    for row in rows:
        target = target_slots(task[row.example], row.option_set)
        mass = np.isin(every := np.arange(len(LABELS)), list(target)).astype(np.float32) / len(target)
        plain = replace(row, slots=every, mass=mass, bank=None)
        assert len(row.slots) < len(LABELS) / 3
        torch.testing.assert_close(
            *(module(miner.batcher([one])).losses for one in (row, plain)), atol=1e-4, rtol=0
        )


def test_a_step_overwrites_the_vectors_of_its_fresh_options_alone(settings):
    setup, module, miner = start(settings)
    (bank,), rows = module.banks.vectors.values(), setup.plan.rows(1, {})
    filled = bank.clone()
    bank.zero_()
    module(miner.batcher(rows))
    is_fresh = torch.from_numpy(np.isin(np.arange(len(LABELS)), rows[-1].slots))
    torch.testing.assert_close(bank, filled * is_fresh[:, None], atol=1e-5, rtol=0)


def test_options_that_are_all_but_the_answer_are_not_held_against_it(settings):
    setup, module, miner = start(settings, max_similarity=-1)
    batch = miner.batcher(setup.plan.rows(1, {}))
    losses, is_banked = module(batch).losses, torch.tensor([bool(row.bank) for row in batch.rows])
    assert losses[is_banked].abs().max() < 1e-5 < losses[~is_banked].min()


def test_the_bank_finds_what_mining_does_for_the_rows_nearest_a_mistake(settings):
    setup, module, miner = start(settings | {"stages.0.steps": 8})
    (found,) = miner.search_banks(1, module.banks.vectors).values()
    (mined,) = replace(miner, plan=replace(setup.plan, banked={})).mine(setup.plan.schedule.spans[0]).values()
    assert len(found) == (len(mined) + 1) // 2 and all(mined[index] == own for index, own in found.items())


def test_a_bank_is_bounded_and_the_forecast_counts_it(settings):
    setup, module, miner = start(settings | {"stages.0.bank_size": 15})
    (banked,), (vectors,) = setup.plan.banked.values(), module.banks.vectors.values()
    assert len(vectors) == 15 and set(range(12)) <= set(banked.slots)
    assert module(miner.batcher(setup.plan.rows(1, {}))).losses.isfinite().all()
    (sample,) = sample_stages(setup.plan, setup.recipe, module.network, 1)
    footprint = Footprint(module.network, setup.recipe, torch.float32, 1, None)
    without = replace(sample, banked=0).activations(footprint, 0)
    assert sample.filling and sample.activations(footprint, 0) - without >= vectors.nbytes


def test_the_forecast_leaves_a_sources_other_questions_alone(settings, tmp_path):
    (file,) = settings["stages"][0]["sources"]
    rows = [json.loads(line) for line in Path(file).read_text().splitlines()]
    for row in rows[::2]:
        row["questions"]["size"] = {"type": "choice", "criteria": dict.fromkeys(["big", "small"])}
        row["gold"]["size"] = {"label": "big"}
    (file := tmp_path / "two.jsonl").write_text("\n".join(map(json.dumps, rows)))
    setup, module, _ = start(settings | {"stages.0.sources": {str(file): 1}})
    assert sample_stages(setup.plan, setup.recipe, module.network, 2)[0].banked == len(LABELS)


def test_a_joint_model_takes_no_bank(settings):
    with pytest.raises(JevaError, match="take no bank"):
        prepare(
            load_recipe("tiny-qwen35", settings | {"model.architecture": "joint", "model.head.words": False})
        )


def finish(count, run, settings):
    ended = train_on(count, run, settings)
    assert ended.statuses == [0] * count, ended.errors
    checkpoint = checkpoints.newest_checkpoint(run)
    return checkpoint.tensors("weights") | checkpoint.tensors("banks")


@pytest.fixture(scope="module")
def sgd(settings):
    rates = {f"{kind}_rate": 0.02 for kind in ("encoder", "head", "down", "scalar")}
    return settings | {"optimizer": {"name": "sgd", **rates}, "stages.0.steps": 3}


@pytest.fixture(scope="module")
def alone(sgd, tmp_path_factory):
    return finish(1, tmp_path_factory.mktemp("alone") / "run", sgd)


@pytest.mark.parametrize("stage", [1, 2, 3])
def test_zero_gives_one_process_its_weights_and_its_bank(sgd, alone, tmp_path, stage):
    pytest.importorskip("deepspeed")
    torch.testing.assert_close(
        finish(2, tmp_path / "run", sgd | {"parallel.zero_stage": stage}), alone, atol=2e-5, rtol=0
    )


def test_a_killed_run_ends_bit_identical(settings, tmp_path):
    kill = partial(twists.signal_at, 5, signal.SIGKILL, 0)
    assert train_on(1, tmp_path / "run", settings, kill).statuses == [-signal.SIGKILL]
    torch.testing.assert_close(
        *(finish(1, tmp_path / name, settings) for name in ("run", "unbroken")), atol=0, rtol=0
    )
