"""Typed YAML: finding, reading and checking recipes, data sources and suites."""

import os
import pkgutil
import sys
from collections.abc import Hashable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from jeva.errors import JevaError, raise_problems, suggestion

PresetFolder = Literal["configs", "data_pipelines", "eval", "train"]
Schema = TypeVar("Schema", bound=BaseModel)


class Settings(BaseModel):
    """Base of every YAML section: immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        kinds = set(_leaf_types(cls.model_fields[info.field_name or ""].annotation))
        items = list(value.values()) if isinstance(value, dict) else value
        items = items if isinstance(items, list | tuple) else [items]
        if any(isinstance(item, bool) for item in items):
            if kinds == {str}:
                raise ValueError("expected text: put it in quotes, or YAML reads it as true or false")
            if kinds <= {int, float, str}:
                raise ValueError("expected a number")
        return value


def validate(schema: type[Schema], values: Any, origin: str) -> Schema:
    """Build `schema` from `values`, or list every wrong key under the heading `origin`."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise_problems(origin, explain(error, schema))
        raise


def explain(error: ValidationError, schema: type[BaseModel]) -> list[str]:
    """One line for each fault, with the nearest real key for a misspelt one."""
    lines = []
    for fault in error.errors():
        path = [str(part) for part in fault["loc"]]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = f"unknown key. {suggestion(path[-1], _keys_at(schema, path[:-1]))}"
        lines.append(f"{'.'.join(path)}: {message}" if path else message)
    return lines


def _keys_at(schema: type[BaseModel], path: list[str]) -> list[str]:
    return [field.alias or name for name, field in _section_at(schema, path).model_fields.items()]


def takes_text(schema: type[BaseModel], key: str) -> Literal["one", "several"] | None:
    """How many texts a dotted key holds. None if it holds anything else."""
    *path, last = (part for part in f".{key}".split(".") if not part.isdigit())
    field = _section_at(schema, path).model_fields.get(last)
    if field is None or set(_leaf_types(field.annotation)) != {str}:
        return None
    return "several" if "list[" in str(field.annotation) else "one"


def _section_at(schema: type[BaseModel], path: list[str]) -> type[BaseModel]:
    for part in path:
        if part in schema.model_fields:  # other parts are list positions and mapping keys
            kinds = _leaf_types(schema.model_fields[part].annotation)
            schema = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), schema)
    return schema


def _leaf_types(annotation: Any) -> Iterator[Any]:
    """What a field's values may be, inside any unions and containers, apart from None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from map(type, arguments)
    elif origin is not None:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _leaf_types(argument)
    elif annotation is not type(None):
        yield annotation


class _Spelt:
    """A number that a text field takes as it was written: `1.10` and `007` are labels too."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _SpeltInt(_Spelt, int): ...


class _SpeltFloat(_Spelt, float): ...


class SettingsLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first one, and forgets how a number was written."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if type(value) in (int, float) and str(value) != node.value:
            value = (_SpeltInt if type(value) is int else _SpeltFloat)(value)
            value.spelling = node.value
        return value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), SettingsLoader)  # from bytes, it honours a BOM
    except OSError as error:
        raise JevaError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        has_odd_space = any(space.encode() in path.read_bytes() for space in "\t\N{NO-BREAK SPACE}")
        hint = " The file has tabs or no-break spaces: use plain spaces." if has_odd_space else ""
        raise JevaError(f"{path}{line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise JevaError(f"{path}: not valid YAML in UTF-8 or UTF-16: {error}") from None
    if not isinstance(values, dict):
        raise JevaError(f"{path}: expected `key: value` lines at the top level.")
    return values


def preset_folder(folder: PresetFolder) -> Path:
    return Path(str(files(f"jeva.presets.{folder}")))


def preset_names(folder: PresetFolder) -> list[str]:
    return sorted(path.stem for path in preset_folder(folder).glob("*.yaml"))


def find_yaml(name: str | Path, folder: PresetFolder, kind: str, beside: Path = Path()) -> Path:
    """The file for a built-in name, or for a path that is absolute or relative to `beside`."""
    names = preset_names(folder)
    if str(name) in names:
        return preset_folder(folder) / f"{name}.yaml"
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path
    raise JevaError(f"{str(name)!r} is neither a built-in {kind} nor a file. {suggestion(str(name), names)}")


def data_dir() -> Path | None:
    """The folder that replaces the hub on offline machines."""
    folder = os.environ.get("JEVA_DATA_DIR")
    return Path(folder).expanduser() if folder else None


def fetched_model_folder(name: str) -> Path | None:
    """Where `jeva data fetch` keeps a hub model."""
    folder = data_dir()
    return folder / "models" / name if folder else None


def import_object(path: str) -> Any:
    """A user's `package.module:name`. As with `python -m`, the working directory is searched too."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise JevaError(f"Cannot import {path!r}: {error}. Write it as package.module:name.") from None
