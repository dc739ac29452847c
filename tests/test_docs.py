"""The manual's examples, run with tiny models in place of trained ones."""

import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from typer.main import get_command

import jeva
from jeva.cli.main import build_app
from jeva.serving.requests import Limits
from jeva.serving.server import build_server, listen
from jeva.training.api import train
from jeva.training.setup.recipe import load_recipe

TINY = {"model.encoder": "random:qwen3.5-tiny", "train.max_steps": 1, "validation.rows": 20}
ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("$RANKS", "2")
    lines = [line for line in script.splitlines() if line[:1].isalpha() and not line.startswith("curl")]
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def workplace(tiny_run, tiny_export, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_run, "checkpoints/demo/run")
    shutil.copytree(tiny_export, "checkpoints/demo/model")


@pytest.fixture
def port(tiny_export):
    server = build_server(jeva.Jeva.from_pretrained(tiny_export), None, Limits())
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != "own-data.md"])
def test_the_python_examples_run(page, workplace, request, capsys):
    shutil.copytree("checkpoints/demo/model", "my-model")
    for code in blocks(page, "python"):
        if "load_source(" in code:
            request.getfixturevalue("data_dir")
        if ":8000" in code:
            code = code.replace(":8000", f":{request.getfixturevalue('port')}")
        capsys.readouterr()
        exec(code, {})
        assert capsys.readouterr().out or "print(" not in code


@pytest.mark.parametrize("page", ["tutorial-spreadsheet.md", "own-data.md", "inference.md"])
def test_the_walk_throughs_run(page, workplace, jeva_command, monkeypatch):
    printed = ""
    for words in commands(page):
        if words[0] == "python":
            subprocess.run([sys.executable, ROOT / words[1], *words[2:]], check=True)
            continue
        if "jeva" not in words or "serve" in words:
            continue
        if words[0] == "echo":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(words[1].encode())))
        arguments = words[words.index("jeva") + 1 :]
        if arguments[0] == "train":
            arguments += [f"{key}={value}" for key, value in TINY.items()]
        if "audit" in arguments:
            arguments += ["--encoder", TINY["model.encoder"]]
        outcome = jeva_command(*arguments)
        assert outcome.status == 0, outcome.err
        printed += outcome.out
    assert '"answers"' in printed
    if page == "own-data.md":  # its Python goes on from these files
        monkeypatch.setattr(
            jeva, "train", lambda rows, keys, out: train(rows, keys | TINY, out=out), raising=False
        )
        for code in blocks(page, "python"):
            exec(code, {})


def test_every_command_in_the_manual_is_understood():
    lines = [
        words[words.index("jeva") + 1 :] for page in PAGES for words in commands(page) if "jeva" in words
    ]
    assert len(lines) > 20
    for words in lines:
        command, words = get_command(build_app()), words[: (*words, "|").index("|")]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "recipe.yaml").write_text(blocks("training.md", "yaml")[0])
    assert load_recipe(tmp_path / "recipe.yaml").stages[1].replay == 0.3


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_key_reference_is_what_the_code_generates():
    generated = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert PAGES["reference.md"].read_text() == generated, "Run: python docs/make_reference.py"
