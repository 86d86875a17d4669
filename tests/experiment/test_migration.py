"""The params.yaml of each release opens, and means what it meant."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from aiayn.base.errors import UserError
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.params import read_params
from aiayn.experiment.recipes import FAST, RECIPES
from aiayn.experiment.resolve import load_plan, resolve
from project import ROOT

STORED = sorted((ROOT / "tests/stored").glob("*/params/*.yaml"))
PARAMS = Path("params.yaml")
LISTS = "baselines: {}\nseeds: {}\nablations: {}\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settings_of(run):
    sections = [run.data.corpus, run.data.subwords, run.training.model, run.training.train]
    flat = {"row": run.row, "pair": run.pair}
    for section in (*sections, run.average, run.decode):
        flat |= asdict(section)
    return json.loads(json.dumps(flat))


def comments(text):
    return sorted(re.findall("#.*", text))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_releases_file_gives_the_runs_and_settings_that_it_gave(stored):
    shutil.copyfile(ROOT / "tests/release/pairs.tsv", "pairs.tsv")
    shutil.copyfile(stored, PARAMS)
    read_only = load_plan()
    assert PARAMS.read_bytes() == stored.read_bytes()
    assert migrate_params(PARAMS) == (stored.stem != "init-train")  # That has no further seeds.
    plan = resolve(read_params(PARAMS))
    assert plan.runs == read_only.runs

    then = json.loads(stored.with_suffix(".json").read_text())
    rotary = ["short-rotary"] if plan.studies.extrapolation else []
    assert set(plan.by_name) == {*then["changes"], *rotary}
    for name, changes in then["changes"].items():
        expected = then["first"] | changes
        if expected["last_checkpoints"] is None:  # Its model was its last checkpoint.
            del expected["keep_checkpoints"], expected["last_checkpoints"]
        if name == "parser":  # It reads a treebank.
            del expected["dataset"]
        now = settings_of(plan.by_name[name])
        assert {key: now[key] for key in expected} == expected, name

    old = stored.read_text()
    new = PARAMS.read_text()
    lost = [line for line in old.splitlines() if line not in new.splitlines()]
    outdated = "repeats:|system:|short_rotary:|^seeds: {}|^  (" + "|".join(RECIPES[FAST]) + "):"
    assert [line for line in lost if not re.search(outdated, line)] == []
    assert "repeats" not in new
    assert not migrate_params(PARAMS)
    assert PARAMS.read_text() == new
    assert [path.read_text() for path in Path().glob("*.bak")] == [old]


def test_a_released_file_can_take_the_fast_recipe_whole():
    shutil.copyfile(ROOT / "tests/stored/48420a1/params/paper.yaml", PARAMS)
    migrate_params(PARAMS)
    PARAMS.write_text(PARAMS.read_text().replace("\nrecipe: paper", "\nrecipe: fast"))
    now = settings_of(load_plan().base)
    assert {key: now[key] for key in RECIPES[FAST]} == RECIPES[FAST]


@pytest.mark.parametrize(
    "text",
    [
        "model: &m {norm: post}\nablations: {mine: {<<: *m, N: 1}}",
        "ablations: {mine: &m {norm: post}}\nmodel: {<<: *m, N: 2}",
        "model: {norm: &n post}\nablations: {mine: {norm: *n}}",
    ],
)
def test_a_value_that_rows_share_is_not_left_to_the_recipe(text):
    PARAMS.write_text(f"{text}\nbaselines: {{}}\nseeds: {{}}\n")
    assert not migrate_params(PARAMS)
    assert PARAMS.read_text().startswith(text)


OLD = """\
pairs:
    - en-de

studies:
    short_rotary: true
    # Stricter than usual.
    margin: 0.1
seeds: {}  # mine
baselines: {}

# Rows.
ablations:
    again:  # for the talk
        repeats: base  # not big
        seed: 2
    third: &third {repeats: base, seed: 3}  # slow
    # My idea.
    mine: {architecture: my_model.py:MyModel}
    fourth: {<<: *third, seed: 4}
# The end.
"""
NEW = """\
pairs:
    - en-de

studies:
    # Stricter than usual.
    margin: 0.1
seeds:  # mine
    again:  # for the talk
        row: base  # not big
        pair: first
        seed: 2
    third: {row: base, pair: first, seed: 3}  # slow
    fourth: {seed: 4, row: base, pair: first}
baselines: {}

# Rows.
ablations:
    # My idea.
    mine: {architecture: "my_model.py:MyModel"}
# The end.
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_users_comments_and_layout_stay(line_end, capsys):
    PARAMS.write_text(OLD, newline=line_end)
    assert migrate_params(PARAMS)
    written = re.sub(r"(?<=\S) +#", "  #", PARAMS.read_bytes().decode())
    assert written == NEW.replace("\n", line_end)
    said = "".join(capsys.readouterr())
    for change in ("params.yaml.1.bak", "again, third, fourth", "short_rotary", "my_model.py"):
        assert change in said


def test_a_section_whose_entries_all_move_keeps_its_comments():
    old = "ablations:  # a\n  # b\n  x: {repeats: big, seed: 2}  # c\n  # d\nseeds: {y: {}}  # e\n"
    PARAMS.write_text(old)
    migrate_params(PARAMS)
    seeds = {"y": {}, "x": {"row": "big", "pair": "first", "seed": 2}}
    assert read_params(PARAMS) == {"ablations": {}, "seeds": seeds, "baselines": {}}
    assert comments(PARAMS.read_text()) == comments(old)


@pytest.mark.parametrize(
    ("old", "new", "stages_changed"),
    [
        ("label: a\n", f"label: a\n{LISTS}", True),
        (f"big: {{init_from: c:/m}}\n{LISTS}", f'big: {{init_from: "c:/m"}}\n{LISTS}', False),
        (f"big:\n  init_from: c:/m\n{LISTS}", f"big:\n  init_from: c:/m\n{LISTS}", False),
        (
            "seeds:\n  a: {system: big, seed: 2}\nbaselines: {}\nablations: {}\n",
            "seeds:\n  a: {row: big, seed: 2}\nbaselines: {}\nablations: {}\n",
            False,
        ),
    ],
)
def test_only_other_entries_change_dvcs_stages(old, new, stages_changed):
    PARAMS.write_text(old)
    assert migrate_params(PARAMS) == stages_changed
    assert PARAMS.read_text() == new
    assert Path("params.yaml.1.bak").exists() == (old != new)


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("ablations: {a: {repeats: base}}", "ablations.a.seed is missing"),
        ("ablations: {a: {repeats: null, seed: 2}}", "ablations.a.repeats is missing"),
        ("ablations: {a: {repeats: base, seed: 2, h: 2}}", "ablations.a.h is unknown"),
        ("ablations: {a: {repeats: base, seed: 2}}\nseeds: {a: {}}", "ablations.a must move"),
        ("ablations: {a: {repeats: base, seed: 2}}\nseeds: [1]", "seeds is [1], but must be"),
        ("seeds: {a: {system: big, row: base}}", "seeds.a.system is the old name"),
    ],
)
def test_a_faulty_old_entry_is_named_and_nothing_is_lost(old, message):
    PARAMS.write_text(old)
    with pytest.raises(UserError, match=re.escape(f"params.yaml: {message}")):
        migrate_params(PARAMS)
    assert {path: path.read_text() for path in Path().iterdir()} == {PARAMS: old}


def test_a_mistyped_section_is_not_taken_for_an_absent_one(tmp_path):
    text = "label: mine\nablation: {}\n"
    (path := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match="Did you mean ablations"):
        migrate_params(path)
    assert path.read_text() == text
