from copy import deepcopy
from dataclasses import replace

import pytest

from aiayn.experiment.records import read_records
from aiayn.report.health import warnings_about
from project import LABEL


def warnings(finished, perplexities, patience=None, too_long=0):
    results = read_records(finished.root / "reports" / LABEL / "runs").results
    curve = [{"step": step, "dev_ppl": ppl} for step, ppl in enumerate(perplexities, start=1)]
    training = results.base.training | {"curve": curve, "step": len(curve)}
    training["settings"]["train"]["patience"] = patience
    for evaluation in results.base.evaluation["evaluations"].values():
        evaluation["cut"] = 0
    results.encodings["en-de"].update(pairs=100 - too_long, too_long=too_long)
    return " ".join(
        warnings_about(replace(results, runs=[replace(results.base, training=training)]))
    )


@pytest.mark.parametrize(
    ("perplexities", "patience", "words"),
    [
        ([9, 7, 6, 5, 4], None, ["had not converged", "fell by 20%", "Raise train.steps."]),
        ([9, 5, 4, 5, 6], None, ["has overfitted", "50% above", "train.patience", "model.dropout"]),
        ([9, 5, 4, 5, 6], 2, ["has overfitted", "The best checkpoint was kept"]),
    ],
)
def test_a_curve_that_needs_a_warning(finished, perplexities, patience, words):
    said = warnings(finished, perplexities, patience)
    assert [word for word in words if word not in said] == []


def test_a_level_curve_and_few_dropped_pairs_need_none(finished):
    assert warnings(finished, [9, 5, 4, 4.02, 3.99], too_long=2) == ""
    assert "3.0% of the en-de" in (said := warnings(finished, [4], too_long=3))
    assert "Raise bpe.max_length" in said


@pytest.mark.parametrize(
    ("wanted", "usual", "odd", "warns"),
    [
        ("auto", "fp32", "bf16", True),
        ("auto", "fp32", "fp32", False),
        ("bf16", "fp32", "bf16", False),  # the row's own change
    ],
)
def test_a_precision_that_the_device_chose_for_one_run(finished, wanted, usual, odd, warns):
    results = read_records(finished.root / "reports" / LABEL / "runs").results
    runs = []
    for run in results.runs:
        training, is_odd = deepcopy(run.training), run.name == "heads_1"
        training["settings"]["train"]["precision"] = wanted if is_odd else "auto"
        training["runtime"]["precision"] = odd if is_odd else usual
        runs.append(replace(run, training=training))
    said = " ".join(warnings_about(replace(results, runs=runs)))
    assert ("differ in precision" in said, "bf16 for heads_1." in said) == (warns, warns)


def test_cut_outputs_are_counted_unless_the_record_is_older_than_that(finished):
    results = read_records(finished.root / "reports" / LABEL / "runs").results
    evaluations = [one for run in results.runs for one in run.evaluation["evaluations"].values()]
    for evaluation in evaluations:
        del evaluation["cut"]
    assert "length limit" not in " ".join(warnings_about(results))
    results.base.evaluation["evaluations"]["test"]["cut"] = 3
    assert "base-en-de had 3 of its 8 test outputs cut" in " ".join(warnings_about(results))
