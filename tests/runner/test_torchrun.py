"""Two `torchrun` launchers on loopback, as on two machines."""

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
    """Starts a launcher with the options of docs/cluster.md. All are ended afterwards."""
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
