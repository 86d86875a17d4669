"""What `aiayn tune` refuses and what it writes, with made-up scores. tests/cli/ has real trials."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.plan import Tuning
from aiayn.experiment.presets import apply_preset
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.experiment.tasks import task_files
from aiayn.experiment.tuned import settings_digest, with_trials, without_trials
from aiayn.project.editing import add_grid
from aiayn.project.tuning import write_best
from aiayn.project.tuning_search import Trial
from aiayn.project.tuning_trials import entries_so_far, plan_tunings
from aiayn.training.settings import TrainingSettings
from project import ROOT

PARAMS = """\
label: a
pairs: [en-de, en-fr]
data: {dataset: demo-small}
model:
  d_model: 64     # stays with its comment
train:
  lr_scale: 1.0   # and so does this
studies: {extrapolation: false, table4: false}
big: {N: x2}
baselines:
  recurrent: {architecture: recurrent, lr_scale: x2}
seeds: {}

# The rows
ablations:
  wide: {d_ff: x2}
  mine: {architecture: "my_model.py:MyModel", options: {a: 1, b: 1}}
"""


@pytest.fixture(autouse=True)
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/my_model.py", ".")
    paths.PARAMS.write_text(PARAMS)


def edit(old, new):
    text = paths.PARAMS.read_text()
    assert old in text
    paths.PARAMS.write_text(text.replace(old, new))


def searched(rows, best, vary=(), most=10):
    """A trial scores the higher, the nearer its values are to `best`."""
    tunings = plan_tunings(rows, vary, most)
    for tuning in tunings:
        while choices := tuning.search.next_choices(tuning.trials):
            tuning.choices += choices
            for choice in choices:
                distance = sum(abs(value - best) for value in choice.values())
                tuning.trials.append(Trial(choice, 99 - distance, 5.0, 1.0, str(choice)))
    return tunings


def tune(rows, best, vary=(), most=10):
    """Each row must end with the settings of its best trial."""
    tunings = searched(rows, best, vary, most)
    tried = resolve(with_trials(read_params(paths.PARAMS), entries_so_far(tunings)))
    outcome = write_best(tunings)
    write_params(paths.PARAMS, without_trials(read_params(paths.PARAMS)))
    plan = load_plan()
    for tuning in tunings:
        winner = tried.by_name[tuning.best_name]
        assert plan.by_name[tuning.run.name] == replace(winner, name=tuning.run.name)
    return outcome


def tuning_of(row, pair="en-de"):
    return load_plan().tuning(row, pair)


def test_each_kind_of_row_gets_its_rate_in_its_own_place():
    rows = ["base", "big", "recurrent", "wide", "base-en-fr", "big-en-fr"]
    outcome = tune(rows, best=4)
    places = ["train", "big", "baselines.recurrent", "ablations.wide"]
    places += ["overrides.en-fr", "overrides.big-en-fr"]
    assert outcome.written == {f"{place}.lr_scale": 4.0 for place in places}
    assert outcome.followers == ["recurrent-en-fr", "mine"]
    assert tuning_of("big", "en-fr") == Tuning(["lr_scale"], 5)
    assert tuning_of("recurrent") == Tuning(["lr_scale"], 4)
    assert tuning_of("recurrent", "en-fr") is None


def test_a_value_goes_into_overrides_if_those_would_overrule_it():
    edit("seeds:", "overrides: {en-de: {lr_scale: 2}, wide-en-de: {lr_scale: 2}}\nseeds:")
    written = tune(["base", "wide"], best=4).written
    assert list(written) == ["overrides.en-de.lr_scale", "overrides.wide-en-de.lr_scale"]


def test_the_file_keeps_its_comments_and_its_rows_stay_last():
    tune(["base"], best=2)
    lines = paths.PARAMS.read_text().splitlines()
    old = PARAMS.replace("1.0", "2.0").splitlines()
    assert lines[:12] + lines[16:] == old
    assert lines[14] == "tuned:"


def test_a_row_keeps_what_it_was_tried_with_when_the_base_changes_too():
    tunings = searched(["base"], 128, ["d_model=x1,x2"]) + searched(
        ["wide"], 64, ["d_model=64,128"]
    )
    assert write_best(tunings).written == {
        "model.d_model": 128,
        "ablations.wide.d_model": 64,
        "ablations.wide.d_ff": 512,
    }
    assert tuning_of("wide") == Tuning(["d_model"], 2)


def test_an_option_is_written_beside_the_others():
    tune(["mine"], best=3, vary=["options.a=1,3,9"])
    assert read_params(paths.PARAMS)["ablations"]["mine"]["options"] == {"a": 3, "b": 1}


def test_a_trial_of_several_calls_counts_once():
    tune(["wide"], best=4)
    tune(["wide"], best=4)
    assert tuning_of("wide") == Tuning(["lr_scale"], 5)
    tune(["wide"], best=0, vary=["dropout=0,0.1,0.2"])  # It has 0.1 already.
    assert tuning_of("wide") == Tuning(["lr_scale", "dropout"], 7)
    edit("d_ff: x2", "d_ff: x4")
    tune(["wide"], best=4)
    assert tuning_of("wide") == Tuning(["lr_scale"], 3)


def test_a_rate_at_the_edge_is_not_tuned_until_a_further_call_finds_it():
    assert tune(["wide"], best=8, most=4).written == {"ablations.wide.lr_scale": 4.0}
    assert tuning_of("wide") is None
    tune(["wide"], best=8)
    assert tuning_of("wide") == Tuning(["lr_scale"], 6)


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("train:", "train:\n  seed: 7\n  validate_every: 3", True),
        ("lr_scale: 1.0 ", "lr_scale: 9.0 ", True),
        ("train:", "train:\n  steps: 7", False),
        ("a: 1", "a: 2", False),
        ("demo-small", "demo-small, train_limit: 99", False),
    ],
)
def test_a_row_is_tuned_only_while_it_is_the_same(old, new, stays):
    tune(["mine"], best=2)
    edit(old, new)
    assert bool(tuning_of("mine")) == stays


def test_an_edit_of_its_code_or_a_new_base_ends_that():
    tune(["mine", "wide"], best=2)
    model = Path("my_model.py")
    model.write_text(model.read_text().replace(".square()", ""))
    assert tuning_of("mine") is None
    assert tune(["base"], best=0, vary=["dropout=0,0.1"]).no_longer_tuned == ["wide-en-de"]


def test_a_later_setting_with_a_default_leaves_the_digest():
    @dataclass(frozen=True)
    class Later(TrainingSettings):
        new: int = 3

    def digest(**new):
        train = Later(**vars(run.training.train), **new)
        return settings_digest(replace(run, training=replace(run.training, train=train)))

    run = load_plan().base
    assert digest() == settings_digest(run) != digest(new=4)


def test_a_digest_that_looks_like_a_number_stays_text():
    entry = {"keys": [], "best": "12345e67", "trials": ["00123456", "0b101010", "1e999999"]}
    write_params(paths.PARAMS, read_params(paths.PARAMS) | {"tuned": {"base-en-de": entry}})
    assert read_params(paths.PARAMS)["tuned"]["base-en-de"] == entry
    edit("keys: [], ", "")
    with pytest.raises(UserError, match=r"tuned\.base-en-de is not as `aiayn tune` wrote it"):
        load_plan()


def test_trials_change_no_other_task_and_are_in_no_table():
    before = load_plan()
    entries = entries_so_far(searched(["base", "big-en-fr"], best=2))
    plan = resolve(with_trials(read_params(paths.PARAMS), entries))
    assert plan.scored_runs == before.scored_runs
    assert plan.seeds_of("base", "en-de") == [before.base]
    assert not any(plan.tables_of(plan.by_name[name]) for name in entries)
    tasks = task_files(plan)
    changed = [path for path, task in task_files(before).items() if tasks[path] != task]
    assert {path.parent.name for path in changed} == {"job"}  # No stage depends on those.


def test_a_preset_keeps_what_was_tuned_and_drops_trials():
    apply_preset("demo", paths.PARAMS)
    tune(["wide"], best=2)
    entries = entries_so_far(searched(["base"], best=2))
    write_params(paths.PARAMS, with_trials(read_params(paths.PARAMS), entries))
    assert apply_preset("multi30k", paths.PARAMS) is None
    assert not load_plan().trials
    assert tuning_of("wide") is None
    apply_preset("demo", paths.PARAMS)
    assert tuning_of("wide")


@pytest.mark.parametrize(
    ("row", "vary", "message"),
    [
        ("wid", [], "Did you mean wide"),
        ("wide-en-fr", [], "`aiayn seeds 1 wide-en-fr` adds one"),
        ("wide", ["seed=1,2"], "seed cannot be tuned"),
        ("wide", ["dropot=0,0.1"], "Did you mean dropout"),
        ("wide", ["dropout=0.1,x1"], "--vary dropout needs two or more different values"),
        ("wide", ["dropout=0,2"], "^--vary dropout is 2.0, but must be"),
        ("wide", ["options.a=1,2"], "^--vary options would change nothing"),
        ("mine", ["options.a b=1,2"], "^--vary options.a b needs a name"),
        ("mine", [f"options.{name}=1,2,3,4" for name in "abcde"], "1,024 combinations"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(row, vary, message):
    with pytest.raises(UserError, match=message):
        plan_tunings([row], vary, 10)


def test_values_that_break_another_row_are_not_written():
    edit("wide: {d_ff: x2}", "half: {N: x1/2}")
    text = paths.PARAMS.read_text()
    with pytest.raises(UserError, match=r"not written.*ablations\.half\.N is x1/2 of 3"):
        write_best(searched(["base"], 3, ["N=2,3"]))
    assert paths.PARAMS.read_text() == text


def test_a_grid_crosses_options():
    words = ["options.a=1,2", "options.b=1,2", "architecture=my_model.py:MyModel"]
    assert add_grid(paths.PARAMS, words, None) == ("a_b", ["a_1_b_2", "a_2_b_1", "a_2_b_2"])
    plan = load_plan()
    assert plan.grids["a_b"].rows[0][0] == "mine"
    assert plan.by_name["a_2_b_1"].changes_from(plan.by_name["mine"]) == {"options.a": 2}
    edit("[[mine,", "[[base,")
    assert not load_plan().grids
