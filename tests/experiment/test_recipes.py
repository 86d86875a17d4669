import re

import pytest
import yaml

from aiayn.base.errors import SettingError
from aiayn.experiment.presets import preset_values
from aiayn.experiment.recipes import RECIPE_KEYS, RECIPES
from aiayn.experiment.resolve import resolve
from aiayn.models.settings import ModelSettings
from project import PAPERS_PRESETS, ROOT, STORED_MODEL

PAPERS = {"optimizer": "adam", "schedule": "inverse_sqrt", "norm": "post", "weight_decay": 0}


def settings_of(row, section="ablations", **top):
    params = preset_values("multi30k") | top
    params[section]["mine"] = row
    return next(run for run in resolve(params).runs if run.row == "mine").settings


@pytest.mark.parametrize("preset", PAPERS_PRESETS)
def test_the_papers_rows_keep_the_papers_recipe(preset):
    plan = resolve(preset_values(preset))
    for run in filter(plan.tables_of, plan.runs):
        assert PAPERS.items() <= run.settings.items()


def test_a_row_takes_the_whole_recipe_and_keeps_the_bases_size():
    base = settings_of({})
    fast = settings_of({"recipe": "fast"})
    assert fast == base | RECIPES["fast"]
    assert fast["warmup_steps"] != base["warmup_steps"]  # which the preset sets


@pytest.mark.parametrize("order", [1, -1])
def test_a_rows_own_keys_win_wherever_they_stand_and_factors_are_of_the_recipes(order):
    row = dict([("recipe", "fast"), ("optimizer", "adam"), ("warmup_steps", "x2")][::order])
    found = settings_of(row)
    assert (found["optimizer"], found["schedule"]) == ("adam", "linear")
    assert found["warmup_steps"] == 2 * RECIPES["fast"]["warmup_steps"]


def test_naming_the_bases_own_recipe_changes_nothing():
    assert settings_of({"recipe": "paper"}) == settings_of({})


def test_at_the_top_it_fills_the_keys_that_the_sections_leave_to_it():
    params = preset_values("multi30k") | {"recipe": "fast"}
    params["model"]["norm"] = "post"
    params["ablations"]["old"] = {"recipe": "paper", "warmup_steps": 600}
    runs = resolve(params).by_name
    base = runs["base-en-de"].settings
    assert (base["optimizer"], base["positions"]) == ("muon", "rotary")
    assert (base["norm"], base["warmup_steps"]) == ("post", 600)
    assert runs["heads_1"].settings["optimizer"] == "muon"
    assert PAPERS.items() <= runs["old"].settings.items()


@pytest.mark.parametrize("top", [{}, {"recipe": "fast"}])
@pytest.mark.parametrize("architecture", ["recurrent", "convolutional"])
def test_a_baseline_takes_its_training_and_none_of_its_parts(architecture, top):
    found = settings_of({"architecture": architecture, "recipe": "fast"}, "baselines", **top)
    assert (found["optimizer"], found["schedule"]) == ("muon", "linear")
    for key in filter(lambda key: hasattr(ModelSettings, key), RECIPE_KEYS):
        assert found[key] == getattr(ModelSettings, key)


@pytest.mark.parametrize("row", [{"attention": "additive"}, {"d_k": 5}])
def test_a_model_that_cannot_take_rotary_positions_keeps_the_sinusoids(row):
    found = settings_of(row | {"recipe": "fast"})
    assert (found["positions"], found["norm"]) == ("sinusoidal", "pre")


def test_a_fine_tuned_model_keeps_its_parts():
    found = settings_of({"recipe": "fast", "init_from": str(STORED_MODEL)})
    assert (found["optimizer"], found["norm"], found["activation"]) == ("muon", "post", "relu")


@pytest.mark.parametrize("name", ["fsat", None, ["fast"]])
def test_an_unknown_recipe_is_refused_by_its_place(name):
    with pytest.raises(SettingError, match=r"^ablations\.mine\.recipe is .*fast"):
        settings_of({"recipe": name})
    with pytest.raises(SettingError, match=r"^recipe is .*fast"):
        settings_of({}, recipe=name)


def test_the_docs_give_the_recipes_values():
    rows = re.findall(
        r"^\| `(\w+)` \| `(.*)` \| `(.*)` \|$", (ROOT / "docs/recipe.md").read_text(), re.M
    )
    for column, name in enumerate(("paper", "fast"), 1):
        assert {row[0]: yaml.safe_load(row[column]) for row in rows} == RECIPES[name]
