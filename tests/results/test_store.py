"""Reading records: of today and of the last release, whole, edited, stale and from elsewhere."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from aiayn.base import paths
from aiayn.base.digests import code_digests
from aiayn.base.errors import UserError
from aiayn.base.skipping import DIVERGED, MISSING, STALE, Failure
from aiayn.experiment.code import RUN_SCRIPTS
from aiayn.experiment.plan import RUNS
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.results.freshness import why_stale
from aiayn.results.store import RecordFolder, current_results, read_report, read_report_in_progress
from aiayn.training.precision import settle_precision
from made_up import made_up_record, made_up_results
from project import ROOT

STORED = ROOT / "tests/stored/48420a1/report"


def small(params):
    params.update(pairs=["en-de"], baselines={}, grids={}, seeds={}, ablations={"row": {"h": 4}})


@pytest.fixture
def results():
    return made_up_results(lambda run: 30 + len(run.row), change=small)


@pytest.fixture
def store(results, tmp_path):
    store = RecordFolder(tmp_path / "runs")
    store.save_results(results)
    return store


def edit(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def plan_with(change):
    params = preset_values("demo")
    small(params)
    change(params)
    return resolve(params)


def test_records_come_back_as_they_were_saved_however_their_json_is_laid_out(results, store):
    path = store.path / "row.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True).replace(".0,", ","))
    read = read_report(store.path.parent)
    assert (read.plan, read.records) == (results.plan, results.records)


def test_the_last_releases_records_give_its_table_3():
    results = read_report(STORED)
    table = pd.read_csv(STORED / "table3.csv", index_col="row")
    assert list(results.table3) == ["base", "heads_32", "layers_third"]
    for row in ("heads_32", "layers_third"):
        found = results.difference({row: 1, "base": -1})
        printed = table.loc[row, ["gap", "gap_low", "gap_high", "p_value"]].tolist()
        assert [found.value, *found.interval(), found.p_value()] == pytest.approx(printed, rel=1e-5)
    assert [ensemble.name for ensemble in results.ensembles] == ["base-ensemble-en-de"]
    assert not [name for name, study in results.studies.items() if isinstance(study, Failure)]


def test_they_can_be_saved_in_todays_format(tmp_path):
    results = read_report(STORED)
    RecordFolder(tmp_path / "runs").save_results(results)
    assert read_report(tmp_path) == results


def test_a_precision_in_words_becomes_two_fields(tmp_path):
    path = shutil.copytree(STORED, tmp_path / "old") / "runs/recurrent-en-de.json"
    edit(path, lambda r: r["training"]["runtime"].update(precision="bf16, but fp32 in LSTM"))
    runtime = read_report(tmp_path / "old").by_name["recurrent-en-de"].training["runtime"]
    assert (runtime["precision"], runtime["fp32_layers"]) == ("bf16", ["LSTM"])


def in_test(change):
    return lambda record: change(record.get("evaluation", record)["evaluations"]["test"])


EDITS = {
    "sacreBLEU for test": in_test(lambda found: found["scores"].update(sacrebleu=9)),
    "chrF for test": in_test(lambda found: found["scores"].update(chrf=9)),
    "perplexity for test": in_test(lambda found: found.update(ppl=1.5)),
    "curve does not reach": lambda record: record["training"].update(curve=[]),
    "training.flops": lambda record: record["training"].pop("flops"),
    "Upgrade aiayn": lambda record: record.update(format_version=3),
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edited_record_is_refused_by_name_in_either_format(store, tmp_path, message):
    old = shutil.copytree(STORED, tmp_path / "old")
    for path in (store.path / "row.json", old / "runs/heads_32.json"):
        edit(path, EDITS[message])
        with pytest.raises(UserError, match=f"{path.name}.*{message}"):
            read_report(path.parents[1])


@pytest.mark.parametrize("score", ["exact_match", "wer", "bleu_lowercased"])
def test_so_is_an_edited_score_that_has_no_counts(store, score):
    edit(store.path / "row.json", in_test(lambda found: found["scores"].update({score: 2})))
    with pytest.raises(UserError, match=r"row\.json, or its \.npz, was edited"):
        read_report(store.path.parent)


@pytest.mark.parametrize("shift", [1, 0.01, -0.01])
def test_in_format_1_the_counts_bound_the_exact_matches(tmp_path, shift):
    def change(found):
        found["scores"]["exact_match"] += shift

    edit(shutil.copytree(STORED, tmp_path / "old") / "runs/heads_32.json", in_test(change))
    with pytest.raises(UserError, match=r"heads_32\.json is damaged: its exact match"):
        read_report(tmp_path / "old")


@pytest.mark.parametrize("content", [b"", b"PK", None])
@pytest.mark.parametrize("file", ["row.json", "row.npz"])
def test_a_file_that_is_cut_short_is_named(store, file, content):
    path = store.path / file
    path.write_bytes(path.read_bytes()[:200] if content is None else content)
    with pytest.raises(UserError, match=r"row\.json.* is damaged"):
        read_report(store.path.parent)


def test_so_is_one_whose_compressed_counts_have_changed(store, tmp_path):
    old = shutil.copytree(STORED, tmp_path / "old") / "runs/heads_32.npz"
    for path in (store.path / "row.npz", old):
        content = path.read_bytes()
        path.write_bytes(content[:70] + b"\xff" * 3000 + content[3070:])
        with pytest.raises(UserError, match=rf"{path.stem}\.json.* is damaged"):
            read_report(path.parents[1])


def test_only_planned_runs_count_and_one_without_a_score_is_named(store, capsys):
    seed = {"more": {"row": "row", "pair": "first", "seed": 2}}
    store.save(made_up_record(plan_with(lambda p: p.update(seeds=seed)).by_name["more"], 31))
    store.save_failure("big-en-de", Failure(DIVERGED, "It diverged."))
    results = read_report(store.path.parent)
    assert [record.run.seed for record in results.table3["row"]] == [1]
    assert "more.json is left out" in capsys.readouterr().err
    assert results.failures == {"big-en-de": Failure(DIVERGED, "It diverged.")}
    (store.path / "big-en-de.json").unlink()
    assert read_report(store.path.parent).failures["big-en-de"].outcome == MISSING


@pytest.mark.parametrize(
    ("section", "change"), [("decode", {"alpha": 1}), ("bpe", {"vocab_size": 500})]
)
def test_a_record_of_other_settings_is_refused(store, section, change):
    store.save(made_up_record(plan_with(lambda p: p[section].update(change)).by_name["row"], 31))
    with pytest.raises(UserError, match=r"row\.json does not belong.*settings or data are not"):
        read_report(store.path.parent)


def test_in_format_1_a_record_brought_its_own_place(tmp_path):
    runs = shutil.copytree(STORED, tmp_path / "old") / "runs"

    def as_seed(record, **train):
        record["planned"].update(name="more", seed=2)
        record["training"]["settings"]["train"].update(seed=2, **train)

    shutil.copy(runs / "heads_32.npz", runs / "more.npz")
    edit(shutil.copy(runs / "heads_32.json", runs / "more.json"), as_seed)
    assert [one.run.seed for one in read_report(runs.parent).table3["heads_32"]] == [1, 2]
    edit(runs / "more.json", lambda record: as_seed(record, warmup_steps=9))
    with pytest.raises(UserError, match="must differ in their seed alone"):
        read_report(runs.parent)
    setback = {"format_version": 1, "setback": {"outcome": DIVERGED, "reason": "It diverged."}}
    (runs / "more.json").unlink()
    (runs / "heads_32.json").write_text(json.dumps(setback))
    assert read_report(runs.parent).failures["heads_32"] == Failure(DIVERGED, "It diverged.")


def test_an_ensemble_of_the_same_weights_on_other_text_is_left_out(tmp_path):
    results = read_report(STORED)
    [ensemble] = results.ensembles
    data = replace(ensemble.run.data, files_sha256={"test.tsv": "1"})
    other = replace(ensemble, run=replace(ensemble.run, data=data))
    RecordFolder(tmp_path / "runs").save_results(replace(results, ensembles=[other]))
    assert read_report(tmp_path).ensembles == []


def test_a_run_that_diverged_is_stale_once_its_settings_change(results, store):
    settings = results.plan.by_name["row"].training.to_json()
    store.save_failure("row", Failure(DIVERGED, "It diverged.", settings))
    assert read_report_in_progress(store.path.parent).failures["row"].outcome == DIVERGED
    store.save_plan(plan_with(lambda p: p["ablations"]["row"].update(lr_scale=0.1)))
    assert read_report_in_progress(store.path.parent).failures["row"].outcome == STALE


def test_how_records_are_read_and_judged_makes_none_stale():
    for script in RUN_SCRIPTS:
        ours = {file for file in code_digests(ROOT / f"stages/{script}.py") if "/results/" in file}
        writers = {"__init__", "record", "sentence_file", "evaluation"}
        assert {Path(file).stem for file in ours} <= writers


def test_a_report_that_is_being_renewed_shows_what_is_current_so_far(store):
    plan = plan_with(lambda p: p["decode"].update(alpha=1))
    store.save_plan(plan)
    store.save(made_up_record(plan.base, 31))
    results = read_report_in_progress(store.path.parent)
    assert list(results.by_name) == [plan.base.name]
    assert {failure.outcome for failure in results.failures.values()} == {STALE}


def test_a_record_of_other_text_or_another_vocabulary_is_refused(results, store):
    record = results.by_name["row"]
    others = {
        "its en-de text": replace(record, corpus=record.corpus | {"sha256": {"test.de": "1"}}),
        "its encoded data": replace(record, training=record.training | {"data_sha256": {"x": "1"}}),
    }
    for message, other in others.items():
        store.save(other)
        with pytest.raises(UserError, match=message):
            read_report(store.path.parent)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p["ablations"]["row"].update(group="B", study="restricted"), None),
        (lambda p: p.update(label="other"), None),
        (lambda p: p["ablations"]["row"].update(last_checkpoints=1), "other settings"),
        (lambda p: p["decode"].update(alpha=1), "other settings"),
        (lambda p: p["data"].update(train_limit=500), "other data"),
    ],
)
def test_a_record_is_current_while_all_that_decides_its_scores_is(results, change, cause):
    plan = replace(plan_with(change), code={RUNS: ""})
    assert why_stale(results.by_name["row"], plan) == cause
    if not cause:
        assert why_stale(results.by_name["row"], replace(plan, code={RUNS: "1"})) == "other code"


def test_the_reports_records_stand_in_where_work_has_no_current_one(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RecordFolder(paths.REPORTS / "demo/runs").save_results(results)
    other = plan_with(lambda p: p["decode"].update(alpha=1))
    RecordFolder(paths.RESULTS).save(made_up_record(other.by_name["row"], 1))
    plan = replace(results.plan, code={RUNS: ""})
    assert current_results(plan).records == results.records
    assert current_results(plan, with_report=False).failures["row"].outcome == STALE


def test_a_project_settles_auto_once_and_other_precisions_are_stale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = replace(plan_with(lambda p: p["train"].update(precision="auto")), code={RUNS: ""})
    RecordFolder(paths.RESULTS).save(made_up_record(plan.base, 30))  # in fp32
    assert plan.base.name in current_results(plan).by_name
    assert [settle_precision(wanted) for wanted in ("bf16", "fp32")] == ["bf16", "bf16"]
    assert "project's bf16" in current_results(plan).failures[plan.base.name].reason
