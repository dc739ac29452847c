"""A program that was written against a release keeps working."""

import inspect
import logging
import pkgutil
import re
import shlex
from pathlib import Path

import pytest
import torch
import yaml
from typer.main import get_command

import jeva
from jeva.cli.main import build_app
from jeva.config import preset_folder
from jeva.serving.requests import Limits
from jeva.serving.server import build_server

ROOT = Path(__file__).parents[1]
MANUAL = yaml.safe_load((ROOT / "tests/fixtures/manual-51b49d7.yaml").read_text())

# Each parameter in its place. One that ends in = may be left out, and those after * are keywords.
SIGNATURES = {
    "jeva:init": "options out * start_from= encoder= overwrite= encoding=",
    "jeva:train": "recipe overrides= * out=",
    "jeva:export": "run out * checkpoint= dtype= adapter_only= overwrite= format= int8= data=",
    "jeva:calibrate": "model data * out false_alarm= overwrite= device= dtype= truncate=",
    "jeva:evaluate": "target * out model= baselines= data= checkpoints= rescore=",
    "jeva:label": "data * teacher out questions= budget= dry_run=",
    "jeva:runoff": "options pointwise listwise * alpha= k_min= max_candidates= floor=",
    "jeva:shortlist": "model state question listwise * max_candidates= floor=",
    "jeva:Jeva.from_pretrained": "path_or_hub_id * device= dtype= truncate= memory_bytes=",
    "jeva:Jeva.system_one": "self state questions=",
    "jeva:Jeva.predict": "self records * text_column=",
    "jeva:Jeva.select_tools": "self messages top_k= * keep= only=",
    "jeva:Jeva.rank": "self state options= * instructions= top_k=",
    "jeva:Jeva.encode_states": "self states * instructions=",
    "jeva:Jeva.encode_options": "self options=",
    "jeva:Jeva.precompute": "self options= * path=",
    "jeva:Jeva.load_memory": "self path",
    "jeva:Choice": "* criteria instructions= allow_null= examples=",
    "jeva:Noul": "* instructions= criteria=",
    "jeva:Score": "* criteria instructions=",
    "jeva:Tags": "* criteria instructions= threshold=",
    "jeva.data.sources:load_source": "name_or_path",
    "jeva.data.converters:LeftOut": "reason",
    "jeva.model.losses:decision_loss": "decision targets",
}


def command_of(words):
    """The command that the first words name, and the other words."""
    command = get_command(build_app())
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def upgrade_steps():
    return (ROOT / "CHANGELOG.md").read_text().partition("## From d8d8a71")[0]


def test_every_command_line_is_still_understood():
    for line in MANUAL["commands"]:
        command, words = command_of(shlex.split(line))
        command.make_context(command.name, words)


@pytest.mark.parametrize("name", MANUAL["flags"])
def test_every_flag_still_takes_a_value_or_none(name):
    command, _ = command_of(name.split())
    options = [one for one in command.params if one.param_type_name == "option"]
    flags = {flag + "=" * (not one.is_flag) for one in options for flag in one.opts}
    assert not set(MANUAL["flags"][name].split()) - flags


@pytest.mark.parametrize("folder", MANUAL["presets"])
def test_every_preset_stays_or_has_an_upgrade_step(folder):
    gone = set(MANUAL["presets"][folder].split()) - {path.stem for path in preset_folder(folder).iterdir()}
    assert not [name for name in gone if f"`{name}`" not in upgrade_steps()]


def test_every_key_stays_or_has_an_upgrade_step():
    """test_docs.py holds the reference to the code."""
    sections = re.findall(r"(?ms)^### (.*?)$(.*?)(?=^#|\Z)", (ROOT / "docs/reference.md").read_text())
    keys = {title.replace("`", ""): re.findall(r"(?m)^\| `(\w+)`", table) for title, table in sections}
    gone = [
        f"{section}.{key}"
        for section, names in MANUAL["keys"].items()
        for key in names.split()
        if key not in keys.get(section, ())
    ]
    assert not [key for key in gone if f"`{key}`" not in upgrade_steps()]


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_function_takes_its_arguments(name):
    signature = inspect.signature(pkgutil.resolve_name(name))
    placed, _, named = (part.split() for part in SIGNATURES[name].partition("*"))
    names = [word.rstrip("=") for word in placed + named]
    assert list(signature.parameters)[: len(placed)] == names[: len(placed)]
    assert set(names) <= set(signature.parameters)
    signature.bind(*placed, **dict.fromkeys(names[len(placed) :]))
    signature.bind(**{word: None for word in placed + named if not word.endswith("=")})


def test_the_names_of_jeva_decisions_stay():
    names = (
        "Answer Choice ChoiceAnswer Content Gold Noul NoulAnswer Question Record Response Score ScoreAnswer "
        "Tags TagsAnswer Usage make_answer parse_gold parse_question parse_record render_content"
    )
    module = pkgutil.resolve_name("jeva.decisions")
    assert set(names.split()) <= {name for name in module.__all__ if hasattr(module, name)}


def test_a_users_loss_can_unpack_its_arguments_and_call_ours():
    from jeva.model.head import Decision
    from jeva.model.losses import Targets, decision_loss

    assert Decision._fields == ("states", "options", "scores", "log_shares", "coverage_logits")
    assert Targets._fields == ("mass", "any_of", "allow_none")
    shares, no = torch.tensor([[0.25, 0.75]]).log(), torch.tensor([False])
    decision = Decision(torch.ones(1, 2), torch.eye(2), shares, shares, None)
    loss = decision_loss(decision, Targets(torch.tensor([[1.0, 0.0]]), no, no))
    torch.testing.assert_close(loss, -shares[:, 0])


def test_each_kind_of_answer_keeps_its_fields(tiny_export):
    model, teams = jeva.Jeva.from_pretrained(tiny_export), {"billing": "Charges", "delivery": None}
    questions = {
        "team": jeva.Choice(criteria=teams, allow_null=True),
        "angry": jeva.Noul(instructions="Angry?"),
        "impact": jeva.Score(criteria=["Low", "High"]),
        "topics": jeva.Tags(criteria=teams),
    }
    team, angry, impact, topics = map(model.system_one("Hello", questions).answers.get, questions)
    assert team.choice in {*teams, None} and 0 <= team.confidence <= 1
    assert sum(map(team.probabilities.get, teams)) + team.null_probability == pytest.approx(1)
    assert 0 < angry.noul < 1 and 0 <= impact.confidence <= 1
    assert impact.score == pytest.approx(list(impact.probabilities.values())[1])
    assert list(impact.legend.values()) == ["Low", "High"]
    assert set(topics.tags) <= topics.probabilities.keys() == teams.keys()
    assert model.rank("Hello", teams, top_k=1) == [max(model.rank("Hello", teams), key=lambda pair: pair[1])]
    assert model.encode_options(teams).shape == (2, model.encode_states(["Hello"]).shape[1])
    assert (model.dtype, model.truncated) == (torch.float32, 0)
    assert model.fingerprint == jeva.Jeva.from_pretrained(tiny_export).fingerprint


def test_a_loaded_model_keeps_its_attributes(tiny_export):
    model = jeva.Jeva.from_pretrained(tiny_export)
    assert (model.name, set(model.questions)) == ("tiny-qwen35", {"team", "angry", "urgency"})
    assert [source["name"] for source in model.trained_on] == ["support"]
    for _ in range(2):
        model.rank("Hello", ["a", "b"])
    assert (model.memory.hits, model.memory.misses, len(model.memory)) == (2, 2, 2) and model.memory.bytes
    model.memory.clear()
    assert model.memory.bytes == 0


def test_the_routes_stay(tiny_export):
    app = build_server(jeva.Jeva.from_pretrained(tiny_export), None, Limits()).config.app
    routes = {(method, route.path) for route in app.routes for method in route.methods}
    assert routes >= {("GET", "/health"), ("GET", "/v1/models"), ("POST", "/v1/systemone")}


def test_errors_messages_and_the_version_stay_where_programs_look(tiny_export, tmp_path, caplog):
    assert issubclass(jeva.JevaError, ValueError) and jeva.__version__[0].isdigit()
    with pytest.raises(jeva.JevaError):
        jeva.Jeva.from_pretrained(tmp_path)
    with caplog.at_level(logging.INFO, "jeva"):
        jeva.export(tiny_export, tmp_path / "copy")
    assert "Exported to" in caplog.text


def test_the_lazy_names_are_listed():
    assert {"evaluate", *jeva.__all__} <= set(dir(jeva))
