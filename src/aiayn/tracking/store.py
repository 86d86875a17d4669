"""MLflow's store: where it is, and a connection whose failures never stop a stage.

A password in its address is kept out of all that is printed or written.
"""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from filelock import FileLock

from aiayn.base.errors import UserError
from aiayn.base.paths import project_root
from aiayn.base.progress import warn

if TYPE_CHECKING:
    from mlflow.entities import Run

URI = "MLFLOW_TRACKING_URI"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
# Up to the last @, since people leave signs such as / and # in a password unescaped.
_LOGIN = re.compile(r"(?P<scheme>[\w+]+://)(?P<user>[^:/]*)(:(?P<password>.*))?@(?P<rest>[^@]*)")
_PASSWORD_IN_QUERY = re.compile(r"[?&;](?:password|passwd|pwd)=([^&;]+)", re.IGNORECASE)

MAX_VALUE_CHARACTERS = 5_000  # MLflow refuses longer parameters and tags.
UPLOAD_SECONDS = 600
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
# Unless the user says otherwise. With MLflow's own values a dead server blocks for four minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    _TIMEOUT: "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_DATABASE_CLIENT = "mlflow.store.tracking.sqlalchemy_store"

Metric = tuple[str, float, int]  # name, value, step


def local_folder() -> Path:
    return project_root() / ".mlflow"


def local_database() -> Path:
    return local_folder() / "mlflow.db"


def tracking_uri() -> str:
    return os.environ.get(URI) or _sqlite_uri(local_database())


def _sqlite_uri(database: Path) -> str:
    """SQLAlchemy reads % and ? in a path as a URL's, and how depends on its version."""
    plain = not {"%", "?"} & set(str(database))
    return f"sqlite:///{database if plain else os.path.relpath(database)}"


def is_server(uri: str) -> bool:
    """Anything but a folder or a database. Plugins, as SageMaker's and Azure's, add schemes."""
    return not _is_folder(uri) and _scheme(uri) not in _DATABASES


def _refuse_a_folder(uri: str) -> None:
    """MLflow does too, in a message that is too long to show."""
    is_allowed = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
    if _is_folder(uri) and not is_allowed:
        raise UserError(
            f"{URI} names a folder, which MLflow no longer takes as a store. Unset it, or name a "
            "database such as sqlite:///mlflow.db, and then run `aiayn ui`. "
            "`mlflow migrate-filestore` converts the runs in that folder."
        )


def set_login_apart() -> None:
    """MLflow and its libraries quote a server's address in errors and logs, and store it."""
    login = _LOGIN.fullmatch(os.environ.get(URI, ""))
    if login and login["scheme"].lower() in ("http://", "https://"):
        os.environ[URI] = login["scheme"] + login["rest"]
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(login["user"])
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(login["password"] or "")


def without_password(message: str) -> str:
    """A database's address has to keep its password, and an error may quote it."""
    uri = os.environ.get(URI, "")
    passwords = _PASSWORD_IN_QUERY.findall(uri)
    if (login := _LOGIN.fullmatch(uri)) and login["password"]:
        # A parser that stumbles over an unescaped sign quotes a part of it.
        passwords += [login["password"], *filter(None, re.split(r"[@/#?:]", login["password"]))]
    for password in passwords:
        for spelling in (password, unquote(password), quote(password, safe="")):
            message = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", message)
    return message


def _is_folder(uri: str) -> bool:
    return uri != "databricks" and _scheme(uri) in ("", "file")


def _scheme(uri: str) -> str:
    """Without a database's driver. `urlparse` would raise on some passwords, and quote them."""
    found = re.match(r"([a-z][a-z0-9.-]*)(\+\w+)?:", uri.lower())
    return found[1] if found else ""


def import_mlflow() -> None:
    """Late, since it is slow, reads the environment, and GPU hosts often lack it."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    set_login_apart()
    import_module("mlflow" if is_server(tracking_uri()) else _DATABASE_CLIENT)


def experiment_name(uri: str) -> str:
    """Databricks names experiments by absolute paths."""
    default = "/Shared/aiayn" if uri.startswith("databricks") else "aiayn"
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", default)


@contextmanager
def uploading() -> Iterator[None]:
    """A server answers an upload once it has stored the file, which may take minutes."""
    usual = os.environ[_TIMEOUT]
    if usual == ENVIRONMENT[_TIMEOUT]:
        os.environ[_TIMEOUT] = str(UPLOAD_SECONDS)
    try:
        yield
    finally:
        os.environ[_TIMEOUT] = usual


@contextmanager
def forgiving(failure: str = "MLflow is not updated") -> Iterator[None]:
    """Warn of any failure, and go on: the results are on disk, and can be logged later."""
    try:
        yield
    except UserError as error:
        warn(f"{failure}, but no result is lost. {error}")
    except Exception as error:
        first_line = without_password(str(error)).strip().partition("\n")[0]
        cause = f"{type(error).__name__}: {first_line[:200]}"
        warn(f"{failure} ({cause}). No result is lost: `aiayn ui` logs it later.")


class Store:
    """One experiment in one MLflow store."""

    def __init__(self) -> None:
        import_mlflow()
        from mlflow import MlflowClient

        uri = tracking_uri()
        _refuse_a_folder(uri)
        artifacts = (local_folder() / "artifacts").as_uri()
        local_folder().mkdir(exist_ok=True)
        # A database whose tables two processes create at once is ruined.
        with FileLock(local_folder() / "lock"):
            if uri == _sqlite_uri(local_database()):
                _prepare_database(local_database(), artifacts)
            self.client = MlflowClient(uri)
            self.experiment_id = self._experiment(None if is_server(uri) else artifacts)

    def _experiment(self, artifacts: str | None) -> str:
        """A deleted experiment keeps its name and takes no runs, so `aiayn-2` follows `aiayn`."""
        first = experiment_name(tracking_uri())
        name = first
        numbers = count(2)
        while experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "active":
                return experiment.experiment_id
            name = f"{first}-{next(numbers)}"
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return self.client.create_experiment(name, artifacts, kind)

    def find(self, tags: Mapping[str, str], finished: bool = False) -> "Run | None":
        """The newest run with these tags, whose values are hashes or ids."""
        terms = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
        if finished:
            terms.append("attributes.status = 'FINISHED'")
        runs = self.client.search_runs([self.experiment_id], " and ".join(terms), max_results=1)
        return runs[0] if runs else None

    def open(self, name: str, identity: Mapping[str, str]) -> str:
        """The id of the run with these tags, or else of a new one."""
        if run := self.find(identity):
            self.client.update_run(run.info.run_id, status="RUNNING")
        else:
            run = self.client.create_run(self.experiment_id, tags=dict(identity), run_name=name)
        return str(run.info.run_id)

    def log(
        self,
        run_id: str,
        metrics: list[Metric] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        from mlflow import entities

        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [entities.Metric(name, float(value), now, step) for name, value, step in metrics or []],
            [entities.Param(*item) for item in _flatten(params or {})],
            [entities.RunTag(*item) for item in _flatten(tags or {})],
        )


def _prepare_database(database: Path, artifacts: str) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if not database.exists():
        draft = database.with_name("draft.db")  # One that is left half made would be ruined.
        draft.unlink(missing_ok=True)
        # A client would put the working folder into its SQL unquoted, and fail on an apostrophe.
        SqlAlchemyStore(_sqlite_uri(draft), artifacts)
        draft.rename(database)
    try:
        _follow_move(database, artifacts)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_BUSY", "SQLITE_LOCKED"):
            raise UserError(f"Another program holds a lock on {database}.") from None
        raise UserError(
            f"{database} is damaged or cannot be opened ({error}). Move it aside, and "
            "`aiayn ui` rebuilds it from the results on disk."
        ) from None


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths to artifacts, and has no call to mend them after a move."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        found = connection.execute(query, ["file:%/.mlflow/artifacts"]).fetchall()
        for old in {location for (location,) in found} - {artifacts}:
            for table in ("experiments", "runs", "logged_models"):
                column = "artifact_uri" if table == "runs" else "artifact_location"
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, [old, artifacts])


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", str(value)[:MAX_VALUE_CHARACTERS]
