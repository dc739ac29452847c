"""`--from` on a file of new classes gives a model of the old and the new."""

import shutil

import pytest
from toy_router import NEW, OLD, QUICK, accuracy, toy_rows, train_on, write_csv

import jeva
from jeva import Choice, Jeva

OLD_TEST, NEW_TEST = toy_rows(OLD, 200, seed=7), toy_rows(NEW, 100, seed=8)


@pytest.fixture
def new_rows(tmp_path):
    return write_csv(tmp_path / "new.csv", toy_rows(NEW, 300, seed=2))


@pytest.fixture
def go_on(jeva_command, new_rows, tmp_path):
    def run(start, *flags, file=new_rows, out="next"):
        settings = [f"{key}={value}" for key, value in (QUICK | {"train.max_steps": 120}).items()]
        outcome = jeva_command(
            "train", "--data", file, "--from", start, *flags, *settings, "--out", tmp_path / out
        )
        assert outcome.status == 0, outcome.err
        return tmp_path / out, outcome.err

    return run


@pytest.mark.parametrize(
    ("start", "flag"), [("run", None), ("model", "--add-options"), ("model", "--options")]
)
def test_the_earlier_rows_are_replayed_and_graded_apart(router, go_on, tmp_path, start, flag):
    options = write_csv(tmp_path / "options.csv", [{"label": label} for label in NEW])
    run, said = go_on(getattr(router, start), *([flag, options] if flag else []))
    assert sorted(Jeva.from_pretrained(run).questions["label"].criteria) == OLD + NEW
    assert min(accuracy(run, OLD_TEST), accuracy(run, NEW_TEST)) > 0.9
    assert "old classes" in said and "new classes" in said and "Not measured" not in said


@pytest.mark.usefixtures("elsewhere")
def test_without_its_rows_a_model_is_held_as_it_is(router, go_on, tmp_path):
    run, said = go_on(router.model)
    assert min(accuracy(run, OLD_TEST), accuracy(run, NEW_TEST)) > 0.85
    assert "Not measured: 4 old options" in said and "old classes" not in said

    jeva.export(run, tmp_path / "torch")
    jeva.export(run, tmp_path / "onnx", format="onnx")

    def answer(model, labels):
        question = Choice(criteria=dict.fromkeys(labels), allow_null=True)
        return (
            Jeva.from_pretrained(model)
            .system_one("my eagle apple", {"q": question})
            .answers["q"]
            .probabilities
        )

    assert answer(tmp_path / "torch", OLD) == answer(router.model, OLD)
    assert answer(tmp_path / "torch", OLD + NEW) == answer(tmp_path / "torch", (OLD + NEW)[::-1])
    assert answer(tmp_path / "onnx", OLD + NEW) == pytest.approx(answer(run, OLD + NEW), abs=1e-4)


@pytest.mark.usefixtures("elsewhere")
def test_classes_can_be_added_one_after_another(router, go_on, tmp_path):
    start = router.model
    for label in NEW:
        start, _ = go_on(
            start, file=write_csv(tmp_path / f"{label}.csv", toy_rows([label], 150, seed=3)), out=label
        )
    assert min(accuracy(start, OLD_TEST), accuracy(start, NEW_TEST)) > 0.85


def test_a_continued_run_resumes_after_the_earlier_rows_have_gone(router, go_on, tmp_path):
    start = shutil.copytree(router.run, tmp_path / "first")
    run, _ = go_on(start, "checkpoint.every_steps=100")
    weights = (last := run / "checkpoints" / "step-000120" / "weights.safetensors").read_bytes()
    shutil.rmtree(last.parent)
    shutil.rmtree(start / "rows")
    go_on(start, "checkpoint.every_steps=100")
    assert last.read_bytes() == weights


def test_a_corrected_label_is_not_replayed(router, go_on, tmp_path):
    rows = [row | {"label": "brick"} for row in toy_rows(OLD, 1200, seed=0) if row["label"] == "apple"]
    run, _ = go_on(router.run, file=write_csv(tmp_path / "corrected.csv", rows))
    assert accuracy(run, rows) > 0.9


def test_a_new_column_joins_the_old_ones(router, go_on, tmp_path):
    def sheet(name, seed):
        rows = toy_rows(OLD, 400, seed)
        return [{"text": row["text"], "kind": row["label"], name: row["label"] in OLD[:2]} for row in rows]

    columns = {"model.encoder": str(router.encoder), "data.label_column": ["kind", "early"]}
    first = train_on(write_csv(tmp_path / "first.csv", sheet("early", 0)), tmp_path / "first", **columns)
    file = write_csv(tmp_path / "second.csv", sheet("solid", 1))
    run, _ = go_on(first, "--label-column", "solid", "--kind", "solid=noul", file=file)
    assert list(Jeva.from_pretrained(run).questions) == ["kind", "early", "solid"]
    assert accuracy(run, sheet("early", 2), "kind") > 0.9


def test_forgetting_must_be_asked_for(router, go_on):
    run, _ = go_on(router.run, "data.forget=true")
    assert sorted(Jeva.from_pretrained(run).questions["label"].criteria) == NEW
