"""From the base to a later recipe, one change at a time: each row against the one before it."""

from itertools import pairwise

from aiayn.experiment.plan import BASE
from aiayn.report import verdicts
from aiayn.report.differences import BLEU_MEASURE, LEVEL, differences_figure
from aiayn.report.fairness import fairness_findings
from aiayn.report.section import (
    DifferencePanel,
    Line,
    Picture,
    Section,
    Table,
    column,
    columns_of,
    counted,
    kind_of_models,
    settings_text,
    tabulate,
)
from aiayn.results.record import TEST, Measured, NothingToMeasure
from aiayn.results.results import Results

NAME = "since_2017"
TOTAL = f"{NAME}-total"
TITLE = "Since 2017: what each later change is worth"
_CELLS = {
    "Row": "{row}",
    "Change": "{changes}",
    "FLOPs": "{flops:.1e}",
    "sacreBLEU": "{sacrebleu:.1f}",
    **verdicts.CELLS,
}


def measure(results: Results) -> Measured:
    rows = results.rows_of_study(NAME)
    if not rows:
        raise NothingToMeasure(f"No entry of ablations with `study: {NAME}` has a result.")
    steps = [_step(results, row, before) for before, row in pairwise([BASE, *rows])]
    total = _step(results, rows[-1], BASE)
    metrics = {f"{line['row']}/gap": line["gap"] for line in steps} | {"total_gap": total["gap"]}
    return Measured({NAME: steps, TOTAL: [total]}, metrics)


def _step(results: Results, row: str, before: str) -> Line:
    changes = results.seeds_of(row)[0].run.changes_from(results.seeds_of(before)[0].run)
    return {
        **verdicts.scores_of(results, row, TEST),
        "against": before,
        "changes": settings_text(changes),
        **verdicts.judged(results, row, before, TEST),
    }


def section(measured: Measured, results: Results) -> Section:
    conditions = results.conditions()
    test = results.main_test_set()
    steps = measured.tables[NAME]
    [total] = measured.tables[TOTAL]
    base = verdicts.scores_of(results, BASE, TEST)
    rows = [BASE, *column(steps, "row")]
    overall = (
        f"sacreBLEU on {test} goes from the base's {base['sacrebleu']:.1f} to "
        f"{total['sacrebleu']:.1f} in {counted(len(steps), 'step')} "
        f"({verdicts.with_texts(total)['bleu_text']})."
    )
    findings = [
        f"In all, {overall}",
        *verdicts.verdict_findings(steps),
        *fairness_findings(results, {results.base.pair: rows}),
        *verdicts.failure_findings(results, NAME),
    ]
    caption = (
        f"Each row adds its change to the row above, on {test} ({conditions}). Δ is the row minus "
        f"that one, or in the last line minus the base, with a {LEVEL} interval."
    )
    blocks = [
        [base, *map(verdicts.with_texts, steps)],
        [verdicts.with_texts(total) | {"changes": "all of these"}],
    ]
    cells = [tabulate(caption, block, _CELLS).rows for block in blocks]
    panel = DifferencePanel(BLEU_MEASURE, test, list(map(verdicts.drawn, [*steps, total])))
    models = kind_of_models(results.seeds_of(row)[0] for row in rows)
    method = (
        f"{models.capitalize()} on {test}. What a change is worth depends on those before it, and "
        f"only this order was tried. {verdicts.METHOD}"
    )
    return Section(
        NAME,
        TITLE,
        findings=findings,
        tables=[Table(caption, columns_of(_CELLS), cells)],
        pictures=[Picture(NAME, TITLE, lambda: differences_figure(conditions, panel))],
        csv=measured.tables,
        conditions=conditions,
        method=method,
        summary=[f"Since 2017: {overall}"],
    )
