"""`make check-gpu` runs this folder on a bare host, without the conftest.py above it."""

import pytest

from aiayn.compute.gpus import usable_gpus
from small import small_corpus, small_data  # noqa: F401


def pytest_runtest_setup():
    if not usable_gpus():
        pytest.skip("there is no GPU")


@pytest.fixture(params=[True, False], ids=["graphs", "no graphs"])
def graphs(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr("aiayn.training.trainer.ELEMENTS_FOR_GRAPHS", 0)
    return request.param
