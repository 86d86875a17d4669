"""Table 2's models as MLflow models, which hold the model folder and no pickle.

Logged models name this module as their loader, so it has to keep its name and `_load_pyfunc`.
"""

import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.files import file_sha256
from aiayn.base.origin import versions
from aiayn.decoding.settings import SearchSettings
from aiayn.tracking.store import Store, uploading
from aiayn.tracking.training import WEIGHTS


def log_model(store: Store, run_id: str, run: str, folder: Path, sha256: str) -> None:
    """Afterwards `runs:/<run_id>/model` names these weights. Logging them again does nothing."""
    client, query = store.client, f"source_run_id = '{run_id}' AND status = 'READY'"
    logged = client.search_logged_models([store.experiment_id], query)
    if logged and max(logged, key=lambda m: m.creation_timestamp).tags.get(WEIGHTS) == sha256:
        return
    weights = folder / paths.WEIGHTS
    if not weights.exists() or file_sha256(weights) != sha256:
        return  # Not pulled, or averaged anew since it was scored.

    from mlflow import pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    options = [
        ParamSpec(name, "double" if isinstance(value, float) else "long", value)
        for name, value in asdict(SearchSettings()).items()
    ]
    text, tags = Schema([ColSpec("string")]), {WEIGHTS: sha256, "run": run}
    model = client.create_logged_model(store.experiment_id, "model", run_id, tags)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # The signature is given, and an example would have to be in the model's own language.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        pyfunc.save_model(
            f"{scratch}/model",
            loader_module=__name__,
            data_path=str(folder),
            mlflow_model=Model(run_id=run_id, model_id=model.model_id),
            signature=ModelSignature(text, text, ParamSchema(options)),
            # Not aiayn itself: that name on a package index is not ours.
            pip_requirements=[f"torch>={versions()['torch'].partition('+')[0]}", "sentencepiece"],
        )
        try:
            with uploading():
                client.log_model_artifacts(model.model_id, f"{scratch}/model")
        except Exception:
            client.delete_logged_model(model.model_id)  # Or each attempt would leave an empty one.
            raise
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=len(logged))])


class _Served:
    def __init__(self, folder: str) -> None:
        from aiayn.decoding.translator import Translator

        self._translator = Translator.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[str]:
        """The signature has made the input a table, whose first column holds the sentences."""
        return self._translator.translate(model_input.iloc[:, 0].fillna(""), **params or {})


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)
