import json
from collections import defaultdict

import pandas as pd
import pytest

from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.project.estimate import Estimate, RunEstimate, estimate
from project import RUNS, Project
from small import CPU


def test_the_papers_plan_has_the_known_counts_and_touches_nothing(test_data, tmp_path):
    plan = json.loads(Project(tmp_path).command("plan", "--preset", "paper", "--json").stdout)
    known = pd.read_csv(test_data.parent / "paper/parameter-counts.csv", index_col="row")
    rows = {run["row"]: run["params"] for run in plan if run["row"]}
    assert rows.pop("learned_positions") == rows["base"] + 1_024 * 512
    assert rows == known["vocab_37000"].to_dict()
    outside = {run["run"] for run in plan if run["row"] is None}
    assert outside >= {"base-en-fr", "big-en-fr", "window_4", "heads_16_key_same", "short-learned"}
    assert list(tmp_path.iterdir()) == []


def test_a_plan_is_near_what_training_then_counts(finished):
    plan = json.loads(finished.command("plan", "--json").stdout)
    assert sorted(run["run"] for run in plan) == RUNS
    for run in plan:
        [logged] = finished.mlflow_runs(run["run"])
        assert run["params"] == logged.data.metrics["params"]
        assert run["flops"] == pytest.approx(logged.data.metrics["flops"], rel=0.35)


def test_each_architecture_is_priced_at_a_speed_of_its_own():
    plan = resolve(preset_values("demo"))
    speeds = defaultdict(set)
    for run, cost in zip(plan.runs, estimate(plan).runs, strict=True):
        if cost.seconds:
            speeds[run.training.model.architecture].add(round(cost.flops / cost.seconds, -2))
    assert [len(own) for own in speeds.values()] == [1, 1, 1]
    assert len(set.union(*speeds.values())) == 3


@pytest.mark.parametrize(("jobs", "expected"), [(1, "2.0 h"), (2, "60.0 min"), (8, "45.0 min")])
def test_runs_side_by_side_share_the_time_but_the_longest_bounds_it(jobs, expected):
    runs = [RunEstimate("run", None, 0, 0, 0, 0, 60 * minutes, 1) for minutes in (45, 30, 30, 15)]
    summary = Estimate(runs, 0, 0, 1e9, CPU).summary(jobs)
    assert f"Training: {expected} for 4 runs, {jobs} at a time." in summary
