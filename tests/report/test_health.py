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
