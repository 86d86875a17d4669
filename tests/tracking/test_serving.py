import json
import os
import shutil
import urllib.request

import pandas as pd
import pytest

from aiayn import Translator
from aiayn.base.files import file_sha256
from aiayn.tracking.results import log_everything
from aiayn.tracking.serving import log_model
from aiayn.tracking.store import Store
from project import RUNS, STORED_MODEL, free_port, is_listening, kill, wait_for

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


def test_a_model_is_logged_once_and_artifacts_follow_a_moved_checkout(project, monkeypatch):
    monkeypatch.chdir(project.root)  # A copy, at another path than its database was made in.
    log_everything(store := Store())
    models = store.client.search_logged_models([store.experiment_id])
    assert sorted(model.tags["run"] for model in models) == RUNS[:2]
    assert all(model.artifact_location.startswith(project.root.as_uri()) for model in models)
    assert all(
        run.info.artifact_uri.startswith(project.root.as_uri()) for run in project.mlflow_runs()
    )


def logged(folder, store, run_id):
    from mlflow import pyfunc

    log_model(store, run_id, "run", folder, file_sha256(folder / "model.safetensors"))
    return pyfunc.load_model(f"runs:/{run_id}/model")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return Store()


def post(model, **body):
    """What MLflow's server answers: its status, and the predictions or the error."""
    from mlflow import MlflowException
    from mlflow.pyfunc.scoring_server import invocations

    schema = model.metadata.get_input_schema()
    try:
        answer = invocations(json.dumps(body), "application/json", model, schema)
    except MlflowException as error:
        return error.get_http_status_code(), error.message
    return answer.status, json.loads(answer.response)["predictions"]


def test_requests_get_the_texts_translation_or_status_400(store):
    model = logged(STORED_MODEL, store, store.open("run", {"run": "run"}))
    text = "The dog sees a small child. The woman finds the red house."
    both = ["Der Hund sieht ein kleines Kind. Die Frau findet das rote Haus."]
    record = {"id": "r1", "text": text}
    for given in (text, [text], record, [record]):
        assert post(model, inputs=given) == (200, both)
        assert model.predict(given) == both
    assert post(model, instances=[record]) == post(model, dataframe_records=[record]) == (200, both)
    assert post(model, inputs=[]) == (200, [])
    assert post(model, inputs=[text], params={"split_sentences": False})[1][0].count(".") == 1
    for given in ({"id": "r1", "body": text}, [{"id": "r1"}], [["r1", text]], [3]):
        assert post(model, inputs=given)[0] == 400
    status, message = post(model, inputs=[text], params={"beam_size": 1000, "extra_length": 1000})
    assert (status, "the limit is 19" in message) == (400, True)


def test_new_decoding_settings_are_logged_as_the_defaults(store, tmp_path):
    folder, run_id = tmp_path / "folder", store.open("run", {"run": "run"})
    for version, expected in (("v2", [4, 0.6, 50, True]), ("v3", [3, 0.8, 20, True])):
        shutil.copytree(STORED_MODEL.with_name(version), folder, dirs_exist_ok=True)
        options = logged(folder, store, run_id).metadata.get_params_schema().params
        assert [option.default for option in options] == expected


@pytest.mark.parametrize(("before", "during"), [("10", "600"), ("45", "45")])
def test_a_models_upload_gets_longer_than_other_requests(store, monkeypatch, before, during):
    variable = "MLFLOW_HTTP_REQUEST_TIMEOUT"
    monkeypatch.setenv(variable, before)
    seen = []
    store.client.log_model_artifacts = lambda *_: seen.append(os.environ[variable])
    weights = file_sha256(STORED_MODEL / "model.safetensors")
    log_model(store, store.open("run", {"run": "run"}), "run", STORED_MODEL, weights)
    assert (seen, os.environ[variable]) == ([during], before)


@pytest.mark.filterwarnings("ignore:.*input example")
def test_a_model_whose_signature_passes_on_one_column_translates_no_id(tmp_path):
    from mlflow import pyfunc
    from mlflow.models import infer_signature

    options = {"beam_size": 4, "alpha": 0.6, "extra_length": 50}
    pyfunc.save_model(
        tmp_path / "model",
        loader_module="aiayn.tracking.serving",
        data_path=str(STORED_MODEL),
        signature=infer_signature(SENTENCES, SENTENCES, options),
        pip_requirements=[],
    )
    model = pyfunc.load_model(tmp_path / "model")
    translations = Translator.load(STORED_MODEL).translate(SENTENCES)
    assert post(model, inputs=SENTENCES) == (200, translations)
    assert post(model, inputs=[{"id": "r1", "text": "A dog."}])[0] == 400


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
