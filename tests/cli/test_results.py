"""`compare` and `tables`, on a report of made-up records, which is all that a new clone has."""

import json
import math
import re
import shutil
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from aiayn import UserError
from aiayn.base import paths
from aiayn.base.files import write_json
from aiayn.base.skipping import DIVERGED, Failure
from aiayn.experiment.plan import RUNS
from aiayn.experiment.resolve import load_plan
from aiayn.project.comparison import compare_rows
from aiayn.project.comparison_text import comparison_text
from aiayn.project.current_report import read_current_report, staleness_warning
from aiayn.results.results import Results
from aiayn.results.store import report_records
from edits import append
from made_up import made_up_record
from project import ROOT, Project, tiny_params

# Only the seeds of heads_1 tell of the noise: a variance of 4, with 2 degrees of freedom.
BLEU = {"base-en-de": 30, "big-en-de": 33, "heads_1": 20, "two": 22, "three": 24, "heads_32": 25}
T_QUANTILE = 4.5534  # of Student's t with 2 degrees, for a 95.5% interval


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("src", "stages"):
        (tmp_path / name).symlink_to(ROOT / name)
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.tsv").write_text(f"The {split} text.\tDer Text zum {split}.\n")
    params = tiny_params() | {"label": "mine"}
    params["train"].update(precision="auto")
    params["data"].update(dataset="files", train_files=["train.tsv"])
    params["data"].update(dev_files=["dev.tsv"], test_files=["test.tsv"])
    params["ablations"]["heads_32"] = {"group": "A", "h": 16, "d_k": 1, "d_v": 1}
    params["seeds"]["two"] = {"row": "heads_1", "pair": "first", "seed": 2}
    params["seeds"]["three"] = {"row": "heads_1", "pair": "first", "seed": 3}
    YAML().dump(params, paths.PARAMS)
    plan = load_plan()
    records = [made_up_record(run, BLEU[run.name], 100 / BLEU[run.name]) for run in plan.runs]
    records = [replace(record, code=plan.code[RUNS]) for record in records]
    report_records("mine").save_results(Results(plan, records))
    return Project(tmp_path)


def compared(row, other=None, split="dev"):
    return compare_rows(load_plan(), [row], other, split).each[0]


def in_words(row, other=None, split="dev"):
    plan = load_plan()
    return comparison_text(compare_rows(plan, [row], other, split), plan)


def warning():
    return staleness_warning(read_current_report())


def edit_code(clone):
    (clone.root / "stages").unlink()
    shutil.copytree(ROOT / "stages", clone.root / "stages")
    append(clone.root / "stages/average.py", "CHANGED = True\n")


def test_compare_and_table_3_give_one_interval(clone):
    half_width = T_QUANTILE * math.sqrt(2 * 4)
    found = json.loads(clone.command("compare", "heads_32", "--json").stdout)
    assert found["sacrebleu"] == {
        "row": pytest.approx(25),
        "other": pytest.approx(30),
        "gap": pytest.approx(-5),
        "low": pytest.approx(-5 - half_width, abs=1e-3),
        "high": pytest.approx(-5 + half_width, abs=1e-3),
        "verdict": "undecided",
        "seeds_to_decide": 3,  # 2.88 √(2 · 4 / 3) is under 5
        "withheld": [],
        "tuning_trials": 0,
        "against_tuning_trials": 0,
        "records_differ_in": [],
    }
    assert found["ppl"]["gap"] == pytest.approx(100 / 25 - 100 / 30)
    table = clone.command("tables", "table3")
    assert (table.stderr, f"-5.0 ± {half_width:.1f}" in table.stdout) == ("", True)


def test_a_comparison_in_words(clone):
    text = in_words("heads_1", "big", "test")
    assert text.startswith("heads_1 minus big\n(en-de, the test set, single checkpoints, synth")
    assert re.search(r"sacreBLEU +22.00 +33.00 +-11.00 +-21.52 to -0.48 +worse", text)
    assert re.search(r"seeds +3 +1\n", text)
    assert "By sacreBLEU, heads_1 is worse than big." in text


def test_rows_that_differ_only_in_averaging_are_not_called_equal_on_dev(clone):
    clone.edit(lambda params: params["ablations"].update(single={"last_checkpoints": 1}))
    plan = load_plan()
    record = made_up_record(plan.by_name["single"], 35, weights="base-en-de")
    report_records("mine").save(replace(record, code=plan.code[RUNS]))
    with pytest.raises(UserError, match=r"differ only in averaging.*--set test"):
        compared("single")
    assert compared("single", split="test").figures["sacrebleu"].verdict == "better"


def test_it_needs_only_the_two_rows_runs(clone):
    (clone.root / "reports/mine/runs/three.json").unlink()
    (clone.root / "reports/mine/runs/two.json").unlink()
    assert "Start with `aiayn seeds 3 heads_32 base`" in in_words("heads_32")
    with pytest.raises(UserError, match=r"two has not been trained.*`aiayn repro two three`"):
        compared("heads_1")


def test_what_an_earlier_release_left_in_work_is_passed_over(clone):
    clone.edit(lambda params: params["studies"].update(table1=True))
    write_json(paths.ENSEMBLES / "en-de/list.json", [])
    write_json(paths.result("studies", "table1"), {"tables": {}, "metrics": {}, "facts": {}})
    assert compared("heads_32").figures["sacrebleu"].gap == pytest.approx(-5)


def test_a_seed_that_diverged_is_left_out(clone, capsys):
    report_records("mine").save_failure("three", Failure(DIVERGED, "It diverged."))
    assert compared("heads_1").figures["sacrebleu"].row == pytest.approx(21)
    assert "three has no score, and is left out. It diverged." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["base"], "are one row"),
        (["heads_33"], "Did you mean heads_32?"),
        (["two"], "Name the row, which is heads_1"),
        (["heads_1", "big-en-fr"], "Name one pair"),
        (["heads_1-en-fr"], "has no run on en-fr"),
    ],
)
def test_a_wrong_name_is_refused(tmp_path, monkeypatch, names, message):
    monkeypatch.chdir(tmp_path)
    params = tiny_params() | {"pairs": ["en-de", "en-fr"]}
    params["ablations"]["heads_32"] = {"dropout": 0.3}
    params["seeds"]["two"] = {"row": "heads_1", "pair": "first", "seed": 2}
    YAML().dump(params, paths.PARAMS)
    with pytest.raises(UserError, match=message):
        compared(*names)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda clone: append(clone.root / "train.tsv", "More.\tMehr.\n"), "other data"),
        (lambda clone: clone.edit(lambda p: p["decode"].update(alpha=1.0)), "other settings"),
        (edit_code, "other code"),
        (
            lambda clone: write_json(paths.PRECISION, {"auto": "bf16"}),
            "precision fp32, and not the project's bf16 "
            "(first restore precision.json, or set train.precision to bf16)",
        ),
    ],
    ids=["data", "settings", "code", "precision"],
)
def test_stale_records_are_refused_by_compare_and_flagged_by_tables(clone, change, cause):
    change(clone)
    with pytest.raises(UserError) as refusal:
        compared("heads_32")
    cure = "Run `aiayn repro heads_32 base-en-de`."
    assert str(refusal.value) == f"heads_32 is stale. It was made with {cause}. {cure}"
    assert warning() == f"reports/mine is stale: it was made with {cause}. Run `aiayn repro`."


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda params: params["seeds"].pop("two"), "other runs"),
        (lambda params: params["ablations"]["heads_1"].update(group="B"), "other places"),
        (lambda params: params["studies"].update(margin=2), "other settings of the studies"),
    ],
)
def test_tables_are_stale_where_no_record_is(clone, change, cause):
    clone.edit(change)
    assert f"it was made with {cause}" in warning()
    assert " and " not in warning()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda root: append(root / "params.yaml", "model: [\n"), "is not valid YAML"),
        (lambda root: (root / "train.tsv").unlink(), "train.tsv does not exist"),
    ],
)
def test_tables_print_though_the_project_cannot_be_read(clone, damage, cause):
    damage(clone.root)
    done = clone.command("tables")
    assert "heads_32" in done.stdout
    assert "reports/mine may be stale" in done.stderr
    assert cause in done.stderr


def test_an_earlier_releases_records_differ_in_their_code_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "reports/multi30k/runs", tmp_path / "reports/multi30k/runs")
    shutil.copy(ROOT / "params.yaml", tmp_path)
    Project(tmp_path).command("preset", "multi30k")
    assert warning().endswith("is stale: it was made with other code. Run `aiayn repro`.")


@pytest.mark.parametrize("command", [["compare", "heads_1"], ["plan"]])
def test_a_mistyped_key_is_refused_before_the_slow_imports(tmp_path, command):
    params = tiny_params()
    params["train"]["step"] = 3
    YAML().dump(params, tmp_path / "params.yaml")
    said = Project(tmp_path).command(*command, status=2, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "Did you mean steps?" in said
    assert "aiayn.experiment.resolve" in said
    assert not re.search(r"\b(torch|dvc)\b", said)
