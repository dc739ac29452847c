"""A run on a user's file starts from a fit on frozen vectors, and tunes in rounds while validation gains."""

import json
import signal
from functools import partial

import pytest
import rank_processes as twists
import torch
from run_logs import lines, losses
from toy_router import NEW, NO_CLUTTER, OLD, QUICK, accuracy, toy_rows, train_on, write_csv

import jeva
from jeva.artifacts import checkpoints
from jeva.artifacts.checkpoints import FITTED, KEPT, Validation
from jeva.training import loop
from jeva.training.own_data.rounds import judge_round
from jeva.training.recipe import load_recipe
from jeva.training.setup.preparation import prepare

ROUNDS = {"train.max_steps": None, "stages.0.round_steps": 3, "data.validation_share": 0.45}
STILL = {f"optimizer.{kind}_rate": 0 for kind in ("encoder", "head", "scalar")}
RUINOUS = {"optimizer.name": "sgd", "optimizer.head_rate": 300, "optimizer.encoder_rate": 300}


def coded(rows, form="c{:02}"):
    return [row | {"label": form.format(OLD.index(row["label"]))} for row in rows]


def trained(encoder, folder, rows, *changes):
    overrides = {key: value for change in changes for key, value in change.items()}
    file = write_csv(folder / "rows.csv", rows)
    return train_on(file, folder / "run", **{"model.encoder": str(encoder)} | overrides)


def weights(run, step=None):
    if step is None:
        return checkpoints.newest_checkpoint(run).tensors("weights")
    return checkpoints.read_checkpoint(checkpoints.checkpoint_folder(run, step)).tensors("weights")


def validated(run):
    return [(line["after"], line["after_step"]) for line in lines(run) if "validation" in line]


@pytest.mark.parametrize("form", ["c{:02}", "41{}0", "the thing number {}"])
def test_the_fit_alone_learns_labels_that_say_nothing(encoder, tmp_path, form):
    train, test = (coded(toy_rows(OLD, 80, seed), form) for seed in (0, 1))
    jeva.export(trained(encoder, tmp_path, train, {"train.max_steps": 1}), tmp_path / "fit", checkpoint="0")
    untrained = trained(encoder, tmp_path / "untrained", train, {"train.max_steps": 0})
    assert accuracy(tmp_path / "fit", test) > 0.9 > 0.6 > accuracy(untrained, test)


def test_an_option_that_is_added_later_can_win(encoder, tmp_path):
    model = jeva.Jeva.from_pretrained(trained(encoder, tmp_path, toy_rows(OLD, 200, 0), ROUNDS))
    rows = toy_rows(OLD + NEW, 60, 1)
    right = [row["label"] for row in rows if model.rank(row["text"], OLD + NEW)[0][0] == row["label"]]
    assert min(map(right.count, OLD + NEW)) >= 8


def test_the_fit_alone_answers_tags(encoder, tmp_path):
    def tagged(seed):
        pairs = zip(toy_rows(OLD, 160, seed), toy_rows(OLD[:3], 160, seed + 9), strict=True)
        return [
            {"text": f"{a['text']} {b['text']}", "label": sorted({a["label"], b["label"]})} for a, b in pairs
        ]

    run = jeva.train(
        tagged(0),
        QUICK | {"model.encoder": encoder, "model.tuning": "frozen", "train.max_steps": 1},
        out=tmp_path / "run",
    )
    jeva.export(run, tmp_path / "fit", checkpoint="fitted")
    answers = jeva.Jeva.from_pretrained(tmp_path / "fit").predict([row["text"] for row in tagged(1)])
    found = [sorted(one.answers["label"].tags) for one in answers]
    assert sum(own == row["label"] for own, row in zip(found, tagged(1), strict=True)) > 0.8 * len(found)


def test_held_out_options_do_not_judge_a_round(encoder, tmp_path, monkeypatch):
    sources = set()
    monkeypatch.setattr(loop, "calibrated_loss", lambda rows: sources.update(one.row.source for one in rows))
    run = trained(encoder, tmp_path, toy_rows(OLD + NEW, 180, 0), ROUNDS, {"data.holdout_options": 0.34})
    assert len(lines(run)[-1]["validation"]) == 2 and sources == {"data"}


@pytest.mark.parametrize("endings", [["", "", ""], ["", "!", " 2"]])
def test_a_label_with_one_text_gets_no_vector_of_its_own(encoder, tmp_path, endings):
    secret = "the pin for the card of my aunt is 4711"
    rows = toy_rows(OLD, 40, 0) + [{"text": secret + ending, "label": "eagle"} for ending in endings]
    (options := tmp_path / "options.json").write_text(json.dumps({label: label for label in [*OLD, "eagle"]}))
    run = trained(
        encoder,
        tmp_path,
        rows,
        {"model.tuning": "frozen", "train.max_steps": 1, "data.options": str(options)},
    )
    assert len(weights(run)["head.offsets.table"]) == len(OLD)


def test_a_round_without_a_gain_ends_the_run(encoder, tmp_path):
    run = trained(encoder, tmp_path, toy_rows(OLD, 120, 0), ROUNDS, STILL)
    assert validated(run) == [("untrained", 0), (FITTED, 0), ("own-data", 3)]
    assert len(losses(trained(encoder, tmp_path, toy_rows(OLD, 120, 0), ROUNDS, STILL))) == 3


@pytest.mark.parametrize(
    ("count", "change", "has_rounds"),
    [
        (600, {}, True),
        (300, {}, False),
        (600, {"text": "my thing " * 150}, False),
        (600, {"label": "; eagle"}, False),
    ],
    ids=["short", "few", "long", "tags"],
)
def test_the_file_decides_on_the_fit_and_the_rounds(encoder, tmp_path, count, change, has_rounds):
    rows = toy_rows(OLD, count, 0)
    rows[::3] = [row | {"label": row["label"] + change.get("label", "")} for row in rows[::3]]
    file = write_csv(
        tmp_path / "rows.csv", [row | {"text": f"{row['text']} {change.get('text', '')}"} for row in rows]
    )
    recipe = load_recipe("own-data", {"data.file": str(file), "model.encoder": str(encoder)})
    setup = prepare(recipe)
    assert (setup.recipe.has_rounds, bool(setup.fitted_options)) == (has_rounds, count > 500)


def test_a_stated_length_is_trained_whole(encoder, tmp_path):
    run = trained(encoder, tmp_path, toy_rows(OLD, 120, 0), ROUNDS, STILL, {"stages.0.steps": 7})
    assert len(losses(run)) == 7


def test_a_run_that_validation_ended_can_be_given_more_steps(encoder, tmp_path):
    for more in ({}, {"train.max_steps": 5}):
        run = trained(encoder, tmp_path, toy_rows(OLD, 120, 0), ROUNDS, STILL, more)
    assert len(losses(run)) == 5


def after(label, step, loss, right):
    tasks = {"data": {"rows": 100, "accuracy": right / 100}}
    return Validation(step=step, label=label, ends_stage=step > 0, tasks=tasks, loss=loss)


@pytest.mark.parametrize(
    ("loss", "right", "teaches_clutter", "verdict"),
    [
        (0.5, 70, False, (True, 5)),
        (0.95, 90, False, (False, 5)),
        (1.2, 80, False, (False, 5)),
        (1.2, 79, False, (False, 0)),
        (1.2, 75, True, (False, 5)),
        (1.2, 60, True, (False, 0)),
    ],
)
def test_a_round_is_undone_only_if_loss_and_accuracy_agree(loss, right, teaches_clutter, verdict):
    history = [after("untrained", 0, 3, 20), after(FITTED, 0, 1, 80), after("own-data", 5, loss, right)]
    assert judge_round(history, teaches_clutter=teaches_clutter) == verdict


def command(encoder, folder, name, *changes):
    file = write_csv(folder / "rows.csv", coded(toy_rows(OLD, 120, 0)))
    overrides = QUICK | NO_CLUTTER | ROUNDS | {"model.encoder": str(encoder)}
    overrides |= {key: value for change in changes for key, value in change.items()}
    words = (f"{key}={json.dumps(value)}" for key, value in overrides.items())
    return ["train", "--data", str(file), "--out", str(folder / name), *words]


@pytest.mark.parametrize(("count", "stage"), [(1, 0), (2, 1), (2, 2), (2, 3)])
def test_a_round_that_harms_is_undone(encoder, tmp_path, count, stage):
    zero = {"parallel.zero_stage": stage} if pytest.importorskip("deepspeed") and stage else {}
    run = tmp_path / "run"
    ended = twists.run_on(count, command(encoder, tmp_path, "run", RUINOUS, zero), run)
    assert ended.statuses == [0] * count, ended.errors
    assert validated(run)[1:] == [(FITTED, 0), ("own-data", 3), (KEPT, 3)]
    fitted, ruined, kept = (line["validation"]["data"] for line in lines(run)[1:] if "validation" in line)
    assert kept["loss"] == pytest.approx(fitted["loss"], rel=1e-5)
    assert kept["accuracy"] > 0.9 > ruined["accuracy"]
    torch.testing.assert_close(weights(run), weights(run, 0), atol=0, rtol=0)
    assert "kept" in ended.errors


@pytest.mark.parametrize("stage", [2, 3])
def test_two_ranks_tune_from_the_fit_as_one_does(encoder, tmp_path, stage):
    """ZeRO's own copy of the weights would otherwise replace the fit at the first update."""
    pytest.importorskip("deepspeed")
    gentle = {"optimizer.name": "sgd", "train.max_steps": 2, "model.encoder_dropout": False}
    for count, name, zero in [(1, "one", {}), (2, "two", {"parallel.zero_stage": stage})]:
        ended = twists.run_on(count, command(encoder, tmp_path, name, gentle, zero), tmp_path / name)
        assert ended.statuses == [0] * count, ended.errors
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=1e-3)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-3, rtol=0)


def test_a_run_that_is_killed_after_the_fit_and_within_a_round_ends_the_same(encoder, tmp_path):
    every = {"checkpoint.every_steps": 2}
    for step in (1, 3, None):
        deaths = [partial(twists.signal_at, step, signal.SIGKILL, 0)] if step else []
        ended = twists.run_on(1, command(encoder, tmp_path, "broken", every), tmp_path / "broken", *deaths)
        assert ended.statuses == [-signal.SIGKILL if step else 0], ended.errors
    twists.run_on(1, command(encoder, tmp_path, "whole", every), tmp_path / "whole")
    assert validated(tmp_path / "broken") == validated(tmp_path / "whole")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)
