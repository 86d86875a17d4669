"""Folders of records, on disk or in a git revision: work/results/, and a report's runs/.

Each file stands alone and holds no corpus text, so folders from several machines can be copied
together. Whatever reads a result gets it here, checked, and in today's format.
"""

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from lzma import LZMAError
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import typed_from, visible, write_json
from aiayn.base.progress import warn
from aiayn.base.skipping import MISSING, SKIPPED, STALE, Failure, failure_in
from aiayn.experiment.plan import Plan, Run
from aiayn.experiment.studies import ATTENTION, MEASURED
from aiayn.results import migration
from aiayn.results.freshness import diverged_with_other_settings, why_stale
from aiayn.results.record import (
    CHRF,
    FORMAT_VERSION,
    FROM_SUMS,
    LOG_PPL,
    SACREBLEU,
    EnsembleRecord,
    Record,
    Scored,
    StudyRecord,
    checksum,
    save_record,
)
from aiayn.results.results import Results
from aiayn.training.precision import settled_precision

PLAN = "shared/settings.json"  # in a report's runs/
STUDIES, ENSEMBLES = "studies", "ensembles"
LARGEST_LOSS = 700  # for a token. Past it, a perplexity is only the largest that can be written.
_SIGNS_OF_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError),
    *(EOFError, BadZipFile, LZMAError, zlib.error),
)


class RecordFolder:
    """With the `files` of a revision, it is read from git, or from DVC's cache."""

    def __init__(self, path: Path, files: Any = None) -> None:
        self.path = path
        self._files = files

    def plan(self) -> Plan:
        """That of a report."""
        with self._opened(PLAN) as content:
            if content is None:
                raise UserError(
                    f"{self.path} holds no records. Name a report's folder, as reports/demo."
                )
            if content.pop("format_version") == 1:
                others = (self._json(name) for name in self._names("*.json"))
                content = migration.plan_from_format_1(content, others)
            return typed_from(content, Plan)

    def record(self, name: str, plan: Plan) -> Record | Failure | None:
        """None if there is no such file. `plan` has what format 1 did not record."""
        with self._opened(f"{name}.json") as content:
            if content is None or SKIPPED in content:
                return content and failure_in(content)
            record = self._scored(f"{name}.json", content, Record, plan)
            if record.name != name:
                raise _refusal(self.path / f"{name}.json", f"it is the record of {record.name}")
            return record

    def study(self, name: str, plan: Plan) -> StudyRecord | Failure | None:
        file = f"{STUDIES}/{name}.json"
        if name == ATTENTION and not self._read(file):
            file = migration.ATTENTION_IN_FORMAT_1
        with self._opened(file) as content:
            if content is None or SKIPPED in content:
                return content and failure_in(content)
            if content["format_version"] == 1:
                return typed_from(migration.study_from_format_1(name, content, plan), StudyRecord)
            return typed_from(self._unsealed(file, content), StudyRecord)

    def ensembles(self, plan: Plan) -> Iterator[EnsembleRecord]:
        for file in (*self._names(f"{ENSEMBLES}/*.json"), *self._names(f"{ENSEMBLES}/*/*.json")):
            with self._opened(file) as content:
                if content and SKIPPED not in content:
                    yield self._scored(file, content, EnsembleRecord, plan)

    def records_on(self, pair: str, plan: Plan) -> Iterator[Record]:
        """Of all runs with scores on this pair, whether or not the plan names them."""
        for name in self.run_names():
            with self._opened(f"{name}.json") as content:
                is_on_pair = content and migration.names_in(content).get("pair") == pair
            if is_on_pair and isinstance(record := self.record(name, plan), Record):
                yield record

    def run_names(self) -> list[str]:
        return [file.removesuffix(".json") for file in self._names("*.json")]

    def save_plan(self, plan: Plan) -> None:
        write_json(self.path / PLAN, {"format_version": FORMAT_VERSION, **asdict(plan)})

    def save(self, record: Record | EnsembleRecord | StudyRecord) -> None:
        folders = {Record: "", EnsembleRecord: ENSEMBLES, StudyRecord: STUDIES}
        save_record(record, self.path / folders[type(record)] / f"{record.name}.json")

    def save_failure(self, name: str, failure: Failure, folder: str = "") -> None:
        path = self.path / folder / f"{name}.json"
        write_json(path, {"format_version": FORMAT_VERSION, **failure.note()})
        path.with_suffix(".npz").unlink(missing_ok=True)

    def save_results(self, results: Results) -> None:
        """With its plan. What is missing or stale leaves the folder's own file as it is."""
        self.save_plan(results.plan)
        for record in results.records:
            self.save(record)
        for ensemble in results.ensembles:
            self.save(ensemble)
        for name, failure in results.failures.items():
            if failure.outcome not in (MISSING, STALE):
                self.save_failure(name, failure)
        for name, study in results.studies.items():
            if isinstance(study, StudyRecord):
                self.save(study)
            elif study.outcome not in (MISSING, STALE):
                self.save_failure(name, study, STUDIES)

    def _scored(self, file: str, content: dict[str, Any], kind: Any, plan: Plan) -> Any:
        sentences = self._read(file.removesuffix(".json") + ".npz") or b""
        is_old = content["format_version"] == 1
        fields = migration.scored_from_format_1(content, plan) if is_old else _body(content)
        record = typed_from(fields | {"sentences": sentences}, kind)
        if cause := _contradiction(record) or (is_old and migration.contradiction(record)):
            raise UserError(f"{self.path / file} is damaged: {cause}. Restore it.")
        if not is_old:
            self._unsealed(file, content, sentences)
        return record

    def _unsealed(self, file: str, content: dict[str, Any], sentences: bytes = b"") -> Any:
        if content.get("sha256") != checksum(_body(content), sentences):
            raise UserError(f"{self.path / file}, or its .npz, was edited. Restore it.")
        return _body(content)

    @contextmanager
    def _opened(self, file: str) -> Iterator[Any]:
        path = self.path / file
        try:
            content = self._json(file)
            if self.path == paths.RESULTS and migration.is_leftover(content):
                content = None
            if content is not None and content.get("format_version", 0) > FORMAT_VERSION:
                raise UserError(f"{path} has a newer format than this aiayn reads. Upgrade aiayn.")
            if content is not None and content.get("format_version") == 1:
                content = migration.failure_from_format_1(content) or content
            yield content
        except _SIGNS_OF_DAMAGE as error:
            raise UserError(f"{path}, or its .npz, is damaged ({error}). Restore it.") from None

    def _json(self, file: str) -> Any:
        content = self._read(file)
        return None if content is None else json.loads(content)

    def _read(self, file: str) -> bytes | None:
        return read_bytes_at(self.path / file, self._files)

    def _names(self, pattern: str) -> list[str]:
        if not self._files:
            return [
                path.relative_to(self.path).as_posix() for path in visible(self.path.glob(pattern))
            ]
        return []  # Of a revision, only the planned runs are read.


def files_at(revision: str | None) -> Any:
    if revision is None:
        return None
    from dvc.api import DVCFileSystem  # slow to import

    return DVCFileSystem(".", rev=revision)


def read_bytes_at(path: Path, files: Any) -> bytes | None:
    """None if it is absent. DVC's cache may lack a file that a revision names."""
    if files is None:
        return path.read_bytes() if path.is_file() else None
    from dvc.exceptions import DvcException
    from dvc_data.index import DataIndexDirError

    try:
        return files.read_bytes(path.as_posix())
    except (OSError, DvcException, DataIndexDirError):
        return None


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in content.items() if key not in ("format_version", "sha256")}


def _contradiction(record: Scored) -> str | None:
    """Each score that has an interval must be that of the sentences' counts."""
    for name, evaluation in record.evaluations.items():
        stated = {SACREBLEU: evaluation.scores["sacrebleu"], CHRF: evaluation.scores["chrf"]}
        for metric, score in stated.items():
            kind, of_sums = FROM_SUMS[metric]
            counted = of_sums(record.array(name, kind).sum(axis=0, keepdims=True))[0]
            if not math.isclose(counted, score, abs_tol=1e-6):
                return f"its {metric} for {name} is not that of the counts in its .npz"
        losses = record.array(name, FROM_SUMS[LOG_PPL][0])
        loss = losses[:, 0].sum() / losses[:, 1].sum() if len(losses) else 0
        is_right = math.isclose(loss, math.log(evaluation.ppl or 1), rel_tol=1e-5, abs_tol=1e-6)
        if not is_right and loss < LARGEST_LOSS:
            return f"its perplexity for {name} is not that of the losses in its .npz"
    if isinstance(record, Record) and record.training["step"] not in record.dev_perplexities:
        return "its curve does not reach its last step"
    return None


def read_report(folder: Path) -> Results:
    """A report's records, by the plan that is stored with them. One that disagrees is refused."""
    store = RecordFolder(folder / paths.REPORT_RECORDS)
    results = read_report_in_progress(folder)
    for name, found in {**results.failures, **results.studies}.items():
        if isinstance(found, Failure) and found.outcome == STALE:
            file = f"{STUDIES}/{name}.json" if name in results.studies else f"{name}.json"
            cause = f"its settings or data are not those in {PLAN}"
            raise _refusal(store.path / file, cause, "Renew it with `aiayn repro`, or remove it.")
    base = results.plan.base.name
    if base not in results.by_name:
        raise UserError(f"{store.path} has no scores of {base}, on which every table rests.")
    for name in store.run_names():
        if name not in results.plan.by_name:
            warn(f"{store.path / name}.json is left out, as {PLAN} does not name that run.")
    return results


def read_report_in_progress(folder: Path) -> Results:
    """`aiayn repro` renews a report's plan with its first new record. The records that it has not
    come to yet are then among the failures, as stale.
    """
    store = RecordFolder(folder / paths.REPORT_RECORDS)
    results = _collect(store.plan(), [store], any_code=True)
    _require_agreement(results, store.path)
    return results


def current_results(plan: Plan, with_report: bool = True) -> Results:
    """The records that were made with the plan's settings, data and code.

    They come from work/results/, or else from the report, where other machines' may be. Each other
    run is among the failures, as missing or stale.
    """
    folders = [RecordFolder(paths.RESULTS)]
    if with_report:
        folders.append(report_records(plan.label))
    results = _collect(plan, folders, auto=settled_precision())
    _require_agreement(results, folders[-1].path)
    return results


def results_at(revision: str | None, label: str, params_sha256: str) -> Results | None:
    """Of a commit, a DVC experiment or else the workspace, given its params.yaml.

    None if its plan is not at hand.
    """
    files = files_at(revision)  # once, since each one parses dvc.yaml and dvc.lock
    work = RecordFolder(paths.RESULTS, files)
    report = report_records(label, files)
    configured = read_bytes_at(paths.PLAN, files)
    try:
        plan = typed_from(json.loads(configured or b""), Plan)
    except ValueError:  # DVC's cache lacks it, or it is an earlier release's.
        try:
            plan = report.plan()
        except UserError:
            return None
    if plan.params_sha256 != params_sha256:
        return None
    return _collect(plan, [work, report], any_code=not plan.code)  # Format 1 has no digests.


def report_records(label: str, files: Any = None) -> RecordFolder:
    return RecordFolder(paths.REPORTS / label / paths.REPORT_RECORDS, files)


def _collect(
    plan: Plan, folders: Sequence[RecordFolder], any_code: bool = False, auto: str | None = None
) -> Results:
    def first_current(found: Iterator[Any], run: Run | None = None) -> Any:
        """Or else why there is none."""
        failures = []
        for one in filter(None, found):
            if not isinstance(one, Failure):
                cause = why_stale(one, plan, any_code, auto)
                if not cause:
                    return one
                failures.append(Failure(STALE, f"It was made with {cause}."))
            elif run and diverged_with_other_settings(one, run):
                failures.append(Failure(STALE, "It diverged with other settings."))
            else:
                failures.append(one)
        return failures[0] if failures else Failure(MISSING, "It has no record.")

    runs = {
        run.name: first_current((folder.record(run.name, plan) for folder in folders), run)
        for run in plan.scored_runs
    }
    studies = {
        name: first_current(folder.study(name, plan) for folder in folders)
        for name in MEASURED
        if name not in plan.studies_left_out
    }
    records = [found for found in runs.values() if isinstance(found, Record)]
    failures = {name: found for name, found in runs.items() if isinstance(found, Failure)}
    results = Results(plan, records, failures, [], studies)
    ensembles = {}
    for ensemble in (one for folder in reversed(folders) for one in folder.ensembles(plan)):
        seeds = results.seeds_of(ensemble.row, ensemble.pair)
        if ensemble.is_of(seeds) and not why_stale(ensemble, plan, any_code):
            ensembles[ensemble.name] = ensemble
        elif any_code:
            warn(f"{ensemble.name} is left out: it is not of that system's present seeds.")
    return replace(results, ensembles=[ensembles[name] for name in sorted(ensembles)])


def _require_agreement(results: Results, folder: Path) -> None:
    """The same settings can give other text on another machine."""
    for record in results.records:
        first = results.first_of(record.pair)
        path = folder / f"{record.name}.json"
        if record.corpus["sha256"] != first.corpus["sha256"]:
            raise _refusal(path, f"its {record.pair} text is not that of {first.name}")
        if record.training["data_sha256"] != first.training["data_sha256"]:
            raise _refusal(path, f"its encoded data is not that of {first.name}")
        seed = results.seeds_of(record.row, record.pair)[0]
        if record is not seed and list(record.run.changes_from(seed.run)) != ["seed"]:
            raise _refusal(path, f"it and {seed.name} must differ in their seed alone")


def _refusal(path: Path, cause: str, cure: str = "Remove it.") -> UserError:
    return UserError(f"{path} does not belong with the other records: {cause}. {cure}")
