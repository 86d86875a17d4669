"""What every stage checks, so that DVC never files a result under other code or settings.

DVC hashes a stage's inputs after it has run. An edit in between would be recorded as if the stage
had seen it. So `configure` notes what it did see, and the later stages compare.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import Digests, make_configure_stale
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import read_json
from aiayn.base.progress import warn
from aiayn.experiment.code import script_digests
from aiayn.experiment.own_code import digest_of


@contextmanager
def running_stage(study: str | None = None) -> Iterator[Digests]:
    """Around a stage script's work. Yields the digests of its code."""
    script = Path(sys.argv[0]).stem
    with clean_exit():
        saved, digests = script_digests(script, study)
        if "DVC_STAGE" in os.environ:  # Run by hand, a script's result is not filed at all.
            _require_same(read_json(saved), digests, "after `configure`")
            if params_changed():
                make_configure_stale()
                warn(f"{paths.PARAMS} or its code was edited after `configure`. Run again.")
        yield digests
        _require_same(digests, script_digests(script, study)[1], "while this stage ran")


def _require_same(before: Digests, now: Digests, when: str) -> None:
    if edited := sorted(name for name in before | now if before.get(name) != now.get(name)):
        make_configure_stale()
        raise UserError(
            f"{edited[0]} was edited {when}, so no result is accepted. Run again. "
            "If you undo the edit first, a training goes on from where it is."
        )


def params_changed() -> bool:
    """Whether params.yaml, or code that it names, is not what `configure` read."""
    try:
        seen = read_json(paths.SEEN)
        if seen["params_sha256"] != current_params_sha256():
            return True
        return any(digest_of(name) != known for name, known in seen["own_code"].items())
    except (UserError, FileNotFoundError):
        return True


def current_params_sha256() -> str:
    return _params_sha256(paths.PARAMS.read_bytes())


@cache
def _params_sha256(_content: bytes) -> str:
    """Parsing takes longer than many a stage's work, so it is done once for each content."""
    from aiayn.experiment.params import params_sha256, read_params  # A GPU host may lack ruamel.

    return params_sha256(read_params(paths.PARAMS))
