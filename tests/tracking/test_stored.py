"""The MLflow stores that the releases wrote, each in a project at /project."""

import json
import re
import shutil
import urllib.request

import pytest

from aiayn.base import paths
from aiayn.base.files import write_json
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.results.store import RecordFolder
from aiayn.tracking.results import log_run
from aiayn.tracking.store import Store
from made_up import made_up_record
from project import ROOT, Project, free_port, is_listening, kill, wait_for

OLD_RUNS = {"base-en-de", "base-en-de dev", "base-en-de dev_last", "base-en-de test"}
# As both releases' logged models gave them.
TRANSLATIONS = {
    "The dog sleeps.": "Der Hund muss.",
    "The dog sees a small child.": "Der kleine Hund sieht einige Kind.",
    "The woman finds the red house.": "Die Frau, weißen rot.",
}


@pytest.fixture(params=["7645001", "48420a1"])
def upgraded(request, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/stored" / request.param / "mlflow", tmp_path / ".mlflow")
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_it_takes_new_runs_and_its_model_still_translates(upgraded, monkeypatch):
    from mlflow import pyfunc

    [old] = upgraded.mlflow_runs("base-en-de")
    plan = resolve(preset_values("demo"))
    RecordFolder(paths.RESULTS).save(made_up_record(plan.base, bleu=30))
    log_run(Store(), plan.base, plan)

    runs = {run.info.run_id: run for run in upgraded.mlflow_runs()}
    assert len(runs) == 2 * len(OLD_RUNS)
    kept = runs.pop(old.info.run_id)
    assert (kept.data.metrics, kept.data.params) == (old.data.metrics, old.data.params)
    assert kept.info.run_name.startswith("base-en-de (")
    [new] = (run for run in runs.values() if run.info.run_name == "base-en-de")
    assert new.data.metrics["test/sacrebleu"] == pytest.approx(30)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", upgraded.mlflow().tracking_uri)
    model = pyfunc.load_model(f"runs:/{old.info.run_id}/model")
    assert model.predict(list(TRANSLATIONS)) == list(TRANSLATIONS.values())


def test_its_runs_show_in_the_ui_before_the_pipeline_has_run_again(upgraded):
    write_json(paths.PLAN, {"label": "demo", "runs": [], "study_runs": []})  # not today's form
    port = free_port()
    process = upgraded.start("aiayn", "ui", "--port", str(port))
    try:
        wait_for(lambda: is_listening(port), process)
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/runs/search",
            b'{"experiment_ids": ["1"]}',
            {"Content-Type": "application/json"},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        runs = json.load(direct.open(request, timeout=120))["runs"]
    finally:
        said = kill(process)
    assert {run["info"]["run_name"] for run in runs} == OLD_RUNS
    assert re.search(r"All runs: \S+/experiments/1/runs", said)
    assert "warning:" not in said
