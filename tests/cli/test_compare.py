"""`compare` with several rows, its files, and a published report as the other side."""

import csv
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from aiayn import UserError
from aiayn.base import paths
from aiayn.base.skipping import DIVERGED, Failure
from aiayn.experiment.plan import RUNS, Tuning
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import load_plan
from aiayn.project.comparison import compare_rows
from aiayn.project.comparison_text import comparison_json, comparison_text
from aiayn.report.comparison import write_comparison
from aiayn.results.record import DEV_LAST
from aiayn.results.store import RecordFolder, read_report, report_records
from made_up import curve_of, made_up_record
from project import LABEL, ROOT, Project, tiny_params

BLEU = {"base-en-de": 30, "two": 30.1, "three": 29.9, "big-en-de": 33, "heads_1": 20, "mine": 31}
OPTIONS = {"betas": [0.9, 0.95], "note": "5% & $x_1$"}
FILES = ["comparison-figure.pdf", "comparison.csv", "comparison.tex"]
MULTI30K = ROOT / "reports/multi30k"


def start(folder, params):
    for name in ("src", "stages"):
        (folder / name).symlink_to(ROOT / name)
    YAML().dump(params, paths.PARAMS)
    return Project(folder)


def save(name, bleu, **training):
    plan = load_plan()
    record = made_up_record(plan.by_name[name], bleu, 150 / bleu, **training)
    RecordFolder(paths.RESULTS).save(replace(record, code=plan.code[RUNS]))


@pytest.fixture
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("idea.py").write_text("def flat(step, settings):\n    return 1.0\n")
    params = tiny_params()
    params["ablations"]["mine"] = {"schedule": "idea.py:flat", "options": OPTIONS}
    for seed, name in enumerate(["two", "three"], start=2):
        params["seeds"][name] = {"row": "base", "pair": "first", "seed": seed}
    project = start(tmp_path, params)
    plan = load_plan()
    for run in plan.runs:
        record = made_up_record(run, BLEU[run.name], 150 / BLEU[run.name])
        RecordFolder(paths.RESULTS).save(replace(record, code=plan.code[RUNS]))
    return project


def flat(text):
    return " ".join(text.split())


def test_several_rows_against_one_as_json_and_as_files(trained):
    done = trained.command("compare", "mine", "--against", "base", "heads_1", "--json", "-o", "out")
    found = json.loads(done.stdout)
    verdicts = {row: metrics["sacrebleu"]["verdict"] for row, metrics in found.items()}
    assert verdicts == {"mine": "better", "heads_1": "worse"}
    assert "not corrected for one another" in done.stderr

    assert sorted(path.name for path in Path("out").glob("c*")) == FILES
    base, mine, heads = csv.DictReader(Path("out/comparison.csv").read_text().splitlines())
    assert [line["row"] for line in (base, mine, heads)] == ["base", "mine", "heads_1"]
    assert mine["changes"] == (
        "schedule idea.py:flat, options.betas [0.9, 0.95], options.note 5% & $x_1$"
    )
    assert (base["seeds"], float(mine["sacrebleu_gap"])) == ("3", pytest.approx(1))
    assert float(heads["ppl_percent"]) == pytest.approx(50, abs=0.01)
    low = found["mine"]["sacrebleu"]["low"]
    assert float(mine["sacrebleu_gap_low"]) == pytest.approx(low, abs=1e-5)
    assert not [column for column in base if "paper" in column]


def test_a_run_far_from_its_plateau_withholds_only_its_own_verdicts(trained):
    save("heads_1", 20, curve=curve_of({80: 10, 100: 7.5}))
    plan = replace(load_plan(), tuned={"mine-en-de": Tuning(["lr_scale"], 4)})
    found = compare_rows(plan, ["mine", "heads_1"], "base")
    mine, heads = (row["sacrebleu"] for row in comparison_json(found).values())
    assert (heads["verdict"], heads["withheld"]) == ("undecided", ["not converged"])
    assert (heads["gap"], heads["seeds_to_decide"]) == (pytest.approx(-10), None)
    assert (mine["verdict"], mine["tuning_trials"], mine["against_tuning_trials"]) == (
        "better",
        4,
        0,
    )
    text = flat(comparison_text(found, plan))
    assert "fell by 25% over the last 20 of its 100 steps" in text
    assert "Raise train.steps." in text
    assert "worse" not in text
    assert "covered mine (4 trials of lr_scale) but not base and heads_1" in text
    assert "Run `aiayn tune base heads_1`." in text


def test_only_its_own_unedited_files_are_replaced(trained):
    folder = Path("paper")
    folder.mkdir()
    (folder / "main.tex").write_text("Mine.")
    write_comparison(compare_rows(load_plan(), ["mine"]), folder)
    found = compare_rows(load_plan(), ["heads_1"])
    write_comparison(found, folder)
    assert "heads_1" in (folder / "comparison.csv").read_text()
    (folder / "comparison.tex").write_text("Edited.")
    with pytest.raises(UserError, match=r"comparison\.tex is not as aiayn wrote it"):
        write_comparison(found, folder)
    with pytest.raises(UserError, match="is a file"):
        write_comparison(found, folder / "main.tex")
    assert [path.read_text() for path in sorted(folder.glob("*.tex"))] == ["Edited.", "Mine."]


@pytest.mark.slow
def test_the_tables_compile_within_the_page(trained):
    write_comparison(compare_rows(load_plan(), ["mine", "heads_1", "big"]), Path("paper"))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "comparison.tex"]
    done = subprocess.run(command, cwd="paper", capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout


def test_a_report_of_the_same_code_and_hardware_brings_its_tuning(trained, capsys):
    plan = load_plan()
    report = report_records("theirs")
    shutil.copytree(paths.RESULTS, report.path)
    report.save_plan(replace(plan, tuned={"base-en-de": Tuning(["lr_scale"], 6)}))
    report.save_failure("three", Failure(DIVERGED, "It diverged."))
    paths.record("base-en-de").unlink()
    text = flat(comparison_text(compare_rows(plan, ["mine"], records=report.path.parent), plan))
    assert f"from the report {LABEL}, with the same code and hardware" in text
    assert "covered base (6 trials of lr_scale) but not mine" in text
    assert "three has no score in reports/theirs" in capsys.readouterr().err


@pytest.fixture(scope="module")
def multi30k():
    return read_report(MULTI30K)


@pytest.fixture
def student(tmp_path, monkeypatch, multi30k):
    """They have one row alone, in bf16, with the scores of the published positions_rotary."""
    monkeypatch.chdir(tmp_path)
    params = preset_values("multi30k")
    params.update(pairs=["en-de"], ablations={"mine": {"positions": "rotary"}}, seeds={}, grids={})
    project = start(tmp_path, params)
    plan = load_plan()
    record = multi30k.by_name["positions_rotary"]
    runtime = record.training["runtime"] | {"precision": "bf16"}
    record = replace(record, name="mine", row="mine", run=plan.by_name["mine"])
    record = replace(record, code=plan.code[RUNS], training=record.training | {"runtime": runtime})
    RecordFolder(paths.RESULTS).save(record)
    return project


def test_one_row_is_judged_by_the_published_seeds_and_their_noise(student, multi30k):
    plan = load_plan()
    shutil.copytree(MULTI30K / "runs", "reports/multi30k/runs")
    report_records("multi30k").save_plan(plan)  # as `aiayn repro mine` does in a clone
    found = compare_rows(plan, ["mine"], records=Path("reports/multi30k"))
    expected = multi30k.difference({"positions_rotary": 1, "base": -1}, evaluation=DEV_LAST)
    figures = comparison_json(found)["mine"]["sacrebleu"]
    assert (figures["low"], figures["high"]) == pytest.approx(expected.interval())
    assert (figures["verdict"], figures["records_differ_in"]) == ("better", ["code", "precision"])
    assert "precision fp32 (here bf16)" in flat(comparison_text(found, plan))


@pytest.mark.slow
def test_other_settings_and_data_are_refused_by_name(student):
    def refusal(other="base", folder=MULTI30K):
        with pytest.raises(UserError) as caught:
            compare_rows(load_plan(), ["mine"], other, records=folder)
        return str(caught.value)

    assert "holds no records" in refusal(folder=Path("nowhere"))
    work = RecordFolder(paths.RESULTS)
    record = work.record("mine", load_plan())
    hashes = record.corpus["sha256"] | {"dev.de": "other"}
    work.save(replace(record, corpus=record.corpus | {"sha256": hashes}))
    assert "the hashes of dev.de differ" in refusal()

    def change(params):
        params["ablations"]["new"] = {"N": 2}
        params["bpe"].update(vocab_size=5000)
        params["train"].update(lr_scale=0.4, precision="fp32")

    student.edit(change)
    assert "has no scores of new on en-de" in refusal("new")
    named = "lr_scale is 0.4 here and 0.8 there; bpe.vocab_size is 5000 here and 4000 there. "
    assert f"multi30k: {named}" in refusal()
