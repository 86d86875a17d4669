import shutil
from pathlib import Path

import pytest

from project import ROOT, Project, free_port

SEARCH_PATH = f"{ROOT}/src:{ROOT}/tests"


def torchrun(project, *command, **environment):
    address = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    launcher = ["torchrun", "--nproc-per-node", "2", *address]
    return project.run(*launcher, *command, CUDA_VISIBLE_DEVICES="", **environment)


def test_two_ranks_have_one_processs_gradient_and_equal_weights(tmp_path):
    script = Path(__file__).with_name("two_ranks.py")
    torchrun(Project(tmp_path), str(script), str(tmp_path), PYTHONPATH=SEARCH_PATH)
    assert (tmp_path / "0/weights").read_bytes() == (tmp_path / "1/weights").read_bytes()


def test_ranks_outlast_their_time_out_while_another_job_holds_the_lock(tmp_path):
    script = Path(__file__).with_name("waiting_ranks.py")
    output = torchrun(Project(tmp_path), str(script), str(tmp_path))
    assert "waiting for another process" in output
    assert (tmp_path / "0").read_text() == (tmp_path / "1").read_text()


def test_every_rank_learns_of_a_divergence_and_none_waits_to_leave(tmp_path, small_data):
    script = Path(__file__).with_name("diverging_ranks.py")
    torchrun(Project(tmp_path), str(script), str(small_data), PYTHONPATH=SEARCH_PATH)
    for rank in "01":
        assert "dev perplexity at step 6" in (tmp_path / rank).read_text()


@pytest.mark.slow
def test_the_stage_under_torchrun_matches_one_process(project):
    def change(params):
        params["data"].update(train_limit=60, eval_limit=1)  # About five batches an epoch.
        params["model"].update(dropout=0.0)

    project.edit(change)
    project.repro("bpe")
    stage, before = ["stages/train.py", "heads_1"], project.mlflow_runs("heads_1")
    torchrun(project, *stage)
    together = project.read("work/results/training/heads_1.json")
    assert len(project.mlflow_runs("heads_1")) == len(before) + 1
    shutil.rmtree(project.root / ".resume")
    project.run("python", *stage)
    alone = project.read("work/results/training/heads_1.json")
    assert (together["runtime"]["ranks"], together["tally"]) == (2, alone["tally"])
    assert together["epochs"] > 2
    for key in ("dev_ppl", "loss"):
        assert together["curve"][-1][key] == pytest.approx(alone["curve"][-1][key], rel=1e-4)
