"""The code that counts only for the runs with one architecture: a baseline's, or a user's own.

A user's file runs only because params.yaml names it.
"""

from pathlib import Path

from aiayn.base.digests import code_digests, make_configure_stale, source_digest
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256, locate
from aiayn.base.origin import PACKAGE
from aiayn.base.settings import own_name
from aiayn.models.settings import BASELINES
from aiayn.training.settings import RunSettings


def digest_of(architecture: str) -> str | None:
    if own := own_name(architecture):
        return source_digest(locate(own[0]).read_bytes(), Path(own[0]))
    if architecture in BASELINES:
        return json_sha256(code_digests(PACKAGE / "models" / f"{architecture}.py"))
    return None


def read_own_code(run: RunSettings) -> bytes | None:
    """The content of the file that defines this run's model, if it is a user's."""
    own = run.model.own_class
    code = locate(own[0]).read_bytes() if own else None
    if own:
        is_unchanged = is_named_by(run, code)
    else:
        is_unchanged = digest_of(run.model.architecture) == run.code_digest
    if not is_unchanged:
        make_configure_stale()
        raise UserError(
            f"The code of {run.model.architecture} was edited after `configure`. Run again."
        )
    return code


def is_named_by(run: RunSettings, code: bytes | None) -> bool:
    """Whether this means the same as the file that params.yaml names for the run."""
    if code is None or not run.model.own_class:
        return False
    return source_digest(code, Path(run.model.own_class[0])) == run.code_digest
