"""From unlabelled rows to a student, and a cascade of the two."""

import csv
import json
import signal
import subprocess
import sys
import threading

import httpx
import numpy as np
import pytest
from toy_router import NEW, OLD, QUICK, accuracy, save_encoder, toy_rows, write_csv

import jeva
from jeva.data.user_data import UserData, load_user_data
from jeva.decisions import Response, make_answer, parse_record
from jeva.evaluation.settings import EvalSettings
from jeva.labelling import selection
from jeva.labelling.deferral import Deferral
from jeva.labelling.teacher import Teacher
from jeva.serving.requests import Limits
from jeva.serving.server import build_server, listen

ROWS = toy_rows(OLD, 12, seed=0)
PROBES = 1


@pytest.fixture
def labelling(server, jeva_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "options.json").write_text(json.dumps(OLD))
    (tmp_path / "log.txt").write_text("\n".join(row["text"] for row in ROWS + ROWS[:2]))

    def run(*flags, file="log.txt", out="labelled.jsonl", asked=("--options", "options.json")):
        run.arguments = ["label", file, "--teacher", server.spec, *asked, "--out", out, *map(str, flags)]
        return jeva_command(*run.arguments)

    return run


def golds(file="labelled.jsonl", name="label"):
    return {row.state: row.gold[name] for row in load_user_data(UserData(file=file)).records}


def review(folder, **cells):
    """Edits the first row of the review sheet, and returns it as it was."""
    with (sheet := folder / "labelled.review.csv").open(encoding="utf-8-sig") as file:
        first, *rest = csv.DictReader(file)
    write_csv(sheet, [first | cells, *rest])
    return first


def repeats(server):
    return [prompt for prompt, count in server.answered.items() if count > 1 and "It will rain" not in prompt]


def test_rows_get_the_teachers_probabilities_without_its_order_bias(labelling, server):
    assert "would take 48 requests" in labelling("--dry-run").out and not server.requests
    assert labelling().status == 0 and len(server.requests) == PROBES + 12 * 4
    for row in ROWS:
        gold = golds()[row["text"]]
        assert gold.labels == (row["label"],) and sorted(gold.probabilities.values()) == pytest.approx(
            [1 / 23] * 3 + [20 / 23], abs=1e-4
        )
    assert labelling().status == 0 and not repeats(server)


def test_a_sheet_is_marked_and_can_be_trained_on(labelling):
    assert labelling(out="labelled.csv").status == 0
    with open("labelled.csv", encoding="utf-8-sig") as file:  # noqa: PTH123
        assert {row["labelled_by"] for row in csv.DictReader(file)} == {"model"}
    assert {text: gold.labels[0] for text, gold in golds("labelled.csv").items()} == {
        row["text"]: row["label"] for row in ROWS
    }


def test_several_questions_and_none(labelling, tmp_path):
    questions = {
        "kind": {"type": "choice", "criteria": dict.fromkeys(OLD), "allow_null": True},
        "sky": {"type": "noul", "instructions": "Is it about cloud? 🌧"},
    }
    (tmp_path / "questions.json").write_text(json.dumps(questions))
    (tmp_path / "log.txt").write_text("It is a cloud.\nIt is nothing at all.")
    assert labelling(asked=["--questions", "questions.json"]).status == 0
    assert [gold.labels for name in questions for gold in golds(name=name).values()] == [
        ("cloud",),
        (),
        ("true",),
        ("false",),
    ]


@pytest.mark.parametrize("fault", [429, "drop", "malformed"])
def test_a_fault_loses_no_answer_and_repeats_no_request(labelling, server, fault):
    server.faults = {20: fault}
    first = labelling()
    assert first.status == (fault == "malformed") and len(golds()) == 12 - first.status
    assert ("failed: log.txt, line" in first.err) == (fault == "malformed")
    assert labelling().status == 0 and len(golds()) == 12 and not repeats(server)


def test_nor_does_a_kill(labelling, server):
    labelling("--dry-run", "--concurrency", 1)
    process = subprocess.Popen(
        [sys.executable, "-m", "jeva", *(word for word in labelling.arguments if word != "--dry-run")]
    )
    server.faults = {23: lambda: process.send_signal(signal.SIGKILL)}
    assert process.wait() == -signal.SIGKILL
    assert labelling().status == 0 and len(golds()) == 12 and not repeats(server)


def test_the_cap_is_hard_and_the_command_goes_on_from_it(labelling, server):
    outcome = labelling("--max-requests", 22)
    assert outcome.status == 1 and len(server.requests) == 22 and 0 < len(golds()) < 6
    assert labelling().status == 0 and not repeats(server)


def test_a_refused_row_is_reported_and_gets_no_label(labelling, tmp_path):
    (tmp_path / "log.txt").write_text("It is a cloud.\nIt is a forbidden cloud.")
    outcome = labelling()
    assert (
        outcome.status == 1
        and "line 2: the model refused" in outcome.err
        and list(golds()) == ["It is a cloud."]
    )


def test_a_persons_label_wins_from_the_file_and_from_the_review(labelling, tmp_path):
    rows = [row | {"label": "drum" if number == 0 else ""} for number, row in enumerate(ROWS)]
    assert labelling(file=write_csv(tmp_path / "rows.csv", rows)).status == 0
    with (review := tmp_path / "labelled.review.csv").open(encoding="utf-8-sig") as file:
        doubted = list(csv.DictReader(file))
    doubted[0]["label"] = wrong = next(label for label in OLD if label != doubted[0]["teacher's label"])
    edited = write_csv(review, doubted).read_bytes()
    for _ in range(2):
        assert "2 have a person's label" in labelling(file="rows.csv").out and review.read_bytes() == edited
    for text, label in ((ROWS[0]["text"], "drum"), (doubted[0]["text"], wrong)):
        assert golds()[text].labels == (label,) and golds()[text].probabilities is None
    write_csv(tmp_path / "rows.csv", [rows[0] | {"label": "drun"}, *rows[1:]])
    assert "'drun' is not among the answers" in labelling(file="rows.csv").err


@pytest.mark.parametrize("name", ["labelled.jsonl", "labelled.answers.jsonl"])
def test_a_users_file_is_not_written_over(labelling, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    assert labelling().status == 2 and (tmp_path / name).read_text() == '{"mine": 1}'


def test_a_review_counts_whatever_a_spreadsheet_does_to_its_text(labelling, tmp_path):
    (tmp_path / "log.txt").write_text("- a cloud é")
    labelling()
    review(tmp_path, text="#NAME?", label="drum")
    assert labelling().status == 0 and golds()["- a cloud é"].labels == ("drum",)
    write_csv(tmp_path / "rows.csv", [{"text": "- a cloud é", "label": "apple"}])
    assert "has labelled this row 'apple' elsewhere" in labelling(file="rows.csv").err
    (tmp_path / "log.txt").write_text("Another cloud is here.")
    assert "no longer in the file" in labelling().err


@pytest.mark.parametrize(("column", "flags"), [("assigned", []), ("team", []), ("x", ["--label-column", 3])])
def test_a_persons_label_is_found_and_reaches_the_rows_repeats(labelling, tmp_path, column, flags):
    rows = [{"text": "my cloud", "category": "", column: label} for label in ("drum", "")]
    assert "2 have a person's" in labelling(*flags, file=write_csv(tmp_path / "rows.csv", rows)).out


@pytest.mark.parametrize("out", ["first.csv", "first.jsonl"])
def test_a_models_labels_never_pass_for_a_persons(labelling, out):
    labelling(out=out)
    asked = ["--options", "options.json"] * out.endswith(".csv")
    assert "holds a model's labels" in labelling(file=out, asked=asked).err
    assert "must be a word" in labelling("--none-label", "").err


def test_a_rejected_request_is_tried_again_and_a_respelt_url_pays_nothing(labelling, server):
    server.faults = {20: 400}
    assert labelling().status == 1
    server.spec += "/v1/"
    assert labelling().status == 0 and len(golds()) == 12 and not repeats(server)


def test_a_wrapped_teacher_may_answer_none(labelling, server, tmp_path):
    question = jeva.Choice(criteria=dict.fromkeys(OLD), allow_null=True)
    (tmp_path / "log.txt").write_text("It is nothing at all.")
    given = {"teacher": f"sorted:{server.spec}", "questions": {"label": question}, "out": "labelled.jsonl"}
    jeva.label("log.txt", **given)
    assert golds()["It is nothing at all."].labels == ()
    with pytest.raises(jeva.JevaError, match="no keyword limit"):
        jeva.label("log.txt", limit=1, **given)


def test_the_students_answer_stands_when_the_teachers_key_expires(server):
    record = parse_record({"state": "a", "questions": {"q": jeva.Choice(criteria=dict.fromkeys(OLD))}})
    own = Response(model="m", answers={"q": make_answer(record.questions["q"], [0.25] * 4)})
    deferral, server.faults = Deferral(Teacher(server.spec, EvalSettings()), 0.9), {PROBES + 1: 401}
    assert deferral.improve(record, own) == (own, 0)


def test_many_options_are_shortlisted_and_a_budget_is_kept(labelling, server, tmp_path, monkeypatch):
    for module in ("tools.vectors", "labelling.teacher"):
        monkeypatch.setattr(f"jeva.{module}.DEFAULT_ENCODER", str(save_encoder(tmp_path / "bert")))
    (tmp_path / "options.json").write_text(json.dumps([*OLD, *NEW, "pin", "thing", "number"]))
    assert labelling("--budget", 5).status == 0 and len(server.requests) == PROBES + 5 * 6
    assert len(golds()) == 5 and all(len(gold.probabilities) == 6 for gold in golds().values())
    paid = set(golds())
    assert labelling("--budget", 5).status == 0 and len(server.requests) == 2 * PROBES + 5 * 6
    assert labelling("--budget", 8).status == 0 and len(server.requests) == 3 * PROBES + 8 * 6
    assert paid < (paid := set(golds()))
    review(tmp_path, label="drum")
    assert labelling("--budget", 8).status == 0 and len(server.requests) == 4 * PROBES + 8 * 6
    assert labelling("--budget", 11, "--max-requests", 2).status == 1 and set(golds()) == paid


def test_selection_starts_varied_and_goes_on_at_the_border():
    rng = np.random.default_rng(0)
    vectors, labels = rng.uniform(-1, 1, (600, 2)), {"side": {}}
    chosen = []
    for rows in selection.rounds(vectors, labels, range(600), 60):
        labels["side"] |= {row: str(vectors[row, 0] > 0) for row in rows}
        chosen.append(np.abs(vectors[rows, 0]).mean())
    assert len(labels["side"]) == 60 and chosen[0] > 0.4 and max(chosen[2:]) < 0.2


def test_a_student_is_trained_reported_and_backed_by_its_teacher(labelling, server, jeva_command, tmp_path):
    rows = [
        row if number < 20 else row | {"label": ""} for number, row in enumerate(toy_rows(OLD, 100, seed=0))
    ]
    labelling(file=write_csv(tmp_path / "rows.csv", rows))
    settings = [f"{key}={value}" for key, value in QUICK.items()]
    said = jeva_command(
        "train",
        "--data",
        "labelled.jsonl",
        f"model.encoder={save_encoder(tmp_path / 'bert')}",
        *settings,
        "--out",
        "run",
    ).err
    assert all(
        line in said for line in ("agrees with the teacher", "right, by people's labels", "median time")
    )
    assert accuracy("run", toy_rows(OLD, 40, seed=1)) > 0.9

    test = write_csv(tmp_path / "test.csv", toy_rows(OLD, 8, seed=1))
    for below, sent in ((0, 0), (1, 1)):
        systems = [f"cyclic:{server.spec}", f"cascade:cyclic:{server.spec}"]
        [result] = jeva.evaluate(
            test, model="run", baselines=systems, defer_below=below, out="out", timed=0
        ).experiments
        assert result.figures[""]["sent_on"][systems[1]].value == sent
    assert (
        result.systems[systems[0]].deferral[-1] == (1, 1)
        and "A cascade" in (tmp_path / "out/report.html").read_text()
    )

    model, teacher = jeva.Jeva.from_pretrained("run"), Teacher(server.spec, EvalSettings())
    served = build_server(model, None, Limits(), Deferral(teacher, 0.6))
    with listen("127.0.0.1", 0) as listener:
        (thread := threading.Thread(target=served.run, args=([listener],))).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/systemone"
        question = {"q": {"type": "choice", "criteria": dict.fromkeys(OLD)}}
        sure, unsure, refused = (
            httpx.post(url, json={"state": state, "questions": question})
            for state in ("my apple apples", "apple cloud drum brick", "apple cloud drum brick forbidden")
        )
        served.should_exit = True
        thread.join()
    assert [reply.headers.get("x-jeva-teacher-answers") for reply in (sure, unsure, refused)] == [
        None,
        "1",
        "0",
    ]
    assert unsure.json()["answers"]["q"]["probabilities"] == pytest.approx(dict.fromkeys(OLD, 0.25))
    assert refused.status_code == 200
