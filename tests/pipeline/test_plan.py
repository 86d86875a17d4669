import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from aiayn.base import resources
from aiayn.base.errors import UserError
from aiayn.project.estimate import Estimate, RunEstimate
from aiayn.training.job import TrainingJob
from aiayn.training.memory import require_memory
from aiayn.training.ranks import Ranks
from aiayn.training.settings import RunSettings, TrainingSettings
from aiayn.training.trainer import Trainer
from project import RUNS, Project
from small import BASE, CPU, RECIPE, SHAPE, run_job, small_job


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


def test_a_run_that_cannot_fit_is_refused_with_a_size_that_can(monkeypatch):
    monkeypatch.setattr("aiayn.training.memory.memory_limit", lambda: 5 * 10**9)

    def check(tokens):
        require_memory("base", BASE, TrainingSettings(), 1_000, CPU, tokens)

    with pytest.raises(
        UserError, match=r"5\.0 GB is free\. Lower train\.micro_batch_tokens"
    ) as error:
        check(25_000)
    check(int(str(error.value).split(" to ")[1].split(",")[0]))


def test_a_huge_model_is_refused_before_it_is_built(small_data, tmp_path):
    settings = RunSettings("en-de", replace(SHAPE, d_ff=10**11), RECIPE)
    job = TrainingJob("small", settings, small_data, tmp_path, CPU, Ranks())
    with pytest.raises(UserError, match=r"small needs about .* Lower model\.d_model, model\.d_ff"):
        run_job(job)


def test_cudas_out_of_memory_error_names_the_setting(small_data, tmp_path, monkeypatch):
    def update(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Trainer, "update", update)
    with pytest.raises(UserError, match=r"out of GPU memory\. Lower train\.micro_batch_tokens"):
        run_job(small_job(small_data, tmp_path))


def test_a_schedulers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / name).write_text("123456\n")
    assert resources.memory_limit() == 123_456


@pytest.mark.parametrize(("jobs", "expected"), [(1, "2.0 h"), (2, "60.0 min"), (8, "45.0 min")])
def test_runs_side_by_side_share_the_time_but_the_longest_bounds_it(jobs, expected):
    runs = [RunEstimate("run", None, 0, 0, 0, 0, 60 * minutes, 1) for minutes in (45, 30, 30, 15)]
    summary = Estimate(runs, 0, 0, 1e9, CPU).summary(jobs)
    assert f"Training: {expected} for 4 runs, {jobs} at a time." in summary
