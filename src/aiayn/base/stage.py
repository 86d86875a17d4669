"""What every stage checks, so that DVC never files a result under other code or settings.

DVC hashes a stage's inputs after it has run. An edit in between would be recorded as if the stage
had seen it. So `configure` notes what it did see, and the later stages compare.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiayn.base import paths
from aiayn.base.digests import Digests, code_digests
from aiayn.base.errors import UserError, clean_exit
from aiayn.base.files import read_json
from aiayn.base.progress import warn


@contextmanager
def running_stage() -> Iterator[Digests]:
    """Around a stage script's work. Yields the digests of its code."""
    script = Path(sys.argv[0])
    with clean_exit():
        digests = code_digests(script)
        if "DVC_STAGE" in os.environ:  # Run by hand, a script's result is not filed at all.
            _require_same(
                read_json(paths.config("code", script.stem)), digests, "after `configure`"
            )
            if params_changed():
                make_configure_stale()
                warn(f"{paths.PARAMS} was edited after `configure`. Run again to apply the edit.")
        yield digests
        _require_same(digests, code_digests(script), "while this stage ran")


def _require_same(before: Digests, now: Digests, when: str) -> None:
    if edited := sorted(name for name in before | now if before.get(name) != now.get(name)):
        make_configure_stale()
        raise UserError(
            f"{edited[0]} was edited {when}, so no result is accepted. Run again. "
            "If you undo the edit first, a training goes on from where it is."
        )


def params_changed() -> bool:
    """Whether params.yaml holds other values than those that `configure` read."""
    from aiayn.base.params import params_sha256, read_params  # A bare GPU host lacks its library.

    try:
        return read_json(paths.SEEN)["params_sha256"] != params_sha256(read_params(paths.PARAMS))
    except UserError:
        return True


def make_configure_stale() -> None:
    """DVC runs a stage again if one of its outputs has changed."""
    paths.SEEN.unlink(missing_ok=True)
