"""A real copy of this project, with real git, DVC and MLflow, at a tiny size."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from aiayn.presets.apply import preset_values

ROOT = Path(__file__).parents[1]
LABEL = "=a|b_c 5% $x$ <b>"
RUNS = ["base-en-de", "big-en-de", "heads_1"]


def tiny_params():
    params = preset_values("demo")
    params.update(label=LABEL, pairs=["en-de"])
    params["data"].update(train_limit=300, eval_limit=8)
    params["bpe"].update(vocab_size=400)
    params["model"].update(N=1, d_model=16)
    params["train"].update(steps=12, checkpoint_every=4, validate_every=4)
    params["average"].update(last_checkpoints=2)
    params["decode"].update(extra_length=3)
    params["big"].update(steps=8)
    params["ablations"] = {"heads_1": params["ablations"]["heads_1"]}
    return params


@dataclass(frozen=True)
class Project:
    root: Path

    def create(self):
        for name in ("src", "stages"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, self.root / name, ignore=ignore)
        (self.root / ".dvc").mkdir()
        for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
            shutil.copyfile(ROOT / name, self.root / name)
        YAML().dump(tiny_params(), self.root / "params.yaml")
        self.run("git", "init", "--initial-branch=main")
        self.run("git", "config", "user.name", "test")
        self.run("git", "config", "user.email", "test@example.invalid")
        self.run("git", "config", "commit.gpgsign", "false")
        self.commit()

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "test")

    def edit(self, change):
        params = YAML().load(self.root / "params.yaml")
        change(params)
        YAML().dump(params, self.root / "params.yaml")

    def start(self, *command, **environment):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=os.environ | {"PATH": path} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, status=0, **environment):
        process = self.start(*command, **environment)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def dvc(self, *arguments, **options):
        return self.run("dvc", *arguments, **options)

    def aiayn(self, *arguments, **options):
        return self.run("aiayn", *arguments, **options)

    def repro(self, *targets, **options):
        """The stages that really ran."""
        return stages_run(self.dvc("repro", *targets, **options))

    def stale(self):
        return set(json.loads(self.dvc("status", "--json")))

    def read(self, path):
        return json.loads((self.root / path).read_text())

    def mlflow(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self.root / '.mlflow/mlflow.db'}")

    def mlflow_runs(self, name=None):
        client = self.mlflow()
        runs = client.search_runs([client.get_experiment_by_name("aiayn").experiment_id])
        return [run for run in runs if name in (None, run.info.run_name)]


def stages_run(output):
    return set(re.findall(r"Running stage '(.*)':", output))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)
