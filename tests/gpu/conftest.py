"""`make check-gpu` runs this folder on a bare host, without the conftest.py above it."""

import pytest

from aiayn.models.devices import tune_process, usable_gpus
from small import small_corpus, small_data  # noqa: F401


def pytest_runtest_setup():
    if not usable_gpus():
        pytest.skip("there is no GPU")
    tune_process()  # as every stage and command does
