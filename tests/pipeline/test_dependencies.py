"""What the stages depend on, and the order of the package's folders."""

import ast
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from project import ROOT

PACKAGE = ROOT / "src/aiayn"
STAGES = {k: v.get("do", v) for k, v in YAML().load(ROOT / "dvc.yaml")["stages"].items()}
LAYERS = (
    *("base", "corpus", "data", "models", "kernels", "training", "decoding", "scoring"),
    *("experiment", "report", "studies", "export", "tracking", "pipeline", "cli"),
)


def imported(path):
    """The package's files that this file imports."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (ROOT / "src" / f"{name.replace('.', '/')}.py" for name in names)
    return {file for file in files if file.exists()}


def folder(path):
    return path.relative_to(PACKAGE).parts[0]


@pytest.mark.parametrize("name", [name for name in STAGES if name != "configure"])
def test_a_stage_depends_on_its_scripts_digests_and_not_on_the_source(name):
    (_, script, *arguments), deps = STAGES[name]["cmd"].split(), STAGES[name]["deps"]
    digests = f"study-{arguments[0]}" if script == "stages/study.py" else Path(script).stem
    assert {f"work/configs/code/{digests}.json", "work/configs"} & set(deps)
    assert not [dep for dep in deps if dep.startswith(("src", "stages"))]


def test_imports_run_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(folder(path)) + 1]
        assert [other for other in imported(path) if folder(other) not in allowed] == [], path


def test_nothing_outside_the_models_names_the_transformer_but_the_exporters():
    for path in PACKAGE.glob("*/**/*.py"):
        names = {getattr(node, "id", None) for node in ast.walk(ast.parse(path.read_text()))}
        assert "Transformer" not in names or folder(path) in ("models", "export"), path
