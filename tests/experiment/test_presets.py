import re
import shutil

import pytest

from aiayn.experiment.params import read_params
from aiayn.experiment.presets import FOLDER, apply_preset, preset_names, preset_values
from aiayn.experiment.resolve import resolve
from aiayn.experiment.studies import STUDIES
from aiayn.experiment.values import SECTIONS, defaults_of, keys_of
from aiayn.project.editing import add_grid
from project import ROOT, Project


@pytest.fixture
def params(tmp_path):
    path = tmp_path / "own/params.yaml"
    path.parent.mkdir()
    apply_preset("demo", shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml"))
    return shutil.copyfile(tmp_path / "params.yaml", path)


def comments(path):
    return re.findall("#.*", path.read_text())


@pytest.mark.parametrize("preset", preset_names())
def test_a_presets_file_repeats_no_default(preset):
    own = read_params(FOLDER / f"{preset}.yaml")
    for section in SECTIONS:
        defaults = defaults_of(section)
        assert [key for key, value in own.get(section, {}).items() if value == defaults[key]] == []


def test_no_key_is_in_two_sections():
    keys = keys_of(*SECTIONS)
    assert len(set(keys)) == len(keys)


def test_a_file_that_lacks_keys_gets_each_with_its_comment(params):
    whole = params.read_text()
    params.write_text("label: mine\nmodel:\n  h: 2  # few\n  dropout: 0.3\n")
    apply_preset("demo", params)
    assert read_params(params) == preset_values("demo")
    keys = rf"^  (?:{'|'.join(keys_of(*SECTIONS))}): .* #.*"
    expected = re.findall(keys, re.sub(r"(  h: 8) .*", r"\1  # few", whole), re.MULTILINE)
    assert re.findall(keys, params.read_text(), re.MULTILINE) == expected


def test_a_releases_preset_can_be_switched(params):
    shutil.copyfile(ROOT / "tests/stored/48420a1/params/multi30k.yaml", params)
    apply_preset("demo", params)
    assert read_params(params) == preset_values("demo")


def test_switching_keeps_the_comments_and_switching_back_restores_the_file(params):
    text = params.read_text()
    before = comments(params)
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
    text = params.read_text()
    before = comments(params)
    assert apply_preset("demo", params).read_text() == text
    assert read_params(params) == with_row
    assert comments(params) == before


def test_a_users_rows_and_grids_stay_and_need_no_backup(params):
    _, rows = add_grid(params, ["N=3,6", "label_smoothing=0.1,0.3"], "mine")
    before = read_params(params)
    assert apply_preset("multi30k", params) is None
    after = read_params(params)
    assert (after["label"], len(rows)) == ("multi30k", 3)
    assert after["ablations"] == before["ablations"] | preset_values("multi30k")["ablations"]
    assert after["grids"] == before["grids"]
    assert apply_preset("demo", params) is None
    assert read_params(params) == before


def test_a_presets_tunings_come_and_go_with_it_and_a_users_stay(params, tmp_path, monkeypatch):
    entry = {"keys": ["lr_scale"], "best": "a", "trials": ["a", "b", "c"]}
    folder = shutil.copytree(FOLDER, tmp_path / "presets")
    with (folder / "multi30k.yaml").open("a") as file:
        file.write(f"tuned: {{base-en-de: {entry}}}\n")
    monkeypatch.setattr("aiayn.experiment.presets.FOLDER", folder)
    monkeypatch.setattr("aiayn.experiment.presets.SHARED", folder / "shared.yaml")
    params.write_text(params.read_text() + f"tuned: {{heads_1-en-de: {entry}}}\n")
    assert apply_preset("multi30k", params) is None
    assert set(read_params(params)["tuned"]) == {"base-en-de", "heads_1-en-de"}
    assert apply_preset("demo", params) is None
    assert set(read_params(params)["tuned"]) == {"heads_1-en-de"}


def test_multi30k_repeats_what_its_verdicts_rest_on():
    plan = resolve(preset_values("multi30k"))
    rows = ["heads_1", "heads_32", "key_quarter", "key_half", "layers_third", "dropout_none"]
    rows += ["smoothing_none", "learned_positions", "base", "recurrent", "convolutional"]
    assert [row for row in rows if len(plan.seeds_of(row, "en-de")) < 2] == []


def test_an_unknown_preset_changes_nothing(params):
    text = params.read_text()
    assert "Choose from demo, europarl, multi30k, multi30k-best, paper" in Project(
        params.parent
    ).aiayn("preset", "x", status=2)
    assert params.read_text() == text


@pytest.mark.parametrize("change", [{"pairs": ["en-fr"]}, {"baselines": {}}])
def test_multi30ks_further_seeds_stand_in_the_way_of_no_edit(change):
    runs = resolve(preset_values("multi30k") | change).runs
    repeats = [run.pair for run in runs if run.name == "recurrent_seed102"]
    assert repeats == change.get("pairs", [])


def test_a_users_row_stays_though_another_preset_has_it_too(params):
    params.write_text(params.read_text() + "  norm_pre: {study: variants, norm: pre}\n")
    assert apply_preset("paper", params) is None
    assert "norm_pre" in read_params(params)["ablations"]


def test_a_removed_row_takes_its_grid_and_its_studys_seeds_along(capsys):
    values = preset_values("demo")
    del values["ablations"]["key_half"]
    del values["ablations"]["layers_third"]
    plan = resolve(values)
    assert list(plan.grids) == ["width_dropout"]
    assert list(plan.left_out) == ["layers_third_seed102", "layers_third_seed103"]
    said = capsys.readouterr().err
    assert "grids.heads_d_k is left out, as no row key_half is trained" in said
    assert "layers_third_seed102 is left out" in said


def test_rows_that_come_to_have_the_same_settings_are_trained_once():
    def shared(values):
        plan = resolve(values)
        firsts = {run.name: plan.trained_as(run).name for run in plan.runs}
        return {name: first for name, first in firsts.items() if name != first}

    values = preset_values("demo")
    assert shared(values) == {}
    values["model"]["dropout"] = 0.0
    expected = dict.fromkeys(["dropout_none", "dropout_double"], "base-en-de")
    assert shared(values) == expected | {"width_half_dropout_none": "width_half"}


def test_with_the_studies_off_only_tables_2_and_3_are_trained():
    values = preset_values("demo")
    values["studies"].update(dict.fromkeys(STUDIES, False))
    assert len(resolve(values).runs) == 4 * 2 + 18  # systems on two pairs, and further rows


def test_a_list_with_a_line_for_each_item_is_replaced_among_its_comments(params):
    listed = "pairs:  # mine\n  # first\n  - en-fr\n# below\n"
    params.write_text(re.sub(r"^pairs: .*\n", listed, params.read_text(), flags=re.MULTILINE))
    before = comments(params)
    apply_preset("demo", params)
    assert read_params(params) == preset_values("demo")
    assert comments(params) == before
