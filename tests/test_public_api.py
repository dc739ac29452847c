"""A program that was written against a release keeps working."""

import logging
import pkgutil

import pytest

import jeva
from jeva.serving.requests import Limits
from jeva.serving.server import build_server


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"jeva:{name}"
            for name in (
                "Jeva",
                "Choice",
                "Noul",
                "Score",
                "Tags",
                "label",
                "train",
                "export",
                "calibrate",
                "evaluate",
                "runoff",
                "shortlist",
            )
        ),
        "jeva.data.sources:load_source",
        "jeva.data.converters:LeftOut",
        "jeva.model.losses:decision_loss",
        "jeva.model.losses:Targets",
        "jeva.model.head:Decision",
    ],
)
def test_the_names_in_the_manual_can_be_called(name):
    assert callable(pkgutil.resolve_name(name))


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
