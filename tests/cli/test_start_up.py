"""What a command imports decides how soon it starts."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from jeva.model.config import DEFAULT_ENCODER

FIXTURES = Path(__file__).parents[1] / "fixtures"
# One process runs the commands in turn, so each is allowed what those before it were.
PROGRAM = """
import contextlib, json, sys
from jeva.cli.main import main
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(sys.stderr):
        try:
            main(command.split())
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, sorted({name.partition(".")[0] for name in sys.modules})]))
"""
MODELS = {"torch", "transformers", "peft", "onnxruntime"}
SLOW = MODELS | {"sklearn", "pandas", "datasets", "pyarrow", "matplotlib"}
UNWANTED = {
    "--help": SLOW | {"numpy", "scipy"},
    "train --help": SLOW | {"numpy", "scipy"},
    "recipes": SLOW | {"numpy", "scipy"},
    "data check rows.csv": SLOW,
    "data check quickstart": SLOW,
    "data fetch support": MODELS,
    "eval held-out.csv --rescore --limit 3 --out saved": MODELS,
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start-up")
    (folder / "rows.csv").write_text("text,label\nmy card,a\nmy bill,b\nmy new card,a\nmy old bill,b\n")
    shutil.copytree(FIXTURES / "51b49d7/results", folder / "saved")
    shutil.copy(FIXTURES / "51b49d7/held-out.csv", folder)
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "a": 1, "my": 2}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    (copy := folder / "models" / DEFAULT_ENCODER).mkdir(parents=True)
    tokenizer.save(str(copy / "tokenizer.json"))
    environment = os.environ | {"JEVA_DATA_DIR": str(folder)}
    command = [sys.executable, "-c", PROGRAM, *UNWANTED]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return dict(zip(UNWANTED, map(json.loads, done.stdout.splitlines()), strict=True)), done.stderr


@pytest.mark.parametrize("command", UNWANTED)
def test_a_command_imports_only_what_it_needs(ran, command):
    status, imported = ran[0][command]
    assert not status, ran[1]
    assert UNWANTED[command].isdisjoint(imported), UNWANTED[command].intersection(imported)


def test_the_check_did_load_a_tokenizer(ran):
    assert "tokens" in ran[1].lower() and "no tokenizer could be loaded" not in ran[1]
