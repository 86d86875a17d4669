"""The order of stages, and what may run at once."""

import networkx as nx
import pytest

from aiayn.base import resources
from aiayn.experiment.plan import read_plan
from aiayn.runner.schedule import Capacity, Demand, DemandEstimator, Schedule
from aiayn.runner.steps import Step

GB = 10**9
ROWS = {"train-base@x": "evaluate@base", "train-big@x": "evaluate@big", "train-ablation@a": "e@a"}
GRAPH = nx.DiGraph([*ROWS.items(), ("table1", "ablation-table"), ("bpe@y", "train-base@y")])
GRAPH.add_edges_from((last, "ablation-table") for last in (*ROWS.values(), "train-base@y"))


def schedule(cpu_jobs, memory=100 * GB, gpu_bytes=GB, under_way=(), **capacity):
    needs = {
        stage: Demand(
            work=9 if "big" in stage else 1,
            memory_bytes=GB,
            heavy="bpe" not in stage and stage != "ablation-table",
            gpu_bytes=20 * gpu_bytes if "big" in stage else gpu_bytes,
            alone=stage == "table1",
            trains=stage.startswith("train"),
            tolerant=stage == "ablation-table",
        )
        for stage in GRAPH
    }
    return Schedule(
        GRAPH, needs, Capacity(cpu_jobs, memory, **capacity), "evaluate@base", under_way
    )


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
    plan = schedule(2, gpus={"3": 80 * GB}, gpu_jobs=1)
    assert list(iter(plan.take, None)) == ["train-base@x", "bpe@y"]
    assert plan.running == {"train-base@x": "3", "bpe@y": None}


def test_small_runs_share_a_card_and_a_large_one_has_its_own():
    plan = schedule(2, gpus={"0": 80 * GB, "1": 80 * GB}, gpu_jobs=8)
    assert len(list(iter(plan.take, None))) == 4
    on_cards = {"train-base@x": "0", "train-big@x": "1", "train-ablation@a": "0"}
    assert plan.running == on_cards | {"bpe@y": None}


@pytest.mark.parametrize(
    ("free", "jobs", "most"), [(80, 9, 5), (80, 3, 3), (8, 9, 4), (7, 9, 1), (0, 9, 1)]
)
def test_a_card_holds_what_fits_with_a_margin(free, jobs, most):
    graph = nx.empty_graph("abcde", nx.DiGraph)
    needs = dict.fromkeys(graph, Demand(heavy=True, gpu_bytes=GB))
    plan = Schedule(graph, needs, Capacity(1, 100 * GB, {"0": free * GB}, jobs), "a")
    assert len(rounds(plan)[0]) == most


def test_a_clusters_jobs_take_nothing_of_this_machine_and_earlier_ones_go_first():
    assert len(rounds(schedule(1, GB // 2, cluster_jobs=9))[0]) == 5
    plan = schedule(1, cluster_jobs=2, under_way={"train-ablation@a"})
    assert rounds(plan)[0] == ["train-ablation@a", "train-base@x", "bpe@y"]


@pytest.mark.parametrize("spare_tables", [True, False])
def test_a_failure_stops_only_what_needs_it(spare_tables):
    ran = {stage for some in rounds(schedule(2), "train-big@x", spare_tables) for stage in some}
    assert set(GRAPH) - ran == {"evaluate@big", *([] if spare_tables else ["ablation-table"])}


def demands(*commands, with_gpu=False):
    """Of the project in the working folder, for commands such as `train heads_1`."""
    steps = {text: Step(text.split()[0], tuple(text.split()[1:])) for text in commands}
    estimator = DemandEstimator(steps, read_plan(), with_gpu)
    return [estimator.demand(step) for step in steps.values()]


def test_five_tiny_trainings_fit_into_3_gb(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    base, big = demands("train base-en-de", "train big-en-de")
    assert 0.3 * GB < base.memory_bytes < big.memory_bytes < 0.6 * GB


def test_only_what_runs_a_model_takes_a_gpu_or_a_job(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    expected = {"train heads_1": True, "evaluate heads_1": True, "study attention": True}
    expected |= {"bpe en-de": False, "average heads_1": False, "train parser": False}
    assert [one.heavy for one in demands(*expected, with_gpu=True)] == list(expected.values())


def test_a_run_with_anothers_settings_counts_as_a_training_only_if_it_must_do_it(
    project, monkeypatch
):
    project.edit(lambda params: params["ablations"].update(one={"h": 2}, two={"h": 2}))
    project.aiayn("repro", "configure")
    monkeypatch.chdir(project.root)
    one, two = demands("train one", "train two")
    [two_alone] = demands("train two")
    assert two.work < one.work == two_alone.work
    steps = {name: Step("train", (name,)) for name in ("one", "two", "heads_1")}
    assert DemandEstimator(steps, read_plan(), False).shared_trainings(steps) == [("one", "two")]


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
