"""Reading a recipe: what it extends, then its own keys, then `key=value` overrides."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from jeva.errors import JevaError, suggestion
from jeva.settings import SettingsLoader, find_yaml, read_yaml, takes_text, validate
from jeva.training.setup.recipe import Recipe

OWN_DATA_RECIPE = "own-data"
_YAML_IN_TEXT = r"""(?s)|null|~|"(\\.|[^"\\])*"|'(''|[^'])*'"""  # a text key takes anything else as typed


def load_recipe(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """`overrides` maps dotted keys to values. A stage goes by its position or its name."""
    path = find_yaml(name, "configs", "recipe")
    values = _read_with_parents(path, [])
    values = {**values, "name": read_yaml(path).get("name", path.stem)}
    for key, value in (overrides or {}).items():
        _assign(values, key, deepcopy(value))
    return validate(Recipe, values, f"Recipe {name}")


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    overrides = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or not key:
            raise JevaError(f"{argument!r} is not an override. Write key=value, as in train.max_steps=100.")
        overrides[key] = _parse_value(key, text)
    return overrides


def _parse_value(key: str, text: str) -> Any:
    if key.startswith("model.templates."):  # to YAML, braces would open a mapping
        return text.replace("\\n", "\n")
    if re.fullmatch(r"0\d+", text):  # to YAML, 010 is eight
        return text
    is_list = text.startswith("[") and takes_text(Recipe, key) == "several"
    if takes_text(Recipe, key) and not (is_list or re.fullmatch(_YAML_IN_TEXT, text)):
        return text
    try:
        return yaml.load(text, SettingsLoader)
    except (yaml.YAMLError, ValueError):
        return text


def _read_with_parents(path: Path, children: list[Path]) -> dict[str, Any]:
    if path.resolve() in children:
        raise JevaError(f"{path} extends itself, through {children[-1]}.")
    values = read_yaml(path)
    _resolve_paths(values, path.parent)
    if (parent := values.pop("extends", None)) is None:
        return values
    parent_path = find_yaml(str(parent), "configs", "recipe", path.parent)
    return _merge(_read_with_parents(parent_path, [*children, path.resolve()]), values)


def _resolve_paths(values: dict[str, Any], folder: Path) -> None:
    """A file that lies beside the recipe is found from any working directory."""

    def resolved(name: Any) -> Any:
        is_beside = isinstance(name, str) and Path(name).suffix and (folder / name).is_file()
        return str((folder / name).resolve()) if is_beside else name

    for part, key in (("data", "file"), ("data", "options"), ("parallel", "deepspeed")):
        if isinstance(values.get(part), dict) and key in values[part]:
            values[part][key] = resolved(values[part][key])
    if isinstance(section := values.get("validation"), dict) and isinstance(section.get("sources"), list):
        section["sources"] = [resolved(name) for name in section["sources"]]
    for stage in values["stages"] if isinstance(values.get("stages"), list) else []:
        if isinstance(stage, dict) and isinstance(stage.get("sources"), dict):
            stage["sources"] = {resolved(name): weight for name, weight in stage["sources"].items()}


def _merge(parent: Any, child: Any) -> Any:
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    return parent | {key: _merge(parent.get(key), value) for key, value in child.items()}


def _assign(values: dict[str, Any], key: str, value: Any) -> None:
    *path, last = key.split(".")
    section: Any = values
    for part in path:
        index = _index(section, part, key)
        if isinstance(section, dict) and section.get(index) is None:
            section[index] = {}
        section = section[index]
    section[_index(section, last, key)] = value


def _index(section: Any, part: str, key: str) -> str | int:
    if isinstance(section, dict):
        return part
    if not isinstance(section, list):
        raise JevaError(f"{key}: what comes before {part!r} is a value, and has no keys.")
    names = [str(item.get("name")) for item in section if isinstance(item, dict)]
    if part in names:
        return names.index(part)
    if part.isdigit() and int(part) < len(section):
        return int(part)
    raise JevaError(
        f"{key}: the list has no item {part!r}. {suggestion(part, names or map(str, range(len(section))))}"
    )
