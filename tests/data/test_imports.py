"""What must import without the slow libraries, or without those that a GPU host lacks."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "libraries"),
    [
        (
            "corpus.settings data.settings decoding.settings",
            "torch numpy pandas chardet babel sentencepiece",
        ),
        ("corpus.prepare data.prepare scoring.metrics", "torch"),
        ("corpus.prepare decoding.translator scoring.metrics", "chardet babel rapidfuzz urllib3"),
    ],
)
def test_these_modules_leave_those_libraries_alone(modules, libraries):
    names = ", ".join(f"aiayn.{module}" for module in modules.split())
    code = f"import sys, {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(libraries.split()) & set(loaded) == set()
