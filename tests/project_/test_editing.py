"""`aiayn grid` and `aiayn seeds`."""

import re
import shutil

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.presets import apply_preset
from aiayn.experiment.resolve import load_plan
from aiayn.project.editing import add_grid, add_seeds
from project import ROOT, STUDY_PRESETS


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(ROOT / paths.PARAMS, paths.PARAMS)
    apply_preset("demo", paths.PARAMS)
    return paths.PARAMS


def seeds(row, pair="en-de"):
    return [run.seed for run in load_plan().seeds_of(row, pair)]


def test_a_grid_adds_only_the_runs_that_are_missing(params):
    before = params.read_text().splitlines()
    name, added = add_grid(params, ["model.N=1,3", "dropout=x1,0,0.3"], None)
    assert (name, added) == ("N_dropout", ["N_1_dropout_0", "N_1_dropout_0-3", "N_3_dropout_0-3"])
    rows = [["layers_third", *added[:2]], ["base", "dropout_none", added[2]]]
    assert read_params(params)["grids"][name] == {"cross": ["N", "dropout"], "rows": rows}
    after = params.read_text().splitlines()
    assert [line for line in after if line in before] == before
    assert len(after) == len(before) + 4
    assert add_grid(params, ["N=1,3", "dropout=0,0.3"], None) == ("N_dropout_2", [])


def test_a_grid_of_search_settings_trains_nothing(params):
    _, added = add_grid(params, ["beam_size=4,1", "alpha=0.6,1"], None)
    assert len(added) == 3
    plan = load_plan()
    assert {plan.trained_as(plan.by_name[row]).name for row in added} == {"base-en-de"}


def test_a_grid_of_a_users_models_has_their_names_in_quotes(params):
    shutil.copy(ROOT / "examples/my_model.py", ".")
    add_grid(params, ["architecture=transformer,my_model.py:MyModel", "last_checkpoints=5,1"], "a")
    assert params.read_text().count('grids, architecture: "my_model.py:MyModel", last') == 2


@pytest.mark.parametrize("preset", STUDY_PRESETS)
def test_the_shipped_grids_are_what_the_command_would_make(params, preset):
    apply_preset(preset, params)
    assert add_grid(params, ["d_model=x1,x1/2", "dropout=x1,0", "d_ff=x1"], "a") == ("a", [])
    assert add_grid(params, ["h=x1,x2", "d_k=x1,x1/2"], "b") == ("b", [])
    grids = read_params(params)["grids"]
    assert [grids["a"], grids["b"]] == [grids["width_dropout"], grids["heads_d_k"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("h=4,8", "needs two settings"),
        ("h=4,8 N=1,2 d_k=2,4", "needs two settings"),
        ("h=4,8 droput=0,1", "Did you mean dropout?"),
        ("h=4,8 vocab_size=500,900", "use `dvc exp run --queue`"),
        ("h=4,8 dropout=0,1.5", "dropout is 1.5, but must be"),
        ("h=4,8 N=1,x1/2", "not a whole number"),
        ("h=4,8 N=1,]", "must give a setting once"),
        ("h=4,8 checkpoint_every=1,2", "not a setting that can be varied"),
        ("h=4,8 N", "must give a setting once"),
    ],
)
def test_a_faulty_grid_changes_nothing(params, words, message):
    text = params.read_text()
    with pytest.raises(UserError, match=re.escape(message)):
        add_grid(params, words.split(), None)
    assert params.read_text() == text


def test_asking_for_a_grid_switches_that_study_on(params):
    values = read_params(params)
    values["studies"]["grids"] = False
    write_params(params, values)
    add_grid(params, ["N=1,2", "dropout=0,0.2"], None)
    assert read_params(params)["studies"]["grids"] is True


def test_only_missing_seeds_are_added_and_no_other_run_changes(params):
    before = load_plan().runs
    text = params.read_text()
    added = add_seeds(params, 3, ["heads_1", "base", "heads_1"])
    assert added == ["heads_1_seed2", "heads_1_seed3"]
    assert [run for run in load_plan().runs if run.name not in added] == before
    assert "\n  heads_1_seed3: {row: heads_1, pair: first, seed: 3}\n" in params.read_text()
    assert set(text.splitlines()) < set(params.read_text().splitlines())
    assert add_seeds(params, 2, ["heads_1"]) == []
    assert add_seeds(params, 4, ["base-en-de"]) == ["base_seed2"]


def test_without_rows_table_2s_systems_get_them_in_every_pair(params):
    assert add_seeds(params, 2, []) == [
        "big_seed2",
        *(f"{name}-en-de_seed2" for name in ("recurrent", "convolutional")),
        *(f"{name}-en-fr_seed2" for name in ("base", "big", "recurrent", "convolutional")),
    ]
    runs = load_plan().by_name
    assert runs["big-en-fr_seed2"].changes_from(runs["big-en-fr"]) == {"seed": 2}
    apply_preset("multi30k", params)
    assert seeds("base", "en-fr") == [1, 2]


def test_a_row_comes_to_a_further_pair_with_its_own_seed(params):
    params.write_text(params.read_text() + "  mine: {h: 2, seed: 3}\n")
    assert add_seeds(params, 1, ["mine-en-fr"]) == ["mine-en-fr"]
    assert read_params(params)["seeds"]["mine-en-fr"] == {"row": "mine", "pair": "en-fr", "seed": 3}
    assert add_seeds(params, 3, ["mine-en-fr"]) == ["mine-en-fr_seed2", "mine-en-fr_seed4"]


def test_a_seed_of_a_study_that_is_off_is_not_taken(params):
    values = read_params(params)
    values["studies"]["claims"] = False
    values["seeds"]["base_seed102"]["seed"] = 2
    write_params(params, values)
    add_seeds(params, 2, ["base"])
    assert seeds("base") == [1, 3]


@pytest.mark.parametrize(
    ("count", "row", "message"),
    [
        (2, "head_1", r"Did you mean heads_1\?"),
        (2, "base_seed102", "Name the row, which is base"),
        (10**9, "base", "at most 100 seeds"),
    ],
)
def test_a_faulty_request_for_seeds_changes_nothing(params, count, row, message):
    text = params.read_bytes()
    with pytest.raises(UserError, match=message):
        add_seeds(params, count, ["big", row])
    assert params.read_bytes() == text
