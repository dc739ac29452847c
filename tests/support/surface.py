"""The public surface, as one line for each thing that a user's program can rely on."""

import inspect
import pkgutil
from dataclasses import is_dataclass
from typing import get_args

from pydantic import BaseModel
from typer.main import get_command

import jeva
import jeva.decisions
from jeva.cli.main import build_app
from jeva.config import preset_folder
from jeva.data.converters import CONVERTERS
from jeva.data.sources import SourceSettings
from jeva.evaluation.scoring.glossary import GLOSSARY
from jeva.evaluation.scoring.results import Results
from jeva.evaluation.suites.suite import KINDS, Suite
from jeva.evaluation.systems.spec import LOADERS, WRAPPERS
from jeva.training.setup.recipe import Recipe

DOCUMENTED_IMPORTS = [
    "jeva.data.sources.load_source",
    "jeva.data.converters.LeftOut",
    "jeva.model.losses.decision_loss",
    "jeva.model.losses.Targets",
    "jeva.model.head.Decision",
]


def surface():
    names = [f"{module.__name__}.{name}" for module in (jeva, jeva.decisions) for name in module.__all__]
    for name in names + DOCUMENTED_IMPORTS:
        yield from _python(name, pkgutil.resolve_name(name))
    yield from _commands("jeva", get_command(build_app()))
    schemas = {"recipe": Recipe, "source": SourceSettings, "suite": Suite, "results": Results}
    schemas |= {f"converter {name}": schema for name, schema in CONVERTERS.items()}
    schemas |= {f"part {name}": schema for name, schema in KINDS.items()}
    for name, schema in schemas.items():
        yield from _keys(f"{name}: ", schema)
    for folder in ("configs", "data_pipelines", "eval", "train"):
        files = [*preset_folder(folder).glob("*.yaml"), *preset_folder(folder).glob("*.json")]
        yield from (f"preset {folder}/{path.stem}" for path in files)
    yield from (f"baseline {name}" for name in [*LOADERS, *WRAPPERS])
    yield from (f"figure {name}" for name in GLOSSARY)


def _python(name, value):
    yield name
    if inspect.isfunction(value) or inspect.ismethod(value) or is_dataclass(value):
        yield from _parameters(name, value)
    elif hasattr(value, "_fields"):  # one line, because callers unpack it
        yield f"{name} = ({', '.join(value._fields)})"
    elif inspect.isclass(value) and issubclass(value, BaseModel):
        yield from _keys(f"{name}.", value)
    elif value is jeva.Jeva:
        for member in vars(value):
            if not member.startswith("_"):
                yield from _python(f"{name}.{member}", getattr(value, member))


def _parameters(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} requires ({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({place}: {parameter.name}{default})"


def _commands(name, command):
    yield f"{name} requires ({', '.join(p.name for p in command.params if p.required)})"
    yield from (f"{name} {flag}" for p in command.params for flag in p.opts if flag.startswith("-"))
    for verb, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {verb}", inner)


def _keys(prefix, schema):
    for name, field in schema.model_fields.items():
        key, sections = prefix + (field.alias or name), list(_sections(field.annotation))
        is_plain = not (sections or field.is_required() or field.default_factory)
        yield f"{key}={field.default!r}" if is_plain and name != "format_version" else key
        for section in sections:
            yield from _keys(f"{key}.", section)


def _sections(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
