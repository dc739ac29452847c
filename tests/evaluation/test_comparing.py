"""Several suites, and the systems' names and labels."""

import json

import pytest

import jeva
from jeva import JevaError, evaluate
from jeva.evaluation.report.page import render_report
from jeva.evaluation.scoring.results import read_results
from jeva.systems.spec import parse_spec

pytestmark = pytest.mark.usefixtures("no_report")
QUICK = {"limit": 4, "timed": 0, "orders": 1}


def test_several_suites_make_one_table(jeva_command, systems, topics_file, tmp_path):
    flags = "--data", topics_file, "--baseline", "lm:reader", "--limit", 5, "--out", tmp_path
    assert jeva_command("eval", "scale", "typed", "scale", *flags).status == 0
    results = read_results(tmp_path / "results.json")
    assert [experiment.name for experiment in results.experiments] == ["scale/nested", "typed/as-given"]
    assert "scale/nested, 8 options: accuracy" in (tmp_path / "table.md").read_text()


def test_sources_go_beside_suites_and_a_file_does_not(systems, topics_file, tmp_path):
    settings = {"baselines": "lm:label-follower", "out": tmp_path, **QUICK}
    results = evaluate(["support", "labels"], only=["support"], **settings)
    assert [experiment.name for experiment in results.experiments] == ["support", "labels/support"]
    with pytest.raises(JevaError, match="evaluated alone"):
        evaluate(["order", topics_file], **settings)
    with pytest.raises(JevaError, match=r"not a suite, a source or a file.*'scale'"):
        evaluate(["order", "scael"], **settings)
    (tmp_path / "order.yaml").write_text("{version: 1, parts: {a: {kind: answers, source: support}}}")
    with pytest.raises(JevaError, match="Two suites are named order"):
        evaluate(["order", tmp_path / "order.yaml"], **settings)


@pytest.fixture
def names(jeva_command, systems, topics_file, tmp_path):
    def names(flags):
        outcome = jeva_command("eval", topics_file, *flags.split(), "--limit", 2, "--out", tmp_path / "out")
        if outcome.status:
            return outcome.err
        return {one.spec: one.name for one in read_results(tmp_path / "out/results.json").systems}

    return names


def test_a_name_belongs_to_the_system_before_it(names):
    assert names("--baseline lm:reader --name theirs --model state-blind --model reader --name ours") == {
        "jeva:state-blind": "jeva:state-blind",
        "jeva:reader": "ours",
        "lm:reader": "theirs",
    }
    assert names("--rescore --model reader --name best") == {"jeva:reader": "best"}
    assert "just after its" in names("--model reader --model state-blind --name a --name b")
    assert "a name of its own" in names("--model reader --name a --model state-blind --name a")


def test_a_rescore_keeps_apart_systems_that_two_commands_gave_one_name(names):
    names("--model reader --name ours")
    names("--model state-blind --name ours")
    assert sorted(names("--rescore").values()) == ["jeva:reader", "jeva:state-blind"]


def test_the_latex_table_has_a_papers_headers(systems, topics_file, tmp_path):
    parts = {
        "50% & $_x": {"kind": "order", "options": [2, 4], "timed": 0},
        "b": {"kind": "scale", "options": [4]},
    }
    (tmp_path / "mine.yaml").write_text(json.dumps({"version": 1, "parts": parts}))
    evaluate(tmp_path / "mine.yaml", data=topics_file, baselines="lm:reader", out=tmp_path, limit=2)
    begin, _, *header = (tmp_path / "table.tex").read_text().splitlines()[:5]
    accuracy, flips = r"Accuracy (\%) $\uparrow$", r"Flip rate (\%) $\downarrow$"
    assert begin == r"\begin{tabular}{lrrrrr}"
    assert [line.removesuffix(r" \\").split(" & ")[1:] for line in header] == [
        [r"\multicolumn{4}{c}{50\% \& \$\_x}", r"\multicolumn{1}{c}{b}"],
        [
            rf"\multicolumn{{{width}}}{{c}}{{{name}}}"
            for width, name in [(2, accuracy), (2, flips), (1, accuracy)]
        ],
        [rf"\multicolumn{{1}}{{c}}{{{count} options}}" for count in (2, 4, 2, 4, 4)],
    ]


@pytest.fixture(scope="module")
def looking_twice(tmp_path_factory):
    overrides = {"train.max_steps": 6, "checkpoint.every_steps": 3, "optimizer.encoder_rate": 2e-2}
    overrides |= {"model.second_look": 2, "validation.calibrate": False}
    return jeva.train("tiny-qwen35", overrides, out=tmp_path_factory.mktemp("twice") / "run")


def test_runs_are_labelled_by_the_settings_that_differ(tiny_run, looking_twice, tmp_path, capsys):
    results = evaluate("support", model=[tiny_run, looking_twice], names=["", "ours"], out=tmp_path, **QUICK)
    label = "(optimizer.encoder_rate=0.01, validation.calibrate=true)"
    assert results.titles == {
        f"jeva:{tiny_run}": f"jeva:{tiny_run} {label}",
        "ours": "ours",
        "ours, first pass": "ours, first pass",
    }
    assert results.systems[1].differences["model.second_look"] == "2"
    assert "encoder_rate=0.01" in capsys.readouterr().out and label in render_report(results)
    assert label.replace("_", r"\_") in (tmp_path / "table.tex").read_text()
    assert evaluate("support", rescore=True, out=tmp_path, **QUICK).titles == results.titles


def test_a_model_with_a_second_look_is_graded_in_both_forms(looking_twice, tmp_path):
    results = evaluate("support", model=looking_twice, out=tmp_path, **QUICK)
    whole, first = results.systems
    assert first.spec == first.title == f"first-pass:{whole.spec}" and first.fingerprint != whole.fingerprint
    briers = results.experiments[0].figures["choice"]["brier"]
    assert briers[whole.name].value != briers[first.name].value
    again = evaluate("support", model=looking_twice, rescore=True, out=tmp_path, **QUICK)
    assert again.experiments == results.experiments
    named = evaluate("support", model=looking_twice, baselines=first.spec, out=tmp_path, **QUICK)
    assert named.experiments == results.experiments


def test_only_an_export_has_a_first_pass():
    spec = parse_spec("cyclic:first-pass:jeva:a:b")
    assert (spec.wrappers, spec.is_first_pass, spec.location) == (("cyclic",), True, "a:b")
    with pytest.raises(JevaError, match="only an export has a first pass"):
        parse_spec("first-pass:lm:ID")
