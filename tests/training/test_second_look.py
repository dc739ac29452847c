"""The second look, from its training rows to its answers, and the losses that came with it."""

import numpy as np
import pytest
import torch
from pandas import DataFrame
from rank_processes import train_on
from run_logs import losses
from scipy.special import softmax
from tiny_language_models import save_language_model

import jeva
from jeva import Choice, Jeva, JevaError, Noul
from jeva.artifacts.metadata import LookWeights
from jeva.artifacts.opening import open_model
from jeva.calibration.second_look import Looked, fit_look_weights
from jeva.decisions.templates import Text
from jeva.inference.second_look import leaders
from jeva.model.candidates import second_look_question
from jeva.model.encoder import TextEncoder
from jeva.model.head import Decision
from jeva.model.losses import ranked_probability_score
from jeva.training.batches import batcher_for
from jeva.training.distributed.ranks import Ranks
from jeva.training.recipe import load_recipe
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule

STAGE = {"name": "one", "sources": {"support": 1}, "steps": 2, "options": [2, 4], "second_looks": 1}
SMALL = {
    "model": {"head": {"width": 8, "heads": 2, "words": True}, "lora": {"rank": 2}, "second_look": 3},
    "stages": [STAGE | {"anchor_share": 0.5}],
    "train": {"batch_size": 6, "precision": "float32", "start_rows": 24, "ordinal_loss": 1},
    "validation": {"rows": 4, "calibrate": False},
    "optimizer": {"name": "sgd", "encoder_rate": 0.05, "head_rate": 0.01},
}
STATE = "My parcel is a week late, and nobody will tell me where it is."
TEAMS = {"a": "Charges", "b": "Late parcels", "c": "Broken things", "d": "Passwords", "e": "Anything else"}
TEAM = Choice(instructions="Who?", criteria=TEAMS, allow_null=True)


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return SMALL | {"model.encoder": str(folder)}, *save_language_model("llama", folder)


@pytest.fixture(scope="module")
def run(language_model, tmp_path_factory):
    return jeva.train("tiny-qwen35", language_model[0], out=tmp_path_factory.mktemp("looks") / "run")


@pytest.fixture(scope="module")
def looking(run):
    return Jeva.from_pretrained(run)


def ask(model, question=TEAM, state=STATE):
    return model.system_one(state, {"q": question}).answers["q"]


def shares(answer):
    return {label: own / (1 - answer.null_probability) for label, own in answer.probabilities.items()}


def test_it_adds_a_plain_nouls_log_odds_to_each_leader_and_leaves_the_rest(run, looking):
    plain = Jeva.from_pretrained(run, second_look=False)
    before = ask(plain)
    first, after = shares(before), ask(looking)
    best = sorted(first, key=first.get)[-3:]
    wording = "Who?\nCandidate: {}\nIs this candidate the correct answer?"
    yes = np.array([ask(plain, Noul(instructions=wording.format(TEAMS[label]))).noul for label in best])
    held = np.array([first[label] for label in best])
    expected = first | dict(zip(best, held.sum() * softmax(np.log(held * yes / (1 - yes))), strict=True))
    assert shares(after) == pytest.approx(expected, abs=1e-5)
    assert shares(after) != pytest.approx(first, abs=1e-4)

    def against_none(answer):
        return max(answer.probabilities.values()) / answer.null_probability

    assert against_none(after) == pytest.approx(against_none(before))


def test_order_and_labels_change_no_bit(looking):
    renamed = Choice(instructions="Who?", criteria={f"no {k}": TEAMS[k] for k in "ecadb"}, allow_null=True)
    expected = {f"no {label}": own for label, own in ask(looking).probabilities.items()}
    assert ask(looking, renamed).probabilities == expected


def test_a_decoder_reads_the_state_once_for_all_candidates(looking, monkeypatch):
    calls, usual = [], TextEncoder.encode_continuations
    monkeypatch.setattr(
        TextEncoder, "encode_continuations", lambda *given: calls.append(len(given[2])) or usual(*given)
    )
    ask(looking)
    assert calls == [3]


@pytest.mark.parametrize(
    ("given", "expected"),
    [([0.98, 0.01, 0.01], []), ([0.02, 0.5, 0.48], [1, 2]), ([0.2] * 5, [0, 1, 2]), ([1.0], [])],
)
def test_only_options_that_could_catch_up_are_looked_at(given, expected):
    assert leaders(np.array(given), 3, margin=2).tolist() == expected


def test_a_long_option_is_shown_in_part_and_a_state_is_never_cut_for_it(run, looking):
    tokenize = open_model(run).text_tokenizer()
    limit = tokenize.widths["state"]
    question = second_look_question(tokenize, TEAM, Text("", "語" * 5000, ""))
    assert limit // 5 < tokenize.count_plain("語" * question.instructions.count("語")) <= limit // 4
    full = "x" * (limit - tokenize.count([tokenize.templates.render_state("", TEAM)])[0])
    assert ask(looking, state=full) == ask(Jeva.from_pretrained(run, second_look=False), state=full)


def test_a_leader_with_examples_gets_no_look(run, looking):
    shown = TEAM.model_copy(update={"examples": {label: [f"About {text}"] for label, text in TEAMS.items()}})
    assert ask(looking, shown) == ask(Jeva.from_pretrained(run, second_look=False), shown)


def test_a_look_cannot_undo_what_a_held_model_learnt_from_a_file(language_model, tmp_path):
    two_skills = {"stages": [STAGE | {"sources": {"support": 1, "negation": 1}}]}
    general = jeva.train("tiny-qwen35", language_model[0] | two_skills, out=tmp_path / "general")
    rows = DataFrame(
        {"text": f"Row {number} of kind {number % 3}", "label": f"Q{number % 3}"} for number in range(30)
    )
    held = jeva.train(rows, {"start_from": str(general), "train.max_steps": 1}, out=tmp_path / "held")
    both = [Jeva.from_pretrained(held, second_look=looks) for looks in (True, False)]
    assert both[0].system_one(STATE).answers == both[1].system_one(STATE).answers
    assert ask(both[0]) != ask(both[1])


def test_onnx_takes_the_same_look(run, looking, tmp_path):
    jeva.export(run, tmp_path / "onnx", format="onnx")
    served = Jeva.from_pretrained(tmp_path / "onnx")
    assert ask(served).probabilities == pytest.approx(ask(looking).probabilities, abs=1e-4)


def test_training_rows_show_a_definition_and_no_label(language_model):
    plan = prepare(load_recipe("tiny-qwen35", language_model[0] | {"train.batch_size": 24})).plan
    task, looks = plan.tasks["support"], [row for row in plan.rows(1, {}) if "Candidate" in row.state.after]
    assert {row.mass[row.option_set.slots["true"]] for row in looks} == {0, 1}
    for row in looks:
        example, shown = task[row.example], row.state.after.split("Candidate: ")[1].split("\n")[0]
        options = task.option_set(example.question, plan.templates)
        (label,) = (label for label, slot in options.slots.items() if options.texts[slot].body == shown)
        assert row.mass[row.option_set.slots["true"]] == (label in example.gold.labels)


def test_an_anchor_is_the_published_models_answer_whatever_the_adapter_has_learnt(language_model):
    overrides, published, tokenizer = language_model
    setup = prepare(load_recipe("tiny-qwen35", overrides))
    network, _ = build_network(setup, torch.device("cpu"), None)
    with torch.no_grad():
        for weight in network.trainable().values():
            weight.add_(torch.randn_like(weight))
    batch = batcher_for(network, 0, 1)(setup.plan.rows(1, {}))
    expected, words = batch.mass.copy(), tokenizer.convert_tokens_to_ids(["No", "Yes"])
    assert 0 < len(batch.anchored) < len(batch.rows)
    for index, ids in zip(batch.anchored, batch.anchored_shard.states, strict=True):
        own = published(torch.tensor([ids])).logits[0, -1, words].softmax(-1).detach().numpy()
        slots = batch.rows[index].option_set.slots
        sides = batch.row_columns[index][[slots["false"], slots["true"]]]
        expected[index, sides] = (expected[index, sides] + own) / 2
    found = StepModule(network, setup.recipe.train, Ranks())._anchored_mass(batch)
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("stage", [2, 3])
def test_two_ranks_train_as_one(language_model, run, tmp_path, stage):
    pytest.importorskip("deepspeed")
    ended = train_on(2, tmp_path / "run", language_model[0] | {"parallel.zero_stage": stage})
    assert ended.statuses == [0, 0], ended.errors
    assert losses(tmp_path / "run") == pytest.approx(losses(run), rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.tuning": "full"}, "anchor_share needs"),
        ({"model.architecture": "joint"}, "needs"),
        ({"model.second_look": 1}, "2 or more"),
    ],
)
def test_what_cannot_work_is_refused(language_model, change, message):
    with pytest.raises(JevaError, match=message):
        prepare(load_recipe("tiny-qwen35", language_model[0] | change))


def rows_where(look_knows, option_count, rng):
    """One of the two readings sees the answer through a little noise, and the other is all noise."""
    for _ in range(150):
        is_right = rng.permutation([True, False])
        knows, guesses = 3 * is_right + rng.normal(size=2), 2 * rng.normal(size=2)
        yield Looked(option_count, *((guesses, knows) if look_knows else (knows, guesses)), is_right)


def test_the_fit_trusts_whichever_reading_knows_at_each_size():
    rng = np.random.default_rng(0)
    few, many = list(rows_where(True, 2, rng)), list(rows_where(False, 500, rng))
    fitted = fit_look_weights(few + many)
    assert fitted.margin(500) < 0.5 < 5 < fitted.margin(2)
    for rows in (few, many):
        assert np.mean([row.is_won(fitted) for row in rows]) > 0.95
        assert np.mean([row.is_won(LookWeights()) for row in rows]) < 0.9


def test_a_run_stores_the_fit(language_model, tmp_path):
    changes = {"train.max_steps": 0, "validation": {"rows": 24, "sources": ["policies"]}}
    metadata = open_model(
        jeva.train("tiny-qwen35", language_model[0] | changes, out=tmp_path / "run")
    ).metadata
    assert metadata.temperatures().look == metadata.calibration.look != LookWeights()


def test_the_ordinal_loss_grows_with_the_distance_along_the_scale():
    levels = torch.tensor([[3.0, 0, 1, 2]] * 3 + [[0.0] * 4])
    answered = torch.eye(4)[[2, 3, 0, 0]]  # levels 1, 2 and 3, and then a question that is no Score
    decision = Decision(None, None, None, answered.log(), None)
    assert ranked_probability_score(decision, torch.eye(4)[[2] * 4], levels).tolist() == [0, 1, 2, 0]
