import csv
import re

import pytest
from markdown_it import MarkdownIt

from jeva import JevaError, evaluate
from jeva.evaluation.report.page import plots
from jeva.evaluation.report.summary import Column, columns, render_tables
from jeva.evaluation.scoring.results import MetricResult
from jeva.systems.base import Unsupported

pytestmark = pytest.mark.usefixtures("no_report")


def unpadded(path):
    return re.sub(" +", " ", path.read_text())


@pytest.fixture
def compare(systems, topics_file, tmp_path):
    def compare(suite="order", part="as-given", **settings):
        baselines = ["lm:reader", "lm:first-option"]
        return evaluate(suite, data=topics_file, only=[part], out=tmp_path, baselines=baselines, **settings)

    return compare


def test_the_best_is_the_most_accurate_and_the_least_flipped(compare, tmp_path):
    figures = compare(timed=0).experiments[0].figures[""]
    header, _, reader, biased = unpadded(tmp_path / "table.md").splitlines()
    assert header == r"| System | as-given: accuracy % | as-given: flip\_rate % |"
    assert reader == "| lm:reader | **100.0** [91.2, 100.0] | **0.0** [0.0, 8.8] |" and "*" not in biased
    assert r"lm:reader & \textbf{100.0} [91.2, 100.0] & \textbf{0.0}" in unpadded(tmp_path / "table.tex")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [float(row["value"]) for row in rows] == [
        figures[row["figure"]][row["system"]].value for row in rows
    ]
    assert [row["best"] for row in rows] == ["True", "True", "False", "False"]


def test_names_stay_text_in_every_format(compare, tmp_path):
    name = "=1+1 | *a_b* <i> 5% & \\input{x}"
    compare(names=[name, "[b]\nc"])
    page = MarkdownIt().enable("table").render(unpadded(tmp_path / "table.md"))
    assert ">=1+1 | *a_b* &lt;i&gt; 5% &amp; \\input{x}</td>" in page and ">[b] c</td>" in page
    latex = unpadded(tmp_path / "table.tex")
    assert r"{*}a\_b{*} \textless{}i\textgreater{} 5\% \& \textbackslash{}input\{x\}" in latex
    assert "\n {[}b] c & " in latex
    assert next(csv.DictReader((tmp_path / "table.csv").open()))["system"] == f"'{name}"


@pytest.mark.parametrize(
    ("suite", "part", "titles"),
    [
        ("open-set", "random", [f"random, {count} options: none_auroc %" for count in (2, 5)]),
        ("labels", "conditions", ["conditions, aligned: accuracy %", "conditions, misleading: changed %"]),
        ("scale", "nested", ["nested, 8 options: accuracy %"]),
    ],
)
def test_each_kind_of_part_brings_its_own_columns(compare, suite, part, titles):
    assert [column.title for column in columns(compare(suite, part))] == titles


def test_a_figure_with_unanswered_requests_is_marked_and_never_the_best(compare, systems, scripted, tmp_path):
    def only_apples(state, question):
        if "apples" not in state:
            raise Unsupported("too long")
        return systems["reader"].rule(state, question)

    systems["first-option"] = scripted(only_apples)
    compare(timed=0)
    table = unpadded(tmp_path / "table.md")
    assert "| lm:first-option | 12.5† " in table and "| 0.0† " in table and "**" not in table
    assert "† Some requests went unanswered" in table and r"12.5\dag{}" in unpadded(tmp_path / "table.tex")


def test_the_last_model_is_gated_and_a_rescore_keeps_the_order(jeva_command, systems, topics_file, tmp_path):
    def status(*models):
        flags = (word for model in models for word in ("--model", model))
        return jeva_command(
            "eval", topics_file, *flags, "--require", "accuracy>0.9", "--out", tmp_path
        ).status

    assert [status("reader", "reader"), status("reader", "state-blind"), status("state-blind", "reader")] == [
        0,
        1,
        0,
    ]
    rescored = evaluate(topics_file, out=tmp_path, rescore=True)
    assert [system.name for system in rescored.systems] == ["jeva:state-blind", "jeva:reader"]


def test_a_system_at_chance_is_pointed_out(compare, capsys):
    results = compare()
    assert [work.at_chance for work in results.experiments[0].systems.values()] == [False, True]
    assert "lm:first-option is no better than chance" in capsys.readouterr().out
    assert "Accuracy against latency" in [
        plot.title for plot in plots(results.experiments[0], results.systems)
    ]


def test_every_model_that_is_named_is_graded(jeva_command, systems, topics_file, tmp_path):
    flags = "--model", "reader", "--model", "state-blind", "--limit", 5, "--out", tmp_path
    outcome = jeva_command("eval", topics_file, *flags)
    assert "jeva:reader" in outcome.out and "jeva:state-blind" in outcome.out and "5 questions" in outcome.out


def test_each_kept_checkpoint_of_a_run_is_graded_and_plotted(tiny_run, tiny_export, tmp_path):
    settings = {"out": tmp_path, "checkpoints": True, "limit": 3, "timed": 0, "orders": 1}
    results = evaluate("support", model=tiny_run, names=["run"], **settings)
    assert [system.name for system in results.systems] == ["run, step 6", "run, step 3"]
    assert len({system.fingerprint for system in results.systems}) == 2
    assert next(plots(results.experiments[0], results.systems)).title == "Accuracy against training step"
    with pytest.raises(JevaError, match="a run's folder"):
        evaluate("support", model=tiny_export, **settings)


def test_a_smaller_sample_is_stated_and_never_the_best_and_training_is_marked(tmp_path):
    results = {"a": (0.5, 300), "b": (0.6, 300), "slow": (0.9, 10)}
    by_system = {name: MetricResult(value=value, rows=rows) for name, (value, rows) in results.items()}
    for name, text in render_tables(
        {name: name for name in results}, [Column("part", "accuracy", by_system, (), trained=["b"])]
    ).items():
        (tmp_path / name).write_text(text)
    lines = unpadded(tmp_path / "table.md").splitlines()
    assert lines[2:5] == ["| a | 50.0 |", "| b | **60.0**‡ |", "| slow | 90.0 n=10 |"]
    assert lines[-1].startswith("‡ The system was trained")


def test_one_baseline_name_or_part_needs_no_list(systems, topics_file, tmp_path):
    results = evaluate(
        "order", data=topics_file, only="as-given", out=tmp_path, baselines="lm:reader", names="reader"
    )
    assert [(system.spec, system.name) for system in results.systems] == [("lm:reader", "reader")]
    assert [experiment.part for experiment in results.experiments] == ["as-given"]
