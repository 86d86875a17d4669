"""Every architecture and variant takes a step in each precision, as on a GPU but without one."""

import json
import sys
from pathlib import Path
from typing import get_args, get_type_hints

from aiayn.models.devices import DTYPES
from aiayn.models.settings import ARCHITECTURES, VARIANT_KEYS, ModelSettings
from on_gpu import SHAPES
from project import ROOT, Project


def test_the_shapes_have_every_architecture_and_variant():
    hints = get_type_hints(ModelSettings)
    choices = {key: get_args(hints[key]) for key in VARIANT_KEYS if key != "window"}
    for key, values in (choices | {"architecture": ARCHITECTURES}).items():
        tried = {shape.get(key, getattr(ModelSettings, key)) for shape in SHAPES.values()}
        assert tried >= set(values)


def test_each_takes_a_step_in_each_precision(tmp_path):
    script = str(Path(__file__).with_name("fake_cuda.py"))
    environment = {"PYTHONPATH": f"{ROOT}/src:{ROOT}/tests", "CUDA_VISIBLE_DEVICES": ""}
    Project(tmp_path).run(sys.executable, script, str(tmp_path), **environment)
    failures = json.loads((tmp_path / "failures.json").read_text())
    assert len(failures) == len(SHAPES) * len(DTYPES)
    assert {case: cause for case, cause in failures.items() if cause} == {}
