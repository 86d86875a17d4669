"""Opening the MLflow UI on this machine."""

import os
import socket
import sys

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import say
from aiayn.tracking.address import URI, is_server, local_folder, tracking_uri, without_password
from aiayn.tracking.results import log_everything
from aiayn.tracking.store import Store
from aiayn.tracking.views import runs_page, save_views

HOST = "127.0.0.1"


def open_ui(port: int) -> None:
    """Log what MLflow lacks, then become its server. A remote store has a UI of its own."""
    uri = tracking_uri()
    say("Logging the results that MLflow lacks.")
    try:
        store = Store()
        log_everything(store)
        pages = save_views(store) if paths.PLAN.exists() else {}
    except UserError:
        raise
    except Exception as error:
        cure = f"If {local_folder() / 'mlflow.db'} is damaged, moving it aside rebuilds it."
        if os.environ.get(URI):
            cure = f"Check {URI}."
        raise UserError(
            f"MLflow cannot be updated: {without_password(str(error))}. {cure}"
        ) from None
    pages["All runs"] = runs_page(store)
    if is_server(uri):
        say("The runs are on the server that MLFLOW_TRACKING_URI names, under these addresses:")
        _list(pages, "")
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Try `make ui PORT=5001`.") from None
    say("Open one of these in a few seconds. Ctrl-C stops the server.")
    _list(pages, f"http://{HOST}:{port}/")
    command = [sys.executable, "-m", "mlflow", "ui", "--workers", "1"]
    command += ["--artifacts-destination", str(local_folder() / "artifacts")]
    command += ["--host", HOST, "--port", str(port), "--uvicorn-opts=--no-access-log"]
    # Not as an argument, which every user of the machine could read.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, os.environ | settings)


def _list(pages: dict[str, str], server: str) -> None:
    print(*(f"{name + ':':10}{server}{page}" for name, page in pages.items()), sep="\n", flush=True)
