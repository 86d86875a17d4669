"""The whole report, from `Results`: as a folder, as tables for a terminal, and as a summary."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from aiayn.base import paths
from aiayn.base.errors import UserError, hint
from aiayn.base.files import write_bytes
from aiayn.base.origin import is_tracked
from aiayn.base.skipping import MISSING, STALE, Failure
from aiayn.base.terminal import paragraph_text, table_text
from aiayn.experiment.plan import Plan, read_plan
from aiayn.experiment.studies import switched_off
from aiayn.report.appendix import data_section, training_section
from aiayn.report.diagnostics import warnings_about
from aiayn.report.fairness import tuning_text, withheld_summary
from aiayn.report.formats import table_to_terminal, to_terminal
from aiayn.report.page import REAL_DATA, Page, is_synthetic
from aiayn.report.publishing import (
    TRANSLATIONS,
    is_among_records,
    own_files,
    replacing_report,
    require_room,
)
from aiayn.report.samples import dev_samples_tables, samples_section
from aiayn.report.section import Section, listed
from aiayn.report.table2 import sets_section, systems_of, table2_section
from aiayn.report.table3 import table3_section
from aiayn.report.writer import may_git_hold_translations, write_report
from aiayn.results.record import LOG_PPL, SACREBLEU, TEST, Record
from aiayn.results.results import Results
from aiayn.results.store import RecordFolder, current_results, read_report
from aiayn.studies import attention, claims
from aiayn.studies.catalogue import MODULES, measure, measure_all

TUTORIAL = Path("docs/tutorial.md")

# The sections that every report has, by name.
BEFORE_STUDIES: dict[str, Callable[[Results], Section]] = {
    "table2": table2_section,
    "table3": table3_section,
}
AFTER_STUDIES: dict[str, Callable[[Results], Section]] = {
    "test-sets": sets_section,
    "samples": samples_section,
    "training": training_section,
    "data": data_section,
}


def report_on_work() -> Path:
    """From the pipeline's own results. No other record stays in the report's folder."""
    results = current_results(read_plan(), with_report=False)
    _require_current(results)
    folder = paths.REPORTS / results.plan.label
    with replacing_report(folder) as draft:
        RecordFolder(draft / paths.REPORT_RECORDS).save_results(results)
        _copy_translations(results.systems, results, draft)
        write_report(page_of(results), draft)
    return folder


def report_from_records(results: Results) -> Path:
    """Of results that may come from several machines. The folder's other records stay."""
    folder = paths.REPORTS / results.plan.label
    work = current_results(results.plan, with_report=False)
    made_here = [record for record in results.systems if record in work.records]
    with replacing_report(folder) as draft:
        _copy_records_and_translations(folder, draft)
        RecordFolder(draft / paths.REPORT_RECORDS).save_results(results)
        _copy_translations(made_here, results, draft)
        write_report(page_of(results), draft)
    return folder


def rebuild(folder: Path, out: Path) -> None:
    """From the records in a report's runs/ alone."""
    results = read_report(folder)
    require_room(out, results.plan.label)
    with replacing_report(out) as draft:
        _copy_records_and_translations(folder, draft)
        write_report(page_of(results), draft)


def page_of(results: Results) -> Page:
    _require_base(results)
    sections = [section(results) for section in BEFORE_STUDIES.values()]
    left_out = {}
    for name, measured in measure_all(results).items():
        study = MODULES[name]
        if not isinstance(measured, Failure):
            sections.append(study.section(measured, results))
        # A report on a user's own model does not list the paper's studies.
        elif not (results.plan.is_own and measured.reason == switched_off(name)):
            left_out[study.TITLE] = measured.reason
    sections += [section(results) for section in AFTER_STUDIES.values()]
    if picture := attention.section(results):
        sections.append(picture)
    return Page(results, sections, left_out)


def _require_current(results: Results) -> None:
    """DVC can be made to pass earlier results off as a stage's, as by `dvc commit`."""
    for name, found in {**results.failures, **results.studies}.items():
        if isinstance(found, Failure) and found.outcome in (MISSING, STALE):
            raise UserError(
                f"The result of {name} is {found.outcome}. {found.reason} "
                "Remake it with `dvc repro --force`."
            )


def _require_base(results: Results) -> None:
    name = results.plan.base.name
    if failure := results.failures.get(name):
        cure = " Run `aiayn repro`." if failure.outcome in (MISSING, STALE) else ""
        raise UserError(f"Every table rests on {name}, which has no score. {failure.reason}{cure}")


def _copy_translations(systems: Sequence[Record], results: Results, draft: Path) -> None:
    """Not over a file that git tracks from a report on synthetic text, such as the demo's."""
    folder = paths.REPORTS / results.plan.label
    for record in systems:
        name = f"{TRANSLATIONS}/{record.row}.{record.pair}.txt"
        if not may_git_hold_translations(results) and is_tracked(folder / name):
            (draft / name).unlink(missing_ok=True)  # That of the earlier report.
            continue
        output = (paths.translations(record.name) / f"{TEST}.txt").read_bytes()
        write_bytes(draft / name, output)


def _copy_records_and_translations(folder: Path, draft: Path) -> None:
    for name in own_files(folder):
        if is_among_records(name) or name.startswith(f"{TRANSLATIONS}/"):
            write_bytes(draft / name, (folder / name).read_bytes())


def tables_text(results: Results, names: Sequence[str] = ()) -> str:
    """The findings and tables of these sections, or else of Tables 2 and 3, for a terminal."""
    sections = [_section_named(name, results) for name in names or BEFORE_STUDIES]
    return "\n\n".join(map(to_terminal, sections))


def _section_named(name: str, results: Results) -> Section:
    choices = [*BEFORE_STUDIES, *MODULES, *AFTER_STUDIES]
    if name not in choices:
        raise UserError(f"There is no table {name}. {hint(name, choices)}")
    _require_base(results)
    if name in MODULES:
        measured = measure(name, results)
        if isinstance(measured, Failure):
            raise UserError(f"The study {name} has no table. {measured.reason}")
        return MODULES[name].section(measured, results)
    section = {**BEFORE_STUDIES, **AFTER_STUDIES}[name](results)
    if name == "samples":
        section = replace(section, tables=[*section.tables, *dev_samples_tables(results)])
    if not section.tables:  # Only the samples can lack one.
        raise UserError(
            f"There is no table {name}. The records hold none where the project has no sentences "
            f"in the source language. Those of your own text are in {paths.WORK}/, once "
            "`aiayn repro` has run in this folder."
        )
    return section


def summary_text(results: Results) -> str:
    """What `aiayn repro` ends with, once the report is written."""
    _require_base(results)
    blocks = [*map(table_to_terminal, dev_samples_tables(results)), _scores(results)]
    if is_synthetic(results):
        blocks.append(_where_real_results_are(results.plan))
    elif "claims" not in results.plan.studies_left_out:
        blocks.append(_verdicts(results))
    if results.failures:
        reasons = [[name, failure.reason] for name, failure in results.failures.items()]
        blocks.append(table_text(["Without a score", "Why"], reasons, numeric=[False, False]))
    blocks += [paragraph_text(f"Warning: {warning}") for warning in warnings_about(results)]
    page = paths.REPORTS / results.plan.label / paths.WEBPAGE
    blocks.append(f"The report is {page}\nOpen it in a browser, or read README.md beside it.")
    blocks.append(_next_steps(results.plan))
    if TUTORIAL.exists():  # A project from `aiayn init` has no docs.
        blocks.append(f"To test an idea of your own on real data, follow {TUTORIAL}")
    return "\n" + "\n\n".join(blocks)


def _scores(results: Results) -> str:
    conditions = " / ".join(dict.fromkeys(map(results.conditions, results.pairs)))
    titles = ["System", "sacreBLEU", "95% interval"]
    if results.plan.is_own:
        titles += ["Exactly right", "Word error rate"]
    rows = []
    for system in systems_of(results):
        low, high = system.interval(results)
        name = f"{system.name}-{system.pair}"
        if system.is_mean:
            name += f", the mean of {len(system.seeds)} seeds"
        row = [name, f"{system.score('sacrebleu'):.1f}", f"{low:.1f} to {high:.1f}"]
        if results.plan.is_own:
            row += [f"{system.score('exact_match'):.1f}%", f"{system.score('wer'):.1f}"]
        rows.append(row)
    return f"{paragraph_text(f'Test scores ({conditions})')}\n{table_text(titles, rows)}"


def _where_real_results_are(plan: Plan) -> str:
    notice = "The data is synthetic, so these scores show only that the pipeline works."
    page = paths.REPORTS / REAL_DATA / paths.WEBPAGE
    if page.exists() and plan.label != REAL_DATA:
        return f"{notice}\nFor results on real data, open {page}"
    return f"{notice}\nFor results on real data, run `aiayn preset {REAL_DATA}` and `aiayn repro`."


def _verdicts(results: Results) -> str:
    rows = []
    withheld = []
    for claim, lines in claims.by_claim(claims.judge(results)).items():
        verdicts = {line["metric"]: line["verdict"] for line in lines}
        rows.append([verdicts.get(SACREBLEU, ""), verdicts.get(LOG_PPL, ""), claim.title])
        if any(line["withheld"] for line in lines):
            withheld.append(claim.label)
    table = table_text(["By BLEU", "By PPL", "Claim"], rows, numeric=[False] * 3)
    # The warnings that follow name the runs, and have the cure.
    scored = [row for row in claims.ROWS if results.seeds_of(row)]
    notes = withheld_summary(results.obstacles(scored))
    if withheld:
        noun = "claims" if len(withheld) > 1 else "claim"
        notes.append(f"That leaves {noun} {listed(withheld)} undecided.")
    notes.append(tuning_text(results.tunings(scored)))
    heading = "The paper's claims, on this data and at this scale"
    return "\n".join([heading, table, paragraph_text(" ".join(notes))])


def _next_steps(plan: Plan) -> str:
    """A command must stay on one line to be copied, so this is no table."""
    base = plan.base.name
    dropout = plan.base.training.model.dropout + 0.1
    commands = {
        "aiayn tables": "the scores" if plan.is_own else "Tables 2 and 3",
        "aiayn ui": "curves in MLflow",
        f"aiayn translate {paths.MODELS / base}": "type a sentence",
        f"dvc exp run -S model.dropout={dropout:.2g} evaluate@{base}": "try a change",
    }
    width = max(map(len, commands))
    lines = [f"  {command:{width}}  # {purpose}" for command, purpose in commands.items()]
    has_venv = Path(".venv/bin/activate").exists()
    return "\n".join(["Next, after `source .venv/bin/activate`" if has_venv else "Next", *lines])
