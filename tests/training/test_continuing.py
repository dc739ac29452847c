"""`--from` on a file of new classes gives a model of the old and the new."""

import re
import shutil

import pytest
from toy_router import NEW, NO_CLUTTER, OLD, QUICK, accuracy, toy_rows, train_on, write_csv

import jeva
from jeva import Choice, Jeva

OLD_TEST, NEW_TEST = toy_rows(OLD, 200, seed=7), toy_rows(NEW, 100, seed=8)


@pytest.fixture
def new_rows(tmp_path):
    return write_csv(tmp_path / "new.csv", toy_rows(NEW, 300, seed=2))


@pytest.fixture
def go_on(jeva_command, new_rows, tmp_path):
    def run(start, *flags, file=new_rows, out="next", cluttered=False):
        overrides = QUICK | {"train.max_steps": 120} | ({} if cluttered else NO_CLUTTER)
        settings = [f"{key}={value}" for key, value in overrides.items()]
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
    run, said = go_on(router.model, cluttered=True)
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

    # Each export encodes its catalogue in a batch of its own, so the last bit may differ.
    assert answer(tmp_path / "torch", OLD) == pytest.approx(answer(router.model, OLD), abs=1e-7)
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
    run, _ = go_on(start, "checkpoint.every_steps=100", cluttered=True)
    weights = (last := run / "checkpoints" / "step-000120" / "weights.safetensors").read_bytes()
    shutil.rmtree(last.parent)
    shutil.rmtree(start / "rows")
    go_on(start, "checkpoint.every_steps=100", cluttered=True)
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


@pytest.mark.parametrize(
    ("column", "seed", "cause"), [("priority", 5, "is not the one"), ("label", 0, "gives new labels")]
)
def test_another_questions_labels_do_not_pass_for_new_classes(router, tmp_path, column, seed, cause):
    rows = [
        {"text": row["text"], column: NEW[number % 2]} for number, row in enumerate(toy_rows(OLD, 200, seed))
    ]
    with pytest.raises(jeva.JevaError, match=cause):
        train_on(write_csv(tmp_path / "rows.csv", rows), tmp_path / "run", start_from=str(router.run))


def test_an_offset_is_not_trained_for_a_text_that_an_old_question_needs(router, tmp_path):
    def sheet(*names):
        rows = toy_rows(OLD, 40, seed=0)
        return [{"text": row["text"]} | dict.fromkeys(names, row["label"]) for row in rows], {
            "data.label_column": names
        }

    rows, columns = sheet("first", "second")
    run = train_on(
        write_csv(tmp_path / "old.csv", rows),
        tmp_path / "run",
        **columns,
        **{"model.encoder": str(router.encoder), "train.max_steps": 1},
    )
    shutil.rmtree(run / "rows")
    rows, columns = sheet("third", "fourth")
    with pytest.raises(jeva.JevaError, match="has the same text"):
        train_on(write_csv(tmp_path / "new.csv", rows), tmp_path / "next", start_from=str(run), **columns)


def test_a_grown_file_keeps_its_validation_rows_and_a_renamed_class_is_no_burden(router, go_on, tmp_path):
    rows = [row | {"label": row["label"].replace("drum", "drums")} for row in toy_rows(OLD, 1200, seed=0)]
    run, said = go_on(router.run, file=write_csv(tmp_path / "grown.csv", rows), out="grown")
    assert int(re.search(r"old classes +(\d+)", said)[1]) > 70
    assert "Replaying" in go_on(run)[1]


def test_a_run_does_not_go_into_an_export(model, new_rows):
    with pytest.raises(jeva.JevaError, match="is an export"):
        train_on(new_rows, model, start_from=str(model))
