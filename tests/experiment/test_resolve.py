import json
import re

import pandas as pd
import pytest
from ruamel.yaml import YAML

from aiayn.base.errors import SettingError, UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.experiment.schema import RUN_KEYS
from aiayn.experiment.tasks import task_files
from aiayn.models.build import build_shell
from project import PAPERS_PRESETS, ROOT

SYSTEMS = ("base", "big", "recurrent", "convolutional")


def changed(changes, preset="demo"):
    params = preset_values(preset)
    for dotted, value in changes.items():
        *sections, key = dotted.split(".")
        holder = params
        for section in sections:
            holder = holder.setdefault(section, {})
        holder[key] = value
    return params


def rows(params):
    plan = resolve(params)
    return {run.row: run for run in reversed(plan.runs) if 3 in plan.tables_of(run)}


@pytest.fixture(scope="module")
def full_size():
    """The rows when every setting is left at its default, which is the paper's."""
    kept = {key: preset_values("demo")[key] for key in ("label", "pairs", "big", "ablations")}
    kept["big"].update(dropout=0.3, steps=300_000)
    return rows(kept)


def test_at_full_size_the_rows_are_the_papers(full_size):
    names = {"P_drop": "dropout", "eps_ls": "label_smoothing", "positional": "positions"}
    paper = pd.read_csv(ROOT / "src/aiayn/report/paper/table3.csv", index_col="row")
    paper = paper.rename(columns=names | {"train_steps": "steps"})
    keys = ["N", "d_model", "d_ff", "h", "d_k", "d_v", "dropout", "label_smoothing", "positions"]
    assert set(full_size) == set(paper.index)
    for row, run in full_size.items():
        ours = run.settings
        assert [ours[key] for key in [*keys, "steps"]] == list(paper.loc[row, [*keys, "steps"]])


@pytest.mark.parametrize(
    ("row", "count"),
    [
        ("base", 63_045_632),
        ("heads_32", 63_045_632),
        ("key_quarter", 55_967_744),
        ("layers_third", 33_644_544),
        ("width_half", 26_816_512),
        ("ff_double", 88_236_032),
        ("big", 214_171_648),
    ],
)
def test_parameter_counts_worked_out_from_the_shapes(full_size, row, count):
    model = build_shell(full_size[row].training.model, 37_000)
    assert sum(p.numel() for p in model.parameters()) == count


@pytest.mark.parametrize("preset", PAPERS_PRESETS)
def test_each_preset_has_20_different_rows_and_one_step_count(preset):
    found = rows(preset_values(preset))
    assert len({json.dumps(run.settings) for run in found.values()}) == 20
    assert len({run.settings["steps"] for row, run in found.items() if row != "big"}) == 1


def test_a_new_width_carries_through_every_row():
    params = changed({"model.d_model": 256, "model.d_ff": None})
    found = {row: run.settings for row, run in rows(params).items()}
    assert (found["heads_32"]["d_k"], found["key_half"]["d_v"]) == (8, 32)
    assert (found["width_double"]["d_model"], found["width_double"]["d_ff"]) == (512, 1024)
    assert (found["big"]["d_ff"], found["big"]["h"], found["big"]["d_k"]) == (2048, 16, 32)


@pytest.mark.parametrize(
    ("changes", "touched"),
    [
        ({"ablations.heads_1.h": 2}, {"train/heads_1", "evaluate/heads_1"}),
        ({"ablations.heads_1.beam_size": 1}, {"average/heads_1", "evaluate/heads_1"}),
        ({"ablations.heads_1.group": "B", "studies.margin": 0.3, "label": "other"}, set()),
        ({"studies.bucket_size": 300}, {"studies/extrapolation"}),
        ({"parser.beam_size": 8}, {"average/parser", "studies/table4"}),
        ({"parser.N": 1}, {"train/parser", "studies/table4"}),
        (
            {"overrides.big-en-fr.dropout": 0.25},
            {"train/big-en-fr", "job/big-en-fr", "evaluate/big-en-fr"},
        ),
        (
            {"overrides.en-fr.vocab_size": 700},
            {"bpe/en-fr", "job/base-en-fr", *(f"evaluate/{row}-en-fr" for row in SYSTEMS)},
        ),
        (
            {"seeds.two": {"row": "heads_1", "pair": "en-fr", "seed": 2}},
            {"train/two", "job/two", "average/two", "evaluate/two"},
        ),
        ({"train.adam_epsilon": 0.000000001, "train.seed": 1.0}, set()),
    ],
)
def test_a_change_touches_only_its_own_files(changes, touched):
    before, after = (task_files(resolve(changed(one))) for one in ({}, changes))
    differing = [path for path in after if json.dumps(before.get(path)) != json.dumps(after[path])]
    assert {f"{path.parent.name}/{path.stem}" for path in differing} == touched


@pytest.mark.parametrize(
    ("place", "run"),
    [
        ("big", "big-en-fr"),
        ("baselines.recurrent", "recurrent-en-de"),
        ("ablations.heads_1", "heads_1"),
        ("overrides.en-fr", "base-en-fr"),
        ("overrides.heads_1-en-fr", "far"),
        ("short", "short-learned"),
        ("parser", "parser"),
    ],
)
def test_every_row_system_and_study_takes_the_keys_of_all_four_sections(place, run):
    values = {"attention_dropout": 0.2, "keep_checkpoints": 7, "last_checkpoints": 6, "alpha": 2}
    changes = {f"{place}.{key}": value for key, value in values.items()}
    changes["seeds.far"] = {"row": "heads_1", "pair": "en-fr", "seed": 1}
    found = resolve(changed(changes)).by_name[run]
    assert found.training.train.keep_checkpoints == values.pop("keep_checkpoints")
    assert values.items() <= found.settings.items()
    assert set(found.settings) <= set(RUN_KEYS)


def test_a_run_takes_its_pairs_overrides_then_its_rows_changes_then_its_own():
    changes = {"overrides.en-fr.steps": 300, "big.steps": "x2", "overrides.big-en-fr.steps": "x3"}
    changes["train.steps"] = 200
    changes["seeds.again"] = {"row": "big", "pair": "en-fr", "seed": 2}
    runs = resolve(changed(changes)).by_name
    steps = [runs[name].settings["steps"] for name in ("big-en-de", "big-en-fr", "again")]
    assert steps == [400, 1_800, 1_800]


def test_advice_names_the_place_that_really_sets_a_key():
    overrides = {"en-fr": {"steps": 300}, "big-en-fr": {"dropout": 0.2}}
    plan = resolve(changed({"overrides": overrides}))
    places = {
        ("base-en-de", "steps", "train"): "train.steps",
        ("recurrent-en-fr", "steps", "train"): "overrides.en-fr.steps",
        ("big-en-de", "dropout", "model"): "big.dropout",
        ("big-en-fr", "dropout", "model"): "overrides.big-en-fr.dropout",
        ("dropout_none", "dropout", "model"): "ablations.dropout_none.dropout",
    }
    assert {(run, *key): plan.key_for(plan.by_name[run], *key) for run, *key in places} == places


def test_further_seeds_follow_the_first_pair_and_tables_follow_the_row():
    far = {"row": "heads_1", "pair": "en-de", "seed": 1}
    plan = resolve(changed({"pairs": ["fr-en", "en-de"], "seeds.far": far}))
    assert plan.by_name["base_seed102"].pair == "fr-en"
    tables = {
        "base_seed102": [2, 3],
        "big-en-de": [2],
        "recurrent-fr-en": [2],
        "heads_1": [3],
        "far": [],
        "window_4": [],
        "parser": [],
    }
    assert {name: plan.tables_of(plan.by_name[name]) for name in tables} == tables


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.d_modle": 1}, "model.d_modle is unknown. Did you mean d_model?"),
        ({"trian": {}}, "trian is unknown. Did you mean train?"),
        (
            {"train.adam_epsilon": "abc"},
            "train.adam_epsilon is 'abc', but should be a valid number",
        ),
        ({"train.lr_scale": float("nan")}, "train.lr_scale is nan"),
        ({"train.seed": 10**400}, "train.seed is"),
        ({"train.steps": True}, "train.steps is true"),
        ({"train.steps": None}, "train.steps is unset"),
        ({"train.steps": 0}, "train.steps is 0, but must be at least 1"),
        ({"train.precision": "int8"}, "train.precision is 'int8'"),
        ({"decode.alpha": 600}, "decode.alpha is 600.0, but must be at most 10"),
        ({"model.dropout": 1}, "model.dropout is 1.0"),
        ({"model.dropout": 0.6}, "ablations.dropout_double.dropout is 1.2"),
        ({"model.N": 4}, "ablations.layers_third.N is x1/3 of 4, which is not a whole number"),
        ({"model.d_model": 60}, "model.d_model is 60, which model.h (8) does not divide"),
        ({"model.max_positions": 50}, "model.max_positions is 50, but must exceed bpe.max_length"),
        ({"model": None}, "model is None, but must be a mapping"),
        ({"data.dataset": "wmt"}, "data.dataset is 'wmt'"),
        ({"average.last_checkpoints": 9}, "average.last_checkpoints is 9, but training leaves 5"),
        ({"pairs": ["en-cs"]}, "pairs has en-cs"),
        ({"pairs": "en-de"}, "pairs is 'en-de'"),
        ({"label": "../up"}, "label names the report's folder"),
        ({"label": "x" * 10_000}, "label names the report's folder"),
        ({"label": None}, "label is missing"),
        ({"label": 7}, "label is 7, but must be text"),
        ({"overrides.big-en-fx": {}}, "overrides.big-en-fx is unknown"),
        ({"ablations.new": {"vocab_size": 2}}, "ablations.new.vocab_size is unknown"),
        ({"ablations.new": {"study": "grid"}}, "Did you mean grids?"),
        ({"ablations.parser": {"h": 2}}, "ablations.parser has a name that is in use"),
        ({"data.columns": [0, 2]}, "data.columns is [0, 2], but columns count from 1"),
        ({"model.window": 0}, "model.window is 0, but must be at least 1"),
        ({"studies.table1": "maybe"}, "studies.table1 is 'maybe'"),
        ({"studies.treebank_folder": "wsj"}, "studies.treebank is demo, so the folder named"),
        ({"short.positions": "learned"}, "short.positions is what that study varies"),
        ({"parser.eval_limit": 0}, "parser.eval_limit is 0"),
        ({"grids.new": {"cross": ["h", "N"], "rows": ["base"]}}, "grids.new must have the form"),
        ({"ablations.new": {"positions": "x2"}}, "ablations.new.positions is x2"),
        ({"ablations.new": {"norm": "both"}}, "ablations.new.norm is 'both'"),
        ({"ablations.new": {"architecture": "lstm"}}, "ablations.new.architecture is 'lstm'"),
        ({"ablations.new": {"architecture": "no.py:A"}}, "architecture is wrong: no.py does not"),
        ({"model.attention": "linear"}, "model.attention is linear, which forms no"),
        (
            {"seeds.new": {"row": "base", "pair": "en-cs", "seed": 2}},
            "seeds.new.pair is 'en-cs'",
        ),
        ({"seeds.new": {"row": "big", "pair": "en-fr", "seed": 1}}, "which big has on en-fr"),
        ({"seeds.new": {"row": "big", "pair": "en-fr"}}, "seeds.new.seed is missing"),
        ({"ablations.a; b": {"h": 2}}, "ablations.a; b needs a name"),
        ({"ablations.Base": {"h": 2}}, "ablations.Base has a name that is in use"),
        ({"seeds.new": {"row": "heads1", "pair": "first", "seed": 2}}, "Did you mean heads_1?"),
        ({"seeds.new": {"row": "base", "pair": "first", "seed": "x"}}, "seeds.new.seed is 'x'"),
        ({"ablations.new": {"pair": "en-fr"}}, "add {row: new, pair: en-fr, seed: 1} to `seeds`"),
        ({"ablations.new": {"last_checkpoints": 9}}, "ablations.new.last_checkpoints is 9, but"),
        ({"ablations.heads_1-en-fr": {"h": 2}}, "ablations.heads_1-en-fr has a name that is in"),
    ],
)
def test_a_mistake_is_refused_by_its_key(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        resolve(changed(changes))


def test_an_error_carries_its_key_and_its_file(tmp_path):
    YAML().dump(changed({"ablations.new": {"h": 0, "d_k": 1, "d_v": 1}}), tmp_path / "params.yaml")
    with pytest.raises(SettingError) as caught:
        load_plan(tmp_path / "params.yaml")
    assert (caught.value.key, caught.value.file) == (
        "ablations.new.h",
        str(tmp_path / "params.yaml"),
    )


@pytest.mark.parametrize("text", ["a: 1\nb: [1\n", "a: 1\na: 2\n", "a:\n\tb: 1\n"])
def test_broken_yaml_is_refused_by_its_line(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=r"params\.yaml, line \d is not valid YAML"):
        read_params(tmp_path / "params.yaml")
