"""What the tests of each release's files share. They run in a copy of its folder in fixtures/."""

import json
import shutil
from pathlib import Path

import pytest

import jeva
from jeva.evaluation.scoring.results import read_results

FIXTURES = Path(__file__).parents[1] / "fixtures"
MADE_IN = "/tmp/project"


def recorded_by(release):
    return json.loads((FIXTURES / release / "recorded.json").read_text())


def in_a_copy_of(release):
    @pytest.fixture(autouse=True)
    def in_a_copy(tmp_path, monkeypatch):
        monkeypatch.chdir(shutil.copytree(FIXTURES / release, tmp_path / "project"))
        for recipe in Path().glob("*run/recipe.yaml"):
            recipe.write_text(recipe.read_text().replace(MADE_IN, str(Path.cwd())))

    return in_a_copy


def with_and_without_memory(export, memory):
    """Yields the model twice. The second must encode no option for what it is asked."""
    yield jeva.Jeva.from_pretrained(export)
    model = jeva.Jeva.from_pretrained(export)
    model.load_memory(memory)
    yield model
    assert model.memory.misses == 0


def rescored(file, out="results"):
    """The one experiment, as it is scored now and as it was saved."""
    saved = read_results(Path(out, "results.json"))
    specs = [system.spec for system in saved.systems]
    now = jeva.evaluate(file, out=out, baselines=specs, rescore=True, **saved.settings)
    return *now.experiments, *saved.experiments


def _stored(result, **fields):
    """To 12 decimals, since an equal formula may round differently."""
    return json.loads(result.model_dump_json(**fields), parse_float=lambda number: round(float(number), 12))


def assert_rescores_alike(file, *, not_recorded=()):
    now, before = rescored(file)
    recorded = {condition: set(metrics) for condition, metrics in before.figures.items()}  # more have come
    assert _stored(now, include={"figures": recorded}) == _stored(before, include={"figures"})
    assert list(now.systems) == list(before.systems)
    for name, work in now.systems.items():
        left_out = set(not_recorded)
        assert _stored(work, exclude=left_out) == _stored(before.systems[name], exclude=left_out)


def assert_resumes_without_asking(file, model="export", out="results", **settings):
    def saved():
        return {path: path.read_bytes() for path in Path(out).glob("systems/*/predictions-*")}

    before = saved()
    jeva.evaluate(file, model=model, out=out, limit=3, orders=2, timed=0, **settings)
    assert before and saved() == before
