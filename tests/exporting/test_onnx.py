"""ONNX exports: against torch, in int8, and in an install that has no torch."""

import json
import os
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from tiny_encoders import tiny_run_of

import jeva
from jeva import Jeva, JevaError
from jeva.artifacts.opening import open_model
from jeva.data.synthetic.support import support_records
from jeva.decisions.templates import Text
from jeva.exporting import int8, onnx
from jeva.inference.model import load_runtime

ROOT = Path(__file__).parents[2]
LABELS = ["billing", "a late parcel", "login", "x", "returns and refunds, in any country", "privacy"]
QUESTIONS = {
    "team": {
        "type": "choice",
        "instructions": "Who?",
        "criteria": dict.fromkeys(LABELS),
        "examples": {"billing": ["Charged twice", "Wrong invoice"]},
        "allow_null": True,
    },
    "many": {"type": "choice", "criteria": {f"option {number}": None for number in range(600)}},
    "twins": {"type": "choice", "criteria": {"a": "the same", "b": "the same", "c": "another"}},
    "angry": {"type": "noul", "instructions": "Is the customer angry?"},
    "impact": {"type": "score", "criteria": ["Minor", "Serious", "Blocking"]},
}
STATES = ["a", "I was charged twice.", "Where is my parcel? " * 15]


def numbers(value):
    if isinstance(value, dict):
        return [number for key in sorted(value) for number in numbers(value[key])]
    return [value] if isinstance(value, float) else []


def answers(model, states=STATES):
    responses = model.predict({"state": state, "questions": QUESTIONS} for state in states)
    return np.array([numbers(response.model_dump()) for response in responses])


def vectors(folder):
    runtime = load_runtime(open_model(folder), "cpu", None)
    return np.array(
        runtime.states(runtime.tokenize([Text("", state, "") for state in STATES], "state")).tolist()
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A BERT's run, with its exports for torch and for ONNX."""
    folder = tmp_path_factory.mktemp("bert")
    jeva.export(tiny_run_of("bert", folder), folder / "torch")
    jeva.export(folder / "torch", folder / "float32", format="onnx")
    int8.quantize_export(shutil.copytree(folder / "float32", folder / "int8"), support_records("test", 2), {})
    return folder


@pytest.fixture(scope="module", params=["float32", "int8"])
def exported(project, request):
    return project / request.param


def test_float32_answers_as_torch_does(project):
    expected = answers(Jeva.from_pretrained(project / "torch"))
    assert np.abs(expected[0] - expected[1]).max() > 1e-4  # the state matters
    assert answers(Jeva.from_pretrained(project / "float32")) == pytest.approx(expected, abs=3e-6)
    assert vectors(project / "float32") == pytest.approx(vectors(project / "torch"), abs=1e-5)


def test_modernbert_is_exported_with_its_attention_window(tmp_path):
    run = tiny_run_of("modernbert", tmp_path)
    jeva.export(run, tmp_path / "model", format="onnx")
    assert vectors(tmp_path / "model") == pytest.approx(vectors(run), abs=1e-5)


def test_the_command_exports_a_decoder_without_a_gate_to_int8(jeva_command, tmp_path):
    run = tiny_run_of("llama", tmp_path, **{"model.pooling": "last", "model.head.gate": False})
    outcome = jeva_command("export", run, "--format", "onnx", "--int8", "--out", tmp_path / "model")
    assert outcome.status == 0, outcome.err
    assert Jeva.from_pretrained(tmp_path / "model").dtype == np.int8
    assert vectors(tmp_path / "model") == pytest.approx(vectors(run), abs=0.05)
    files = list((tmp_path / "model").rglob("*.*"))
    assert not [path for path in files if str(ROOT).encode() in path.read_bytes()]
    assert len({path.stat().st_mode for path in files}) == 1  # a container reads them as another user


@pytest.mark.parametrize("name", int8.QUANTIZERS)
def test_each_quantiser_shrinks_the_encoder_and_keeps_its_vectors(project, tmp_path, monkeypatch, name):
    monkeypatch.setattr(int8, "QUANTIZERS", {name: int8.QUANTIZERS[name]})
    int8.quantize_export(
        folder := shutil.copytree(project / "float32", tmp_path / "model"), support_records("test", 2), {}
    )
    before, after = (
        (model / "encoder/model.onnx.data").stat().st_size for model in (project / "float32", folder)
    )
    assert after < 0.6 * before
    assert 0 < np.abs(vectors(folder) - vectors(project / "torch")).max() < 0.05


def test_graphs_that_answer_differently_are_not_kept(project, tmp_path, monkeypatch):
    def write_other_weights(folder, network, metadata):
        shutil.copytree(project / "int8", folder, dirs_exist_ok=True)

    monkeypatch.setattr(onnx, "write_onnx_export", write_other_weights)
    with pytest.raises(JevaError, match="so it was not kept"):
        jeva.export(project / "torch", tmp_path / "model", format="onnx")
    assert not list(tmp_path.iterdir())


@given(order=st.permutations(LABELS))
def test_reordering_options_changes_no_bit(exported, order):
    def answer(labels):
        model.memory.clear()
        question = QUESTIONS["team"] | {"criteria": dict.fromkeys(labels)}
        return model.system_one(STATES[1], {"team": question}).answers["team"]

    model = Jeva.from_pretrained(exported)
    assert answer(order) == answer(LABELS)


def test_an_answer_does_not_depend_on_the_rest_of_its_batch(exported):
    model = Jeva.from_pretrained(exported)
    alone = np.concatenate([answers(model, [state]) for state in STATES])
    assert answers(model) == pytest.approx(alone, abs=1e-5)


def test_option_memory_serves_the_model_that_made_it_and_no_other(project, exported, tmp_path):
    maker, reader = Jeva.from_pretrained(exported), Jeva.from_pretrained(exported)
    maker.precompute(LABELS, path=tmp_path / "memory")
    reader.load_memory(tmp_path / "memory")
    assert (reader.rank("late", LABELS), reader.memory.misses) == (maker.rank("late", LABELS), 0)
    for other in {project / "torch", project / "float32", project / "int8"} - {exported}:
        with pytest.raises(JevaError, match="made by another model"):
            Jeva.from_pretrained(other).load_memory(tmp_path / "memory")


def test_calibrating_moves_the_threshold_as_it_does_for_torch(project, tmp_path):
    rows = tmp_path / "rows.jsonl"
    rows.write_text("\n".join(json.dumps(record.to_dict()) for record in support_records("test", 60)))
    for name in ("torch", "float32"):
        jeva.calibrate(project / name, rows, false_alarm=0.5, out=tmp_path / name)
    found, expected, before = (
        answers(Jeva.from_pretrained(folder))
        for folder in (tmp_path / "float32", tmp_path / "torch", project / "torch")
    )
    assert found == pytest.approx(expected, abs=1e-4)
    assert found != pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("export QWEN --format onnx", "encoder is a qwen3_5"),
        ("export torch --int8", "--int8 needs --format onnx"),
        ("export torch --format onx", "Did you mean 'onnx'"),
        ("export torch --format onnx --adapter-only", "Leave out --adapter-only"),
        ("export int8 --format onnx", "can only answer"),
        ("train --from int8 --data rows.csv", "can only answer"),
        ("predict int8 rows.csv --device cuda", "runs on the CPU"),
        ("predict int8 rows.csv --dtype float32", "cannot run in 'float32'"),
    ],
)
def test_what_cannot_be_done_is_explained(
    jeva_command, project, tiny_export, tmp_path, monkeypatch, command, reason
):
    monkeypatch.chdir(project)
    Path("rows.csv").write_text("text,label\n" + "".join(f"row {n},{'ab'[n % 2]}\n" for n in range(40)))
    arguments = [tiny_export if word == "QWEN" else word for word in command.split()]
    outcome = jeva_command(*arguments, "--out", tmp_path / "out.csv")
    assert outcome.status == 2 and reason in outcome.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize(
    "file",
    [
        "torch/encoder/model.safetensors",
        "torch/encoder/tokenizer.json",
        "torch/encoder/config.json",
        "torch/head.safetensors",
        "int8/encoder/model.onnx",
        "int8/encoder/model.onnx.data",
        "int8/encoder/tokenizer.json",
        "int8/head.onnx",
        "int8/option-features.onnx",
        "int8/jeva.json",
    ],
)
@pytest.mark.parametrize("kept", [0.5, 0])
def test_a_file_that_was_cut_short_is_named(project, tmp_path, file, kept):
    model = Path(file).parts[0]
    shutil.copytree(project / model, tmp_path / model)
    os.truncate(tmp_path / file, int(kept * (tmp_path / file).stat().st_size))
    with pytest.raises(JevaError, match=rf"{file}(?!\.)") as refused:
        Jeva.from_pretrained(tmp_path / model)
    assert "hub" not in str(refused.value)


@pytest.mark.parametrize("damage", ["missing", "zeroed", "another export's"])
def test_weights_that_are_not_the_exported_ones_are_refused(project, tmp_path, damage):
    weights = shutil.copytree(project / "int8", tmp_path / "model") / "encoder/model.onnx.data"
    if damage == "missing":
        weights.unlink()
    elif damage == "zeroed":
        weights.write_bytes(weights.read_bytes()[:-100] + bytes(100))
    else:
        shutil.copy(project / "float32/encoder/model.onnx.data", weights)
    with pytest.raises(JevaError, match=r"Cannot read \S+model\.onnx\.data: "):
        Jeva.from_pretrained(tmp_path / "model")


def test_importing_jeva_turns_telemetry_off_before_onnx_runtime_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = "import jeva, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["1", "False"]


def with_dependencies(lines):
    for requirement in map(Requirement, lines):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield (found := metadata.distribution(requirement.name))
            yield from with_dependencies(found.requires or ())


@pytest.fixture(scope="module")
def without_torch(tmp_path_factory):
    """The `jeva` command in an environment that has only what requirements-runtime.txt brings."""
    folder = tmp_path_factory.mktemp("runtime")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    lines = (ROOT / "requirements-runtime.txt").read_text().splitlines()
    needed = with_dependencies(line for line in lines if not line.startswith("#"))
    for entry in {found.locate_file(file.parts[0]) for found in needed for file in found.files}:
        if entry.name not in ("..", "__pycache__"):
            (packages / entry.name).symlink_to(entry)
    (packages / "jeva").symlink_to(ROOT / "jeva")
    assert not (packages / "torch").exists() and not (packages / "transformers").exists()
    return [folder / "bin/python", "-I", "-m", "jeva"]


def test_the_install_without_torch_predicts(without_torch, project, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"state": STATES[1], "questions": QUESTIONS}))
    command = [*without_torch, "predict", project / "int8", tmp_path / "in.jsonl"]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert numbers(found) == pytest.approx(answers(Jeva.from_pretrained(project / "int8"))[1], abs=1e-5)


def test_the_install_without_torch_serves(without_torch, project):
    command = [*without_torch, "serve", project / "int8", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
            request = {"state": STATES[1], "questions": QUESTIONS}
            found = httpx.post(f"{address}/v1/systemone", json=request, timeout=60, trust_env=False).json()
        finally:
            server.terminate()
    assert numbers(found) == pytest.approx(answers(Jeva.from_pretrained(project / "int8"))[1], abs=1e-5)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("serve torch --port 0", "is an export for torch"),
        ("serve int8/encoder --port 0", "has no jeva.json"),
        ("export run --out new", "needs torch"),
        ("calibrate int8 rows.csv --false-alarm 0.1 --out new", "needs scipy"),
    ],
)
def test_the_install_without_torch_says_what_it_lacks(without_torch, project, command, reason):
    done = subprocess.run([*without_torch, *command.split()], cwd=project, capture_output=True, text=True)
    assert done.returncode == 2 and reason in done.stderr and "Traceback" not in done.stderr


def test_evaluating_an_onnx_export_imports_neither_torch_nor_transformers(project, tmp_path):
    program = f"""
import sys, jeva
jeva.evaluate("support", model={str(project / "int8")!r}, out={str(tmp_path)!r}, limit=5)
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert list(tmp_path.glob("systems/*/predictions-*.jsonl"))
