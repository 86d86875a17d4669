"""No verdict where it would be unfair, wherever one is given, and what was tuned beside each."""

from dataclasses import replace

import numpy as np
import pytest

from aiayn.experiment.plan import Tuning
from aiayn.report.table2 import table2_section
from aiayn.report.table3 import table3_section
from aiayn.results.gate import has_converged, obstacles, start_of_end
from aiayn.results.store import read_report
from aiayn.studies import claims, grids, headline, restricted, since_2017, variants
from made_up import curve_of, made_up_record, made_up_results
from project import ROOT

STEPS = np.arange(10, 1001, 10)
RATES = {
    "inverse_sqrt": np.minimum(STEPS / 50, (50 / STEPS) ** 0.5),
    "linear": 1 - (STEPS - 5) / 1000,
    "cosine": 1 + np.cos(np.pi * (STEPS - 5) / 1000),
}


def scored():
    """Each row is far from the base, and the seeds are close."""

    def change(params):
        params["studies"].update(variants=True, grids=True, restricted=True, headline=True)
        params["train"].update(precision="auto")
        params["ablations"]["pre"] = {"study": "variants", "norm": "pre"}
        params["studies"].update(since_2017=True)
        params["ablations"]["later"] = {"study": "since_2017", "positions": "rotary"}

    return made_up_results(
        lambda run: (40 if run.row == "base" else 20) + run.seed / 1000, change=change
    )


@pytest.fixture(scope="module")
def run():
    return scored().plan.base


@pytest.mark.parametrize(("last", "converged"), [(8.9, False), (9.1, True), (12.0, True)])
def test_a_run_has_converged_if_its_last_fifth_gained_at_most_a_tenth(run, last, converged):
    record = made_up_record(run, 30, curve=curve_of({70: 20, 80: 10, 100: last}))
    assert has_converged(record) == converged


def test_a_run_with_no_validation_before_its_last_fifth_has_not(run):
    record = made_up_record(run, 30, curve=curve_of({90: 5, 100: 5}))
    assert not has_converged(record)
    assert obstacles([[record]]) == {"too few validations": [record]}


@pytest.mark.parametrize(
    ("schedule", "start"),
    [("inverse_sqrt", 800), ("linear", 776), ("cosine", 683)],
)
def test_a_rate_that_falls_to_zero_does_not_pass_for_a_plateau(run, schedule, start):
    """This model never levels off: ln PPL falls in step with the summed learning rate.

    The starts solve x² = 1/20 and x - sin(πx)/π = 1/20, for the share x of the steps after them.
    """
    rates = RATES[schedule]
    perplexities = 50 * np.exp(-3 * np.cumsum(rates) / rates.sum())
    curve = curve_of(dict(zip(STEPS.tolist(), perplexities, strict=True)))
    curve = [point | {"learning_rate": rate} for point, rate in zip(curve, rates, strict=True)]
    record = made_up_record(run, 30, curve=curve, step=1000)
    assert start_of_end(record) == pytest.approx(start, abs=1)
    assert not has_converged(record)


def test_the_published_runs_pass():
    results = read_report(ROOT / "reports/multi30k")
    assert [results.obstacles(results.plan.rows, pair) for pair in results.pairs] == [{}, {}]


def still_falling(results):
    results.base.training["curve"] = curve_of({80: 8, 100: 5})
    return results


def in_another_precision(results):
    results.base.training["runtime"]["precision"] = "bf16"
    return results


def untrained(results):
    records = [made_up_record(one.run, 4) if one.row == "base" else one for one in results.records]
    return replace(results, records=records)


def sections(results):
    studies = (claims, headline, variants, restricted, grids, since_2017)
    found = [study.section(study.measure(results), results) for study in studies]
    return [*found, table2_section(results), table3_section(results)]


VERDICTS = ("is worse", "is better", "supported", "contradicted", " the noise", "Clearly")


def test_without_an_obstacle_the_sections_judge():
    *judging, table2, table3 = (" ".join(one.findings) for one in sections(scored()))
    assert all(any(word in text for word in VERDICTS) for text in [*judging, table3])
    assert all("Neither side was tuned" in text for text in [*judging, table2, table3])


@pytest.mark.parametrize(
    ("spoil", "reason", "cure"),
    [
        (still_falling, "not converged", "Raise train.steps."),
        (in_another_precision, "mixed precisions", "Set train.precision"),
        (untrained, "learnt next to nothing", "Raise train.steps, or tune"),
    ],
)
def test_every_section_withholds_its_verdicts_and_keeps_its_figures(spoil, reason, cure):
    results = spoil(scored())
    for section in sections(results):
        text = " ".join(section.findings)
        assert cure in text, section.name
        lines = section.csv[section.name]
        compared = [line for line in lines if line.get("withheld") is not None]
        assert {line["withheld"] for line in compared} == {reason}
        assert {line.get("verdict") or "undecided" for line in compared} == {"undecided"}
        assert "±" in text + str(section.tables)
        if section.name != "claims":
            assert not [word for word in VERDICTS if word in text], section.name
    metrics = claims.measure(results).metrics
    assert (metrics["withheld"], metrics["undecided"]) == (9, 8)


def test_every_section_says_what_was_tuned():
    results = scored()
    tuned = {"base-en-de": Tuning(["lr_scale"], 5), "pre-en-de": Tuning(["lr_scale", "h"], 12)}
    found = sections(replace(results, plan=replace(results.plan, tuned=tuned)))
    assert all("base (5 trials of lr_scale)" in " ".join(one.findings) for one in found)
    _, baselines, designs, *_ = found
    assert "but not recurrent and convolutional" in baselines.findings[-1]
    assert designs.findings[-1].startswith("Both sides were tuned on the dev set: pre (12 trials")
    [line] = designs.csv["variants"]
    assert (line["tuning_trials"], line["against_tuning_trials"]) == (12, 5)


def test_a_base_that_stands_alone_is_not_called_both_sides():
    results = scored()
    [claims_section, *_] = sections(results)
    assert "Neither side" in " ".join(claims_section.findings)
    alone = replace(results, records=results.seeds_of("base"))
    assert "side" not in " ".join(claims.section(claims.measure(alone), alone).findings)


def test_a_tuned_row_still_speaks_to_its_claim():
    results = made_up_results(
        lambda run: (20 if run.row == "dropout_none" else 30) + run.seed / 1000,
        change=lambda params: params["ablations"]["dropout_none"].update(lr_scale="x2"),
    )
    plan = replace(results.plan, tuned={"dropout_none-en-de": Tuning(["lr_scale"], 4)})
    judged = [claims.judge(one) for one in (results, replace(results, plan=plan))]
    verdicts = [next(line["verdict"] for line in lines if line["claim"] == 4) for lines in judged]
    assert verdicts == ["undecided", "supported"]
