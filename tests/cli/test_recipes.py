import pytest

from jeva.config import preset_names
from jeva.training.recipe import load_recipe


def test_every_preset_is_listed_with_what_it_is(jeva_command):
    lines = [line.split(maxsplit=1) for line in jeva_command("recipes").out.splitlines()]
    described = {words[0] for words in lines if len(words) == 2}
    assert described >= {name for kind in ("recipe", "source", "suite") for name in preset_names(kind)}
    assert "banking77" not in jeva_command("recipes", "--kind", "suite").out


@pytest.mark.parametrize("name", ["general", "banking77-smollm2"])
def test_a_printed_recipe_is_the_recipe(jeva_command, tmp_path, name):
    (tmp_path / f"{name}.yaml").write_text(jeva_command("recipes", name).out)
    assert load_recipe(tmp_path / f"{name}.yaml") == load_recipe(name)


def test_a_name_is_looked_for_in_its_kind(jeva_command):
    assert "stages:" in jeva_command("recipes", "banking77").out
    assert "converter:" in jeva_command("recipes", "banking77", "--kind", "source").out
    outcome = jeva_command("recipes", "genral")
    assert outcome.status == 2 and "general" in outcome.err
