"""The digests of the stages' code, for DVC to depend on and for the records to note."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import Digests, code_digests
from aiayn.base.files import json_sha256
from aiayn.experiment.plan import RUNS
from aiayn.experiment.studies import MEASURED

RUN_SCRIPTS = ("download", "bpe", "train", "average", "evaluate")
SCRIPTS = (*RUN_SCRIPTS, "first_pair", "ensembles", "report")  # in stages/, besides the studies'


def script_digests(script: str, study: str | None = None) -> tuple[Path, Digests]:
    """Of a script in the project's stages/, with the file that `configure` writes them to."""
    name = f"study-{study}" if study else script
    modules = [f"aiayn.studies.{study}"] if study else []
    digests = code_digests(paths.STAGES / f"{script}.py", paths.SOURCE, modules)
    return paths.config("code", name), digests


def all_digests() -> dict[Path, Digests]:
    found = [script_digests(script) for script in SCRIPTS]
    found += [script_digests("study", study) for study in MEASURED]
    return dict(found)


def code_of_results() -> dict[str, str]:
    """For `Plan.code`. Outside a project there is none."""
    if not paths.STAGES.is_dir():
        return {}
    runs = json_sha256([script_digests(script)[1] for script in RUN_SCRIPTS])
    studies = {study: json_sha256([runs, script_digests("study", study)[1]]) for study in MEASURED}
    studies["table1"] = json_sha256(script_digests("study", "table1")[1])  # It opens no model.
    return {RUNS: runs, **studies}
