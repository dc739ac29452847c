"""A stage that names a data file."""

import json
import re

import pytest
from toy_router import NEW, OLD, QUICK, accuracy, toy_rows, write_csv

import jeva
from jeva.artifacts.opening import open_model
from jeva.data.sources import load_source


def test_stages_train_on_files_beside_their_recipe(encoder, tmp_path):
    write_csv(tmp_path / "rows/first.csv", toy_rows(OLD, 200, 0))
    write_csv(tmp_path / "second.csv", toy_rows(NEW, 100, 1))
    write_csv(tmp_path / "graded.csv", toy_rows(OLD, 20, 2))
    stages = [
        {"name": "one", "sources": {"rows/first.csv": 1}, "steps": 40},
        {"name": "two", "sources": {"rows/first.csv": 1, "second.csv": 1}, "steps": 10},
    ]
    recipe = {"stages": stages, "remember": "first.csv", "validation": {"sources": ["graded.csv"]}}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    run = jeva.train(tmp_path / "recipe.yaml", QUICK | {"model.encoder": encoder}, out=tmp_path / "run")
    jeva.export(run, tmp_path / "model")
    metadata = open_model(tmp_path / "model").metadata
    assert [card["name"] for card in metadata.trained_on] == ["first.csv", "second.csv"]
    assert metadata.validation.keys() == {"first", "second", "graded"}
    assert metadata.validation["graded"]["rows"] == 20
    assert str(tmp_path) not in metadata.model_dump_json()
    assert accuracy(tmp_path / "model", toy_rows(OLD, 40, 3)) > 0.9


def test_a_file_is_split_with_its_copies_on_one_side(tmp_path):
    rows = toy_rows(OLD, 100, 0)
    source = load_source(write_csv(tmp_path / "rows.csv", rows + rows))
    train, validation = ([record.state for record in source.records(split)] for split in source.splits)
    assert len(train) + len(validation) == 200 and 20 <= len(validation) < 40
    assert set(train).isdisjoint(validation)


def test_the_turns_of_a_trace_stay_on_one_side(tmp_path):
    def trace(number):
        messages = []
        for tool in OLD:
            messages.append({"role": "user", "content": f"Customer {number} wants {tool}"})
            call = {"type": "function", "function": {"name": tool, "arguments": "{}"}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        return json.dumps({"messages": messages})

    (tmp_path / "traces.jsonl").write_text("\n".join(map(trace, range(20))))
    source = load_source(tmp_path / "traces.jsonl")
    train, validation = (
        {re.search(r"Customer \d+", str(record.state))[0] for record in source.records(split)}
        for split in source.splits
    )
    assert (len(train), len(validation)) == (18, 2)


def test_a_file_that_needs_flags_is_told_how_to_do_without(tmp_path):
    file = write_csv(tmp_path / "rows.csv", [{"text": f"row {n}", "a": n % 2, "b": n % 3} for n in range(9)])
    with pytest.raises(jeva.JevaError, match=r"(?s)could hold the label.*jeva data convert"):
        load_source(file).records("train")
