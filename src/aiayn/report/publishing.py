"""Putting a whole new report in the place of the old one, and leaving all other files alone."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, read_json, read_typed, visible, write_bytes, write_json
from aiayn.results.store import PLAN, RecordFolder

TRANSLATIONS = "translations"
LIST = ".files.json"  # of the report's own, besides its records
_DRAFT = ".report.partial"


def require_room(folder: Path, label: str) -> None:
    """For a folder that a user names: it must be empty, or hold a report that this one renews."""
    if not folder.exists() or not visible(folder.iterdir()):
        return
    records = RecordFolder(folder / paths.REPORT_RECORDS)
    if not (records.path / PLAN).is_file():
        raise UserError(f"{folder} is neither empty nor a report. Name a new folder.")
    held = records.plan().label
    if held != label:
        raise UserError(f"{folder} holds the report {held}, which would be lost. Name another.")


@contextmanager
def replacing_report(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write the report into. `folder` changes only if that succeeds."""
    draft = folder / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        _publish(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()


def write_among_others(folder: Path, files: Mapping[str, bytes], list_name: str) -> None:
    """Into a user's folder. Only what this wrote before, and no one has edited, is replaced.

    The file `list_name` there has the hashes by which that is known.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder.")
    ours = {hashlib.sha256(content).hexdigest() for content in files.values()}
    earlier = read_typed(folder / list_name, list[str]) if (folder / list_name).exists() else []
    for path in (folder / name for name in files):
        if not os.path.lexists(path):
            continue
        if not path.is_file() or file_sha256(path) not in (*ours, *earlier):
            raise UserError(
                f"{path} is not as aiayn wrote it, and would be lost. Rename it, or name another "
                "folder."
            )
        ours.add(file_sha256(path))  # If this is cut short, the next try still knows it.
    write_json(folder / list_name, sorted(ours))
    for name, content in files.items():
        write_bytes(folder / name, content)


def own_files(folder: Path) -> set[str]:
    """Those that the report has written, by their paths within it."""
    return _page_files(folder) | _records(folder)


def is_among_records(name: str) -> bool:
    return name.startswith(f"{paths.REPORT_RECORDS}/")


def _publish(draft: Path, folder: Path) -> None:
    new = _files_in(draft)
    old = own_files(folder)
    for name in sorted(new - old):
        # A record that is too damaged to be recognised is still ours.
        if (folder / name).exists() and not is_among_records(name):
            raise UserError(
                f"{folder / name} is not from a report, which now needs that name. Rename it."
            )
    _write_list(folder, new | old)  # If this is cut short, the next try still knows them all.
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in old - new:
        (folder / name).unlink()
    _write_list(folder, new)


def _write_list(folder: Path, names: set[str]) -> None:
    write_json(folder / LIST, sorted(name for name in names if not is_among_records(name)))


def _page_files(folder: Path) -> set[str]:
    listed = read_json(folder / LIST) if (folder / LIST).exists() else _before_lists(folder)
    return _files_in(folder).intersection(listed)


def _before_lists(folder: Path) -> list[str]:
    """A report of a release that wrote no list names its files on its page."""
    page = folder / "README.md"
    if not (page.exists() and (folder / "provenance.json").exists()):
        return []
    names = ["README.md", "provenance.json", "references.bib", paths.WARNINGS, paths.WEBPAGE]
    names += ["table2.csv", "table3.csv", "table3.md", "table3.tex"]  # Some have no link.
    names += [f"test-sets.{kind}" for kind in ("csv", "md", "tex")]
    for line in page.read_text("utf-8").splitlines():
        if line.startswith(("Also as [", "[![")):
            names += re.findall(r"\]\(([\w-]+\.\w+)\)", line)
    names += [name.replace(".tex", ".md") for name in names]
    outputs = (folder / TRANSLATIONS).glob("*.*-*.txt")
    return [*names, *(f"{TRANSLATIONS}/{path.name}" for path in outputs)]


def _records(folder: Path) -> set[str]:
    """They are in no list, since users copy them together from several machines."""
    found = (folder / paths.REPORT_RECORDS).rglob("*.json")
    records = [path for path in found if _is_record(path)]
    files = [*records, *(path.with_suffix(".npz") for path in records)]
    return {path.relative_to(folder).as_posix() for path in files if path.exists()}


def _is_record(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"format_version"' in file.read(64)


def _files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
