"""Recall at k, and the rows that are graded apart."""

import shutil

import numpy as np
import pytest
from toy_router import NEW, OLD, toy_rows, write_csv

from jeva import Choice, JevaError, evaluate
from jeva.decisions import Gold
from jeva.evaluation.cache import SavedPrediction, _to_saved
from jeva.evaluation.cases import Case
from jeva.evaluation.report.headline import headline
from jeva.evaluation.scoring.grading import grade
from jeva.evaluation.scoring.requirements import parse_requirement
from jeva.systems.base import Prediction, Unsupported, normalised

pytestmark = pytest.mark.usefixtures("no_report")


def recall(weights, *right, order=list, reply=None):
    labels = order(range(len(weights)))
    question = Choice(criteria={f"o{n:03}": None for n in labels})
    case = Case("state", question, Gold(tuple(f"o{n:03}" for n in right)))
    return grade(case, _to_saved(case, reply or Prediction(normalised([weights[n] for n in labels])))).recall


def test_recall_is_the_fraction_of_right_options_among_the_likeliest():
    falling = np.arange(12, 0, -1)
    assert recall(falling, 2) == {3: 1, 5: 1, 10: 1}
    assert recall(falling, 3, 5, 9, 10) == {3: 0, 5: 0.25, 10: 0.75}
    assert recall(falling[:5], 4) == {3: 0}
    assert recall(falling) == {}
    assert recall(falling, 0, reply=Unsupported("too long")) == {3: 0, 5: 0, 10: 0}


@pytest.mark.parametrize("order", [list, lambda labels: list(labels)[::-1]])
def test_a_tie_among_many_options_goes_by_their_text_and_never_by_the_gold(order):
    weights = [*[0] * 299, 1]
    assert recall(weights, 200, order=order) == {3: 0, 5: 0, 10: 0}
    assert recall(weights, 3, order=order) == {3: 0, 5: 1, 10: 1}


def test_a_right_option_that_an_earlier_release_saved_for_being_right_is_not_found():
    question = Choice(criteria={f"o{n}": None for n in range(300)})
    saved = SavedPrediction(key="", top="o1", shares={"o1": 0.75, "o2": 0.25, "o200": 0})
    assert grade(Case("", question, Gold(("o2", "o200"))), saved).recall[3] == 0.5


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """Rows of the router's options, and half as many of two that it has never seen."""
    folder = tmp_path_factory.mktemp("grown")
    (folder / "new.txt").write_text("\n".join(NEW))
    return {
        "file": write_csv(folder / "rows.csv", toy_rows(OLD + NEW, 36, 5)),
        "add_options": folder / "new.txt",
    }


def test_seen_and_unseen_options_are_graded_apart_unasked_and_in_a_rescore(router, grown, tmp_path):
    model = shutil.copytree(router.model, tmp_path / "model")
    settings = {"data": grown, "out": tmp_path / "out", "timed": 0, "orders": 1}
    results = evaluate(grown["file"], model=model, baselines=f"embedding:{router.encoder}", **settings)
    (experiment,) = results.experiments
    assert experiment.slices == ["seen options", "unseen options"]
    for metric in ("top1_accuracy", "recall_at_3", "false_alarms"):
        for system in experiment.systems:
            whole, seen, unseen = (experiment.figures[c][metric][system] for c in ("", *experiment.slices))
            assert (seen.rows, unseen.rows) == (24, 12)
            assert whole.value == pytest.approx((2 * seen.value + unseen.value) / 3)
    assert ("unseen options", "false_alarms") in [
        (line.condition, line.metric) for line in headline(experiment)
    ]
    shutil.rmtree(model)
    assert evaluate(grown["file"], rescore=True, **settings).experiments[0].figures == experiment.figures


def test_rows_of_one_kind_are_not_split(router, tmp_path):
    results = evaluate(router.later, model=router.model, out=tmp_path, limit=8, timed=0, orders=1)
    assert list(results.experiments[0].figures) == [""]


@pytest.fixture
def sheet(tmp_path):
    """`state-blind` always answers apples."""
    sites = {"apples": ["en/GB"] * 3 + ["de"], "boats": ["de"] * 3 + [""]}
    rows = [
        {"text": f"Note {n} on {topic}", "label": topic, "site": site}
        for topic in sites
        for n, site in enumerate(sites[topic])
    ]
    (tmp_path / "options.yaml").write_text("{apples: About apples, boats: About boats}")
    return {"file": write_csv(tmp_path / "rows.csv", rows), "options": tmp_path / "options.yaml"}


def test_by_grades_each_value_of_a_column_apart(systems, sheet, tmp_path):
    baselines = ["lm:reader", "lm:state-blind"]
    results = evaluate(sheet["file"], data=sheet, baselines=baselines, by="Site", out=tmp_path / "out")
    (experiment,) = results.experiments
    found = {name: experiment.figures[name]["accuracy"]["lm:state-blind"] for name in experiment.slices}
    assert {name: (one.value, one.rows) for name, one in found.items()} == {
        "Site: (blank)": (0, 1),
        "Site: de": (0.25, 4),
        "Site: en/GB": (1, 3),
    }
    assert found["Site: de"].difference.value == -0.75
    assert not parse_requirement("Site: en/GB/accuracy>0.9").misses(results, "lm:state-blind")
    assert parse_requirement("Site: de/accuracy>0.9").misses(results, "lm:state-blind")


def test_slices_stay_out_of_a_suites_table_and_of_a_bound_that_does_not_name_them(systems, sheet, tmp_path):
    results = evaluate("scale", data=sheet, baselines="lm:state-blind", by="site", out=tmp_path / "out")
    assert "2 options, site: de" in results.experiments[0].slices
    assert results.experiments[0].headline == [("2 options", "accuracy")]
    assert not parse_requirement("accuracy>=0.5").misses(results, "lm:state-blind")


def test_by_reads_a_path_into_the_further_keys_of_records(jeva_command, systems, write_records, tmp_path):
    asked = {"questions": {"q": {"type": "choice", "criteria": {"a": "apples", "b": "boats"}}}}
    file = write_records(
        {"state": topic, **asked, "gold": {"q": {"label": topic[0]}}, "meta": {"tier": tier}}
        for topic, tier in [("apples", 1), ("boats", 2)]
    )
    flags = "--baseline", "lm:state-blind", "--by", "meta.tier", "--out", tmp_path / "out"
    assert jeva_command("eval", file, *flags, "--require", "meta.tier: 1/accuracy==1").status == 0
    assert jeva_command("eval", file, *flags, "--require", "meta.tier: 2/accuracy==1").status == 1


def test_a_column_that_cannot_be_graded_by_is_refused_before_anything_is_asked(
    systems, sheet, tmp_path, monkeypatch
):
    settings = {"baselines": "lm:reader", "out": tmp_path / "out"}
    with pytest.raises(JevaError, match="no column is 'sight'"):
        evaluate(sheet["file"], data=sheet, by="sight", **settings)
    with pytest.raises(JevaError, match="a column of your own file"):
        evaluate("support", by="site", **settings)
    monkeypatch.setattr("jeva.evaluation.columns.MOST_VALUES", 7)
    with pytest.raises(JevaError, match="has 8 different values"):
        evaluate(sheet["file"], data=sheet, by="text", **settings)
    assert not systems["reader"].asked
