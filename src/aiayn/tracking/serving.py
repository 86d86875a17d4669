"""Table 2's models as MLflow models, which hold the model folder and no pickle.

Logged models name this module as their loader, so it has to keep its name and `_load_pyfunc`.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256
from aiayn.base.origin import versions
from aiayn.tracking.store import Store, uploading
from aiayn.tracking.training import WEIGHTS

_CONFIG = "aiayn.config_sha256"  # a tag. Other decoding settings make another model.
_TEXT = "text"  # the column to translate
_WANTED = f"Send a list of strings, or records with the key `{_TEXT}`."


def log_model(store: Store, run_id: str, run: str, folder: Path, sha256: str) -> None:
    """Afterwards `runs:/<run_id>/model` names this folder. Logging it again does nothing."""
    weights = folder / paths.WEIGHTS
    config = folder / paths.MODEL_CONFIG
    if not (weights.exists() and config.exists()):
        return  # Not pulled.
    tags = {WEIGHTS: sha256, _CONFIG: file_sha256(config), "run": run}
    client = store.client
    query = f"source_run_id = '{run_id}' AND status = 'READY'"
    logged = client.search_logged_models([store.experiment_id], query)
    newest = max(logged, key=lambda model: model.creation_timestamp).tags if logged else {}
    if all(newest.get(key) == tags[key] for key in (WEIGHTS, _CONFIG)):
        return
    if file_sha256(weights) != sha256:
        return  # Averaged anew since it was scored.

    from mlflow.entities import LoggedModelOutput

    model_id = client.create_logged_model(store.experiment_id, "model", run_id, tags).model_id
    try:
        with tempfile.TemporaryDirectory() as scratch, uploading():
            _save_model(folder, f"{scratch}/model", run_id, model_id)
            client.log_model_artifacts(model_id, f"{scratch}/model")
    except Exception:
        client.delete_logged_model(model_id)  # Or each attempt would leave an empty one.
        raise
    client.finalize_logged_model(model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model_id, step=len(logged))])


def _save_model(folder: Path, out: str, run_id: str, model_id: str) -> None:
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    kinds = {int: "long", float: "double", bool: "boolean"}
    options = [
        ParamSpec(key, kinds[type(value)], value) for key, value in _defaults(folder).items()
    ]
    # Given a schema for the input, MLflow would pass on its first column alone, whatever that is.
    signature = ModelSignature(None, Schema([ColSpec("string")]), ParamSchema(options))
    with warnings.catch_warnings():
        # The signature is given, and an example would have to be in the model's own language.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        pyfunc.save_model(
            out,
            loader_module=__name__,
            data_path=str(folder),
            mlflow_model=Model(run_id=run_id, model_id=model_id),
            signature=signature,
            # Not aiayn itself: that name on a package index is not ours.
            pip_requirements=[f"torch>={versions()['torch'].partition('+')[0]}", "sentencepiece"],
        )


def _defaults(folder: Path) -> dict[str, Any]:
    """MLflow fills in each option that a request leaves out, so it has to know the folder's."""
    from aiayn.decoding.documents import splits_sentences
    from aiayn.decoding.ensemble import stored_search
    from aiayn.models.folder import load_description

    description = load_description(folder)
    search = stored_search(folder, description)
    return {
        "beam_size": search.beam_size,
        "alpha": float(search.alpha),
        "extra_length": search.extra_length,
        "split_sentences": splits_sentences(description.text_stats),
    }


class _Served:
    def __init__(self, folder: str) -> None:
        from aiayn.decoding.translator import Translator

        self._translator = Translator.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[str]:
        from mlflow import MlflowException

        try:
            return self._translator.translate(_sentences(model_input), **params or {})
        except (UserError, TypeError) as error:  # The server answers 400, with this message.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _sentences(given: Any) -> list[Any]:
    """Of a string, a list, a record, a list of records, or a table."""
    import numpy as np
    import pandas as pd

    if isinstance(given, dict):
        given = {key: np.atleast_1d(values) for key, values in given.items() if key == _TEXT}
        if not given:
            raise UserError(f"The input has no text. {_WANTED}")
    elif isinstance(given, str) or getattr(given, "ndim", None) == 0:
        given = [given]
    table = pd.DataFrame(given.to_numpy() if isinstance(given, pd.Series) else given)
    if not len(table):
        return []
    if _TEXT not in table and list(table) != [0]:
        raise UserError(f"The input has the columns {list(table)}. {_WANTED}")
    column = table[_TEXT] if _TEXT in table else table[0]
    # The server wraps a record's values in arrays.
    return [np.asarray(cell).tolist() for cell in column.fillna("")]


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)
