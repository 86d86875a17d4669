import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from aiayn.base.progress import warn_once
from project import Project
from readers import written  # noqa: F401
from servers import serve
from small import small_corpus, small_data  # noqa: F401

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# The tests run two at a time, and must never write into a user's own MLflow store or project.
torch.set_num_threads(1)
for name in list(os.environ):
    if name.startswith(("MLFLOW_", "DVC_", "GIT_")):
        del os.environ[name]
os.environ.update(OMP_NUM_THREADS="1", DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true")
# Hundreds of processes start, and each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and `nohup` a hang-up. Children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def no_earlier_warnings():
    warn_once.cache_clear()


@pytest.fixture
def two_workers(monkeypatch):
    """Two threads, and worker threads even for the tests' tiny models."""
    monkeypatch.setattr("aiayn.training.trainer.ELEMENTS_FOR_WORKERS", 0)
    monkeypatch.setattr("aiayn.decoding.batch.ELEMENTS_FOR_WORKERS", 0)
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture
def site(monkeypatch):
    """A loopback server, with no mirror before it and no pause between attempts."""
    monkeypatch.delenv("AIAYN_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("aiayn.corpus.download.PAUSE_SECONDS", 0)
    with serve() as served:
        yield served


@pytest.fixture(scope="session")
def test_data():
    if not (folder := os.environ.get("AIAYN_TEST_DATA")):
        pytest.skip("AIAYN_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A tiny project, run to the end and committed once for all workers. Do not change it."""
    shared = tmp_path_factory.getbasetemp()
    project = Project((shared if worker_id == "master" else shared.parent) / "finished project")
    done = project.root.with_suffix(".done")
    with FileLock(project.root.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(project.root, ignore_errors=True)
            project.create()
            project.aiayn("repro", "--jobs", "2")
            shutil.rmtree(project.root / ".resume")  # or a test with more steps would go on from it
            project.commit()
            done.touch()
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished project, to change at will."""
    shutil.copytree(finished.root, tmp_path / "project", symlinks=True)
    return Project(tmp_path / "project")


@pytest.fixture
def at_a_fixed_speed(monkeypatch):
    """For `init`'s rules, which would otherwise follow the machine and its load."""
    from aiayn.project import suggested_settings
    from aiayn.project.timing import Speed

    monkeypatch.setattr(suggested_settings, "measure_speed", lambda *_: Speed(5e-5, 0.01, 0.9))
