import json
import shutil
import urllib.request

import pandas as pd
import pytest

from aiayn import Translator
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import Store
from project import RUNS, free_port, is_listening, kill, wait_for

SENTENCES = ["The dog sleeps.", "", "A cat sees the red house."]


def model_uri(project, run):
    return f"runs:/{project.mlflow_runs(run)[0].info.run_id}/model"


def expected(project, run, **options):
    return Translator.load(project.root / "work/models" / run).translate(SENTENCES, **options)


@pytest.mark.parametrize("run", RUNS[:2])
def test_a_logged_model_translates_and_holds_no_pickle(finished, run, monkeypatch):
    from mlflow import pyfunc

    monkeypatch.setenv("MLFLOW_TRACKING_URI", finished.mlflow().tracking_uri)
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    model, options = pyfunc.load_model(model_uri(finished, run)), {"extra_length": 2}
    assert model.predict(SENTENCES) == expected(finished, run)
    frame = pd.DataFrame({"text": SENTENCES})
    assert model.predict(frame, params=options) == expected(finished, run, **options)
    assert not list(finished.root.glob(".mlflow/**/*.p[kt]*"))


def test_a_model_is_logged_once_and_follows_a_moved_checkout(project, monkeypatch):
    monkeypatch.chdir(project.root)  # A copy, at another path than its database was made in.
    log_everything(store := Store())
    models = store.client.search_logged_models([store.experiment_id])
    assert sorted(model.tags["run"] for model in models) == RUNS[:2]
    assert all(model.artifact_location.startswith(project.root.as_uri()) for model in models)


@pytest.mark.slow
def test_mlflow_serves_it_on_loopback(project):
    answers, port = expected(project, "base-en-de"), free_port()
    shutil.rmtree(project.root / "work")
    command = ["mlflow", "models", "serve", "--env-manager", "local", "--port", str(port)]
    uri = project.mlflow().tracking_uri
    server = project.start(
        *command, "-m", model_uri(project, "base-en-de"), MLFLOW_TRACKING_URI=uri
    )
    try:
        wait_for(lambda: is_listening(port), server)
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps({"inputs": SENTENCES}).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            assert json.load(response) == {"predictions": answers}
    finally:
        kill(server)
