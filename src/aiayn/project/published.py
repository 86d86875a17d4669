"""For `aiayn compare --records`: a published report's row, in place of training it here.

Other settings or data would make another row of it, and are refused. Other code or hardware may
move its scores a little, and are told.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import json_sha256
from aiayn.base.progress import warn
from aiayn.base.skipping import Failure
from aiayn.experiment.plan import Run, Tuning
from aiayn.models.settings import ModelSettings
from aiayn.report.section import listed, value_text
from aiayn.results.frame import all_settings
from aiayn.results.freshness import same_own_code
from aiayn.results.record import DEV_LAST, Record
from aiayn.results.store import RecordFolder

# The text is compared by its hashes, whatever its files are called.
_FILE_KEYS = ("accept_sha256", "train_files", "dev_files", "test_files", "test_sets")
_MAY_DIFFER = {"seed", "precision", "keep_checkpoints", *(f"data.{key}" for key in _FILE_KEYS)}
_HARDWARE = ("device", "threads", "ranks", "precision")


@dataclass(frozen=True)
class Published:
    """One row of a report."""

    folder: Path
    label: str
    seeds: list[Record]
    tuning: Tuning | None
    noise_rows: list[list[Record]]  # the report's rows whose seeds tell of this one's noise


def read_published(folder: Path, run: Run, evaluation: str) -> Published:
    """This run's row, if the report in `folder` has it as the project has it.

    The records speak for themselves: in a clone, `aiayn repro` writes the student's own plan over
    that of the report with the same label.
    """
    store = RecordFolder(folder / paths.REPORT_RECORDS)
    plan = store.plan()
    records = list(store.records_on(run.pair, plan))
    seeds = [record for record in records if record.row == run.row]
    if not seeds:
        raise UserError(
            f"{folder} has no scores of {run.row} on {run.pair}. Name one of its rows after "
            "--against, or leave out --records."
        )
    for record in seeds:
        if changes := _other_settings(run, record.run, evaluation):
            raise UserError(
                f"{run.row} is not the {record.name} of {folder}: {'; '.join(changes)}. Give it "
                f"the report's values in {paths.PARAMS}, or leave out --records."
            )
    for name in (one.name for one in plan.seeds_of(run.row, run.pair)):
        if isinstance(failure := store.record(name, plan), Failure):
            warn(f"{name} has no score in {folder}, and is left out. {failure.reason}")
    tuning = plan.tuning(run.row, run.pair)
    return Published(folder, plan.label, seeds, tuning, _noise_rows(records, seeds[0]))


def _noise_rows(records: Sequence[Record], compared: Record) -> list[list[Record]]:
    """The Transformers and models like the compared one, on its text, by all but their seed."""
    kinds = (ModelSettings().architecture, compared.run.training.model.architecture)
    rows: dict[str, list[Record]] = {}
    for record in records:
        is_alike = record.run.training.model.architecture in kinds
        if is_alike and record.training["data_sha256"] == compared.training["data_sha256"]:
            settings = record.run.settings | {"seed": None}
            rows.setdefault(json_sha256([record.row, settings]), []).append(record)
    return list(rows.values())


def _other_settings(ours: Run, theirs: Run, evaluation: str) -> list[str]:
    ignored = set(_MAY_DIFFER)
    if not ours.training.train.patience:  # With it, the validations choose the checkpoint.
        ignored.add("validate_every")
    if evaluation == DEV_LAST:  # It scores one checkpoint.
        ignored |= {"checkpoint_every", "last_checkpoints"}
    here = all_settings(ours)
    there = all_settings(theirs)
    changes = [
        f"{key} is {value_text(here.get(key))} here and {value_text(there.get(key))} there"
        for key in here | there
        if key not in ignored and here.get(key) != there.get(key)
    ]
    if ours.training.files_sha256 != theirs.training.files_sha256:
        changes.append("the model of init_from has other files")
    if ours.paper_method != theirs.paper_method:
        changes.append("only one of them is scored by the paper's method, as with a big model")
    return changes


def require_same_text(published: Published, ours: Record) -> None:
    """The same settings can give other text, or another vocabulary, on another machine."""
    for theirs in published.seeds:
        hashes = {
            "text": (ours.corpus["sha256"], theirs.corpus["sha256"]),
            "encoded data": (ours.training["data_sha256"], theirs.training["data_sha256"]),
        }
        for kind, (here, there) in hashes.items():
            if files := [file for file in here | there if here.get(file) != there.get(file)]:
                raise UserError(
                    f"The {ours.pair} {kind} is not that of {theirs.name} in {published.folder}: "
                    f"the hashes of {listed(files)} differ. Give `data` and `bpe` the values in "
                    "its provenance.json, or leave out --records."
                )


def how_made_otherwise(published: Published, run: Run, ours: Sequence[Record]) -> dict[str, str]:
    """In words, by what differs. `run` is the published row as the project would train it."""
    theirs = published.seeds
    found = {}
    if any(record.code != ours[0].code or not same_own_code(record.run, run) for record in theirs):
        commits = {record.training["origin"]["commit"] for record in theirs}
        known = sorted(commit[:7] for commit in commits if commit)
        found["code"] = f"other code (commit {listed(known)})" if known else "other code"
    for key in _HARDWARE:
        there, here = (_runtime_values(records, key) for records in (theirs, ours))
        if there != here:
            found[key] = f"{key} {listed(there)} (here {listed(here)})"
    return found


def _runtime_values(records: Sequence[Record], key: str) -> list[str]:
    return sorted({str(dict(record.training["runtime"])[key]) for record in records})
