"""The manual's examples, run with tiny models in place of trained ones."""

import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
import uvicorn
from toy_router import save_encoder
from typer.main import get_command

import jeva
from jeva.cli.main import build_app
from jeva.data.synthetic.phrases import read_phrases
from jeva.serving.requests import Limits
from jeva.serving.server import address_of, build_server, listen
from jeva.training.api import train
from jeva.training.recipe import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
DECIMAL = r"\d+\.\d+(?:e-\d+)?"
TEAM = "(billing|delivery|None)"
IN_STEPS = ("own-data.md", "tutorial-router.md")  # whose Python needs the files that their commands make
# What each page's Python prints, as far as that holds for any weights.
PRINTS = {
    "README.md": rf"{TEAM}\n",
    "evaluation.md": rf"(?s).*accuracy.*\n{DECIMAL}\n",
    "inference.md": rf"{TEAM} {DECIMAL} {DECIMAL}\n\[\('{TEAM}', {DECIMAL}\)\]\n"
    rf"\[.*\] \{{'billing': {DECIMAL}, 'delivery': {DECIMAL}\}}\n\[\('Room \d+', {DECIMAL}\)\]\n",
    "own-data.md": r"(?s).*\brouted\b.*\n(billing|gifts)\n",
    "serving.md": r"(billing|outages)\n",
    "sources.md": "",
    "tools.md": rf"ask_user 4\n\w+ \{{'\w+': {DECIMAL}, '\w+': {DECIMAL}\}}\n",
    "training.md": "",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def commands(page):
    return commands_in("".join(blocks(page, "sh")))


def commands_in(script):
    script = script.replace("\\\n", " ").replace("$RANKS", "2")
    lines = [line for line in script.splitlines() if line[:1].isalpha() and not line.startswith("curl")]
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def steps(page):
    """Each block of commands, with the output that the page shows for it."""
    for part in re.split(r"(?m)^(?=```sh$|## )", PAGES[page].read_text()):
        if script := re.match(r"(?ms)```sh\n(.*?)^```", part):
            yield commands_in(script[1]), "".join(re.findall(r"(?ms)^```text\n(.*?)^```", part))


def run_example(code):
    """A comment that gives a value must be true, whether it is `a == b` or `label 0.54, label 0.32`."""
    exec(code, names := {})
    for claim in re.findall(r"(?m)  # (\w+ == .*)", code):
        assert eval(claim, names), claim
    for value, comment in re.findall(rf"(?m)^(\S+)  # (\w+ {DECIMAL}.*)", code):
        said = {label: float(share) for label, share in re.findall(rf"(\w+) ({DECIMAL})", comment)}
        assert eval(value, names) == pytest.approx(said, abs=0.005)


def assert_shown(shown, printed):
    """Words and counts must agree. Figures with a decimal point depend on the weights."""
    if shown.startswith("{"):  # wrapped and shortened
        keys = iter(re.findall(r'"(\w+)":', printed))
        assert all(key in keys for key in re.findall(r'"(\w+)":', shown)), printed
        return
    expected, found = (
        [re.sub(DECIMAL, "#", line).split() for line in text.splitlines()] for text in (shown, printed)
    )
    assert not [" ".join(line) for line in expected if line not in [*found, [], ["..."]]], printed


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """One step, on an encoder that has the words of the example's tickets."""
    words = re.findall(r"[a-z]+|[^\w\s]", json.dumps(read_phrases("support")).lower())
    encoder = save_encoder(tmp_path_factory.mktemp("tickets") / "bert", words)
    return {"model.encoder": str(encoder), "train.max_steps": 1}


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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in IN_STEPS])
def test_the_python_examples_run(page, workplace, request, capsys):
    shutil.copytree("checkpoints/demo/model", "my-model")
    if page == "tools.md":
        names = ["ask_user", "list_events", "create_event", "open_issue"]
        Path("tools.json").write_text(json.dumps([{"name": name, "inputSchema": {}} for name in names]))
        jeva.init("tools.json", "router", encoder=request.getfixturevalue("encoder"))
    printed = ""
    for code in blocks(page, "python"):
        if "load_source(" in code:
            request.getfixturevalue("data_dir")
        if ":8000" in code:
            code = code.replace(":8000", f":{request.getfixturevalue('port')}")
        capsys.readouterr()
        run_example(code)
        printed += capsys.readouterr().out
    assert re.fullmatch(PRINTS[page], printed), printed


@pytest.mark.parametrize("page", ["tutorial-spreadsheet.md", "own-data.md", "inference.md"])
def test_the_walk_throughs_print_what_they_show(page, workplace, tiny, jeva_command, monkeypatch, capsys):
    def run(words):
        if words[0] == "python":
            monkeypatch.setattr(sys, "argv", words[1:])
            runpy.run_path(str(ROOT / words[1]), run_name="__main__")
        if "jeva" not in words or "serve" in words:
            return ""
        if words[0] == "echo":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(words[1].encode())))
        arguments = words[words.index("jeva") + 1 :]
        if arguments[0] == "train":
            arguments += [f"{key}={value}" for key, value in tiny.items()]
        if "audit" in arguments:
            arguments += ["--encoder", tiny["model.encoder"]]
        outcome = jeva_command(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.err + outcome.out

    everything = ""
    for lines, shown in steps(page):
        if printed := "".join(map(run, lines)):
            assert_shown(shown, printed)
        everything += printed
    assert '"answers"' in everything
    if page == "own-data.md":  # its Python goes on from these files
        monkeypatch.setattr(
            jeva, "train", lambda rows, keys, out: train(rows, keys | tiny, out=out), raising=False
        )
        for code in blocks(page, "python"):
            run_example(code)
        assert re.fullmatch(PRINTS[page], capsys.readouterr().out)


def test_the_routers_tutorial_runs(tiny, tmp_path, jeva_command, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FASTMCP_TELEMETRY_MODE", "off")
    monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
    monkeypatch.setenv("no_proxy", "*")
    Path("scripts").symlink_to(ROOT / "scripts")
    more = {"init": ["--encoder", tiny["model.encoder"]], "train": ["train.max_steps=1"]}
    run_server, addresses, printed = uvicorn.Server.run, [], ""

    def run_beside(server, listeners):
        addresses.append(address_of(listener := listeners[0].dup()))
        (thread := threading.Thread(target=run_server, args=(server, [listener]))).start()
        request.addfinalizer(thread.join)
        request.addfinalizer(lambda: setattr(server, "should_exit", True))

    monkeypatch.setattr(uvicorn.Server, "run", run_beside)
    more["serve"] = ["--port", 0]
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGES["tutorial-router.md"].read_text()):
        if language == "text":
            assert_shown(code, printed)
        elif language == "python":
            run_example(code.replace("http://127.0.0.1:8000", *addresses))
        elif code.startswith("curl"):
            printed = httpx.post(f"{addresses[0]}/v1/systemone", content=shlex.split(code)[-1]).text
        else:
            printed = ""
            for line in code.splitlines():
                if (words := shlex.split(line))[0] == "jeva":
                    verb = "" if words[1] == "init" and "--from" in words else words[1]
                    outcome = jeva_command(*words[1:], *more.get(verb, ()))
                    assert outcome.status == 0, outcome.err
                    printed += outcome.err + outcome.out
                elif words[0] in ("python", "fastmcp", "ln"):
                    subprocess.run(line, shell=True, check=True)
    assert re.fullmatch(r"\[.*\]\n(track_parcel|check_sku)\n", capsys.readouterr().out)


@pytest.mark.parametrize("code", ["a = 1  # a == 2", "a = {'b': 0.5}\na  # b 0.52, in any order"])
def test_a_wrong_comment_is_noticed(code):
    with pytest.raises(AssertionError):
        run_example(code)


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
