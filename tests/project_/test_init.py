"""`aiayn init`, and installing without a checkout. The slow tests reach the package index."""

import shutil
import sys

import pandas as pd
import pytest
from ruamel.yaml import YAML

from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from aiayn.project.init import set_up
from aiayn.runner.workspace import require_current_stages
from edits import check_edits
from project import LABEL, ROOT, Project, tiny_params


def test_init_takes_the_checkouts_own_files_and_spares_the_users(tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new/.gitignore").write_text("mine")
    here = Project(tmp_path)
    params = tmp_path / "new/params.yaml"
    here.command("init", "new")
    for name in ("dvc.yaml", "params.yaml", "stages/train.py"):
        assert (tmp_path / "new" / name).read_bytes() == (ROOT / name).read_bytes()
    assert {"mine", "/work/"} < set((tmp_path / "new/.gitignore").read_text().split())
    params.write_text(params.read_text().replace("label: ", "label: my-"))
    (tmp_path / "new/dvc.yaml").write_text("stages: {}\n")
    assert "dvc.yaml.1.bak" in here.command("init", "new").stderr
    assert "label: my-" in params.read_text()
    shutil.copy(params, tmp_path)
    assert "is not from `aiayn init`" in here.command("init", ".", status=2).stderr


def test_a_dvc_yaml_may_have_more_than_the_installed_one_and_not_less(tmp_path):
    pipeline = YAML().load(ROOT / "dvc.yaml")
    own = tmp_path / "dvc.yaml"
    pipeline["stages"]["mine"] = {"cmd": "true", "deps": ["notes.txt"]}
    YAML().dump(pipeline, own)
    require_current_stages(ROOT / "dvc.yaml", own)
    require_current_stages(own, ROOT / "dvc.yaml")  # A checkout's own stages bind no project.
    del pipeline["stages"]["table4"]["outs"][1]
    YAML().dump(pipeline, own)
    with pytest.raises(UserError, match=r"table4 lacks work/parses.*aiayn init \."):
        require_current_stages(ROOT / "dvc.yaml", own)


@pytest.mark.parametrize("release", ["7645001", "48420a1"])
def test_a_releases_project_is_refused_with_the_cure_which_renews_it(tmp_path, release):
    stored = ROOT / "tests/stored" / release
    project = Project(tmp_path)
    set_up(tmp_path)
    (tmp_path / "src/dvc.yaml").unlink()  # Neither release had it.
    pipeline = (stored / "pipeline.yaml").read_text()
    own = "stages:\n  mine:\n    cmd: echo ${label}\n"
    (tmp_path / "dvc.yaml").write_text(pipeline.replace("stages:\n", own, 1))
    shutil.copyfile(stored / "params/demo.yaml", tmp_path / "params.yaml")
    assert "Run `aiayn init .`" in project.run("python", "stages/configure.py", status=2)
    project.aiayn("init", ".")
    stages = project.dvc("stage", "list", "--name-only").split()
    assert {"train-seed@base_seed102", "average-seed@base_seed102", "mine"} < set(stages)


def test_configure_ends_plain_dvcs_run_if_the_migration_has_changed_its_stages(tmp_path):
    set_up(tmp_path)
    old = tiny_params() | {"ablations": {"again": {"repeats": "base", "seed": 2}}}
    YAML().dump(old, tmp_path / "params.yaml")
    said = Project(tmp_path).run("python", "stages/configure.py", status=2)
    assert "Run the same command again" in said
    assert list(read_params(tmp_path / "params.yaml")["seeds"]) == ["again"]


def test_a_mistyped_key_is_refused_before_anything_slow_is_imported(tmp_path):
    set_up(tmp_path)
    YAML().dump(tiny_params() | {"model": {"droput": 0}}, tmp_path / "params.yaml")
    said = Project(tmp_path).run("python", "-X", "importtime", "stages/configure.py", status=2)
    assert "Did you mean dropout?" in said
    assert not {"torch", "pandas", "dvc", "mlflow"} & set(said.split())


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_fresh_install_makes_tables_and_an_upgrade_reruns_what_it_changed(tmp_path, route):
    source = Project(tmp_path / "source")
    here = Project(tmp_path, tmp_path / "venv/bin")
    source.create()
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source.root)
    here.run(sys.executable, "-m", "venv", "venv")

    def install(*options):
        source.commit()
        target = f"git+{source.root.as_uri()}"
        if route == "wheel":
            here.run(sys.executable, "-m", "build", "--outdir", "dist", str(source.root))
            [target] = map(str, tmp_path.glob("dist/*.whl"))
        here.run(
            "pip", "install", "--no-compile", "-c", str(ROOT / "constraints.txt"), *options, target
        )

    install()
    here.command("init", "study")
    study = Project(tmp_path / "study", here.programs)
    assert (study.root / "src/aiayn").resolve().is_relative_to(tmp_path / "venv")
    YAML().dump(tiny_params() | {"ablations": {}}, study.root / "params.yaml")
    study.repro()
    for table, column in (("table2", "system"), ("table3", "row")):
        found = pd.read_csv(study.root / f"reports/{LABEL}/{table}.csv")
        assert (list(found[column]), found["sacrebleu"].notna().all()) == (["base", "big"], True)
    study.first_commit()
    assert study.stale() == set()
    study.dvc("exp", "run", "--temp", "-S", "train.seed=2", "train-base")

    check_edits(study, lambda: install("--force-reinstall", "--no-deps"), source.root / "src/aiayn")
    shutil.rmtree(tmp_path / "venv")  # It is large, and pytest keeps its last folders.
