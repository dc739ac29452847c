"""The dry run and the rehearsal find what a real run would meet, and foretell its size."""

import json
import re
import signal
from pathlib import Path

import pytest
import torch
import yaml
from rank_processes import require_earlier_shards_freed, run_on
from run_logs import lines

import jeva
from jeva.training.costs import GPUS, Footprint
from jeva.training.planning import rehearsal
from jeva.training.planning.dry_run import _stand_in
from jeva.training.recipe import load_recipe
from jeva.training.setup.building import empty_network
from jeva.training.setup.preparation import prepare
from jeva.training.step import StepModule

QUESTION = {"type": "choice", "instructions": "Which?", "criteria": dict.fromkeys("abcdefgh")}
BOTH = pytest.mark.parametrize("flag", ["--dry-run", "--rehearse"])


def write_rows(name, states):
    rows = (
        {"state": state, "questions": {"q": QUESTION}, "gold": {"q": {"label": "abcdefgh"[index % 8]}}}
        for index, state in enumerate(states)
    )
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Two stages, of which only the last reads `late.yaml`."""
    monkeypatch.chdir(tmp_path)
    write_rows("train.jsonl", [f"Row {index} {'x' * (index % 40)}" for index in range(200)])
    write_rows("validation.jsonl", [f"Other {index}" for index in range(8)])
    splits = {split: f"{split}.jsonl" for split in ("train", "validation")}
    Path("late.yaml").write_text(yaml.safe_dump({"path": ".", "converter": "records", "splits": splits}))
    stages = [
        {"name": "first", "sources": {"negation": 1}, "steps": 30},
        {"name": "last", "sources": {"late.yaml": 1}, "steps": 50, "options": [2, 4], "mined_options": 1},
    ]
    settings = {"train": {"batch_size": 4}, "validation": {"rows": 4}}
    Path("recipe.yaml").write_text(yaml.safe_dump({"extends": "tiny-qwen35", "stages": stages, **settings}))
    return tmp_path


def with_long_row(characters):
    write_rows("train.jsonl", ["y" * characters if index == 150 else f"Row {index}" for index in range(200)])


def with_corrupt_source():
    Path("train.parquet").write_bytes(b"PAR1 and then nothing that Parquet knows")
    Path("late.yaml").write_text(Path("late.yaml").read_text().replace("train.jsonl", "train.parquet"))


def with_unwritable_folder():
    """Permissions would not stop root."""
    Path("run").write_text("A file, where the folder should be.")


@BOTH
@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda: with_long_row(3000), "limit is 1,024|limit of 1,024"),
        (with_corrupt_source, "train.parquet"),
        (with_unwritable_folder, "Cannot write to run"),
    ],
    ids=["over-long row", "corrupt source", "unwritable folder"],
)
def test_a_fault_planted_in_the_last_stage_is_caught(project, jeva_command, flag, plant, message):
    plant()
    before = set(project.iterdir())
    outcome = jeva_command("train", "recipe.yaml", flag, "--out", "run")
    assert outcome.status == 2 and re.search(message, outcome.err), outcome.err
    assert set(project.iterdir()) == before


def test_the_rehearsal_meets_the_one_row_that_is_allowed_but_too_long_for_the_device(
    project, jeva_command, monkeypatch
):
    with_long_row(900)
    encode = StepModule._encode

    def small_device(self, shard):
        if self.training and max(map(len, shard.texts)) > 900:
            raise torch.OutOfMemoryError
        return encode(self, shard)

    monkeypatch.setattr(StepModule, "_encode", small_device)
    outcome = jeva_command("train", "recipe.yaml", "--rehearse", "--out", "run")
    assert outcome.status == 2 and "ran out of memory" in outcome.err
    assert not list(project.glob(".rehearsal*"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_rehearsal_mines_resumes_and_exports_and_leaves_nothing(project, ranks):
    if ranks > 1:
        pytest.importorskip("deepspeed")
    before = {*project.iterdir(), project / "run.log"}
    ended = run_on(ranks, ["train", "recipe.yaml", "--rehearse", "--out", "run"], project / "run")
    assert ended.statuses == [0] * ranks, ended.errors
    assert all(word in ended.errors for word in ("mined wrong options", "Resuming", "Exported"))
    assert set(project.iterdir()) == before


def test_the_dry_runs_tokens_are_within_a_tenth_of_the_real_runs(project, jeva_command):
    outcome = jeva_command("train", "recipe.yaml", "--dry-run", "--out", "run")
    steps = [line for line in lines(jeva.train("recipe.yaml", out="run")) if "tokens" in line]
    for stage in ("first", "last"):
        [foretold] = re.findall(rf"^{stage} +([\d,]+) +\d+%", outcome.out, re.MULTILINE)
        real = sum(line["tokens"] for line in steps if line["stage"] == stage)
        assert int(foretold.replace(",", "")) == pytest.approx(real, rel=0.1)
    assert outcome.status == 0
    assert all(line["utilisation"] > 0 and line["peak_memory_gib"] > 0.1 for line in steps)


def test_the_4b_dry_run_fails_without_its_data_and_still_counts_the_true_sizes(
    jeva_command, monkeypatch, tmp_path
):
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    outcome = jeva_command("train", "jeva-4b", "--dry-run", "--nproc", 8, "--gpu", "h100")
    assert outcome.status == 2 and "source mnli" in outcome.err and "will not fit" not in outcome.err
    for expected in ("4,205,751,296", "129,859,584", "15,343,878", "retrieval", "total"):
        assert expected in outcome.out
    assert "13,370,118" in jeva_command("train", "jeva-4b", "model.start=paper", "--dry-run").out

    outcome = jeva_command("train", "jeva-4b", "--dry-run", "--gpu", "h100", "train.checkpoint_layers=false")
    assert re.search("will not fit.*Set train.checkpoint_layers=true", outcome.err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stages.first.sources.bankng=1"], "banking77"),
        (["--gpu", "h10"], "Did you mean 'h100'"),
        (["stages.last.by_source.lat={mined_options: 0}"], "Did you mean 'late'"),
        (["--rehearse"], "--dry-run or --rehearse"),
    ],
)
def test_a_slip_fails_the_dry_run(project, jeva_command, words, message):
    outcome = jeva_command("train", "recipe.yaml", "--dry-run", *words)
    assert outcome.status == 2 and message in outcome.err


def test_a_larger_gpu_keeps_more_chunks_and_the_step_still_fits():
    recipe = load_recipe("jeva-4b", {"model.encoder": "random:qwen3.5-4b"})
    network = empty_network(_stand_in(recipe, []), recipe.train, torch.device("cuda"))
    footprint = Footprint(network, recipe, torch.bfloat16, 8, {"zero_optimization": {"stage": 2}})
    kept = {name: footprint.kept_chunks(GPUS[name]) for name in ("l40s", "h100", "h200")}
    assert 0 < kept["l40s"] < kept["h100"] < kept["h200"]
    assert all(
        0.6 < sum(footprint.full_step(count).values()) / GPUS[name].memory < 0.8
        for name, count in kept.items()
    )


def test_a_source_may_have_its_own_number_of_options_also_when_replayed(project):
    stages = [
        {
            "name": "a",
            "sources": {"late.yaml": 1, "support": 1},
            "steps": 3,
            "options": [6, 6],
            "none_rate": 0,
        },
        {"name": "b", "sources": {"negation": 1}, "steps": 3, "replay": 0.8},
    ]
    overrides = {
        "stages": stages,
        "stages.a.by_source": {"late": {"options": [3, 3]}},
        "train.batch_size": 32,
    }
    plan = prepare(load_recipe("recipe.yaml", overrides)).plan
    for steps in ([1, 2, 3], [4, 5, 6]):
        rows = [row for step in steps for row in plan.rows(step, {})]
        assert {len(row.slots) for row in rows if "late" in row.source} == {3}
        assert max(len(row.slots) for row in rows if row.source == "support") == 6


def test_data_check_takes_a_source_or_a_recipe(project, jeva_command):
    [source] = json.loads(jeva_command("data", "check", "late.yaml", "--json").out)
    assert {name: split["records"] for name, split in source["splits"].items()} == {
        "train": 200,
        "validation": 8,
    }
    outcome = jeva_command("data", "check", "recipe.yaml")
    assert outcome.status == 0 and "negation" in outcome.out and "late" in outcome.out
    with_corrupt_source()
    outcome = jeva_command("data", "check", "recipe.yaml")
    assert outcome.status == 2 and "train.parquet" in outcome.err and "negation" in outcome.out


def test_data_check_suggests_a_misspelt_source(project, jeva_command):
    assert "Did you mean 'banking77'" in jeva_command("data", "check", "bankin77").err


def test_a_frozen_encoder_with_room_for_any_chunks_is_planned_and_the_folder_is_untouched(
    project, jeva_command
):
    Path("mine").mkdir()
    words = ["model.tuning=frozen", "train.kept_chunks=auto", "--out", "mine"]
    outcome = jeva_command("train", "recipe.yaml", "--dry-run", "--gpu", "h100", *words)
    assert outcome.status == 0 and "1024 kept chunks" in outcome.out
    assert not list(Path("mine").iterdir())


@pytest.mark.parametrize(
    ("setting", "packs"), [("seed=0", True), ("train.precision=float32", False), ("model.tuning=full", False)]
)
def test_the_dry_run_packs_only_where_a_run_could(project, jeva_command, monkeypatch, setting, packs):
    monkeypatch.setattr("jeva.model.kernels.installed", lambda _: "9.0")
    outcome = jeva_command(
        "train", "recipe.yaml", "--dry-run", "--gpu", "h100", "train.precision=auto", setting
    )
    [padding] = re.findall(r"(?m)^last +[\d,]+ +(\d+)%", outcome.out)
    assert (padding == "0") == packs


def test_a_rehearsal_that_is_stopped_while_exporting_leaves_nothing(project, jeva_command, monkeypatch):
    monkeypatch.setattr(rehearsal, "export", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert jeva_command("train", "recipe.yaml", "--rehearse", "--out", "run").status == 143
    assert not list(project.glob(".rehearsal*"))


def test_a_rehearsal_on_zero_3_frees_its_first_model(project):
    pytest.importorskip("deepspeed")
    words = ["train", "recipe.yaml", "--rehearse", "parallel.zero_stage=3", "train.checkpoint_layers=true"]
    ended = run_on(1, words, project / "run", require_earlier_shards_freed)
    assert ended.statuses == [0], ended.errors


def test_the_4b_recipe_has_gpu_hours_on_a_machine_with_no_data(jeva_command, tmp_path, monkeypatch):
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    outcome = jeva_command("train", "jeva-4b", "--dry-run", "--nproc", 8, "--out", tmp_path / "run")
    hours = re.search(r"(?s)ESTIMATE.*GPU-hours.*?total +\S+ +([\d.]+)", outcome.out)
    assert outcome.status == 2 and 3 < float(hours[1]) < 30


def test_stored_lengths_come_near_the_tokens_of_real_steps(data_dir):
    """A token is a byte for this model, and about four for the tokenizer that counted the lengths."""
    from jeva.training.planning.stored_lengths import OPTION_TEMPLATE, STATE_TEMPLATE, estimate_stages
    from jeva.training.recipe import load_recipe
    from jeva.training.setup.preparation import prepare

    stage = {"name": "one", "sources": {"clinc150": 1, "commonsense-qa": 1}, "steps": 4, "options": [2, 16]}
    templates = {"state": "{state} {question}", "option": "{option}"}
    setup = prepare(
        load_recipe("tiny-qwen35", {"stages": [stage], "train.batch_size": 64, "model.templates": templates})
    )
    rows = setup.plan.rows(1, {})
    options = {row.option_set.texts[slot] for row in rows for slot in row.slots}
    tokens = sum(len(str(row.state)) / 4 + STATE_TEMPLATE for row in rows)
    tokens += sum(len(str(text)) / 4 + OPTION_TEMPLATE for text in options)
    [sample] = estimate_stages(setup.plan.schedule.spans, setup.recipe, 1)
    assert sample.tokens / 4 == pytest.approx(tokens, rel=0.2)
