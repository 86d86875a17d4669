"""The BibTeX of the paper, and of the data that a report used."""

from pathlib import Path

from aiayn.base import paths
from aiayn.experiment.records import Records

FOLDER = Path(__file__).parent / "references"


def bibtex(records: Records) -> str:
    """Synthetic data and a user's own files have no entry."""
    downloads = (records.config(paths.config("download", pair)) for pair in records.results.pairs)
    used = {"paper", *(download["settings"]["dataset"] for download in downloads)}
    parsing = records.studies.get("table4", {}).get("settings", {})
    if parsing.get("treebank", "demo") != "demo":
        used.add("treebank")
    files = sorted(FOLDER.glob("*.bib"), key=lambda path: (path.stem != "paper", path.stem))
    return "\n".join(path.read_text("utf-8") for path in files if path.stem in used)
