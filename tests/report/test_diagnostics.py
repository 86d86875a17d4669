from dataclasses import replace

import pytest

from aiayn.base.skipping import DIVERGED, MISSING, Failure
from aiayn.report.diagnostics import failure_warnings, warnings_about
from made_up import curve_of, made_up_results


def results_with(**train):
    return made_up_results(lambda run: 30, change=lambda params: params["train"].update(train))


def changed(results, name, **fields):
    records = [replace(one, **fields) if one.name == name else one for one in results.records]
    return replace(results, records=records)


def with_curve(results, name, perplexities):
    curve = curve_of(dict(enumerate(perplexities, start=1)))
    training = results.by_name[name].training | {"curve": curve, "step": len(curve)}
    return changed(results, name, training=training)


@pytest.mark.parametrize(
    ("name", "perplexities", "patience", "words"),
    [
        ("base-en-de", [9, 7, 6, 5, 4], None, ["not converged", "by 20%", "Raise train.steps."]),
        ("big-en-de", [9, 7, 6, 5, 4], None, ["big-en-de had not", "Raise big.steps."]),
        ("base-en-de", [9, 5, 4, 5, 6], None, ["50% above", "train.patience", "model.dropout"]),
        ("dropout_none", [9, 5, 4, 5, 6], None, ["overfitted", "ablations.dropout_none.dropout"]),
        ("base-en-de", [9, 5, 4, 5, 6], 2, ["has overfitted", "The best checkpoint was kept"]),
    ],
)
def test_a_curve_that_needs_a_warning(name, perplexities, patience, words):
    [warning] = warnings_about(with_curve(results_with(patience=patience), name, perplexities))
    assert [word for word in words if word not in warning] == []


def test_a_level_curve_needs_none():
    assert warnings_about(with_curve(results_with(), "base-en-de", [9, 5, 4, 4.02, 3.99])) == []


def test_over_2_percent_of_dropped_pairs_need_one():
    def warnings(too_long):
        results = results_with()
        encoding = results.base.encoding | {"pairs": 100 - too_long, "too_long": too_long}
        return warnings_about(changed(results, "base-en-de", encoding=encoding))

    assert warnings(too_long=2) == []
    [warning] = warnings(too_long=3)
    assert warning.startswith("3.0% of the en-de")
    assert "Raise bpe.max_length" in warning


@pytest.mark.parametrize(("setting", "warns"), [("auto", True), ("fp32", False)])
def test_a_precision_that_the_device_chose_for_one_run(setting, warns):
    results = results_with(precision=setting)
    results.by_name["heads_1"].training["runtime"]["precision"] = "bf16"
    assert ("bf16 for heads_1." in " ".join(warnings_about(results))) == warns


def test_cut_outputs_are_counted_where_the_record_has_the_count():
    results = results_with()
    evaluations = results.base.evaluations
    evaluations["dev"] = replace(evaluations["dev"], cut=None)
    assert warnings_about(results) == []
    evaluations["test"] = replace(evaluations["test"], cut=3)
    [warning] = warnings_about(results)
    assert warning.startswith("base-en-de had 3 of its 50 test outputs cut")


def test_runs_that_lack_a_score_for_one_reason_share_a_warning():
    missing = Failure(MISSING, "It has no record.")
    failures = {"big-en-de": missing, "heads_4": Failure(DIVERGED, "No."), "heads_1": missing}
    assert failure_warnings(replace(results_with(), failures=failures)) == [
        "big-en-de has no score. It has no record. The same goes for heads_1.",
        "heads_4 has no score. No.",
    ]
