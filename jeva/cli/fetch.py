from pathlib import Path
from typing import Annotated

import typer


def run(name: Annotated[str, typer.Argument(metavar="RECIPE_SUITE_OR_SOURCE")]) -> None:
    """Put a source, or all that a recipe or suite reads, under JEVA_DATA_DIR, for offline machines."""
    from jeva.artifacts.fetching import fetch
    from jeva.evaluation.api import suite_needs
    from jeva.settings import preset_names, read_yaml
    from jeva.training.setup.recipe import OWN_SOURCE
    from jeva.training.setup.recipe_files import load_recipe

    is_suite_file = Path(name).is_file() and not {"stages", "extends"} & read_yaml(Path(name)).keys()
    # A recipe may have its source's name, and then it covers the source too.
    is_source = name in preset_names("data_pipelines") and name not in preset_names("configs")
    if is_suite_file or is_source or name in ("all", *preset_names("eval")):
        fetch(suite_needs(name), [])
    else:
        recipe = load_recipe(name)
        model = (
            (recipe.start_from, None) if recipe.start_from else (recipe.model.encoder, recipe.model.revision)
        )
        fetch(
            [source for source in recipe.sources + recipe.validation.sources if source != OWN_SOURCE], [model]
        )
