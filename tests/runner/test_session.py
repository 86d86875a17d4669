"""`aiayn repro`: targets, rows that fail, its output, and its processes."""

import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from ruamel.yaml import YAML

from project import LABEL, kill, wait_for

REPORT = f"reports/{LABEL}"
QUITTER = """
import os, sys
from aiayn.models.transformer import Transformer

class Quitter(Transformer):
    def train(self, mode=True):
        sys.exit(0)

class Vanisher(Transformer):
    def train(self, mode=True):
        os._exit(0)
"""
COMET = """
import os, pathlib
pathlib.Path("gpus.txt").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
print("warning: this is not an event")
"""
OWN_STAGES = """
  evaluate_comet:
    cmd: python stages/comet.py
    deps: [metrics/base-en-de.json]
    outs: [gpus.txt]
  train-x:
    wdir: metrics
    cmd: wc -l < heads_1.json > lines.txt
    deps: [heads_1.json]
    outs: [lines.txt]
  average-nothing:
    cmd: "true"
    deps: [params.yaml]
    outs: [nothing.txt]
"""


def train_long(project):
    """Start it on a base model that takes minutes, and wait for a checkpoint."""
    project.edit(lambda p: p["train"].update(steps=20_000, validate_every=10_000))
    process = project.start("aiayn", "repro", "base-en-de")
    wait_for(lambda: any(project.root.glob(".resume/*/step-*")), process)
    return process, psutil.Process(process.pid).children(recursive=True)


def have_ended(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_it_ends_with_the_results_and_fits_100_columns(finished):
    done = finished.command("repro")
    for words in ("base-en-de", "synthetic data", f"{REPORT}/index.html", "dvc exp run"):
        assert words in done.stdout
    assert max(map(len, (done.stdout + done.stderr).splitlines())) <= 100


def test_a_target_makes_that_run_alone_also_without_git(project):
    shutil.rmtree(project.root / ".git")
    project.edit(lambda params: params["train"].update(seed=2))
    assert "heads_1: sacreBLEU" in project.command("repro", "heads_1").stdout
    stale = project.stale()
    assert "train-base@en-de" in stale
    assert not [stage for stage in stale if "heads_1" in stage]
    assert [path.name for path in project.root.glob(".resume/*") if path.is_dir()] == ["finished"]
    assert "this project has none" in project.command("experiments", status=2).stderr


def test_rows_that_diverge_or_fail_stop_neither_the_others_nor_the_table(project):
    def change(params):
        params["ablations"].update(steep={"lr_scale": 1e12}, huge={"d_ff": 10**11}, fine={"h": 2})
        params["ablations"]["quits"] = {"architecture": "quitter.py:Quitter"}
        params["ablations"]["gone"] = {"architecture": "quitter.py:Vanisher"}
        params["studies"].update(claims=True, grids=True)
        params["grids"] = {
            "g": {"cross": ["h", "d_ff"], "rows": [["base", "huge"], ["fine", "steep"]]},
            "holed": {"cross": ["h", "d_ff"], "rows": [["base", "huge"], ["fine", "absent"]]},
        }

    (project.root / "quitter.py").write_text(QUITTER)
    project.edit(change)
    done = project.command("repro", status=2)
    assert "Lower ablations.steep.lr_scale" in done.stderr
    assert done.stderr.count("warning: grids.holed is left out") == 1
    assert "train-ablation@gone failed. It ended with status 0" in done.stderr
    assert "train-ablation@huge failed. huge needs about" in done.stderr
    table = pd.read_csv(project.root / REPORT / "table3.csv", index_col="row")
    scored = dict.fromkeys(("base", "heads_1", "fine", "big"), "scored")
    failed = dict.fromkeys(("huge", "quits", "gone"), "failed")
    assert table["outcome"].to_dict() == scored | failed | {"steep": "diverged"}
    assert table["sacrebleu"].notna().to_dict() == (table["outcome"] == "scored").to_dict()
    [row] = (n for n in project.command("tables").stdout.splitlines() if "  steep " in n)
    assert "diverged" in row
    for path in (
        path
        for name in ("work", "metrics", "reports")
        for path in (project.root / name).rglob("*.json")
    ):
        json.loads(path.read_text(), parse_constant=pytest.fail)
    steps = ("train", "average", "evaluate")
    assert project.stale() == {f"{s}-ablation@{row}" for s in steps for row in failed}


@pytest.mark.slow
def test_plain_dvc_goes_past_a_diverged_row_and_aiayn_past_a_diverged_big_model(project):
    project.edit(lambda params: params["ablations"].update(steep={"lr_scale": 1e12}))
    assert "ablation-table" in project.repro()
    project.edit(lambda params: params["big"].update(lr_scale=1e12))
    assert "Lower big.lr_scale" in project.aiayn("repro", status=2)
    assert "big-en-de (failed)" in (project.root / REPORT / "table2.md").read_text()
    project.edit(lambda params: params["train"].update(lr_scale=1e12))
    assert "The report is" not in project.aiayn("repro", status=2)


def test_a_users_stages_run_as_under_dvc_whatever_their_names(project):
    (project.root / "stages/comet.py").write_text(COMET)
    stages = (project.root / "dvc.yaml").read_text()
    (project.root / "dvc.yaml").write_text(stages.replace("\nplots:", f"{OWN_STAGES}\nplots:"))
    done = project.command("repro", status=2, CUDA_VISIBLE_DEVICES="2,3")
    assert (project.root / "gpus.txt").read_text() == "2,3"
    assert int((project.root / "metrics/lines.txt").read_text()) == 6
    assert "average-nothing failed. It ended with status 0, but did not write" in done.stderr
    assert "not an event" not in done.stderr
    assert project.stale() == {"average-nothing"}


def test_a_stage_runs_the_code_as_it_is_and_not_as_the_server_imported_it(project):
    """The edit comes from a stage of the user's, after the server has started for that one."""
    edit = "echo 'print(\"the edit runs\")' >> src/aiayn/training/job.py; touch edited"
    pipeline = YAML().load(project.root / "dvc.yaml")
    pipeline["stages"]["edit"] = {"cmd": edit, "outs": ["edited"]}
    pipeline["stages"]["train-base"]["do"]["deps"].append("edited")
    YAML().dump(pipeline, project.root / "dvc.yaml")
    output = project.aiayn("repro", "train-base", status=2)
    assert "training/job.py was edited after `configure`" in output
    assert "the edit runs" in (project.root / "work/logs/train-base@en-de.log").read_text()


@pytest.mark.slow
def test_a_second_one_waits_and_a_killed_one_leaves_no_process(project):
    first, children = train_long(project)
    second = project.start("aiayn", "repro", "base-en-de")
    try:
        assert f"as process {first.pid}. Waiting" in second.stdout.readline()
        first.kill()
        first.wait()  # As a shell does. Until then DVC takes it for alive.
        assert have_ended(children)
        first.communicate()
        assert any("resuming from the checkpoint" in line for line in second.stdout)
        children = psutil.Process(second.pid).children(recursive=True)
    finally:
        output = kill(second, signal.SIGINT)
    assert (second.returncode, "Traceback" in output, have_ended(children)) == (130, False, True)
    assert project.mlflow_runs("base-en-de")[0].info.status == "KILLED"


@pytest.mark.slow
def test_a_terminal_gets_one_live_display(project):
    project.edit(lambda params: params["train"].update(steps=200))
    ours, theirs = pty.openpty()
    environment = project.environment(TERM="xterm", COLUMNS="80")
    command, shown = ["aiayn", "repro", "base-en-de"], b""
    with subprocess.Popen(command, cwd=project.root, env=environment, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    assert process.returncode == 0
    assert all(words in shown for words in (b"/200 steps", b" left", b"\x1b[2K", b"\x1b[?25h"))
