import math
from types import SimpleNamespace

import pytest

from aiayn.experiment.records import read_records
from aiayn.studies.headline import cost_to, measure, section
from project import ROOT

CURVE = [{"step": step, "dev_ppl": ppl} for step, ppl in ((10, 16), (20, 4), (30, 9), (40, 2))]
RUN = SimpleNamespace(
    name="", row="", pair="", training={"curve": CURVE, "step": 40, "flops": 400, "seconds": 4}
)


@pytest.mark.parametrize(
    ("ppl", "flops"), [(99, 100), (8, 150), (4, 200), (math.sqrt(18) - 2, None)]
)
def test_the_cost_is_where_the_curve_first_crosses(ppl, flops):
    expected = flops or 300 + 100 * math.log(9 / ppl) / math.log(9 / 2)
    assert cost_to(ppl, RUN, "flops") == pytest.approx(expected)


@pytest.mark.parametrize("elsewhere", [{}, {"device": "H100"}, {"threads": 8}])
def test_seconds_from_different_machines_decide_nothing(elsewhere):
    results = read_records(ROOT / "reports/multi30k/runs").results
    for run in results.seeds_of("convolutional", "en-de"):
        run.training["seconds"] *= 10
        run.training["runtime"].update(elsewhere)
    measured = measure(None, results)
    verdicts = {
        line["metric"]: line["verdict"]
        for line in measured["tables"]["headline"]
        if (line["pair"], line["baseline"]) == ("en-de", "convolutional")
    }
    assert verdicts["ln FLOPs"] == "supported"
    assert verdicts["ln seconds"] == ("undecided" if elsewhere else "supported")
    findings = " ".join(section(None, measured, results).findings)
    assert ("seconds decide nothing" in findings) == bool(elsewhere)
