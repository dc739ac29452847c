"""A study, its stored result, and whether that result still holds."""

import ast
import json
import platform
import subprocess
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from jeva import JevaError
from jeva.config import find_yaml, read_yaml
from jeva.errors import suggestion
from jeva.model.hardware import describe_hardware, pick_device, pick_dtype
from jeva.training.recipe import OWN_DATA_RECIPE, OWN_SOURCE, load_recipe
from studies.harness import canaries
from studies.harness.bench import FAMILIES, Bench, Table, digest

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "studies" / "results"
NAMES = sorted(path.stem for path in ROOT.glob("studies/[a-z]*.py"))


@dataclass(frozen=True)
class Result:
    commit: str
    processor: str
    stale: str | None
    """A sentence on why the table no longer holds."""
    key: str | None
    table: Table
    canaries: dict[str, list[float]]


class Study:
    """A module with `RECIPES`, `MODELS` and `measure(bench)`. Its docstring's body is the table's caption."""

    def __init__(self, name: str) -> None:
        if name not in NAMES:
            raise JevaError(f"No study is named {name!r}. {suggestion(name, NAMES)}")
        self.name, self.path = name, RESULTS / f"{name}.json"
        self.module = import_module(f"studies.{name}")
        self.source = Path(str(self.module.__file__))
        self.caption = (self.module.__doc__ or "").partition("\n\n")[2].strip()

    @property
    def result(self) -> Result:
        if not self.path.exists():
            raise JevaError(f"The study {self.name} has no result. Run: python -m studies {self.name}")
        return Result(**json.loads(self.path.read_text("utf-8")))

    def store(self, result: Result) -> None:
        self.path.write_text(json.dumps(asdict(result), indent=1, ensure_ascii=False) + "\n", "utf-8")

    def key(self) -> str:
        """Of its code, its resolved recipes, the YAML file beside it, and the sources that those name."""
        files = {name: {"data.file": "rows.csv"} for name in self.module.RECIPES if name == OWN_DATA_RECIPE}
        recipes = [load_recipe(name, files.get(name)) for name in self.module.RECIPES]
        suite = read_yaml(path) if (path := self.source.with_suffix(".yaml")).exists() else {}
        sources = {name for recipe in recipes for name in recipe.sources} - {OWN_SOURCE}
        sources |= {part["source"] for part in suite.get("parts", {}).values()}
        return digest(
            list(_meaning(ast.parse(self.source.read_text("utf-8")))),
            [recipe.model_dump(mode="json") for recipe in recipes],
            suite,
            [_without_prose(read_yaml(find_yaml(name, "source"))) for name in sorted(sources)],
        )

    def canaries(self) -> dict[str, list[float]]:
        names = [FAMILIES[model] for model in self.module.MODELS]
        names += [canaries.OWN_FILE] * (OWN_DATA_RECIPE in self.module.RECIPES)
        return {name: canaries.canary(name) for name in names}

    def what_moved(self) -> str | None:
        if self.key() != self.result.key:
            return "its code, recipe, suite or sources have changed"
        for name, values in self.canaries().items():
            if not canaries.agree(values, self.result.canaries.get(name, [])):
                return f"the canary {name!r} now trains or answers differently"
        return None

    def is_fresh(self) -> bool:
        return self.path.exists() and not self.result.stale and not self.what_moved()

    def run(self, bench: Bench) -> None:
        at, key, canary_values = commit(), self.key(), self.canaries()  # the tree may change in a long run
        self.store(Result(at, _processor(), None, key, self.module.measure(bench), canary_values))
        if draw := getattr(self.module, "draw", None):
            draw(self.result.table, ROOT / "docs" / "images" / f"{self.name}.svg")


def _without_prose(source: dict[str, Any]) -> dict[str, Any]:
    """What it says of its rows, and where they come from, changes none of them."""
    prose = ("licence", "labelled_by", "notes", "how_to_get", "download", "lengths")
    return {key: value for key, value in source.items() if key not in prose}


def _meaning(node: Any) -> Iterator[str]:
    """Code without its layout, comments, docstrings and imports. Unlike `ast.dump`, alike on every Python."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, list):
        for item in node:
            yield from _meaning(item)
    elif not isinstance(node, ast.AST):
        yield from [] if node is None else [repr(node)]
    elif not is_docstring and not isinstance(node, ast.Import | ast.ImportFrom):
        yield from [type(node).__name__, *_meaning([value for _, value in ast.iter_fields(node)]), ")"]


def commit() -> str:
    """A figure must name the code that gave it, so the package may have no change of its own."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True, check=True).stdout

    if changes := git("status", "--short", "jeva", "configs", "data_pipelines", "eval", "studies/*.py"):
        raise JevaError(f"A result names its commit, so commit these first:\n{changes}")
    return git("rev-parse", "--short=7", "HEAD").strip()


def _processor() -> str:
    name, device = torch.cpu.get_capabilities().get("cpu_name") or platform.processor(), pick_device()
    return f"{name} ({describe_hardware(device, pick_dtype('auto', device))})"
