"""Words beside the vector: in answering, in training, in mining and in ONNX."""

import math
import random
from collections import Counter

import numpy as np
import pytest
import torch
from toy_router import OLD, toy_rows, train_on, write_csv

import jeva
from jeva import Choice, Noul
from jeva.artifacts.opening import open_model
from jeva.data.sampling import Sampling, draw_rows
from jeva.decisions.templates import Templates, Text
from jeva.inference.predictor import Ask, Predictor
from jeva.inference.torch_runtime import TorchRuntime
from jeva.model.words import WordMatcher
from jeva.training.batches import Batcher
from jeva.training.distributed.ranks import Ranks
from jeva.training.mining import Miner
from jeva.training.recipe import load_recipe
from jeva.training.runtime import TrainingRuntime
from jeva.training.setup.building import build_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule

TOOLS = {"a": "getPinNumber: my pin", "b": "get_fern: the fern", "c": "about eagles and the thing"}


@pytest.fixture(scope="module")
def run(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    settings = {"model.encoder": encoder, "model.head.words": True, "train.max_steps": 10}
    return train_on(write_csv(folder / "rows.csv", toy_rows(OLD, 100, 0)), folder / "run", **settings)


@pytest.fixture
def started():
    overrides = {"model.head.words": True, "stages.0.mined_options": 1, "train.max_steps": 1}
    setup = prepare(load_recipe("tiny-qwen35", overrides | {"train.batch_size": 9, "model.start": "paper"}))
    network, _ = build_network(setup, torch.device("cpu"), None)
    return setup, StepModule(network, setup.recipe.train, Ranks()), Batcher(network.tokenize)


def test_matches_are_bm25(run):
    state, bags = ["my", "pin", "fern"], [["my", "pin", "pin"], ["the", "fern"], ["my", "thing"], []]
    found = WordMatcher(open_model(run).text_tokenizer())(
        [Text("", "MyPin fern", "")], [Text("", " ".join(bag), "") for bag in bags]
    )
    holders = Counter(word for bag in bags for word in set(bag))

    def term(word, bag):
        rarity = math.log(1 + (4 - holders[word] + 0.5) / (holders[word] + 0.5))
        return rarity * 2.2 * bag.count(word) / (bag.count(word) + 1.2 * (0.25 + 0.75 * len(bag) / 32))

    expected = [sum(term(word, bag) for word in state) * (20 / 3) ** 0.5 for bag in bags]
    strength = (np.mean([len(set(bag)) for bag in bags]) / 12) ** 2  # these are short names
    np.testing.assert_allclose(found[0], strength * np.array(expected), rtol=1e-6)


def test_identifiers_are_read_as_words():
    texts = Templates(split_identifiers=True).render_options(Choice(criteria=TOOLS | {"d": "parseHTMLPage"}))
    assert [text.body for text in texts][::3] == ["get Pin Number: my pin", "parse HTML Page"]


def test_they_move_a_choice_but_neither_the_gate_nor_a_noul(run, monkeypatch):
    model = jeva.Jeva.from_pretrained(run)
    noul = Noul(criteria={"true": "pin", "false": "fern"})
    questions = {"tool": Choice(criteria=TOOLS, allow_null=True), "noul": noul}
    answers = model.system_one("pin number", questions).answers
    monkeypatch.setattr(TorchRuntime, "word_weight", lambda _: 0.0)
    without = model.system_one("pin number", questions).answers
    assert answers["tool"].probabilities["a"] > without["tool"].probabilities["a"]
    assert answers["tool"].null_probability == without["tool"].null_probability
    assert answers["noul"] == without["noul"]


def test_order_and_labels_change_no_bit(run):
    model, definitions = jeva.Jeva.from_pretrained(run), list(TOOLS.values())
    expected = {TOOLS[label]: share for label, share in model.rank("the pin", TOOLS)}
    for seed in range(3):
        random.Random(seed).shuffle(definitions)
        options = dict(zip("xyz", definitions, strict=True))
        assert {options[label]: share for label, share in model.rank("the pin", options)} == expected


def test_onnx_and_option_memory_answer_alike(run, tmp_path):
    jeva.export(run, tmp_path / "onnx", format="onnx")
    jeva.Jeva.from_pretrained(tmp_path / "onnx").precompute(TOOLS, path=tmp_path / "memory")
    (onnx := jeva.Jeva.from_pretrained(tmp_path / "onnx")).load_memory(tmp_path / "memory")
    expected = dict(jeva.Jeva.from_pretrained(run).rank("the pin", TOOLS))
    assert dict(onnx.rank("the pin", TOOLS)) == pytest.approx(expected, abs=1e-4) and not onnx.memory.misses


def test_training_learns_from_the_shares_that_are_served(started):
    setup, module, batcher = started
    task = setup.plan.tasks["support"]
    rows = draw_rows(task, range(9), setup.plan.templates, Sampling((4, 4)), np.random.default_rng(0))
    rows = [row for row in rows if row.matches_words and row.mass.any()]
    losses = module(batcher(rows)).losses
    asks = [
        Ask(task[row.example].state, task[row.example].question, row.option_set.among(row.slots))
        for row in rows
    ]
    predictor = Predictor(TorchRuntime(module.network), truncate=True)
    for row, ask, loss in zip(rows, asks, losses, strict=True):
        (output,) = predictor.score([ask])
        share = output.shares[list(ask.options.slots.values()).index(row.mass.argmax())]
        assert loss.item() == pytest.approx(-math.log(share * (1 - output.null_probability)), rel=1e-4)
    losses.sum().backward()
    assert rows and module.network.head.word_weight.raw.grad != 0


def test_mining_finds_options_that_share_words(started):
    setup, module, batcher = started
    module.network.head.word_weight.raw.data.fill_(1e6)
    runtime, task = TrainingRuntime(module, module, Ranks()), setup.plan.tasks["support"]
    mined = Miner(setup.plan, runtime, batcher, setup.recipe.mining).mine(setup.plan.schedule.spans[0])[
        "support"
    ]
    assert mined
    for index, (slot,) in mined.items():
        state, _, question, gold = task[index]
        options = task.option_set(question, setup.plan.templates)
        (matches,) = batcher.match_words([Text("", state, "")], options.texts)
        assert matches[slot] == max(np.delete(matches, [options.slots[label] for label in gold.labels]))
