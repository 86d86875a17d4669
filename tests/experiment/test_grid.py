import re
import shutil

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.presets import apply_preset, preset_names, preset_values, rewrite
from aiayn.project.configure import resolve, resolve_file
from aiayn.project.grid import add_grid
from project import ROOT, STUDIES


@pytest.fixture
def params(tmp_path):
    apply_preset("demo", path := shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml"))
    return path


def twins(files):
    return {run["name"]: run["same_as"] for run in files[paths.PLAN]["runs"] if run["same_as"]}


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
    assert twins(resolve_file(params)) == dict.fromkeys(added, "base-en-de")


@pytest.mark.parametrize("preset", preset_names())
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
        ("h=4,8 checkpoint_every=1,2", "not a setting that a grid can cross"),
        ("h=4,8 N", "must give a setting once"),
    ],
)
def test_a_faulty_grid_changes_nothing(params, words, message):
    text = params.read_text()
    with pytest.raises(UserError, match=re.escape(message)):
        add_grid(params, words.split(), None)
    assert params.read_text() == text


def test_a_grid_whose_row_was_removed_is_left_out(capsys):
    values = preset_values("demo")
    del values["ablations"]["key_half"]
    assert list(resolve(values)[paths.config("studies", "grids")]["grids"]) == ["width_dropout"]
    assert "grids.heads_d_k is left out, as no row key_half is trained" in capsys.readouterr().err


def test_rows_that_come_to_have_the_same_settings_are_twins():
    values = preset_values("demo")
    assert twins(resolve(values)) == {}
    values["model"]["dropout"] = 0.0
    expected = dict.fromkeys(["dropout_none", "dropout_double"], "base-en-de")
    assert twins(resolve(values)) == expected | {"width_half_dropout_none": "width_half"}


def test_with_the_studies_off_only_tables_2_and_3_are_trained():
    values = preset_values("demo")
    values["studies"].update(dict.fromkeys(STUDIES, False))
    plan = resolve(values)[paths.PLAN]
    assert (len(plan["runs"]), plan["study_runs"]) == (26, [])


def test_the_first_releases_params_train_what_they_trained_then():
    plan = resolve(read_params(ROOT / "tests/release/params.yaml"))[paths.PLAN]
    assert {run["system"] for run in plan["runs"]} == {"base", "big", None}
    assert len(plan["runs"]) == 29
    assert plan["study_runs"] == ["short-sinusoidal", "short-learned", "parser"]


def test_the_studies_seeds_stand_in_no_ones_way(capsys):
    values = preset_values("demo")
    values["train"]["seed"] = 2
    del values["ablations"]["layers_third"]
    assert resolve(values)[paths.PLAN]["skipped"] == [
        "layers_third_seed102",
        "layers_third_seed103",
    ]
    assert "layers_third_seed102 is left out" in capsys.readouterr().err


def test_asking_for_a_grid_switches_that_study_on(params):
    values = read_params(params)
    values["studies"]["grids"] = False
    rewrite(params, values)
    add_grid(params, ["N=1,2", "dropout=0,0.2"], None)
    assert read_params(params)["studies"]["grids"] is True
