import shutil

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.presets import apply_preset, rewrite
from aiayn.project.configure import resolve_file
from aiayn.project.seeds import add_seeds
from project import ROOT


@pytest.fixture
def params(tmp_path):
    apply_preset("demo", path := shutil.copy(ROOT / "params.yaml", tmp_path / "params.yaml"))
    return path


def seeds(params, row, pair="en-de"):
    runs = resolve_file(params)[paths.PLAN]["runs"]
    return [run["seed"] for run in runs if (run["row"], run["pair"]) == (row, pair)]


def test_only_missing_seeds_are_added_and_no_other_run_changes(params):
    before, text = resolve_file(params), params.read_text()
    assert add_seeds(params, 3, ["heads_1", "base", "heads_1"]) == [
        "heads_1_seed2",
        "heads_1_seed3",
    ]
    after = resolve_file(params)
    assert [path for path in before if before[path] != after[path]] == [paths.PLAN]
    assert set(text.splitlines()) < set(params.read_text().splitlines())
    assert add_seeds(params, 2, ["heads_1"]) == []
    assert add_seeds(params, 4, ["base-en-de"]) == ["base_seed2"]


def test_without_rows_table_2s_systems_get_them_in_every_pair(params):
    assert add_seeds(params, 2, []) == [
        "big_seed2",
        *(f"{name}-en-de_seed2" for name in ("recurrent", "convolutional")),
        *(f"{name}-en-fr_seed2" for name in ("base", "big", "recurrent", "convolutional")),
    ]
    files = resolve_file(params)
    first, second = (files[paths.config("train", n)] for n in ("big-en-fr", "big-en-fr_seed2"))
    assert second == first | {"train": first["train"] | {"seed": 2}}
    apply_preset("multi30k", params)
    assert seeds(params, "base", "en-fr") == [1, 2]


def test_a_seed_of_a_study_that_is_off_is_not_taken(params):
    values = read_params(params)
    values["studies"]["claims"], values["ablations"]["base_seed102"]["seed"] = False, 2
    rewrite(params, values)
    add_seeds(params, 2, ["base"])
    assert seeds(params, "base") == [1, 3]


@pytest.mark.parametrize(
    ("count", "row", "message"),
    [
        (2, "head_1", r"Did you mean heads_1\?"),
        (2, "base_seed102", "Name the row, which is base"),
        (10**9, "base", "at most 100 seeds"),
    ],
)
def test_a_mistake_leaves_the_file_alone(params, count, row, message):
    text = params.read_bytes()
    with pytest.raises(UserError, match=message):
        add_seeds(params, count, ["big", row])
    assert params.read_bytes() == text
