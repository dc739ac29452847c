"""Validation, mining and the memory estimate, each against a plain reckoning."""

import numpy as np
import pytest
import torch

from jeva import Choice
from jeva.data.sampling import target_slots
from jeva.data.schedule import Stage
from jeva.data.tasks import Task
from jeva.decisions import Gold, Record
from jeva.decisions.templates import Templates
from jeva.inference.embedder import Embedder
from jeva.inference.predictor import QuestionOutput
from jeva.inference.torch_runtime import TorchRuntime
from jeva.training.batches import Batcher
from jeva.training.costs import Footprint
from jeva.training.distributed.engine import Engine
from jeva.training.distributed.ranks import Ranks
from jeva.training.mining import Miner
from jeva.training.recipe import ValidationSettings, load_recipe
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule
from jeva.training.validation import validate_task


class Scripted:
    """A state such as "b 0.9 17" spells out the top option and the coverage logit."""

    templates = Templates()

    def score(self, asks):
        return [self._score(ask.options, *ask.state.split()[:2]) for ask in asks]

    def _score(self, options, top, coverage):
        return QuestionOutput([0.5 if label == top else 0.25 for label in options.slots], float(coverage), 0)


def test_validation_figures_equal_those_worked_out_on_paper():
    questions = {"q": Choice(criteria=dict.fromkeys("abc"), allow_null=True)}
    groups = [  # rows, gold, top option, coverage logit
        (10, "a", "a", 3),
        (5, "b", "a", 1),
        (5, "bc", "c", 3),
        (4, "a", "b", 3),
        (6, "", "a", 2),
    ]
    records = [
        Record(f"{top} {coverage} {gold}{n}", questions, {"q": Gold(tuple(gold))})
        for count, gold, top, coverage in groups
        for n in range(count)
    ]
    stage = Stage(name="s", sources={"t": 1}, none_rate=0)
    figures = validate_task(Task("t", records), stage, Scripted(), ValidationSettings()).metrics
    competition = -np.log([0.5, 0.25, 0.75, 0.25]) @ [10, 5, 5, 4]
    coverage = np.logaddexp(0, [-3, -1, -3, -3, 2]) @ [10, 5, 5, 4, 6]
    expected = {
        "rows": 24,
        "none_share": 6 / 30,
        "accuracy": 15 / 24,
        "majority": 14 / 24,
        "none_auroc": 19 / 24,
        "loss": (competition + coverage) / 30,
        "commonest_answer": 15 / 24,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@pytest.fixture
def started():
    engines = []

    def start(overrides):
        setup, ranks = prepare(load_recipe("tiny-qwen35", overrides)), Ranks()
        network, _ = build_network(setup, ranks.device, None)
        module = StepModule(network, setup.recipe.train, ranks)
        engines.append(Engine(module, network, setup.recipe, ranks, None))
        return setup, network, engines[-1], Batcher(network.tokenize), ranks

    yield start
    for engine in engines:
        engine.close()


def test_mining_finds_the_best_wrong_options_by_brute_force(started):
    setup, network, engine, batcher, ranks = started({"stages.0.mined_options": 2, "train.max_steps": 3})
    plan, embedder = setup.plan, Embedder(TorchRuntime(network), truncate=False)
    runtime = TrainingRuntime(engine.module, engine.module, ranks)
    mined = Miner(plan, runtime, batcher, setup.recipe.mining).mine(plan.schedule.spans[0])["support"]
    task = plan.tasks["support"]
    assert (
        mined.keys()
        == {i for i in plan.schedule.examples(1, 3)["support"] if task[i].name == "team"}
        != set()
    )
    for index, slots in mined.items():
        example = task[index]
        options = task.option_set(example.question, plan.templates)
        text = plan.templates.render_state(example.state, example.question)
        with torch.no_grad():
            state = embedder.states([text])[0][0]
            scores = [float(embedder.options([option])[0][: len(state)] @ state) for option in options.texts]
        wrong = set(range(len(options))) - set(target_slots(example, options))
        assert slots.tolist() == sorted(wrong, key=lambda slot: -scores[slot])[:2]


def step_bytes(started, draws):
    """What the dry run expects of a step, and what a real one holds, in bytes."""
    choices = {"stages.0.draws": draws, "stages.0.options": [2, 8], "model.head.width": 256}
    setup, network, engine, batcher, _ = started(choices | {"train.batch_size": 24})
    footprint = Footprint(network, setup.recipe, torch.float32, 1, None)

    parameters = {parameter.data_ptr() for parameter in network.parameters()}
    saved = {}

    def keep(tensor):
        if (storage := tensor.untyped_storage()).data_ptr() not in parameters:
            saved[storage.data_ptr()] = storage.nbytes()
        return tensor

    batch = batcher(setup.plan.rows(1, {}))
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        losses = engine.module(batch).losses
    estimate = footprint.resident() | {
        "encoder": footprint.activations(engine.module.work.chunks, 0),
        "head": footprint.head_activations(*batch.counts.shape),
    }
    engine.update(losses.sum(), 1)
    real = {
        "weights": sum(parameter.nbytes for parameter in network.parameters()),
        "optimiser": sum(moment.nbytes for moment in engine.moments().values()),
        "saved": sum(saved.values()),
    }
    return estimate, real


def test_the_memory_estimate_matches_a_real_step_and_grows_with_its_draws(started):
    estimate, real = step_bytes(started, 1)
    assert (estimate["weights"], estimate["optimiser"]) == (real["weights"], real["optimiser"])
    assert 0.5 < (estimate["encoder"] + estimate["head"]) / real["saved"] < 2

    drawn_estimate, drawn = step_bytes(started, 6)
    assert drawn_estimate["head"] - estimate["head"] == pytest.approx(
        drawn["saved"] - real["saved"], rel=0.25
    )
