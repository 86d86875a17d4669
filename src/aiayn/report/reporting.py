"""A whole report from the records in its runs/, for the last stage and for `aiayn report`."""

from pathlib import Path

from aiayn.base import paths
from aiayn.base.files import write_bytes, write_text
from aiayn.experiment.exporting import RUNS, Exporter
from aiayn.experiment.plan import read_plan
from aiayn.experiment.reading import load_results
from aiayn.experiment.record import TEST
from aiayn.experiment.records import Records, read_records
from aiayn.report.publishing import TRANSLATIONS, own_files, replacing_report, require_room
from aiayn.report.write import write_report
from aiayn.studies.sections import measured_studies, write_studies


def report_on_work() -> Path:
    """From the pipeline's own results. No other record stays in the report's folder."""
    results, plan = load_results(), read_plan()
    folder = paths.REPORTS / plan["label"]
    with replacing_report(folder) as draft:
        Exporter(plan, draft).everything()
        for run in results.systems:
            output = (paths.translations(run.name) / f"{TEST}.txt").read_bytes()
            write_bytes(draft / TRANSLATIONS / f"{run.system}.{run.pair}.txt", output)
        _write(read_records(draft / RUNS), draft, measure_again=False)
    return folder


def rebuild(folder: Path, out: Path) -> None:
    """The studies that need only the runs' scores are worked out anew."""
    records = read_records(folder / RUNS)
    require_room(out, records.results.label)
    with replacing_report(out) as draft:
        for name in own_files(folder):
            if name.startswith((f"{RUNS}/", f"{TRANSLATIONS}/")):
                write_bytes(draft / name, (folder / name).read_bytes())
        _write(records, draft, measure_again=True)


def _write(records: Records, folder: Path, measure_again: bool) -> None:
    results = records.results
    synthetic = all(corpus["synthetic"] for corpus in results.corpora.values())
    if (folder / TRANSLATIONS).is_dir() and not synthetic:
        note = "# A translation can equal its reference, so git is kept from these.\n"
        write_text(folder / TRANSLATIONS / ".gitignore", f"{note}*\n")
    studies = measured_studies(records, measure_again)
    write_report(records, folder, write_studies(studies, results, folder))
