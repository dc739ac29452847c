"""A user's project: a recipe, a source and an encoder in one folder. The encoder is a tiny BERT."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from run_logs import lines, losses
from safetensors.torch import load_file, save_file

import jeva

PROJECT = Path(__file__).parents[1] / "fixtures" / "811af5f"
STOPPED_AFTER = 4


@pytest.fixture
def project(tmp_path, monkeypatch):
    def copy(name="project", of=PROJECT, ignore=("run",)):
        monkeypatch.chdir(shutil.copytree(of, tmp_path / name, ignore=lambda *_: ignore))
        return tmp_path / name

    return copy


def weights(run):
    return (run / "checkpoints/step-000006/weights.safetensors").read_bytes()


@pytest.mark.parametrize("tuning", ["full", "lora"])
def test_a_moved_project_draws_the_same_batches_resumes_and_exports(project, tuning):
    settings = {"model.tuning": tuning}
    first = project("first")
    whole = first / jeva.train("recipe.yaml", settings, out="run")

    project("moved", of=first, ignore=("step-000006",))
    shutil.rmtree(first / "bert")
    assert Path(f"run/checkpoints/step-00000{STOPPED_AFTER}").is_dir()
    assert weights(jeva.train("recipe.yaml", settings, out="run")) == weights(whole)
    assert losses(jeva.train("recipe.yaml", settings, out="afresh")) == losses(whole)

    assert jeva.export("run", "model") < 1e-5
    run, export = (
        jeva.Jeva.from_pretrained(name).rank("A plum", ["fig", "plum"]) for name in ("run", "model")
    )
    assert dict(export) == pytest.approx(dict(run), abs=1e-5)


def test_a_validation_split_without_gold_is_named(project):
    project()
    record = json.loads(Path("fruit.jsonl").read_text().splitlines()[0])
    Path("bare.jsonl").write_text(json.dumps(record | {"state": "Unlabelled", "gold": {}}))
    Path("fruit.yaml").write_text(
        "{path: ., converter: records, splits: {train: fruit.jsonl, validation: bare.jsonl}}"
    )
    with pytest.raises(jeva.JevaError, match="fruit has no question with gold in its validation split"):
        jeva.train("recipe.yaml", {"stages": [{"name": "only", "sources": {"fruit.yaml": 1}}]}, out="run")


@pytest.mark.parametrize(
    "text", ["1.10", "no", "Is it #1", "007", "a: b", "1_000", "2024-05-01", "{x}", "[none]", "'a' #1 or 'b'"]
)
def test_an_override_of_a_text_stays_as_typed(project, jeva_command, text):
    project()
    Path("t.csv").write_text(
        "text,label\n" + "".join(f"row {n},{['a', 'b', text][n % 3]}\n" for n in range(12))
    )
    overrides = [
        f"data.none_label={text}",
        f"data.question={text}",
        "model.encoder=bert",
        "train.max_steps=0",
    ]
    assert jeva_command("train", "--data", "t.csv", *overrides, "--out", "run").status == 0
    data = yaml.safe_load(Path("run/recipe.yaml").read_text())["data"]
    assert (data["none_label"], data["question"]) == (text, text)


def test_a_number_in_a_file_keeps_its_spelling_as_a_text_and_its_value_as_a_number(project):
    project()
    Path("child.yaml").write_text("{extends: recipe.yaml, name: 1.10, optimizer: {head_rate: 0.10}}")
    saved = yaml.safe_load(
        (jeva.train("child.yaml", {"train.max_steps": 0}, out="run") / "recipe.yaml").read_text()
    )
    assert (saved["name"], saved["optimizer"]["head_rate"]) == ("1.10", 0.1)


@pytest.mark.parametrize(
    "override",
    ["stages.0.draws=true", "seed=no", "stages.0.options=[true, 4]", "stages.0.sources.support=on"],
)
def test_true_is_no_number(jeva_command, override):
    outcome = jeva_command("train", "tiny-qwen35", override, "--dry-run")
    assert outcome.status == 2 and "expected a number" in outcome.err


def test_validation_and_evaluation_count_the_same_answers(project, jeva_command):
    """Where gold has both, accuracy goes by the label, though training goes by the probabilities."""
    project()
    records = [json.loads(line) for line in Path("fruit.jsonl").read_text().splitlines()]
    for record in records:
        record["gold"]["fruit"]["probabilities"] = {"kiwi": 0.6, "fig": 0.4}
    Path("fruit.jsonl").write_text("\n".join(map(json.dumps, records)))
    run = jeva.train("recipe.yaml", {"validation.calibrate": False}, out="run")
    jeva_command("eval", "fruit.yaml", "--split", "validation", "--model", run, "--out", "graded")
    graded = json.loads(Path("graded/results.json").read_text())["experiments"][0]["figures"][""]
    validated = lines(run)[-1]["validation"]["fruit"]
    assert validated["accuracy"] == pytest.approx(graded["top1_accuracy"]["jeva:run"]["value"])


def test_a_model_of_no_steps_was_trained_on_nothing(project):
    project()
    assert (
        jeva.Jeva.from_pretrained(jeva.train("recipe.yaml", {"train.max_steps": 0}, out="run")).trained_on
        == []
    )


def test_a_starting_model_may_move_but_not_change(project):
    project()

    def train(start):
        return jeva.train("recipe.yaml", {"start_from": start, "train.max_steps": 0}, out="run")

    train("export")
    train(shutil.copytree("export", "moved/export"))
    other = Path(shutil.copytree("export", "other/export"), "head.safetensors")
    save_file({name: value + 1 for name, value in load_file(other).items()}, other)
    with pytest.raises(jeva.JevaError, match="start_from was"):
        train("other/export")
