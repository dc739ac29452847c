"""The joint control: its fast paths against one plain sequence, and its export as a system."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import jeva
from jeva import Choice, Jeva, JevaError, Noul
from jeva.data.sampling import pointwise_rows
from jeva.data.tasks import Task
from jeva.decisions import parse_record
from jeva.decisions.prompts import pointwise_question
from jeva.decisions.templates import Templates
from jeva.evaluation.settings import EvalSettings
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.planner import Listing
from jeva.systems.base import Prediction, Request, System
from jeva.systems.spec import parse_spec
from jeva.systems.wrappers import Wrapper
from jeva.training.batches import JointBatcher
from jeva.training.distributed.ranks import Ranks
from jeva.training.recipe import load_recipe
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule

BERT = Path(__file__).parents[1] / "fixtures" / "811af5f" / "bert"
JOINT = {"model.architecture": "joint", "train.batch_size": 6, "validation.rows": 6}
ENCODERS = {
    "decoder": {},
    "bert": {
        "model.encoder": str(BERT),
        "model.pooling": "mean",
        "model.tuning": "full",
        "model.max_state_tokens": 160,
        "model.max_option_tokens": 160,
        "train.truncate": True,
    },
}
TEAMS = {"billing": "Charges", "delivery": "Late parcels", "outages": "It is down", "twin": "Charges"}


def built(overrides):
    setup = prepare(load_recipe("tiny-qwen35", JOINT | overrides))
    return setup, build_network(setup, torch.device("cpu"), None)[0]


def plain_vectors(network, texts):
    hidden = network.encoder.backbone(torch.tensor([sum(texts, ())])).last_hidden_state[0]
    spans = hidden.split([len(ids) for ids in texts])
    return torch.stack([span[-1] if network.settings.pooling == "last" else span.mean(0) for span in spans])


@pytest.fixture(scope="module")
def joint_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    stage = {"stages.0.mined_options": 1, "stages.0.options": [3, 4], "train.max_steps": 2}
    assert jeva.export(jeva.train("tiny-qwen35", JOINT | stage, out=folder / "run"), folder / "model") < 1e-4
    return folder / "model"


@pytest.mark.parametrize("encoder", ENCODERS)
def test_batched_sequences_equal_plain_ones_in_values_and_gradients(encoder):
    _, network = built(ENCODERS[encoder])
    texts = [tuple(range(5 + number, 8 + 2 * number)) for number in range(8)]
    listings = [Listing(0, [3, 2]), Listing(1, [4, 6, 5])]
    fast = network.encoder(*network.encoder.planner.plan_sequences(texts, listings, budget=64, window=22))[:8]
    plain = {}
    for sequence in ([1, 5], [1, 4, 6], [0, 3, 2], [7]):  # the state is that of the first sequence
        plain |= zip(sequence, plain_vectors(network, [texts[index] for index in sequence]), strict=True)
    plain = torch.stack([plain[index] for index in range(8)])
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=1e-4)
    weights = [value for name, value in network.trainable().items() if name.startswith("encoder.")]
    gradients = (torch.autograd.grad(one.sin().sum(), weights, allow_unused=True) for one in (fast, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_training_scores_what_inference_answers_in_the_same_order(encoder):
    setup, network = built(ENCODERS[encoder])
    rows = setup.plan.rows(1, {})
    batch = JointBatcher(network.tokenize)(rows)
    scores = StepModule(network, setup.recipe.train, Ranks())(batch).scores / network.head.temperature()
    model, shuffled = Jeva(TorchRuntime(network.eval()), setup.start.metadata, truncate=True), 0
    for row, listing, columns, row_scores in zip(
        rows, batch.shard.listings, batch.row_columns, scores, strict=True
    ):
        order = np.array(listing.options) - min(listing.options)
        shuffled += order.tolist() != sorted(order)
        texts = [row.option_set.texts[slot] for slot in row.slots[order]]
        ((state, options, _),) = model._predictor.embedder.jointly([(row.state, texts)])
        with torch.no_grad():
            decision = network.head(
                state, list(torch.stack(options).split(network.head.width, 1)), torch.ones(1, len(texts))
            )
        torch.testing.assert_close(
            row_scores[columns].softmax(0)[order], decision.log_shares[0].exp(), atol=1e-4, rtol=1e-4
        )
    assert shuffled


def test_each_label_gets_the_share_of_its_own_place(joint_model):
    model = Jeva.from_pretrained(joint_model)
    network, question = (
        model.runtime.network,
        Choice(instructions="Who?", criteria=dict(reversed(TEAMS.items()))),
    )
    templates = network.settings.templates
    tokens = network.tokenize([templates.render_state("Late", Noul(instructions="Who?"))], "state")
    tokens += network.tokenize(templates.render_options(question)[:3], "option")
    pooled, head = plain_vectors(network, [text.ids for text in tokens]), network.head
    counts = torch.tensor([[2.0, 1, 1]])
    decision = head(
        head.project_states(pooled[:1]), head.option_features(head.project_options(pooled[1:])), counts
    )
    shares = (decision.log_shares.exp() / counts)[0].tolist()
    found = model.system_one("Late", {"q": question}).answers["q"].probabilities
    assert found == pytest.approx(dict(zip(question.criteria, [*shares, shares[0]], strict=True)), abs=1e-5)


@pytest.mark.parametrize(
    ("rule", "moves"), [("", True), ("cyclic:", True), ("sorted:", False), ("runoff:", False)]
)
def test_order_moves_its_answer_unless_a_rule_prevents_that(joint_model, rule, moves):
    system = parse_spec(f"{rule}jeva:{joint_model}").load(EvalSettings())
    given, backwards = (
        system.answer([Request("Late", Choice(instructions="Who?", criteria=dict(order)))])[0].shares
        for order in (TEAMS.items(), reversed(TEAMS.items()))
    )
    assert np.array_equal(given, backwards[::-1]) != moves
    assert not system.decoupled


def test_pointwise_rows_are_what_runoff_asks_and_a_twin_of_the_answer_is_never_wrong():
    question = {"type": "choice", "instructions": "Who?", "criteria": TEAMS}
    record = parse_record({"state": "Hi", "questions": {"q": question}, "gold": {"q": {"label": "billing"}}})
    asked = []

    class Listener(System):
        fingerprint = ""

        def decide(self, request):
            asked.append(f"Hi\n{request.question.instructions}")
            return Prediction(np.array([0.5, 0.5]))

    Wrapper(Listener(), "pointwise").decide(Request("Hi", record.questions["q"]))

    def ask(question, label, _):
        return pointwise_question(question, label)

    rows = pointwise_rows(Task("", [record]), [0] * 20, Templates(), ask, np.random.default_rng(0), {})
    taught = {str(row.state): row.option_set.texts[row.mass.argmax()].body for row in rows}
    assert taught == {asked[0]: "true", asked[2]: "false", asked[3]: "false"}


def test_a_pointwise_row_too_long_for_its_stage_is_left_out():
    def pointwise(overrides):
        plan = prepare(load_recipe("tiny-qwen35", JOINT | overrides | {"train.truncate": True})).plan
        return sum("Candidate:" in row.state.after for row in plan.rows(1, {}))

    assert pointwise({}) > 0 and pointwise({"model.templates.state": "{state}"}) > 0
    assert pointwise({"stages.0.max_state_tokens": 80}) == 0
    assert pointwise({"model.architecture": "decoupled"}) == 0


def test_what_needs_a_decoupled_model_says_so(joint_model, tmp_path):
    model = Jeva.from_pretrained(joint_model)
    with pytest.raises(JevaError, match="no option memory"):
        model.precompute(TEAMS)
    with pytest.raises(JevaError, match="cannot be the shortlister"):
        jeva.shortlist(model, "Late", Choice(criteria=TEAMS), print)
    with pytest.raises(JevaError, match="cannot be the shortlister"):
        jeva.evaluate(
            "support", model=joint_model, baselines=[f"shortlist:jeva:{joint_model}"], out=tmp_path, limit=1
        )
    assert not any(tmp_path.iterdir())  # refused before the model answered anything
    with pytest.raises(JevaError, match="each side of a joint model"):
        prepare(load_recipe("tiny-qwen35", JOINT | ENCODERS["bert"] | {"model.max_state_tokens": 10_000}))
    assert json.loads((joint_model / "jeva.json").read_text())["model"]["architecture"] == "joint"
