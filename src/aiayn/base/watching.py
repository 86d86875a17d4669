"""Making DVC notice edits to the files that params.yaml names."""

from collections.abc import Iterable

from aiayn.base import paths
from aiayn.base.digests import make_configure_stale
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, locate, write_text

_WATCH_NOTE = "# Links to the files that params.yaml names, so that DVC notices when they change.\n"


def require_unchanged(hashes: dict[str, str]) -> None:
    for name, sha256 in hashes.items():
        if file_sha256(locate(name)) != sha256:
            make_configure_stale()
            raise UserError(f"{name} has changed since `configure` ran. Run `dvc repro` again.")


def watch(names: Iterable[str]) -> None:
    """A stage's `deps` cannot come from a list. But DVC follows links when it hashes an output,
    so an edit to any of these files makes `configure` stale, which passes their hashes on.
    """
    write_text(paths.WATCHED / ".gitignore", f"{_WATCH_NOTE}/*\n!/.gitignore\n!/held-out/\n")
    for link in paths.WATCHED.glob("[0-9]*"):
        link.unlink()
    for number, name in enumerate(sorted(set(names))):
        path = locate(name)
        link = paths.WATCHED / f"{number}-{path.name[-50:]}"
        link.symlink_to(path if path.is_absolute() else ".." / path)
