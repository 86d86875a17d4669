"""A whole report from the records in its runs/, for the last stage and for `aiayn report`."""

import shutil
from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import write_bytes
from aiayn.experiment.exporting import RUNS, Exporter
from aiayn.experiment.plan import read_plan
from aiayn.experiment.reading import load_results
from aiayn.experiment.record import TEST
from aiayn.experiment.records import read_records
from aiayn.report.method import TRANSLATIONS
from aiayn.report.write import write_report
from aiayn.studies.sections import measured_studies, write_studies


def report_on_work() -> Path:
    """From the pipeline's own results. Nothing else stays in the report's folder."""
    results, exporter = load_results(), Exporter(read_plan())
    folder = exporter.folder.parent
    shutil.rmtree(folder, ignore_errors=True)
    exporter.everything()
    for run in results.systems:
        output = (paths.translations(run.name) / f"{TEST}.txt").read_bytes()
        write_bytes(folder / TRANSLATIONS / f"{run.system}.{run.pair}.txt", output)
    rebuild(folder, folder, measure_again=False)
    return folder


def rebuild(folder: Path, out: Path, measure_again: bool = True) -> None:
    """With `measure_again`, the studies that need only the runs' scores are worked out anew."""
    records = read_records(folder / RUNS)
    studies = measured_studies(records, measure_again)
    if out.resolve() != folder.resolve():
        for name in (name for name in (RUNS, TRANSLATIONS) if (folder / name).is_dir()):
            shutil.copytree(folder / name, out / name, dirs_exist_ok=True)
    write_report(records, out, write_studies(studies, records.results, out))
