"""A stored result holds for the present code, or says that it is stale."""

import shutil
from dataclasses import replace

import pandas
import pytest
from sentence_transformers import SentenceTransformer
from toy_router import OLD, save_encoder

from jeva import config
from jeva.training import step
from studies.__main__ import main
from studies.harness import canaries, pages, peers, study
from studies.harness.bench import Bench
from studies.harness.study import NAMES, Study

pytestmark = pytest.mark.xdist_group("studies")  # they share the canaries


def check(one):
    if not one.result.stale and (moved := one.what_moved()):
        pytest.fail(
            f"The study {one.name} is out of date: {moved}. "
            f"Run `python -m studies {one.name}`, or `python -m studies --mark-stale`."
        )


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """A copy of the quickstart study, whose result is of the present code."""
    monkeypatch.setattr(study, "RESULTS", tmp_path)
    monkeypatch.setattr(pages, "PAGES", [])
    one = Study("quickstart")
    one.source = shutil.copyfile(one.source, tmp_path / "quickstart.py")
    one.store(study.Result("abc1234", "a CPU", None, one.key(), [["Question"]], one.canaries()))
    check(one)
    return one


@pytest.fixture
def longer_recipe(fresh, tmp_path, monkeypatch):
    recipes, usual = (
        shutil.copytree(config.preset_folder("configs"), tmp_path / "configs"),
        config.preset_folder,
    )
    monkeypatch.setattr(config, "preset_folder", lambda name: recipes if name == "configs" else usual(name))
    recipe = recipes / "quickstart.yaml"
    recipe.write_text(recipe.read_text().replace("steps: ", "steps: 1"))


@pytest.mark.parametrize("name", NAMES)
def test_a_result_holds_or_is_marked_stale(name):
    assert Study(name).key()  # a stale study's recipes must still load
    check(Study(name))


@pytest.mark.usefixtures("longer_recipe")
def test_a_changed_recipe_names_its_study(fresh):
    with pytest.raises(pytest.fail.Exception, match="study quickstart is out of date: its code, recipe"):
        check(fresh)


def test_a_changed_weight_of_the_loss_names_the_study(fresh, monkeypatch):
    def with_a_heavier_gate(decision, targets, usual=step.decision_loss):
        return usual(decision, targets._replace(allow_none=1.1 * targets.allow_none))

    monkeypatch.setattr(step, "decision_loss", with_a_heavier_gate)
    monkeypatch.setattr(canaries, "canary", canaries.canary.__wrapped__)
    with pytest.raises(pytest.fail.Exception, match="study quickstart is out of date: the canary 'bert'"):
        check(fresh)


def test_the_key_follows_a_studys_code_and_suite_and_not_its_layout(fresh):
    code, key = fresh.source.read_text(), fresh.key()
    laid_out = code.replace("from studies.harness.bench", "from moved").replace(", [MINILM]", ", [\nMINILM]")
    fresh.source.write_text(f'"""Other words."""\n# A comment.\n{laid_out}')
    assert fresh.key() == key
    fresh.source.write_text(code.replace('"accuracy"', '"top1_accuracy"'))
    assert fresh.key() != key
    fresh.source.write_text(code)
    fresh.source.with_suffix(".yaml").write_text("parts: {one: {kind: answers, source: support}}")
    assert fresh.key() != key


@pytest.mark.usefixtures("longer_recipe")
def test_marking_keeps_the_figures_and_their_commit(fresh):
    before = fresh.result
    main(["quickstart", "--mark-stale"])
    assert fresh.result.stale
    assert replace(fresh.result, stale=None) == before


def test_only_what_is_stale_is_run_and_stored(fresh, monkeypatch):
    table, before = [["Question", "Trained"], ["Choice", "99.9"]], fresh.result
    monkeypatch.setattr(fresh.module, "measure", lambda bench: table)
    for module in ("studies.__main__", "studies.harness.study"):
        monkeypatch.setattr(f"{module}.commit", lambda: "def5678")
    main(["quickstart"])
    assert fresh.result == before
    fresh.store(replace(before, stale="It is old."))
    main(["quickstart"])
    assert (fresh.result.table, fresh.result.commit, fresh.is_fresh()) == (table, "def5678", True)


@pytest.mark.parametrize("name", ["banking77", "clutter"])
def test_a_study_runs_at_its_smoke_size(name, tmp_path, data_dir):
    """The others take too long for every commit: python -m studies --smoke."""
    table, stored = Study(name).module.measure(Bench(tmp_path, is_smoke=True)), Study(name).result.table
    assert table[0] == stored[0]
    assert [(row[0], len(row)) for row in table] == [(row[0], len(row)) for row in stored]


@pytest.mark.parametrize("layout", ["{filler} {request}", "{filler} {request} {filler}"])
def test_the_regression_finds_a_request_past_the_encoders_limit(tmp_path, layout):
    encoder = SentenceTransformer(str(save_encoder(tmp_path)), device="cpu")
    encoder.max_seq_length = 24
    texts = [layout.format(filler="my thing " * 15, request=f"{label} " * 6) for label in OLD]
    rows = pandas.DataFrame({"text": texts * 5, "label": OLD * 5})
    assert peers.regression(encoder, rows, rows[: len(OLD)])[0] == OLD


@pytest.mark.parametrize("name", ["curriculum-small", "curriculum-smollm2"])
def test_a_removed_recipe_points_to_the_changelog(name, jeva_command):
    outcome = jeva_command("train", name)
    assert outcome.status == 2
    assert "CHANGELOG.md" in outcome.err
