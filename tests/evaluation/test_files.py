"""Evaluating a user's file from the command line."""

import json
import math
from functools import partial

import pytest
import yaml

from jeva.evaluation.api import evaluate


def figures(out):
    named = json.loads((out / "results.json").read_text())["experiments"][0]["figures"][""]
    return {name: by_system["lm:reader"]["value"] for name, by_system in named.items()}


@pytest.mark.parametrize("options", [2, 300])
def test_a_corrected_label_is_rescored_from_the_saved_prediction(
    systems, no_report, write_records, jeva_command, tmp_path, options
):
    criteria = {"a": "apples"} | {f"other {n}": f"other {n}" for n in range(options - 1)}

    def graded(label, *flags):
        question = {"type": "choice", "criteria": criteria}
        write_records([{"state": "apples", "questions": {"q": question}, "gold": {"q": {"label": label}}}])
        jeva_command("eval", tmp_path / "records.jsonl", "--baseline", "lm:reader", "--out", tmp_path, *flags)
        return figures(tmp_path)

    assert graded("a")["accuracy"] == 1
    corrected = graded("other 0", "--rescore")
    assert (corrected["answered"], corrected["accuracy"]) == (1, 0)
    assert corrected["nll"] == pytest.approx(math.log(50 + options - 1))


@pytest.mark.parametrize("name", ["rows.csv", "sets/rows.csv"])
def test_a_relative_file_is_found_under_the_data_folder(
    systems, no_report, jeva_command, tmp_path, monkeypatch, name
):
    (tmp_path / "sets").mkdir()
    (tmp_path / name).write_text("text,label\nsome apples,a\nsome boats,b\n")
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    assert jeva_command("eval", name, "--baseline", "lm:reader", "--out", tmp_path).status == 0
    assert figures(tmp_path)["answered"] == 1


@pytest.mark.parametrize("name", ["rwos.csv", "sets/rwos.csv", "a/b/rows", "suite.yaml"])
def test_a_misspelt_path_is_called_absent(systems, jeva_command, tmp_path, name):
    outcome = jeva_command("eval", name, "--baseline", "lm:reader", "--out", tmp_path)
    assert outcome.status == 2 and f"Cannot read {name}: No such file" in outcome.err


@pytest.mark.parametrize(
    "dump", [json.dumps, partial(yaml.dump, default_style='"'), partial(yaml.dump, default_flow_style=True)]
)
def test_a_source_and_a_suite_are_known_however_their_yaml_is_written(
    systems, no_report, topics_file, tmp_path, dump
):
    source = {"path": ".", "converter": "records", "splits": {"test": topics_file.name}}
    (tmp_path / "source.yaml").write_text(dump(source))
    (tmp_path / "suite.yaml").write_text(
        dump({"version": 1, "parts": {"p": {"kind": "answers", "source": "source.yaml"}}})
    )
    for name in ("source.yaml", "suite.yaml"):
        assert (
            evaluate(tmp_path / name, baselines="lm:reader", out=tmp_path / "out").experiments[0].items == 40
        )
