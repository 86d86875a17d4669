import re
import shutil
from collections import Counter
from dataclasses import fields

import pytest

from aiayn.base import paths
from aiayn.experiment.params import read_params
from aiayn.experiment.presets import apply_preset, preset_names, preset_values
from aiayn.experiment.values import SECTIONS, keys_of
from aiayn.project.configure import resolve
from aiayn.project.grid import add_grid
from aiayn.studies.catalogue import load_study
from aiayn.studies.claims_list import CLAIMS
from project import ROOT, STUDIES, Project

STUDY_KEYS = [*STUDIES, *(f.name for name in STUDIES for f in fields(load_study(name).settings))]


@pytest.fixture
def params(tmp_path):
    path = tmp_path / "own/params.yaml"
    path.parent.mkdir()
    apply_preset("demo", shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml"))
    return shutil.copyfile(tmp_path / "params.yaml", path)


def comments(path):
    return re.findall("#.*", path.read_text())


@pytest.mark.parametrize("preset", preset_names())
def test_a_preset_sets_every_key(preset):
    values = preset_values(preset)
    assert all(set(values[section]) == set(keys_of(section)) for section in SECTIONS)
    assert set(values["studies"]) == set(STUDY_KEYS)


def test_every_key_is_documented_and_in_one_section_only():
    page, keys = (ROOT / "docs/settings.md").read_text(), [*keys_of(*SECTIONS), *STUDY_KEYS]
    assert [key for key in keys if f"`{key}`" not in page] == []
    assert len(set(keys)) == len(keys)


def test_switching_keeps_the_comments_and_switching_back_restores_the_file(params):
    text, before = params.read_text(), comments(params)
    assert apply_preset("multi30k", params) is None
    assert read_params(params) == preset_values("multi30k")
    assert comments(params) == before
    assert apply_preset("demo", params) is None
    assert params.read_text() == text


def test_a_users_own_values_are_backed_up_and_their_comments_stay(params):
    text = params.read_text().replace("label: demo", "# My note.\nlabel: mine")
    text = text.replace("\n\n# Further systems", "\n  seed: 7\n\n# Further systems")
    text = text.replace("overrides: {}", "overrides:\n  en-fr:\n    vocab_size: 700")
    params.write_text(text + "  mine: {h: 2}\n")
    with_row = preset_values("demo")
    with_row["ablations"]["mine"] = {"h": 2}
    text, before = params.read_text(), comments(params)
    assert apply_preset("demo", params).read_text() == text
    assert read_params(params) == with_row
    assert comments(params) == before


def test_a_users_rows_and_grids_stay_and_need_no_backup(params):
    _, rows = add_grid(params, ["N=3,6", "dropout=0.1,0.3"], "mine")
    before = read_params(params)
    assert apply_preset("multi30k", params) is None
    after = read_params(params)
    assert (after["label"], len(rows)) == ("multi30k", 3)
    assert after["ablations"] == before["ablations"] | preset_values("multi30k")["ablations"]
    assert after["grids"] == before["grids"]
    assert apply_preset("demo", params) is None
    assert read_params(params) == before


def test_multi30k_repeats_what_its_verdicts_rest_on():
    runs = resolve(preset_values("multi30k"))[paths.PLAN]["runs"]
    seeds = Counter(run["row"] for run in runs if run["pair"] == "en-de")
    sides = (
        side for claim in CLAIMS if claim is not CLAIMS[2] for gap in claim.gaps for side in gap
    )
    assert min(seeds[row] for side in sides for row in side) == 2
    assert [seeds[system] for system in ("base", "recurrent", "convolutional")] == [3, 2, 2]


def test_an_unknown_preset_changes_nothing(params):
    text = params.read_text()
    assert "Choose from demo, multi30k, paper" in Project(params.parent).aiayn(
        "preset", "x", status=2
    )
    assert params.read_text() == text


@pytest.mark.parametrize("change", [{"pairs": ["en-fr"]}, {"baselines": {}}])
def test_multi30ks_further_seeds_stand_in_the_way_of_no_edit(change):
    runs = resolve(preset_values("multi30k") | change)[paths.PLAN]["runs"]
    repeats = [run["pair"] for run in runs if run["name"] == "recurrent_seed102"]
    assert repeats == change.get("pairs", [])


def test_a_users_row_stays_though_another_preset_has_it_too(params):
    params.write_text(params.read_text() + "  norm_pre: {study: variants, norm: pre}\n")
    assert apply_preset("paper", params) is None
    assert "norm_pre" in read_params(params)["ablations"]
