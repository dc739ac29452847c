"""Each suite passes a sound system and catches one with the fault that it looks for."""

import pytest

from jeva.data.sources import load_source
from jeva.data.user_data import UserData
from jeva.decisions import Choice, Gold, Noul
from jeva.decisions.templates import Templates
from jeva.errors import JevaError
from jeva.evaluation.api import evaluate
from jeva.evaluation.cases import Case
from jeva.evaluation.plan import find_target, suite_sources
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.suites.open_set import OpenSet
from jeva.evaluation.suites.part import SampledQuestion
from jeva.evaluation.suites.scale import Scale
from jeva.systems.base import Prediction, Unsupported, normalised


def test_order_catches_a_position_bias_and_runoff_mends_it(run_suite):
    figures = run_suite("order", "as-given", "lm:reader", "lm:first-option", "runoff:lm:first-option")[""]
    assert figures["flip_rate"] == [0, 1, 0]
    assert figures["accuracy"] == [1, 1 / 8, 1]
    assert figures["total_variation"][1] > 0.5 > figures["total_variation"][2] == 0


def test_flips_are_measured_at_each_count_that_the_options_allow(run_suite):
    figures = run_suite("order", "fewer-options", "lm:reader", "lm:first-option", limit=8)
    assert {group: named["flip_rate"] for group, named in figures.items()} == {
        f"{n} options": [0, 1] for n in (2, 3, 5)
    }


def test_labels_catches_a_label_follower_and_a_state_blind_model(run_suite):
    figures = run_suite("labels", "conditions", "lm:reader", "lm:label-follower", "lm:state-blind")
    assert figures["aligned"]["accuracy"] == [1, 1, 1 / 8]
    assert figures["misleading"]["accuracy"][:2] == [1, 0]
    assert figures["misleading"]["changed"] == [0, 1, 0]
    assert figures["labels only"]["accuracy"][:2] == [0, 1]
    assert figures["aligned"]["state_blindness"][1:] == [1 / 8, 1]
    assert figures["another state"]["accuracy"][0] < 0.3


def test_the_two_call_test_tells_the_renderings_apart_without_gold(
    run_suite, systems, scripted, write_records
):
    for style in ("definition", "labelled"):
        render = Templates(option_style=style).render_options
        systems[style] = scripted(
            lambda _, question, render=render: [len(text.body) for text in render(question)], style
        )
    question = {"type": "choice", "criteria": {"yes": "Pay it", "certainly_not": "Refuse it"}}
    file = write_records([{"state": "A claim", "questions": {"q": question}}])
    figures = run_suite("labels", "conditions", "lm:definition", "lm:labelled", file=file)
    for renaming in ("arbitrary", "misleading"):
        definition, labelled = figures[renaming]["two_call_distance"]
        assert definition == 0 and labelled > 0.05


def test_negation_catches_a_model_that_skips_the_not(run_suite, systems, scripted, write_records):
    systems["deaf"] = scripted(
        lambda state, _: systems["reader"].rule(state, Noul(instructions="apples")), "deaf"
    )
    questions = {
        "negated": {"type": "noul", "instructions": "Is it not apples?"},
        "plain": {"type": "noul", "instructions": "Is it apples?"},
    }
    file = write_records(
        {
            "state": state,
            "questions": questions,
            "gold": {"plain": {"label": yes}, "negated": {"label": not yes}},
        }
        for state, yes in [("apples", True), ("boats", False)]
    )
    figures = run_suite("labels", "negated-pairs", "lm:reader", "lm:deaf", file=file)
    assert figures[""] == {"both_right": [1, 0], "negation_ignored": [0, 1]}


def test_open_set_catches_a_threshold_that_drifts_with_the_option_count(run_suite, systems, scripted):
    def drifting(state, question):
        sound = systems["reader"].rule(state, question)
        return Prediction(sound.shares, none=sound.none + len(question.options) / 100)

    systems["drifting"] = scripted(drifting, "drifting")
    figures = run_suite("open-set", "random", "lm:reader", "lm:drifting", "lm:state-blind")
    assert figures["5 options"]["none_auroc"][:2] == [1, 1]
    assert figures["5 options"]["none_auroc"][2] < 0.8
    assert figures["5 options"]["none_caught"][0] == 1
    assert figures["2 options"]["carried_false_alarms"][:2] == [0, 0]
    assert figures["5 options"]["carried_false_alarms"][:2] == [0, 1]


def rows(criteria, gold, count=30):
    return [
        SampledQuestion("", "q", Case("s", Choice(criteria=criteria), Gold(gold)), str(n))
        for n in range(count)
    ]


def test_nearest_wrong_options_read_like_the_right_one_but_never_the_same():
    criteria = {
        "right": "card lost",
        "twin": "card lost",
        "near": "card lost abroad",
        "x": "rain",
        "y": "upkeep",
    }
    part = OpenSet(kind="open-set", options=[2], wrong_options="nearest", unanswerable=0.5)
    cases = [item.first for item in part.design(rows(criteria, ("right",)), EvalSettings()).items]
    assert {case.gold.labels for case in cases} == {(), ("right",)}
    for case in cases:
        assert len(case.question.criteria) == 2 and "near" in case.question.criteria
        assert ("right" in case.question.criteria) == bool(case.gold.labels)
        assert "twin" not in case.question.criteria


def test_scale_sets_are_nested_and_hide_no_right_option_among_the_wrong():
    part = Scale(kind="scale", options=[4, 16, 64])
    items = part.design(rows(dict.fromkeys(map(str, range(70))), ("7", "8", "9")), EvalSettings()).items
    for item in items:
        small, middle, large = (set(case.question.criteria) for case in item.cases.values())
        assert small < middle < large and len(large) == 64
        assert large & {"7", "8", "9"} == set(item.first.gold.labels) <= small
    assert len({list(item.first.question.criteria).index("7") for item in items}) == 4


def test_scale_counts_requests_beyond_a_system(run_suite, systems, scripted, tmp_path):
    def few(state, question):
        if len(question.options) > 2:
            raise Unsupported("too many")
        return systems["reader"].rule(state, question)

    systems["few"] = scripted(few, "few")
    (tmp_path / "mine.yaml").write_text("version: 1\nparts:\n  sizes: {kind: scale, options: [2, 4, 8]}")
    figures = run_suite(tmp_path / "mine.yaml", "sizes", "lm:reader", "lm:few", option_budget=4)
    assert [figures[f"{n} options"]["answered"] for n in (2, 4, 8)] == [[1, 1], [1, 0], [0, 0]]
    assert figures["4 options"]["accuracy"] == [1, None]


def test_reuse_catches_a_memory_that_changes_answers(run_suite, systems, scripted):
    class Remembering(scripted):
        decoupled = True

        def __init__(self, stale):
            super().__init__(None, f"stale {stale}")
            self.stale, self.known, self.encodings = stale, set(), 0

        def decide(self, request):
            new = request.question.options.keys() - self.known
            self.known |= new
            self.encodings += len(new)
            shares = systems["reader"].rule(*request).shares
            return Prediction(normalised(1 - shares) if self.stale and not new else shares)

        def forget_options(self):
            self.known = set()

        def counters(self):
            return {"encodings": self.encodings}

    systems |= {"sound": Remembering(False), "stale": Remembering(True)}
    figures = run_suite("reuse", "drawn", "lm:sound", "lm:stale", timed=0)
    assert [figures[f"{n}% known"]["encodings_saved"][0] for n in (50, 100)] == [0.5, 1]
    assert figures["100% known"]["changed"] == [0, 1]
    assert figures["100% known"]["largest_difference"][0] == 0


def test_every_built_in_suite_names_real_sources_and_runs_on_a_file():
    for name in {*suite_sources("all"), *suite_sources("paper")}:
        assert "test" in load_source(name).splits
    assert suite_sources("scale") == ["toolret", "seal-tools"]
    for suite in find_target(["all"], EvalSettings()).suites.values():
        assert any(part.source is None for part in suite.parts.values())


def test_a_source_without_a_local_copy_is_not_run(systems, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    with pytest.raises(JevaError, match="No system answered"):
        evaluate("scale", out=tmp_path / "out", baselines=["lm:reader"])
    assert "scale/toolret: not run" in capsys.readouterr().out


def test_figures_by_option_count_are_plotted(systems, topics_file, tmp_path):
    data = UserData(file=str(topics_file))
    evaluate("order", out=tmp_path, baselines=["lm:reader"], data=data, only=["fewer-options"], limit=2)
    for title in ("Accuracy", "Flip rate", "Latency in ms"):
        assert f"{title} against options" in (tmp_path / "report.html").read_text()


def test_a_misspelt_key_of_a_part(tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1\nparts:\n  x: {kind: order, option: [2]}")
    with pytest.raises(JevaError, match=r"parts\.x: option: unknown key. Did you mean 'options'"):
        find_target([str(tmp_path / "mine.yaml")], EvalSettings())


def test_banking20(data_dir):
    settings = EvalSettings(only=["banking20"])
    (experiment,) = find_target(["order"], settings).experiments(settings, None)
    cases = [item.first for item in experiment.design.items]
    assert len(cases) == 300 and len({id(case.question) for case in cases}) == 1
    assert {case.gold.labels[0] for case in cases} == set(cases[0].question.criteria)
    assert len(cases[0].question.criteria) == 20
