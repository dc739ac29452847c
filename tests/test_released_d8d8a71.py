"""Files that the release d8d8a71 wrote open whole. See fixtures/README.md."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from run_logs import losses

import jeva
from jeva.evaluation.scoring.results import read_results

RELEASE = Path(__file__).parent / "fixtures" / "d8d8a71"
RECORDED = json.loads((RELEASE / "recorded.json").read_text())


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "project"))
    for recipe in Path().glob("*run/recipe.yaml"):  # it names the folder that the run was made in
        recipe.write_text(recipe.read_text().replace("/tmp/project", str(Path.cwd())))


def answer_of(model):
    return model.system_one(**RECORDED["request"]).answers["fruit"].probabilities


@pytest.mark.parametrize(("export", "recorded"), RECORDED["exports"].items())
def test_an_export_answers_with_and_without_its_option_memory(export, recorded):
    expected = pytest.approx(recorded["probabilities"], abs=1e-5)
    assert answer_of(jeva.Jeva.from_pretrained(export)) == expected
    model = jeva.Jeva.from_pretrained(export)
    model.load_memory(f"{export}-memory.safetensors")
    assert answer_of(model) == expected
    assert (model.fingerprint, model.memory.misses) == (recorded["fingerprint"], 0)


@pytest.mark.parametrize("recipe", ["recipe.yaml", "run/recipe.yaml"])
def test_a_run_resumes_as_it_began(recipe):
    recorded = RECORDED["runs"]["run"]
    assert losses(jeva.train(recipe, out="run")) == pytest.approx(recorded["losses"], abs=1e-4)
    assert answer_of(jeva.Jeva.from_pretrained("run")) == pytest.approx(recorded["probabilities"], abs=1e-3)


def test_a_run_that_used_removed_keys_opens_and_goes_on_once_they_are_deleted():
    recipe = Path("t5-run/recipe.yaml")
    values = yaml.safe_load(recipe.read_text())
    for key in ("anchor", "example_rate", "blend", "distil"):
        with pytest.raises(jeva.JevaError, match=r"has been removed.*CHANGELOG"):
            jeva.train(recipe, out="t5-run")
        for section in (values["train"], *values["stages"]):
            section.pop(key, None)
        recipe.write_text(yaml.safe_dump(values, sort_keys=False))
    found = losses(jeva.train(recipe, out="t5-run"))
    assert found[:4] == pytest.approx(RECORDED["runs"]["t5-run"]["losses"][:4]) and len(found) == 6
    assert jeva.export("t5-run", "finished") < 1e-4


def test_the_results_rescore_to_the_same_figures():
    saved = read_results(Path("results/results.json"))
    specs = [system.spec for system in saved.systems]
    rescored = jeva.evaluate("fruit.jsonl", out="results", baselines=specs, rescore=True, **saved.settings)
    (now,), (before,) = rescored.experiments, saved.experiments
    for work in now.systems.values():
        work.on_training_rows, work.deferral = False, []  # that release did not record them
    assert (now.figures, now.systems) == (before.figures, before.systems)


def test_the_results_resume_without_asking_again():
    (predictions,) = Path("results/systems").glob("jeva-*/predictions-*")
    before = predictions.read_bytes()
    jeva.evaluate("fruit.jsonl", model="export", out="results", limit=3, orders=2, timed=0)
    assert list(predictions.parent.glob("predictions-*")) == [predictions]
    assert predictions.read_bytes() == before
