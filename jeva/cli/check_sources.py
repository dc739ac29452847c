"""`jeva data check`, given a source or a recipe."""

import json
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from jeva.errors import JevaError, first_missing, raise_problems, suggestion
from jeva.settings import preset_names, read_yaml
from jeva.terminal import print_table

if TYPE_CHECKING:
    from jeva.data.source_splits import Split

    Wanted = dict[str, list[Split] | None]


def named_by(name: str) -> "Wanted | None":
    """The sources and their splits, or None for a data file. A file goes before a built-in name."""
    path = Path(name)
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    if path.is_file() and not is_yaml:
        return None
    keys = read_yaml(path).keys() if is_yaml else set()
    if "converter" in keys or name in preset_names("data_pipelines"):
        return {name: None}
    if {"stages", "extends"} & keys or name in preset_names("configs"):
        from jeva.training.setup.recipe_files import load_recipe

        recipe = load_recipe(name)
        if recipe.data and not recipe.splits_read:
            raise JevaError(f"{name} reads only a file. Check that: jeva data check {recipe.data.file}")
        # Those that are only validated may be absent from a run.
        return {source: splits for source, splits in recipe.splits_read.items() if source in recipe.sources}
    is_bare_word = not path.exists() and name == path.stem
    known = [*preset_names("data_pipelines"), *preset_names("configs")]
    if is_bare_word and get_close_matches(name, known):
        raise JevaError(f"No file, source or recipe is named {name!r}. {suggestion(name, known)}")
    return None


def run(name: str, wanted: "Wanted", *, as_json: bool) -> None:
    from jeva.data.source_check import check_sources

    reports = list(check_sources(wanted))
    if as_json:
        print(json.dumps([asdict(report) for report in reports], indent=2))
    else:
        rows = (
            [
                report.name,
                split,
                f"{figures['records']:,}",
                f"{figures['questions']:,}",
                " to ".join(f"{count:,}" for count in dict.fromkeys(figures["options"])),
                ", ".join(f"{count:,} ({reason})" for reason, count in figures["left_out"].items()),
            ]
            for report in reports
            for split, figures in report.splits.items()
        )
        print_table(name, ["source", "split", "records", "questions", "options", "left out"], rows)
    raise_problems(
        name, [fault for report in reports for fault in (*first_missing(report.missing), *report.unreadable)]
    )
