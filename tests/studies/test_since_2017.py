"""The study of one change after another, on made-up scores."""

from dataclasses import replace

import pytest

from aiayn.base.skipping import MISSING, Failure
from aiayn.studies import since_2017
from made_up import made_up_results

BLEU = {"rotary": 24, "pre_norm": 23, "gated": 23.1}


@pytest.fixture(scope="module")
def results():
    def change(params):
        params["studies"]["since_2017"] = True
        row = {"study": "since_2017"}
        steps = {"positions": "rotary"}, {"norm": "pre"}, {"activation": "swiglu"}
        for name, step in zip(BLEU, steps, strict=True):
            row = params["ablations"][name] = row | step

    return made_up_results(lambda run: BLEU.get(run.row, 20), change=change)


def test_each_row_is_set_against_the_one_before_and_the_last_against_the_base(results):
    measured = since_2017.measure(results)
    steps = measured.tables["since_2017"]
    assert [(line["against"], line["changes"], line["verdict"]) for line in steps] == [
        ("base", "positions rotary", "better"),
        ("rotary", "norm pre", "worse"),
        ("pre_norm", "activation swiglu", "equal"),
    ]
    assert [line["gap"] for line in steps] == pytest.approx([4, -1, 0.1])
    section = since_2017.section(measured, results)
    assert "from the base's 20.0 to 23.1 in 3 steps (+3.10 ± 0.00)" in section.summary[0]
    assert [row[0] for row in section.tables[0].rows] == ["base", *BLEU, "gated"]


def test_the_change_of_a_row_without_a_score_is_shown_with_the_next(results):
    records = [record for record in results.records if record.row != "pre_norm"]
    results = replace(results, records=records, failures={"pre_norm": Failure(MISSING, "None.")})
    measured = since_2017.measure(results)
    last = measured.tables["since_2017"][-1]
    assert (last["against"], last["changes"]) == ("rotary", "norm pre, activation swiglu")
    assert "pre_norm has no score (missing)." in since_2017.section(measured, results).findings
