"""What the stages depend on, and the order of the package's folders."""

import ast
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from edits import append
from project import ROOT, Project, add_studies

PACKAGE = ROOT / "src/aiayn"
STAGES = {k: v.get("do", v) for k, v in YAML().load(ROOT / "dvc.yaml")["stages"].items()}
LAYERS = (
    *("base", "corpus", "data", "models", "kernels", "training", "decoding", "scoring"),
    *("experiment", "results", "export", "report", "studies", "tracking", "runner", "project"),
    "cli",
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


# These records hold the hashes of the files that they stand for. `first` is a copy of en-de's.
STAND_INS = {
    "work/results/corpus/first.json": ["work/results/corpus/en-de.json", "work/corpus/en-de"],
    "work/results/bpe/first.json": ["work/results/bpe/en-de.json", "work/data/en-de"],
    "work/results/averaging": ["work/models"],
}


def test_a_stage_declares_every_file_that_it_reads(tmp_path):
    from dvc.repo import Repo

    def change(params):
        add_studies(params)
        params["baselines"] = {"narrow": {"d_ff": 8}}
        params["ablations"] = {"heads_1": params["ablations"]["heads_1"]}
        params["grids"] = {}

    project = Project(tmp_path)
    project.create()
    project.edit(change)
    append(project.root / "stages/checkout.py", (ROOT / "tests/runner/audited.py").read_text())
    project.aiayn("repro", "--jobs", "2")
    with Repo(project.root) as repo:
        stages = [stage for stage in repo.index.stages if stage.name != "configure"]
    assert {stage.name.partition("@")[0] for stage in stages} == set(STAGES) - {"configure"}
    undeclared = {}
    for stage in stages:
        declared = [item.def_path for item in (*stage.deps, *stage.outs)]
        declared += [path for name in declared for path in STAND_INS.get(name, [])]
        declared.append("work/configs/job")  # for messages, and for sharing a training
        lines = (project.root / "reads" / stage.name).read_text().splitlines()
        assert lines, stage.name
        for path in {Path(line).relative_to(project.root) for line in lines}:
            if not any(path.is_relative_to(name) for name in declared):
                undeclared.setdefault(stage.name, []).append(str(path))
    assert undeclared == {}


def test_imports_run_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(folder(path)) + 1]
        assert [other for other in imported(path) if folder(other) not in allowed] == [], path


def test_nothing_outside_the_models_names_the_transformer_but_the_exporters():
    for path in PACKAGE.glob("*/**/*.py"):
        names = {getattr(node, "id", None) for node in ast.walk(ast.parse(path.read_text()))}
        assert "Transformer" not in names or folder(path) in ("models", "export"), path
