"""A real copy of this project, with real git, DVC and MLflow, at a tiny size."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from aiayn.experiment.presets import preset_values
from aiayn.experiment.studies import STUDIES

ROOT = Path(__file__).parents[1]
LABEL = "=a|b_c 5% $x$ <b>"
STUDY_PRESETS = ["demo", "multi30k", "paper"]  # those with the paper's rows and its studies
PAPERS_PRESETS = [*STUDY_PRESETS, "europarl"]  # those with its rows
STORED_MODEL = ROOT / "tests/models/v1"
INPUTS = ROOT / "tests/inputs"
RUNS = ["base-en-de", "big-en-de", "heads_1"]


def tiny_params():
    """It sets every key that the demo preset sets, so retuning the demo moves no test."""
    params = preset_values("demo")
    params.update(label=LABEL, pairs=["en-de"])
    params["data"].update(dataset="demo", train_limit=300, eval_limit=8)
    params["bpe"].update(vocab_size=400, max_length=100)
    params["model"].update(N=1, d_model=16, d_ff=None, dropout=0.1, max_positions=128)
    params["train"].update(batch_tokens=400, warmup_steps=170, lr_scale=0.5)
    params["train"].update(steps=12, checkpoint_every=4, validate_every=4)
    params["average"].update(last_checkpoints=2)
    params["decode"].update(extra_length=3)
    params["big"].update(steps=8, dropout=0.1)
    params["studies"].update(dict.fromkeys(STUDIES, False), bucket_size=2, layer_width=16)
    params["studies"].update(short_length=25, assumed_gflops=60, treebank="demo")
    params["parser"] = {"vocab_size": 400}
    params.update(grids={}, baselines={}, seeds={})
    params["ablations"] = {"heads_1": params["ablations"]["heads_1"]}
    return params


def add_studies(params):
    """Switch every study on, with the fewest runs that give each something to measure."""
    params["studies"].update(dict.fromkeys(STUDIES, True))
    params["seeds"]["again"] = {"row": "base", "pair": "first", "seed": 2, "study": "claims"}
    params["ablations"].update(
        window_2={"study": "restricted", "window": 2},
        unscaled={**params["ablations"]["heads_1"], "study": "variants", "attention": "dot"},
        at_base_cost={"study": "scaling"},
        lstm_at_that={"study": "scaling", "architecture": "recurrent"},
        later={"study": "since_2017", "window": 2},
        greedy={"study": "grids", "beam_size": 1},
        both={**params["ablations"]["heads_1"], "study": "grids", "beam_size": 1},
    )
    rows = [["base", "greedy"], ["heads_1", "both"]]
    params["grids"] = {"search": {"cross": ["h", "beam_size"], "rows": rows}}


@dataclass(frozen=True)
class Project:
    root: Path
    programs: Path = Path(sys.executable).parent

    def create(self):
        for name in ("src", "stages"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, self.root / name, ignore=ignore)
        (self.root / ".dvc").mkdir()
        for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
            shutil.copyfile(ROOT / name, self.root / name)
        (self.root / ".outputs").symlink_to("work")
        YAML().dump(tiny_params(), self.root / "params.yaml")
        self.run("git", "init", "--initial-branch=main")
        self.first_commit()

    def first_commit(self):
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

    def environment(self, **more):
        return os.environ | {"PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}"} | more

    def command(self, *arguments, stdin="", status=0, **environment):
        """Run `aiayn`, with stdout and stderr apart."""
        done = subprocess.run(
            ["aiayn", *map(str, arguments)],
            cwd=self.root,
            env=self.environment(**environment),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    def start(self, *command, **environment):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.environment(**environment),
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
        # As if this copy were the installed one, which spares each stage importing it.
        if arguments[0] == "repro" and not (self.root / "src/aiayn").is_symlink():
            options.setdefault("PYTHONPATH", str(self.root / "src"))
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
        return [run for run in runs if name in (None, run.info.run_name, run.data.tags.get("run"))]


def stages_run(output):
    return set(re.findall(r"Running stage '(.*)':", output))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill(process, number=signal.SIGKILL):
    """Signal a process from `Project.start` with all its children. Return what it printed."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)
    return process.communicate()[0]


@contextmanager
def browser_page(allowed):
    """A page in Chromium that can load only addresses that start with `allowed`."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "This test needs Chromium on the PATH."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route(lambda url: not url.startswith(allowed), lambda route: route.abort())
        page.set_default_timeout(120_000)
        yield page


def wait_for(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)
