"""No tensor is left on the CPU when the model is elsewhere."""

import pytest
import torch
from second_device import second_device

from jeva import Choice, Jeva, Noul
from jeva.inference.predictor import Predictor
from jeva.model.encoder import TextEncoder
from jeva.training.batches import batcher_for
from jeva.training.distributed.ranks import Ranks
from jeva.training.mining import Miner
from jeva.training.recipe import ValidationSettings, load_recipe
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.start import fit_start
from jeva.training.step import StepModule
from jeva.training.validation import validate_task

SMALL = {"train.batch_size": 3, "train.start_rows": 3, "stages.0.mined_options": 1, "mining.max_rows": 2}


def step_on(device):
    """It fits the start, mines, validates, and takes a step's gradient."""
    setup = prepare(load_recipe("tiny-qwen35", SMALL | {"model.head.tuned_options": ["0"]}))
    network, _ = build_network(setup, device, None)
    torch.manual_seed(0)
    for weight in network.trainable().values():  # the same on any device
        weight.data.add_(-weight.data + 0.1 * torch.randn(weight.shape).to(device))
    module, batcher = StepModule(network, setup.recipe.train, Ranks()), batcher_for(network, 0, 1)
    network.head.load_state_dict(fit_start(module, setup.plan, setup.recipe.train))
    runtime = TrainingRuntime(module, module, Ranks())
    mined = Miner(setup.plan, runtime, batcher, setup.recipe.mining).mine(setup.plan.schedule.spans[0])
    with runtime.evaluating():
        (task,), stage = setup.curriculum.validation["support"], setup.recipe.stages[0]
        validate_task(task, stage, Predictor(runtime, truncate=True), ValidationSettings(rows=3))
    losses = module(batcher(setup.plan.rows(1, mined))).losses
    losses.sum().backward()
    assert losses.device == device
    return losses.tolist(), {name: float(value.grad.norm()) for name, value in network.trainable().items()}


@pytest.mark.usefixtures("tiny_export")  # trained first, because accelerate would take the new device
def test_a_step_is_the_same_there():
    losses, gradient = step_on(torch.device("cpu"))
    with second_device() as device:
        found = step_on(device)
    assert found[0] == pytest.approx(losses, abs=1e-3)
    assert found[1] == pytest.approx(gradient, rel=1e-2, abs=1e-3)


def test_an_answer_is_the_same_there(tiny_export):
    def answers(device):
        questions = {
            "team": Choice(criteria=dict.fromkeys("ab"), allow_null=True),
            "late": Noul(instructions="Late?"),
        }
        found = (
            Jeva.from_pretrained(tiny_export, device=device)
            .system_one("Where is it? " * 5, questions)
            .answers
        )
        return found["team"].null_probability, found["late"].noul

    expected = answers("cpu")
    with second_device() as device:
        assert answers(str(device)) == pytest.approx(expected, abs=1e-4)


def test_a_misplaced_tensor_is_caught(monkeypatch):
    lay_out = TextEncoder._lay_out
    monkeypatch.setattr(TextEncoder, "_lay_out", lambda *arguments: lay_out(*arguments).cpu())
    with second_device() as device, pytest.raises(AssertionError, match="two devices"):
        step_on(device)
