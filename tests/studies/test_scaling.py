"""The study of budgets, on made-up scores whose order is known."""

from dataclasses import replace

import pytest

from aiayn.report.diagnostics import warnings_about
from aiayn.report.figures import render
from aiayn.studies import scaling
from made_up import curve_of, made_up_record, made_up_results

STEPS = (900, 100, 300)  # not in the order of their cost
TRANSFORMER = {100: 10, 300: 20, 900: 30}


def scaled(recurrent, cost=1.0, **training):
    """`recurrent` has that model's BLEU by its steps, and `cost` its FLOPs over the other's."""

    def change(params):
        params["studies"]["scaling"] = True
        for steps in STEPS:
            row = {"study": "scaling", "group": "paper", "steps": steps}
            params["ablations"][f"attention_{steps}"] = row
            params["ablations"][f"lstm_{steps}"] = row | {"architecture": "recurrent"}

    def record_of(run):
        steps = run.settings["steps"]
        is_lstm = run.row.startswith("lstm")
        bleu = (recurrent if is_lstm else TRANSFORMER)[steps]
        flops = steps * 1e9 * (cost if is_lstm else 1)
        return made_up_record(run, bleu, ppl=100 / bleu, flops=flops, **training)

    results = made_up_results(lambda run: 20 + run.seed / 1000, change=change)
    rows = results.rows_of_study("scaling")
    records = [record_of(one.run) if one.row in rows else one for one in results.records]
    return replace(results, records=records)


def section_of(results):
    return scaling.section(scaling.measure(results), results)


def test_each_row_meets_the_transformer_of_its_cost():
    section = section_of(scaled({100: 13, 300: 20, 900: 26}, cost=1.1))
    lines = section.csv["scaling-differences"]
    assert [(line["row"], line["against"], line["verdict"]) for line in lines] == [
        ("lstm_100", "attention_100", "better"),
        ("lstm_300", "attention_300", "equal"),
        ("lstm_900", "attention_900", "worse"),
    ]
    assert [line["gap"] for line in lines] == pytest.approx([3, 0, -4])
    assert [line["ppl_percent"] for line in lines] == pytest.approx([-300 / 13, 0, 400 / 26])
    assert "is 30.0, of attention_900." in section.summary[0]
    svg = render(section.pictures[0].draw, "svg")["svg"].decode()
    assert all(f">{text}<" in svg for text in ("recurrent, paper", "2.0e11"))


@pytest.mark.parametrize(
    ("recurrent", "finding"),
    [
        ((13, 22, 26), "ahead at 9.0e11 FLOPs. So the order changes between 3.0e11 and 9.0e11."),
        ((13, 20, 26), "So the order changes between 1.0e11 and 9.0e11."),
        ((13, 18, 33), "between 1.0e11 and 3.0e11, and again between 3.0e11 and 9.0e11."),
        ((13, 22, 33), "ahead at 1.0e11, 3.0e11 and 9.0e11 FLOPs. So the order does not change"),
        ((4, 18, 26), "That leaves open whether the order changes."),
    ],
)
def test_it_says_where_the_order_changes(recurrent, finding):
    section = section_of(scaled(dict(zip(TRANSFORMER, recurrent, strict=True))))
    assert finding in section.summary[0]


def test_a_model_that_cost_more_gets_no_verdict():
    section = section_of(scaled({100: 13, 300: 22, 900: 33}, cost=1.2))
    lines = section.csv["scaling-differences"]
    assert {line[key] for line in lines for key in ("verdict", "ppl_verdict")} == {"undecided"}
    assert "lstm_100 has 1.20 times the FLOPs of attention_100" in " ".join(section.findings)


def test_a_row_without_a_transformer_of_its_cost_is_named_by_its_own():
    results = scaled({100: 13, 300: 22, 900: 33})
    records = [record for record in results.records if record.row != "attention_900"]
    [summary] = section_of(replace(results, records=records)).summary
    assert "ahead at 1.0e11 and 3.0e11 FLOPs; there is no verdict at 9.0e11 FLOPs." in summary


def test_a_run_that_stops_at_its_budget_need_not_have_converged():
    results = scaled({100: 13, 300: 22, 900: 33}, curve=curve_of({80: 8, 100: 5}))
    lines = scaling.measure(results).tables["scaling-differences"]
    assert {line["verdict"] for line in lines} == {"better"}
    assert not warnings_about(results)


def test_its_seeds_do_not_widen_the_intervals_of_other_rows():
    results = scaled({100: 13, 300: 22, 900: 33})
    [first] = results.seeds_of("lstm_100")
    noisy = replace(results, records=[*results.records, made_up_record(first.run, 7, weights="2")])
    assert noisy.seed_noise() == results.seed_noise()
    assert noisy.seed_noise(among=["lstm_100"]).variance > 1
