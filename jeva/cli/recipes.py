"""`jeva recipes`"""

import re
from itertools import takewhile
from pathlib import Path
from typing import Annotated, get_args

import typer

from jeva.config import Kind, find_yaml, preset_names, read_yaml
from jeva.errors import JevaError, suggestion
from jeva.terminal import print_table


def run(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The one to print, as YAML.", show_default=False)
    ] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="Only this kind. A recipe goes before a source of its name.")
    ] = None,
) -> None:
    """List the built-in recipes, sources and suites, or print one."""
    kinds: tuple[Kind, ...] = (kind,) if kind else get_args(Kind)
    if name is None:
        for each in kinds:
            rows = ([preset, _summary(find_yaml(preset, each))] for preset in preset_names(each))
            print_table(f"{each.title()}s", ["name", "what it is"], rows)
        print("\n`jeva recipes NAME` prints one.")
    elif having := [each for each in kinds if name in preset_names(each)]:
        print(find_yaml(name, having[0]).read_text(encoding="utf-8"), end="")
    else:
        known = [preset for each in kinds for preset in preset_names(each)]
        raise JevaError(f"There is no built-in {' or '.join(kinds)} {name!r}. {suggestion(name, known)}")


def _summary(file: Path) -> str:
    """The first sentence of a recipe's opening comment, or of a suite's description, or a source's origin."""
    lines = takewhile(lambda line: line.startswith("#"), file.read_text(encoding="utf-8").splitlines())
    if not (text := " ".join(line.lstrip("# ") for line in lines)):
        values = read_yaml(file)
        text = values.get("description") or values.get("hub") or values.get("path") or "generated"
    return re.split(r"(?<=[.?])\s", text.strip())[0]
