"""Options and sources that are kept out of training, and what a run shows of them."""

import base64
import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from run_logs import lines
from safetensors.torch import load_file
from scipy.special import expit, softmax
from transformers import AutoConfig, AutoModelForSeq2SeqLM

import jeva
from jeva.artifacts.checkpoints import Validation
from jeva.calibration.temperatures import FalseAlarmGoal, Sample, fit_temperatures
from jeva.data.sampling import Row
from jeva.model.random_models import byte_tokenizer
from jeva.training.progress.curves import render_curves
from jeva.training.recipe import load_recipe
from jeva.training.setup.preparation import prepare
from jeva.training.validation import warn_if_worse

BERT = Path(__file__).parents[1] / "fixtures" / "811af5f" / "bert"
SMALL = {"model": {"encoder": str(BERT), "tuning": "full", "head": {"heads": 2}}, "validation.rows": 30}


@pytest.fixture
def held_out(tmp_path):
    question = {"type": "choice", "criteria": dict.fromkeys("abcdefgh"), "allow_null": True}
    records = [
        {"state": f"{label} {n}", "questions": {"q": question}, "gold": {"q": {"label": label}}}
        for label in "abcdefgh"
        for n in range(20)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    source = tmp_path / "letters.yaml"
    splits = "{train: rows.jsonl, validation: {from: rows.jsonl, share: 0.3}}"
    more = "rephrasings: {q: {affirmed: ['Is it {option}?']}}"
    source.write_text(f"{{path: ., converter: records, split_by: state, splits: {splits}, {more}}}")
    return SMALL | {
        "stages": [
            {"name": name, "sources": {str(source): 1}, "steps": 2, "options": [2, 8]} for name in "xyz"
        ],
        "validation.holdout_options": {"letters.yaml": 0.25},
        "validation.sources": ["negation"],
        "validation.false_alarm": 0.05,
        "validation.at_start": True,
        "checkpoint.keep": 1,
    }


def test_held_out_options_never_reach_training(held_out):
    setup = prepare(load_recipe("tiny-qwen35", held_out))
    seen, unseen = setup.curriculum.validation["letters.yaml"]
    hidden = {example.gold.labels[0] for example in unseen}
    rows = [row for step in range(1, 7) for row in setup.plan.rows(step, {})]
    assert len(hidden) == 2 and len(unseen[0].question.options) == 8
    assert hidden.isdisjoint(text.body for row in rows for text in row.option_set.texts)
    assert hidden.isdisjoint(example.gold.labels[0] for example in seen)


def test_a_run_shows_what_it_never_trained_on_and_keeps_each_stage(held_out, tmp_path):
    run = jeva.train("tiny-qwen35", held_out, out=tmp_path / "run")
    for line in (lines(run)[0], lines(run)[-1]):
        assert list(line["validation"]) == ["letters", "letters, unseen options", "negation"]
    negation = line["validation"]["negation"]
    right = sum(own["rows"] * own["accuracy"] for own in negation["questions"].values())
    assert list(negation["questions"]) == ["negated", "plain"] and right == pytest.approx(
        30 * negation["accuracy"]
    )
    assert sorted(path.name[-1] for path in (run / "checkpoints").iterdir()) == ["2", "4", "6"]
    assert (run / "curves.html").read_text().count("<img") == 2
    jeva.export(run, tmp_path / "model")
    assert [source["name"] for source in jeva.Jeva.from_pretrained(tmp_path / "model").trained_on] == [
        "letters"
    ]
    assert "5.0% false alarms" in (tmp_path / "model" / "README.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"validation.holdout_options": {}}, "give validation.holdout_options too"),
        ({"validation.holdout_options": {"leters": 0.1}}, "no stage lists the source 'leters'"),
        ({"remember": "leters"}, "remember: no stage lists the source 'leters'"),
        ({"validation.holdout_options": {"letters.yaml": 0.1}}, "needs 20 rows for the held-out options"),
        ({"train.rephrase": True, "model.templates.state": "{state}"}, "has no {question}"),
    ],
)
def test_settings_that_cannot_work_say_why(held_out, change, message):
    with pytest.raises(jeva.JevaError, match=message):
        prepare(load_recipe("tiny-qwen35", held_out | change))


def test_the_quickstart_model_remembers_the_support_questions():
    curriculum = prepare(load_recipe("quickstart", {"model.encoder": "random:qwen3.5-tiny"})).curriculum
    assert list(curriculum.questions) == ["team", "angry", "urgency"]
    with pytest.raises(jeva.JevaError, match="not all asked the same"):
        prepare(load_recipe("quickstart", {"model.encoder": "random:qwen3.5-tiny", "remember": "negation"}))


@pytest.mark.parametrize("parent", ["quickstart", "general", "jeva-4b"])
def test_a_recipe_may_replace_the_stages_that_it_extends(parent, tmp_path, monkeypatch):
    monkeypatch.delenv("JEVA_DATA_DIR", raising=False)
    (tmp_path / "child.yaml").write_text(
        f"{{extends: {parent}, stages: [{{name: x, sources: {{policies: 1}}}}]}}"
    )
    tiny = {"model": SMALL["model"], "validation.rows": 30, "train.max_steps": 0}
    run = jeva.train(tmp_path / "child.yaml", tiny | {"train.precision": "float32"}, out=tmp_path / "run")
    assert set(lines(run)[-1]["validation"]) - {"everyday-nouls"} == {"policies"}


def test_a_recipe_that_rephrases_may_be_given_a_table(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "text,label\n" + "".join(f"row {n},{'ab'[n % 2]}\n" for n in range(20))
    )
    own = {"data.file": str(tmp_path / "rows.csv"), "stages": [{"name": "x", "sources": {"data": 1}}]}
    setup = prepare(
        load_recipe("quickstart", own | {"model.encoder": "random:qwen3.5-tiny", "model.pooling": "mean"})
    )
    assert setup.start.config.templates.state == "{state}"


def test_the_gate_gives_its_false_alarm_rate_under_the_real_rule():
    rng, samples = np.random.default_rng(0), []
    for number in range(2000):
        mass = np.eye(2 ** (1 + number % 5))[0] * (number % 2)
        scores = rng.normal(0.1, 0.1, len(mass)) + 0.3 * mass
        options = SimpleNamespace(counts=np.ones(len(mass)))
        samples.append(
            Sample(Row("", None, options, np.arange(len(mass)), mass, False, True), scores, scores.max())
        )
    decision, gate = fit_temperatures(samples[:200], goal=FalseAlarmGoal(0.08, samples))
    alarms = []
    for result in samples[1::2]:
        covered = expit((result.scores.max() - gate.threshold) / gate.temperature)
        alarms.append(1 - covered >= covered * softmax(result.scores / decision).max())
    assert np.mean(alarms) == pytest.approx(0.08, abs=0.002)


def test_only_a_fall_beyond_the_sampling_error_is_warned_of(caplog):
    start, now = (
        {name: {"rows": 100, "accuracy": value} for name, value in zip(("noise", "fall"), pair, strict=True)}
        for pair in ((0.5, 0.5), (0.46, 0.44))
    )
    warn_if_worse(start, now, can_replay=True)
    assert [message.partition(":")[0] for message in caplog.messages] == ["fall"]


def test_names_stay_text_on_the_page():
    name = "<b>$x^$</b>"
    validation = Validation(step=1, label="", ends_stage=True, tasks={name: {"accuracy": 0.5}})
    page = render_curves(name, [{"step": 1, "source_loss": {name: 1.0}}], [validation])
    pictures = [base64.b64decode(code).decode() for code in re.findall(r'base64,([^"]*)', page)]
    assert len(pictures) == 2
    assert all("&lt;b&gt;$x^$" in text and "<b>" not in text for text in [page, *pictures])


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_the_encoder_of_a_t5_trains_and_exports(tmp_path, tuning):
    config = AutoConfig.for_model(
        "t5", vocab_size=257, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2
    )
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(tmp_path / "t5")
    byte_tokenizer().save_pretrained(tmp_path / "t5")
    model = {"encoder": str(tmp_path / "t5"), "tuning": tuning, "start": "paper"}
    run = jeva.train("tiny-qwen35", SMALL | {"model": model, "train.max_steps": 2}, out=tmp_path / "run")
    assert jeva.export(run, tmp_path / "model") < 1e-4
    assert not any("decoder" in name for name in load_file(tmp_path / "model/encoder/model.safetensors"))
    loaded, long = jeva.Jeva.from_pretrained(tmp_path / "model", memory_bytes=0), "Much longer. " * 9
    alone, padded = (next(loaded.predict(texts)).answers["angry"].noul for texts in (["Hi"], ["Hi", long]))
    assert alone == pytest.approx(padded, abs=1e-5)
