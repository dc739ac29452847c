"""Files that the release 811af5f wrote open whole. See fixtures/README.md."""

import json
import shutil
from pathlib import Path

import pytest
from run_logs import losses

import jeva
from jeva.data.sources import load_source
from jeva.data.tasks import Task
from jeva.evaluation.scoring.results import read_results
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems.base import System
from jeva.evaluation.systems.spec import parse_spec

RELEASE = Path(__file__).parent / "fixtures" / "811af5f"
RECORDED = json.loads((RELEASE / "recorded.json").read_text())


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "project"))


def assert_recorded_answer(model, tolerance):
    answer = model.system_one(**RECORDED["request"]).answers["fruit"]
    assert answer.probabilities == pytest.approx(RECORDED["probabilities"], abs=tolerance)


def test_the_export_answers_from_its_option_memory():
    model = jeva.Jeva.from_pretrained("export")
    assert model.fingerprint == RECORDED["model_fingerprint"]
    assert_recorded_answer(model, 1e-5)
    model = jeva.Jeva.from_pretrained("export")
    model.load_memory("memory.safetensors")
    assert_recorded_answer(model, 1e-5)
    assert model.memory.misses == 0


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("int8", 3e-3)])
def test_its_onnx_exports_answer_from_their_option_memory(dtype, tolerance):
    folder = RELEASE.with_name("onnx")
    assert_recorded_answer(jeva.Jeva.from_pretrained(folder / dtype), tolerance)
    model = jeva.Jeva.from_pretrained(folder / dtype)
    model.load_memory(folder / f"{dtype}-memory.safetensors")
    assert_recorded_answer(model, tolerance)
    assert model.memory.misses == 0


def test_the_run_resumes_with_the_batches_that_it_began_with():
    run = jeva.train("recipe.yaml", out="run")
    assert losses(run) == pytest.approx(RECORDED["losses"], abs=1e-4)
    assert_recorded_answer(jeva.Jeva.from_pretrained(run), 1e-3)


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


@pytest.mark.parametrize(("wrapper", "fingerprint"), RECORDED["wrapper_fingerprints"].items())
def test_a_wrapper_keeps_its_fingerprint(wrapper, fingerprint):
    inner = System()
    inner.fingerprint = "inner"
    assert parse_spec(f"{wrapper}:lm:x").wrap(inner, EvalSettings()).fingerprint == fingerprint


@pytest.mark.parametrize(("name", "fingerprint"), RECORDED["source_fingerprints"].items())
def test_a_generated_source_keeps_the_rows_that_runs_resume_on(name, fingerprint):
    source = load_source(name)
    assert Task(name, source.records("train"), source.wordings).fingerprint() == fingerprint
