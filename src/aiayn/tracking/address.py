"""Where MLflow's store is, and keeping its password out of all that is written."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from aiayn.base.errors import UserError
from aiayn.base.paths import project_root

URI = "MLFLOW_TRACKING_URI"
_USER, _PASSWORD = "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
# Up to the last @, since people leave signs such as / and # in a password unescaped.
_LOGIN = re.compile(r"(?P<scheme>[\w+]+://)(?P<user>[^:/]*)(:(?P<password>.*))?@(?P<rest>[^@]*)")
_PASSWORD_IN_QUERY = re.compile(r"[?&;](?:password|passwd|pwd)=([^&;]+)", re.IGNORECASE)


def local_folder() -> Path:
    return project_root() / ".mlflow"


def tracking_uri() -> str:
    return os.environ.get(URI) or sqlite_uri(local_folder() / "mlflow.db")


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy reads % and ? in a path as a URL's, and how depends on its version."""
    plain = not {"%", "?"} & set(str(database))
    return f"sqlite:///{database if plain else os.path.relpath(database)}"


def is_server(uri: str) -> bool:
    """Anything but a folder or a database. Plugins, as SageMaker's and Azure's, add schemes."""
    return not _is_folder(uri) and _scheme(uri) not in _DATABASES


def refuse_a_folder(uri: str) -> None:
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
        os.environ[_USER] = unquote(login["user"])
        os.environ[_PASSWORD] = unquote(login["password"] or "")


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
