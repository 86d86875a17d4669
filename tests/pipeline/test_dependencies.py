"""dvc.yaml lists code by hand, so hold it to what the stages really import."""

import ast

import networkx as nx
import pytest
from ruamel.yaml import YAML

from aiayn.pipeline.schedule import chains
from project import ROOT

PACKAGE = ROOT / "src/aiayn"
STAGES = {k: v.get("do", v) for k, v in YAML().load(ROOT / "dvc.yaml")["stages"].items()}
LAYERS = (
    *("base", "corpus", "text", "data", "compute", "model", "training", "averaging", "decoding"),
    *("metrics", "parsing", "studies", "inspection", "export", "settings", "reporting"),
    *("tracking", "presets", "pipeline", "cli"),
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


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_exactly_the_folders_that_it_imports(name):
    script = STAGES[name]["cmd"].split()[1]
    seen, waiting = set(), imported(ROOT / script)
    while waiting:
        if folder(path := waiting.pop()) != "tracking":
            seen.add(path)
            waiting |= imported(path) - seen
    listed = {dep for dep in STAGES[name]["deps"] if dep.startswith(("src/", "stages/"))}
    assert listed == {script, *(f"src/aiayn/{folder(path)}" for path in seen)}


def test_imports_run_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(folder(path)) + 1]
        assert [other for other in imported(path) if folder(other) not in allowed] == [], path


def test_chains_keep_the_graphs_order_and_its_parallelism():
    edges = "bpe>train bpe>train-big train>average average>score train>score bpe>score score>table"
    found = chains(nx.DiGraph([*(e.split(">") for e in edges.split()), ("train-big", "table")]))
    stages = [chain.stages for chain in found]
    assert stages == [["bpe"], ["train-big"], ["train", "average", "score"], ["table"]]
    assert [chain.after for chain in found] == [set(), {found[0]}, {found[0]}, set(found[1:3])]


def test_nothing_runs_beside_table_1():
    alone, *others = chains(nx.DiGraph([("table1", "table"), ("a", "table"), ("b", "table")]))
    assert alone.stages == ["table1"]
    assert [chain.after for chain in others[:2]] == [{alone}, {alone}]
