"""From a sheet or a frame with several label columns to a model, its figures and its answers."""

import csv
from pathlib import Path

import datasets
import numpy as np
import pandas
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import jeva
from jeva.data.sheets import write_sheet
from jeva.inspection.audit import out_of_fold
from jeva.model.default_tokenizer import TRAITS
from jeva.model.tokenizer import TextTokenizer

WORDS = ["bill", "parcel", "login"]
FRAME = pandas.DataFrame(
    {
        "body": [f"My {WORDS[row % 3]} number {row}" for row in range(60)],
        "team": [WORDS[row % 3] for row in range(60)],
        "channel": ["mail", "chat"] * 30,
        "stars": [1, 2, 3, None] * 15,
        "angry": [True, False, False] * 20,
    }
)
QUESTIONS = ["team", "channel", "stars", "angry"]
TINY = {"model.encoder": "random:qwen3.5-tiny", "train.max_steps": 2, "train.batch_size": 8}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheet")
    jeva.export(
        jeva.train(FRAME, TINY | {"data.label_column": QUESTIONS}, out=folder / "run"), folder / "model"
    )
    return folder / "model"


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("sheet.csv", index=False)


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_kind_of_frame_gets_one_response_a_row(export):
    model = jeva.Jeva.from_pretrained(export)
    expected = list(model.predict(list(FRAME.body)))
    assert len(expected) == 60 and list(expected[0].answers) == QUESTIONS
    for rows in (FRAME, FRAME.body, FRAME.to_dict("records"), datasets.Dataset.from_pandas(FRAME)):
        assert list(model.predict(rows)) == expected
    assert list(model.predict(FRAME.assign(text="Hello"), text_column="body")) == expected
    assert list(model.predict(FRAME[:0])) == []
    with pytest.raises(jeva.JevaError, match="row 2: body: the text is blank"):
        model.predict(pandas.DataFrame({"body": ["Hello", None]}))


def test_a_run_on_a_frame_knows_its_rows(export):
    settings = TINY | {"data.label_column": QUESTIONS}
    assert jeva.train(
        "own-data", settings | {"data.file": FRAME.to_dict("records")}, out=export.parent / "run"
    )
    with pytest.raises(jeva.JevaError, match="rows of data"):
        jeva.train(FRAME[1:], settings, out=export.parent / "run")


def test_a_frame_and_its_file_get_the_same_figures_for_each_question(export):
    figures = []
    for number, rows in enumerate([FRAME, "sheet.csv"]):
        [experiment] = jeva.evaluate(rows, model=export, out=f"out{number}", timed=0, show=False).experiments
        [system] = experiment.systems
        figures.append(
            {name: experiment.figures[f"question {name}"]["accuracy"][system] for name in QUESTIONS}
        )
    assert figures[0] == figures[1]
    assert [result.rows for result in figures[0].values()] == [60, 60, 45, 60]


def test_calibration_reports_each_choice(export):
    report = jeva.calibrate(export, FRAME.assign(body=FRAME.body + "!"), false_alarm=0.2, out="calibrated")
    assert list(report.by_question) == ["team", "channel"]
    assert sum(part.false_alarms.rows for part in report.by_question.values()) == report.false_alarms.rows > 0
    assert list(jeva.Jeva.from_pretrained("calibrated").questions) == QUESTIONS


def test_predict_writes_the_users_columns_and_loses_nothing(export, jeva_command):
    rows = {"body": ["=1+1 café", "", "My bill"], "team_answer": ["007", "x", "-5"]}
    pandas.DataFrame(rows).to_csv("new.csv", index=False)
    words = ["predict", export, "new.csv", "--skip-bad-rows", "--out"]
    assert jeva_command(*words, "answers.csv").status == 0
    written = read("answers.csv")
    assert [(row["body"], row["team_answer"]) for row in written] == [
        ("'=1+1 café", "007"),
        ("", "x"),
        ("My bill", "-5"),
    ]
    answers = jeva.Jeva.from_pretrained(export).system_one("My bill").answers
    assert written[2]["new_team_answer"] == (answers["team"].choice or "") and not written[1]["angry_answer"]
    assert float(written[2]["stars_score"]) == pytest.approx(answers["stars"].score, abs=1e-3)
    for out, message in {
        "answers.csv": "--overwrite",
        "new.csv": "an input",
        "a.xlsx": "end in .csv",
    }.items():
        assert message in jeva_command(*words, out).err


def test_no_cell_opens_as_a_formula():
    write_sheet(Path("out.csv"), ["=name"], [["@a"], [" +1"], ["-1+1"], [-1.5], [{"a": 1}]], overwrite=False)
    assert [row["'=name"] for row in read("out.csv")] == ["'@a", "' +1", "'-1+1", "-1.5", '{"a": 1}']


def test_wrong_labels_rank_first_even_when_repeated():
    right = np.arange(90) % 3
    vectors = np.eye(3)[right] + np.random.default_rng(0).normal(0, 0.1, (90, 3))
    vectors[3], labels = vectors[0], right.copy()
    labels[[0, 3, 40]] = 2
    verdicts = out_of_fold(vectors, labels, [str(0 if row == 3 else row) for row in range(90)])
    assert set(verdicts.odds.argsort()[:3]) == {0, 3, 40} and (verdicts.odds < 1).sum() == 3
    assert list(verdicts.rival[[0, 3, 40]]) == [0, 0, 1]


def test_the_audit_finds_a_planted_label(jeva_command):
    rows = [{"text": f"{row} {WORDS[row % 3] * 6}", "label": WORDS[row % 3]} for row in range(90)]
    rows[7]["label"] = "login"
    pandas.DataFrame(rows).to_csv("noisy.csv", index=False)
    outcome = jeva_command(
        "data", "audit", "noisy.csv", "--encoder", "random:qwen3.5-tiny", "--out", "doubts.csv"
    )
    first = read("doubts.csv")[0]
    assert (first["id"], first["label"], first["suggested"]) == ("9", "login", "parcel")
    assert "Confused most" in outcome.out


@pytest.mark.parametrize("labels", [("退款", "物流"), ("👍", "👎")])
def test_options_that_the_encoder_cannot_read_are_named_before_training(monkeypatch, jeva_command, labels):
    english = Tokenizer(models.WordLevel({"[UNK]": 0, "My": 1, "number": 2}, "[UNK]"))
    english.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=english, unk_token="[UNK]")
    monkeypatch.setattr("jeva.artifacts.saved.load_tokenizer", lambda *_: tokenizer)
    FRAME[["body"]].assign(label=labels * 30).to_csv("odd.csv", index=False)

    with pytest.raises(jeva.JevaError, match="cannot tell the options"):
        jeva.train("own-data", TINY | {"data.file": "odd.csv", "model.start": "paper"}, out="run")
    traits = TRAITS.model_copy(update={"unknown_id": 0})
    monkeypatch.setattr(
        "jeva.inspection.check.default_tokenizer",
        lambda config: TextTokenizer(english.to_str(), traits, config),
    )
    assert "cannot tell the options" in jeva_command("data", "check", "odd.csv").out


def test_training_on_keeps_every_question_and_a_lone_typed_column_is_found_again(export):
    later = jeva.train(
        FRAME[FRAME.team != "login"][["body", "team"]], TINY | {"start_from": str(export)}, out="later"
    )
    assert jeva.Jeva.from_pretrained(later).questions == jeva.Jeva.from_pretrained(export).questions
    lone = jeva.train(FRAME, TINY | {"data.label_column": "stars", "data.kind": "stars=score"}, out="lone")
    assert jeva.evaluate(FRAME, model=lone, out="out", timed=0, show=False).experiments[0].items == 45


def test_a_state_beside_a_text_is_not_read_in_silence(export, caplog):
    jeva.Jeva.from_pretrained(export).predict([{"body": "My bill", "state": "CA"}])
    assert "pass text_column" in caplog.text
