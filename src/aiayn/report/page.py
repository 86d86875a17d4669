"""The page that sets our results beside the paper's. Every figure in its sentences is computed."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aiayn.experiment.plan import SYSTEMS
from aiayn.experiment.record import TEST
from aiayn.experiment.results import Results
from aiayn.report import table2, table3
from aiayn.report.differences import Difference, differences_figure
from aiayn.report.figures import quality_and_cost
from aiayn.report.formats import listed, markdown_text
from aiayn.report.health import warnings_about, without_scores
from aiayn.report.method import short
from aiayn.report.parts import Studies, figure_part, tables_part
from aiayn.report.webpage import anchor

SUMMARY = "summary"  # the first screen's figure
DISAGREEMENT = "So we disagree with the paper in part. Its data and scale differ from ours."
_TOP = """# Attention Is All You Need, reproduced: {label}

{notice}

{findings}
{contents}

{summary}{warnings}"""
_BODY = """## Table 2: translation quality and training cost

{table2}
## Table 3: variations on the architecture

{table3}
{variations}{cost}
{studies}## Test sets

{sets}
{ending}"""


def page(
    results: Results,
    systems: pd.DataFrame,
    rows: pd.DataFrame,
    studies: Studies,
    shared: dict[str, str],
    folder: Path,
) -> str:
    """`shared` has the parts that a report on a user's own model has too."""
    caveat = results.caveat()
    second = table2.findings(results, systems), table2.tables(results, systems)
    third = table3.findings(results, rows), [table3.table(results, rows)]
    body = _BODY.format(
        table2=tables_part(folder, "table2", *second, ["table2"]),
        table3=tables_part(folder, "table3", *third, ["table3"]),
        variations=_variations_figure(rows, caveat, folder),
        cost=figure_part(
            folder,
            "quality-and-cost",
            "Quality against training FLOPs, here and in the paper",
            lambda: quality_and_cost(results, rows),
        ),
        studies=studies.markdown,
        **shared,
    )
    findings = [line for section in studies.sections.values() for line in section.summary]
    synthetic = any(corpus["synthetic"] for corpus in results.corpora.values())
    if not synthetic and any(section.disagrees for section in studies.sections.values()):
        findings.append(DISAGREEMENT)
    findings += _scores(results, systems)
    top = _TOP.format(
        label=markdown_text(results.label),
        notice=notice(caveat, synthetic),
        findings=bullets(findings),
        contents=contents(body),
        summary=_summary_figure(studies, caveat, folder),
        warnings=callouts(results),
    )
    return top + body


def bullets(sentences: Sequence[str]) -> str:
    """What stands before a sentence's first colon is its subject, and is set in bold."""
    lines = (
        re.sub(r"^([^:]{1,40}:) ", r"**\1** ", markdown_text(sentence)) for sentence in sentences
    )
    return "".join(f"- {line}\n" for line in lines)


def contents(body: str) -> str:
    titles = re.findall(r"^## (.*)", body, re.MULTILINE)
    return " · ".join(f"[{short(title)}](#{anchor(title)})" for title in titles)


def callouts(results: Results) -> str:
    texts = (*warnings_about(results), *without_scores(results))
    return "".join(f"**Warning:** {markdown_text(text)}\n\n" for text in texts)


def notice(caveat: str, synthetic: bool) -> str:
    if synthetic:
        return (
            "> **The data is synthetic.** It shows that the pipeline works, and tests none of the "
            "paper's claims."
        )
    return (
        f"> **Our figures: {markdown_text(caveat)}.** The paper's are from WMT14 at full size. "
        "Where the data or the scale differs, compare directions and not scores."
    )


def _scores(results: Results, systems: pd.DataFrame) -> list[str]:
    each = [
        f"{system} "
        + listed("{sacrebleu:.1f} on {pair}".format_map(one) for one in own.to_dict("records"))
        for system, own in systems[systems["system"].isin(SYSTEMS)].groupby("system")
    ]
    test = results.corpora[results.pairs[0]]["names"][TEST]
    return [f"sacreBLEU on the {test} set: {'; '.join(each)} ({results.caveat()})."]


def _variations_figure(rows: pd.DataFrame, caveat: str, folder: Path) -> str:
    description = "Each variation's difference from the base, here and in the paper"
    return _differences(folder, "variations", description, table3.differences(rows), caveat, "dev")


def _summary_figure(studies: Studies, caveat: str, folder: Path) -> str:
    lines = [one for part in studies.sections.values() for one in part.differences]
    description = "Each claim's difference with its interval, beside the paper's"
    return _differences(folder, SUMMARY, description, lines, caveat, "test")


def _differences(
    folder: Path, name: str, description: str, lines: list[Difference], caveat: str, split: str
) -> str:
    if not lines:
        return ""
    label = f"Δ {split} sacreBLEU"
    part = figure_part(folder, name, description, lambda: differences_figure(lines, caveat, label))
    return f"{part}\n"
