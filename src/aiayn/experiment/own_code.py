"""A user's own architecture: code that runs only because params.yaml names it."""

from pathlib import Path

from aiayn.base.digests import make_configure_stale, source_digest
from aiayn.base.errors import UserError
from aiayn.base.files import locate
from aiayn.training.settings import RunSettings


def digest_of(file: str) -> str:
    return source_digest(locate(file).read_bytes(), Path(file))


def read_own_code(run: RunSettings) -> bytes | None:
    """The content of the file that defines this run's model, if it is a user's."""
    if not run.model.own_class:
        return None
    file = run.model.own_class[0]
    if not is_named_by(run, code := locate(file).read_bytes()):
        make_configure_stale()
        raise UserError(f"{file} was edited after `configure`. Run again.")
    return code


def is_named_by(run: RunSettings, code: bytes | None) -> bool:
    """Whether this means the same as the file that params.yaml names for the run."""
    if code is None or not run.model.own_class:
        return False
    return source_digest(code, Path(run.model.own_class[0])) == run.code_digest
