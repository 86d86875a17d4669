import math
from types import SimpleNamespace

import pytest

from aiayn.studies.headline import cost_to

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
