"""The code that counts only for the runs that use it.

That is a user's own, a baseline's, and the search for a patience that follows BLEU.
A user's file runs only because params.yaml names it, or because such a file imports it.
"""

from pathlib import Path

from aiayn.base.digests import code_digests, make_configure_stale, source_digest
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256
from aiayn.base.origin import PACKAGE
from aiayn.base.settings import own_name
from aiayn.base.user_code import UserCode
from aiayn.models.settings import BASELINES
from aiayn.training.settings import BY_BLEU, RunSettings


def digest_of(value: str, code: UserCode | None = None) -> str | None:
    """Of the code that a setting's value names: in `code`, or else as it is on disk."""
    if own := own_name(value):
        files = (code or UserCode.read(own.file)).part(own.file).files
        digests = [source_digest(content, Path(file)) for file, content in files.items()]
        return digests[0] if len(digests) == 1 else json_sha256(digests)
    if value in BASELINES:
        return json_sha256(code_digests(PACKAGE / "models" / f"{value}.py"))
    if value == BY_BLEU:
        return json_sha256(code_digests(PACKAGE / "results" / "dev_sample.py"))
    return None


def planned_digests(run: RunSettings) -> dict[str, str | None]:
    """By the value that names the code."""
    functions = run.function_digests or {}
    digests = {getattr(run.train, key): digest for key, digest in functions.items()}
    return {run.model.architecture: run.code_digest, **digests}


def read_own_code(run: RunSettings) -> UserCode:
    """The user's files that this run needs, which must be as the plan has them."""
    code = UserCode.read(*(own.file for own in run.own_names.values()))
    for value, digest in planned_digests(run).items():
        if digest_of(value, code) != digest:
            make_configure_stale()
            raise UserError(f"The code of {value} was edited after `configure`. Run again.")
    return code


def is_named_by(run: RunSettings, code: UserCode) -> bool:
    """Whether a model's code means the same as that which params.yaml names for the run."""
    architecture = run.model.architecture
    return bool(run.model.own_class) and digest_of(architecture, code) == run.code_digest
