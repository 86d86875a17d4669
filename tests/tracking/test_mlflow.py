import re
import shlex
import shutil
import socket
import sqlite3
import urllib.request
from base64 import b64encode
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import asdict

import pytest

from aiayn.base import paths
from aiayn.base.files import write_json
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import Store, experiment_name, forgiving, is_server
from project import (
    LABEL,
    ROOT,
    RUNS,
    Project,
    free_port,
    is_listening,
    kill,
    wait_for,
)

TRAIN = ("python", "stages/train.py")
EXPECTED = Counter([*RUNS, *(f"{run} dev_last" for run in RUNS), f"report {LABEL}"])
EXPECTED += Counter(f"{run} {name}" for run in RUNS[:2] for name in ("dev", "test"))
EXPECTED["heads_1 test"] = 1


def names(runs):
    return Counter(run.info.run_name for run in runs if run.info.status == "FINISHED")


@contextmanager
def user_interface(project):
    port = free_port()
    process = project.start("aiayn", "ui", "--port", str(port))
    try:
        wait_for(lambda: is_listening(port), process)
        yield f"http://127.0.0.1:{port}"
    finally:
        kill(process)


def test_each_model_is_a_run_and_each_evaluation_its_child(finished):
    assert names(finished.mlflow_runs()) == EXPECTED
    [run], [child] = finished.mlflow_runs("base-en-de"), finished.mlflow_runs("base-en-de test")
    record = finished.read("work/results/training/base-en-de.json")
    assert run.data.params["model.d_model"] == "16"
    assert run.data.tags["commit"] == finished.run("git", "rev-parse", "HEAD~").strip()
    assert run.data.tags["data_sha256.train.tokens"] == record["data_sha256"]["train.tokens"]
    for key in ("loss", "dev_ppl", "learning_rate", "tokens_per_second"):
        logged = finished.mlflow().get_metric_history(run.info.run_id, key)
        expected = [(point["step"], point[key]) for point in record["curve"] if key in point]
        assert sorted((metric.step, metric.value) for metric in logged) == expected
    assert child.data.tags["mlflow.parentRunId"] == run.info.run_id
    assert child.data.params["decode.beam_size"] == "4"
    assert child.data.metrics["chrf"] == run.data.metrics["test/chrf"] > 0
    [report] = finished.mlflow_runs(f"report {LABEL}")
    artifacts = {artifact.path for artifact in finished.mlflow().list_artifacts(report.info.run_id)}
    assert {"README.md", "table2.csv", "table3.tex", "variations.svg"} <= artifacts


def test_a_deleted_experiment_gives_way_to_one_that_is_filled_from_disk_once(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.mlflow().delete_experiment(Store().experiment_id)
    log_everything(store := Store())
    log_everything(store)
    assert store.client.get_experiment(store.experiment_id).name == "aiayn-2"
    assert names(store.client.search_runs([store.experiment_id])) == EXPECTED


def test_two_trainings_start_at_once_on_a_new_database(project):
    shutil.rmtree(project.root / ".mlflow")
    for process in [project.start(*TRAIN, run) for run in RUNS[:2]]:
        output = process.communicate()[0]
        assert (process.returncode, "warning" in output) == (0, False), output
    assert names(project.mlflow_runs()) == Counter(RUNS[:2])


def test_training_ends_though_the_server_is_down(project, monkeypatch):
    project.edit(lambda params: params["train"].update(seed=5))
    with socket.socket() as dead:  # Bound, so that no other server has the port, but deaf.
        dead.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{dead.getsockname()[1]}"
        output = project.dvc("repro", "train-base", MLFLOW_TRACKING_URI=uri, no_proxy="127.0.0.1")
    assert output.count("warning: MLflow is not updated") == 1
    monkeypatch.chdir(project.root)
    log_everything(Store())
    runs = {run.data.params["train.seed"]: run for run in project.mlflow_runs("base-en-de")}
    assert runs["5"].info.status == "FINISHED"
    assert "test/chrf" not in runs["5"].data.metrics  # The scores on disk are the old model's.


@pytest.mark.parametrize(
    "name",
    ["My%20Study", *(pytest.param(name, marks=pytest.mark.slow) for name in ("what?", "josé #1"))],
)
def test_the_store_stays_in_a_folder_of_any_name(project, name):
    moved = Project(project.root.rename(project.root.with_name(name)))
    shutil.rmtree(moved.root / ".mlflow")
    assert "warning" not in moved.run("python", "stages/report.py")
    assert list(moved.root.parent.iterdir()) == [moved.root]
    assert any(moved.root.glob(".mlflow/artifacts/**/table3.csv"))
    moved.root.rename(project.root)
    assert names(project.mlflow_runs()) == EXPECTED


@pytest.mark.parametrize(
    "answer",
    [None, pytest.param((401, 0, b""), marks=pytest.mark.slow)],
    ids=["dropped", "refused"],
)
def test_a_password_in_the_address_is_sent_and_never_written(project, site, answer):
    site.drops, site.scripted = answer is None, [answer] * 100
    uri = site.url.replace("//", "//ada:hunter%2F2@")
    project.edit(lambda params: params["train"].update(seed=5))
    said = project.aiayn("repro", "train-base", MLFLOW_TRACKING_URI=uri)
    said += project.aiayn("ui", status=2, MLFLOW_TRACKING_URI=uri)
    assert "MLflow is not updated" in said
    assert site.logins == {f"Basic {b64encode(b'ada:hunter/2').decode()}"}
    assert "hunter" not in said
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter" in path.read_bytes()] == []


@pytest.mark.parametrize(
    "uri", ["postgresql://ada:hunter@2@127.0.0.1:x/db", "mysql://127.0.0.1:x/db?password=hunter"]
)
def test_a_databases_password_is_not_in_an_error(project, uri):
    said = project.aiayn("ui", status=2, MLFLOW_TRACKING_URI=uri)
    assert ("MLflow cannot be updated" in said, "hunter" in said) == (True, False)


def test_a_folder_as_the_store_gets_its_cure_and_no_promise(monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mlruns")
    with forgiving():
        Store()
    said = capsys.readouterr().err
    assert ("sqlite:///mlflow.db" in said, "logs it later" in said) == (True, False)


def test_the_studies_without_a_stage_come_with_the_report_and_a_users_notes_do_not(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "reports/demo", tmp_path / "reports/demo")
    (tmp_path / "reports/demo/NOTES.md").write_text("mine")
    write_json(paths.PLAN, asdict(resolve(preset_values("demo"))))
    log_everything(Store())
    log_everything(Store())
    studies = ("headline", "claims", "grids", "restricted", "cost")  # The demo has no variants.
    runs = Project(tmp_path).mlflow_runs()
    assert names(runs) == Counter(["report demo", *(f"study {name}" for name in studies)])
    assert all(run.data.metrics for run in runs if run.info.run_name != "report demo")
    uploaded = {path.name for path in tmp_path.glob(".mlflow/artifacts/**/*")}
    assert {"README.md", "claims.json", "NOTES.md"} - uploaded == {"NOTES.md"}


def test_a_damaged_database_is_named(project):
    (project.root / ".mlflow/mlflow.db").write_bytes(b"junk" * 1000)
    said = project.command("ui", status=2).stderr
    assert ".mlflow/mlflow.db is damaged" in said
    assert "Move it aside" in said
    assert "MLFLOW_TRACKING_URI" not in said


@pytest.mark.slow
def test_training_goes_on_while_another_program_locks_the_database(project, monkeypatch):
    monkeypatch.chdir(project.root)
    Store()  # Follows the copy's move, which takes a write.
    project.edit(lambda params: params["train"].update(seed=5))
    with closing(sqlite3.connect(project.root / ".mlflow/mlflow.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "MLflow is not updated" in project.aiayn("repro", "train-base")
    project.aiayn("repro", "base-en-de")
    runs = {run.data.params["train.seed"]: run for run in project.mlflow_runs("base-en-de")}
    assert (runs["5"].info.status, "test/chrf" in runs["5"].data.metrics) == ("FINISHED", True)


def test_a_very_long_value_is_cut_and_not_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = Store()
    run_id = store.open("long", {"aiayn.test": "long"})
    store.log(run_id, [("loss", 1.0, 1)], {"note": "x" * 10_000}, {"note": "x" * 10_000})
    data = store.client.get_run(run_id).data
    assert (data.metrics, data.params["note"][:3]) == ({"loss": 1.0}, "xxx")


@pytest.mark.parametrize(
    ("uri", "server", "experiment"),
    [
        ("mlruns", False, "aiayn"),
        ("file:///lab/mlruns", False, "aiayn"),
        ("sqlite:///mlflow.db", False, "aiayn"),
        ("postgresql+psycopg2://db/mlflow", False, "aiayn"),
        ("https://tracker", True, "aiayn"),
        ("arn:aws:sagemaker:eu-west-1:123456789012:mlflow-tracking-server/lab", True, "aiayn"),
        ("azureml://region/mlflow/v1.0/subscriptions/1", True, "aiayn"),
        ("databricks", True, "/Shared/aiayn"),
        ("databricks://profile", True, "/Shared/aiayn"),
    ],
)
def test_hosted_services_are_servers(uri, server, experiment):
    assert (is_server(uri), experiment_name(uri)) == (server, experiment)


def test_one_model_that_cannot_be_stored_stops_nothing_else(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)
    shutil.rmtree(project.root / ".mlflow")
    store = Store()
    # MLflow's own store then fails at each model, and at no other artifact.
    (project.root / ".mlflow/artifacts").mkdir()
    (in_the_way := project.root / ".mlflow/artifacts/models").touch()
    log_everything(store)
    assert f"The model {RUNS[0]} is not in MLflow" in capsys.readouterr().err
    assert names(store.client.search_runs([store.experiment_id])) == EXPECTED
    in_the_way.unlink()
    log_everything(store)
    models = store.client.search_logged_models([store.experiment_id])
    assert [model.status for model in models] == ["READY", "READY"]


@pytest.mark.slow
def test_the_documented_shared_server_answers_a_browser(tmp_path):
    text, port = (ROOT / "docs/cluster.md").read_text().replace("\\\n", ""), free_port()
    line = re.search(r"^mlflow server .*", text, re.MULTILINE)[0]
    command = line.replace("0.0.0.0", "127.0.0.1").replace("--port 5000", f"--port {port}")
    server = Project(tmp_path).start(*shlex.split(command), "--workers", "1")
    as_a_browser = {"Host": "tracker:5000", "Origin": "http://tracker:5000"}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/experiments/search",
        b'{"max_results": 1}',
        as_a_browser | {"Content-Type": "application/json"},
    )
    try:
        wait_for(lambda: is_listening(port), server)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"Default" in direct.open(request, timeout=120).read()
    finally:
        kill(server)


@pytest.mark.slow
def test_runs_go_to_the_server_that_the_environment_names(project, tmp_path):
    from mlflow import MlflowClient

    server = type(project)(tmp_path / "server")
    server.root.mkdir()
    with user_interface(server) as uri:
        environment = {"MLFLOW_EXPERIMENT_NAME": "shared", "no_proxy": "127.0.0.1"}
        project.aiayn("ui", MLFLOW_TRACKING_URI=uri, **environment)
        client = MlflowClient(uri)
        runs = client.search_runs([client.get_experiment_by_name("shared").experiment_id])
    assert names(runs) == EXPECTED
    assert any((server.root / ".mlflow/artifacts").rglob("table3.csv"))
