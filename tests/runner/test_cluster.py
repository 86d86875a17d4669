"""Two `torchrun` launchers on loopback, as on two machines, and the Slurm script."""

import shutil
from contextlib import suppress

import psutil
import pytest

from project import free_port, kill, wait_for

pytestmark = pytest.mark.slow

RECORD = "work/results/training/base-en-de.json"
NETWORK = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def launch(project):
    """Starts a launcher with the options of cluster/train.sbatch. All are ended afterwards."""
    started = []

    def start(port, hosts):
        options = f"""--nnodes 2 --nproc-per-node 1 --max-restarts 3 --local-addr 127.0.0.1
            --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{port} --rdzv-id test
            --rdzv-conf is_host={hosts}"""
        command = ["torchrun", *options.split(), "stages/train.py", "base-en-de"]
        started.append(project.start(*command, TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1", **NETWORK))
        return started[-1]

    yield start
    for launcher in started:
        if launcher.poll() is None:
            kill_machine(launcher)


def kill_machine(launcher):
    """A launcher's workers are in sessions of their own."""
    for worker in psutil.Process(launcher.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    kill(launcher)


def finish(*launchers):
    outputs = [launcher.communicate(timeout=400)[0] for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0] * len(launchers), outputs
    return "".join(outputs)


def test_a_machine_dies_and_comes_back(project, launch):
    project.edit(lambda params: params["train"].update(steps=120, validate_every=60))
    project.repro("bpe")
    port, before = free_port(), len(project.mlflow_runs("base-en-de"))
    first, second = launch(port, hosts=True), launch(port, hosts=False)
    wait_for(lambda: any(project.root.glob(".resume/*/step-*")), first)
    kill_machine(second)
    assert "resuming from the checkpoint" in finish(first, launch(port, hosts=False))
    record = project.read(RECORD)
    assert record["runtime"]["ranks"] == 2
    assert len(project.mlflow_runs("base-en-de")) == before + 1

    shutil.rmtree(project.root / ".resume")
    port = free_port()
    assert "resuming" not in finish(launch(port, hosts=True), launch(port, hosts=False))
    assert project.read(RECORD)["weights_sha256"] == record["weights_sha256"]


def test_dvc_takes_up_what_the_slurm_script_trained(project, tmp_path):
    project.edit(lambda params: params["train"].update(seed=3))
    project.edit(lambda params: params["ablations"].update(greedy={"beam_size": 1}))
    project.repro("bpe")
    (stand_ins := tmp_path / "slurm").mkdir()
    srun = 'echo "srun $1"; shift; exec "$@"'
    for name, body in {"srun": srun, "scontrol": "echo 127.0.0.1"}.items():
        (stand_ins / name).write_text(f"#!/bin/sh\n{body}\n")
        (stand_ins / name).chmod(0o755)
    job = NETWORK | {
        "PATH": f"{stand_ins}:{project.environment()['PATH']}",
        "PET_LOCAL_ADDR": "127.0.0.1",
        "SLURM_JOB_ID": str(free_port()),
        "SLURM_JOB_NODELIST": "here",
        "SLURM_JOB_NUM_NODES": "1",
    }
    script = ["bash", "cluster/train.sbatch"]
    assert "srun --cpus-per-task=4" in project.run(*script, "base-en-de", **job)
    output = project.run(*script, SLURM_ARRAY_TASK_ID="2", SLURM_CPUS_PER_TASK="1", **job)
    assert "Submit with --cpus-per-task 4" in output
    assert "shares the training" in project.run(*script, SLURM_ARRAY_TASK_ID="3", **job)
    assert "lists runs 0 to 3" in project.run(*script, SLURM_ARRAY_TASK_ID="4", status=1, **job)
    output = project.dvc("repro", "train-base", "train-ablation@heads_1")
    assert output.count("taking the finished training") == 2
    assert "base-en-de is up to date" in project.run(*script, "base-en-de", **job)
