"""The order of stages, and what may run at once."""

import networkx as nx
import pytest

from aiayn.base import resources
from aiayn.base.errors import UserError
from aiayn.runner.demands import Demand, demands
from aiayn.runner.names import stages_for
from aiayn.runner.schedule import Capacity, Schedule

GB = 10**9
ROWS = {"train-base@x": "evaluate@base", "train-big@x": "evaluate@big", "train-ablation@a": "e@a"}
GRAPH = nx.DiGraph([*ROWS.items(), ("table1", "ablation-table"), ("bpe@y", "train-base@y")])
GRAPH.add_edges_from((last, "ablation-table") for last in (*ROWS.values(), "train-base@y"))


def schedule(cpu_jobs, gpus=(), memory=100 * GB):
    needs = {
        stage: Demand(
            9 if "big" in stage else 1,
            GB,
            bool(gpus) and "bpe" not in stage,
            stage == "table1",
            stage == "ablation-table",
        )
        for stage in GRAPH
    }
    return Schedule(GRAPH, needs, Capacity(cpu_jobs, list(gpus), memory), "evaluate@base")


def rounds(plan, failing=None, spare_tables=True):
    """The stages that run together, if all take equally long."""
    found = []
    while started := list(iter(plan.take, None)):
        found.append(started)
        for stage in started:
            plan.fail(stage, spare_tables) if stage == failing else plan.finish(stage)
    return found


def test_the_base_goes_first_then_the_longest_and_table_1_runs_alone():
    order = [stage for [stage] in rounds(schedule(1))]
    assert order[:4] == ["train-base@x", "evaluate@base", "bpe@y", "train-big@x"]
    assert all(order.index(a) < order.index(b) for a, b in GRAPH.edges)
    assert rounds(schedule(8))[-2:] == [["table1"], ["ablation-table"]]


@pytest.mark.parametrize(("memory", "at_once"), [(100 * GB, 4), (3 * GB, 3), (GB // 2, 1)])
def test_jobs_follow_memory(memory, at_once):
    assert max(map(len, rounds(schedule(8, memory=memory)))) == at_once


def test_stages_for_the_cpu_run_beside_a_gpus_only_job():
    plan = schedule(2, gpus=["3"])
    assert list(iter(plan.take, None)) == ["train-base@x", "bpe@y"]
    assert plan.running == {"train-base@x": "3", "bpe@y": None}


@pytest.mark.parametrize("spare_tables", [True, False])
def test_a_failure_stops_only_what_needs_it(spare_tables):
    ran = {stage for some in rounds(schedule(2), "train-big@x", spare_tables) for stage in some}
    assert set(GRAPH) - ran == {"evaluate@big", *([] if spare_tables else ["ablation-table"])}


def test_six_tiny_trainings_fit_into_3_gb(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    found = demands(["train-base@en-de", "train-big@en-de", "bpe@en-de"], with_gpu=False)
    base, big, _ = found.values()
    assert 0.3 * GB < base.memory_bytes < big.memory_bytes < 0.5 * GB
    assert [one.gpu for one in demands(list(found), with_gpu=True).values()] == [True, True, False]


def test_a_twin_counts_as_a_training_only_if_it_must_do_it(project, monkeypatch):
    project.edit(lambda params: params["ablations"].update(one={"h": 2}, two={"h": 2}))
    project.repro("configure")
    monkeypatch.chdir(project.root)
    one, two = "train-ablation@one", "train-ablation@two"
    both = demands([one, two], with_gpu=False)
    assert both[two].work < both[one].work == demands([two], with_gpu=False)[two].work


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.cfs_quota_us": "300000\n", "cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_cpu_limit_counts(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        for folder in (tmp_path, tmp_path / "cpu"):
            (folder / name).write_text(text)
    assert resources.cores() == expected


STAGES = ["bpe@en-de", "bpe@en-fr", "train-base@en-de", "evaluate@base-en-de", "claims"]
STAGES += ["evaluate-ablation@heads_1", "evaluate-ablation@again", "train-study@parser"]
ROW_OF = {"base-en-de": "base", "heads_1": "heads_1", "again": "base"}
RUNS = [{"name": n, "row": r, "pair": "en-de", "system": "-" in n} for n, r in ROW_OF.items()]
PLAN = {"pairs": ["en-de"], "runs": RUNS, "baselines": []}


@pytest.mark.parametrize(
    ("target", "places"),
    [
        ("bpe", [0, 1]),
        ("bpe@en-fr", [1]),
        ("base-en-de", [2, 3]),
        ("base", [2, 3, 6]),
        ("claims", [4]),
        ("heads_1", [5]),
        ("parser", [7]),
    ],
)
def test_targets(target, places):
    assert stages_for(target, STAGES, PLAN) == [STAGES[place] for place in places]


def test_an_unknown_target_gets_a_hint():
    with pytest.raises(UserError, match=r"neither a run nor a stage\. Did you mean heads_1\?"):
        stages_for("head_1", STAGES, PLAN)
