import math
from dataclasses import replace

import pytest

from aiayn.studies.headline import cost_to, measure, section
from made_up import curve_of, made_up_results


def scored(behind=0):
    """The recurrent model is `behind` the base, and the convolutional one learns half as fast."""
    results = made_up_results(lambda run: 30 - behind * (run.row == "recurrent"))
    for record in results.records:
        slowness = 2 if record.row == "convolutional" else 1
        curve = curve_of({step: 40 + 8 * slowness / step for step in (2, 4, 6, 8)})
        record.training.update(curve=curve, step=8, flops=8, seconds=8)
    return results


def lines_of(results, baseline):
    lines = measure(results).tables["headline"]
    return {line["metric"]: line for line in lines if line["baseline"] == baseline}


def findings_of(results):
    return " ".join(section(measure(results), results).findings)


@pytest.mark.parametrize(
    ("ppl", "flops"),
    [(99, 100), (8, 150), (4, 200), (3, 300 + 100 * math.log(9 / 3) / math.log(9 / 2))],
)
def test_the_cost_is_where_the_curve_first_crosses(ppl, flops):
    record = scored().base
    record.training.update(curve=curve_of({10: 16, 20: 4, 30: 9, 40: 2}), step=40, flops=400)
    assert cost_to(ppl, record, "flops") == pytest.approx(flops)


@pytest.mark.parametrize(
    ("behind", "verdict"), [(3, "supported"), (-3, "contradicted"), (0, "negligible")]
)
def test_the_headline_is_judged_against_each_baseline(behind, verdict):
    results = scored(behind)
    quality = lines_of(results, "recurrent")["sacreBLEU"]
    assert quality["verdict"] == verdict
    assert quality["gap"] == pytest.approx(-behind, abs=1e-6)
    cost = lines_of(results, "convolutional")["ln FLOPs"]
    assert cost["verdict"] == "supported"
    assert (cost["base"], cost["other"]) == pytest.approx((4, 8))


def test_seconds_get_no_verdict_though_the_machines_have_one_name():
    lines = lines_of(scored(), "convolutional")
    assert lines["ln FLOPs"]["verdict"] == "supported"
    assert lines["ln seconds"]["gap"] == pytest.approx(math.log(2))
    assert [lines["ln seconds"][key] for key in ("low", "high", "verdict")] == [None] * 3


def test_the_quality_of_a_baseline_of_another_size_decides_nothing():
    results = scored(behind=3)
    results.by_name["recurrent-en-de"].training["params"] //= 2
    assert lines_of(results, "recurrent")["sacreBLEU"]["verdict"] == "undecided"
    assert "has 0.50 times the base's parameters" in findings_of(results)


@pytest.mark.parametrize(("repeated", "verdict"), [("big", "supported"), (None, "undecided")])
def test_quality_needs_a_second_seed_of_some_system(repeated, verdict):
    results = scored(behind=3)
    records = results.systems
    if repeated:
        records.append(replace(results.by_name["base_seed102"], row=repeated))
    results = replace(results, records=records)
    assert lines_of(results, "recurrent")["sacreBLEU"]["verdict"] == verdict
    assert ("nothing is decided without" in findings_of(results)) == (verdict == "undecided")
