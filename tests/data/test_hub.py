"""Fetching from a stand-in for the hub, and the negatives that a source brings."""

import json
from types import SimpleNamespace

import datasets
import numpy as np
import pytest
import torch
from pyarrow import Table, parquet

from jeva import JevaError
from jeva.data.formats.hub import HubTable, download, hub_rows, load_from_hub
from jeva.data.sampling import Sampling, draw_rows, target_slots
from jeva.data.sources import load_source
from jeva.data.tasks import Task
from jeva.decisions.templates import Templates
from jeva.training.mining import Candidates, hardest_wrong

FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Its rows name the commit that they were read from."""
    state = SimpleNamespace(sha=FIRST)

    def load_dataset(name, config, split, revision, verification_mode):
        if "natural-instructions" in name and verification_mode != "no_checks":
            raise datasets.exceptions.NonMatchingSplitsSizesError("expected 6164188 rows")
        return datasets.Dataset.from_list([{"commit": revision}])

    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    monkeypatch.setattr(
        "huggingface_hub.dataset_info",
        lambda _, revision: SimpleNamespace(sha=SECOND if revision else state.sha),
    )
    return state


def test_a_fetch_keeps_to_one_commit_and_records_it(hub, tmp_path):
    source = load_source("boolq")
    first, *others = source.hub_tables(source.splits)
    download(first)
    hub.sha = SECOND
    for table in others:
        download(table)
    assert [(next(hub_rows(table))["commit"], table.commit()) for table in (first, *others)] == [
        (FIRST, FIRST)
    ] * 2
    assert (tmp_path / f"hub/google/boolq@{FIRST}/default/train.parquet").is_file()
    assert source.card()["revision"] == FIRST


@pytest.mark.parametrize("revision", [SECOND, "refs/v2"])
def test_a_pinned_revision_is_not_served_from_another_ones_copy(hub, revision):
    newest, pinned = HubTable("org/name", None, "train"), HubTable("org/name", None, "train", revision)
    download(newest)
    download(pinned)
    assert [next(hub_rows(table))["commit"] for table in (newest, pinned)] == [FIRST, SECOND]


def test_a_set_that_fails_its_own_checks_loads_only_where_its_source_says_so(hub):
    table, *_ = load_source("natural-instructions").hub_tables(["train"])
    assert len(load_from_hub(table)) == 1
    with pytest.raises(JevaError, match=r"(?s)expected 6164188 rows.*verify: false") as refusal:
        load_from_hub(table._replace(verify=True))
    assert "connection" not in str(refusal.value)


@pytest.fixture
def triplets(tmp_path):
    rows = [
        {"query": f"q{row}", "positive": f"right {row}", "negative": [f"wrong {row} {n}" for n in range(15)]}
        for row in range(30)
    ]
    parquet.write_table(Table.from_pylist(rows), tmp_path / "rows.parquet")
    source = {
        "path": ".",
        "splits": {"train": "rows.parquet"},
        "converter": "triplets",
        "settings": {"wordings": ["?"]},
    }
    (tmp_path / "tools.yaml").write_text(json.dumps(source))
    return Task("tools", load_source(tmp_path / "tools.yaml").records("train"))


def test_a_row_is_asked_with_its_own_hard_negatives(triplets):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(30):
        [row] = draw_rows(triplets, [7], Templates(), Sampling((5, 5), given_negatives=4), rng)
        seen |= {row.option_set.texts[slot].body for slot in row.slots}
    assert seen == {"right 7", *(f"wrong 7 {number}" for number in range(15))}


@pytest.mark.parametrize(("limit", "expected"), [(0.9, "wrong 0 1"), (1.0, "wrong 0 0")])
def test_an_option_that_is_all_but_the_answer_is_not_mined(triplets, limit, expected):
    angles = {"right 0": 0.3, "wrong 0 0": 0.2, "wrong 0 1": -0.5}

    options = triplets.option_set(triplets[0].question, Templates())
    turns = torch.tensor([angles.get(text.body, 2.0) for text in options.texts])
    vectors = torch.stack([turns.cos(), turns.sin()], 1)
    candidates = Candidates(options, np.arange(len(options)), vectors, np.array(True), None)
    answers = list(target_slots(triplets[0], options))
    (found,) = hardest_wrong(vectors[None, :, 0], [answers], candidates, 1, limit)
    assert [options.texts[slot].body for slot in found.slots] == [expected]
