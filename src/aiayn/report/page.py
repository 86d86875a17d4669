"""The report's page, as Markdown: its first screen, the sections, the method and the files.

A report on a user's own model is short, and nothing in it is the paper's. One on synthetic text
opens with what ran, and with the sections that judge nothing.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from aiayn.base import paths
from aiayn.experiment.plan import BASE
from aiayn.report.diagnostics import failure_warnings, warnings_about
from aiayn.report.differences import LEVEL, allowed_for, differences_figure
from aiayn.report.fairness import tuning_text
from aiayn.report.formats import markdown_text, to_markdown
from aiayn.report.literature import beside_the_best
from aiayn.report.publishing import TRANSLATIONS
from aiayn.report.section import (
    DifferencePanel,
    Picture,
    Section,
    counted,
    kind_of_models,
    listed,
)
from aiayn.report.table2 import systems_of
from aiayn.results.difference import CLAIM_VERDICTS, CONTRADICTED
from aiayn.results.record import TEST
from aiayn.results.results import Results

DISAGREEMENT = "So we disagree with the paper in part. Its data and scale differ from ours."
REAL_DATA = "multi30k"  # the preset, and the label, of the report that the repository holds
# A project from `aiayn init` lacks that report, and index.html travels alone, so this has no link.
_SYNTHETIC = (
    "> **The data is synthetic.** This run shows that the pipeline works, and is no evidence on "
    f"the paper. The report on real data is `{paths.REPORTS / REAL_DATA}` in aiayn's repository, "
    f"and `aiayn preset {REAL_DATA}` has its settings.\n"
)
NO_EVIDENCE = (
    "> **Synthetic data.** This section shows the method, and is no evidence on the paper.\n"
)
# The sections that open a page on synthetic text, by name, with what a reader finds there.
_TO_LOOK_AT = {
    "attention": "where the model attends",
    "samples": "a few translations",
    "training": "the learning curves",
}
_METHOD = """\
- **Decoding.** Beam {beam_size}, length penalty α {alpha}, and at most the input's length +
  {extra_length} subword tokens.
- **Scores.** sacreBLEU is `{signature}`. Perplexity (PPL) is per subword token and without label
  smoothing, so it compares only within one vocabulary.
- **Intervals.** A score's is a 95% bootstrap interval, from 1,000 resamples of the sentences. For a
  system with several seeds, it also allows for their spread.
"""
_OWN_METHOD = """\
- **Exact match** is the share of outputs that equal their reference. The word error rate (WER) is
  the insertions, deletions and substitutions for each 100 reference words.
"""
_PAPER_METHOD = """\
- **Differences.** Each is a variation minus the base, in points of sacreBLEU or as a percentage of
  perplexity or cost. Its {level} interval is from paired resamples, and from the spread of the rows
  that have several seeds, which all rows are taken to share. Here it allows for {allowed_for}.
- **Other kinds of BLEU.** Tokenised BLEU, as in the paper, is cased, with Moses' tokeniser and
  German compounds split at hyphens. Lowercased BLEU, as in papers on Multi30k, also has its
  punctuation normalised.
- **Subword tokens.** Sentencepiece BPE, with one vocabulary for each pair. The paper used other
  tools.
- **Table 2** scores {models}. FLOPs are the matrix multiplications of all forward and
  backward passes.
- **Table 3** scores each run's last checkpoint, as the paper does{patience}. A row is clearly
  better or worse if its paired test holds after Holm's correction for the number of rows.
"""
_FILES = """\
- Each picture is a link to its PDF. [references.bib](references.bib) has what to cite.
- [runs/](runs) holds the records from which `aiayn report` makes this whole report again.
- [provenance.json](provenance.json) holds the commit, settings, hashes, versions and hardware.
"""
# Git may leave the translations out, so they get no link.
_TRANSLATIONS = f"- `{TRANSLATIONS}/` holds each system's test output, for its first seed.\n"


@dataclass(frozen=True)
class Page:
    """Each part of its Markdown ends in a newline, and a blank line stands between two parts."""

    results: Results
    sections: Sequence[Section]
    left_out: Mapping[str, str]  # why each other study has no section, by its title

    @cached_property
    def _claims(self) -> list[DifferencePanel]:
        """Those of all sections, in one panel for each measure."""
        panels: dict[str, DifferencePanel] = {}
        for panel in (panel for section in self.sections for panel in section.claims):
            earlier = panels[panel.measure].lines if panel.measure in panels else ()
            panels[panel.measure] = replace(panel, lines=[*earlier, *panel.lines])
        return list(panels.values())

    @cached_property
    def summary_picture(self) -> Picture | None:
        """The first screen's."""
        if not self._claims or self.results.plan.is_own or is_synthetic(self.results):
            return None
        return Picture(
            "summary",
            "Each claim's difference with its interval, beside the paper's",
            lambda: differences_figure(self.results.conditions(), *self._claims),
        )

    def markdown(self, has_translations: bool) -> str:
        bodies = self._bodies()
        warnings = [*warnings_about(self.results), *failure_warnings(self.results)]
        # They name settings to change, and only of one's own model is the reader the operator.
        if warnings and not self.results.plan.is_own:
            bodies["Warnings"] = "".join(f"- {markdown_text(warning)}\n" for warning in warnings)
        bodies["Method"] = self._method()
        bodies["Files"] = _FILES + _TRANSLATIONS if has_translations else _FILES
        links = [f"[{_short(title)}](#{anchor(title)})" for title in bodies]

        if self.results.plan.is_own:
            parts = self._own_opening()
            parts += [f"**Warning:** {markdown_text(warning)}\n" for warning in warnings]
        elif is_synthetic(self.results):
            parts = self._synthetic_opening()
        else:
            parts = self._opening()
        parts.append(" · ".join(links) + "\n")
        if self.summary_picture:
            parts.append(_picture(self.summary_picture))
        parts += [f"## {title}\n\n{body}" for title, body in bodies.items()]
        return "\n".join(parts)

    def _bodies(self) -> dict[str, str]:
        """By title, in the page's order."""
        shown = [section for section in self.sections if section.is_on_page]
        if not is_synthetic(self.results):
            return {section.title: _body(section) for section in shown}
        bodies = {section.title: _body(section) for section in self._to_look_at()}
        for section in shown:
            notice = "" if section.name == "data" else f"{NO_EVIDENCE}\n"
            bodies.setdefault(section.title, notice + _body(section))
        return bodies

    def _to_look_at(self) -> list[Section]:
        shown = {section.name: section for section in self.sections if section.is_on_page}
        return [shown[name] for name in _TO_LOOK_AT if name in shown]

    def _opening(self) -> list[str]:
        results = self.results
        findings = [finding for section in self.sections for finding in section.summary]
        notice = (
            f"> **Our figures: {markdown_text(results.conditions())}.** The paper's are from "
            "WMT14 at full size. Where the data or the scale differs, compare directions and "
            "not scores.\n"
        )
        if self._claims:
            findings.append(_count_of_verdicts(self._claims))
        judged = (row for section in self.sections for row in section.judged_rows)
        if rows := [row for row in dict.fromkeys(judged) if results.seeds_of(row)]:
            findings.append(tuning_text(results.tunings(rows)))
        findings.append(_systems_scores(results))
        title = f"# Attention Is All You Need, reproduced: {markdown_text(results.plan.label)}\n"
        return [title, notice, "".join(map(_bullet, findings))]

    def _synthetic_opening(self) -> list[str]:
        results = self.results
        corpus = results.corpus()
        training = results.base.training
        facts = [
            f"What ran: {counted(len(results.records), 'model')} went through training, checkpoint "
            f"averaging, beam search and scoring, on {listed(results.pairs)}. The text is "
            f"{corpus['pairs']['train']:,} training pairs from {corpus['title']}.",
            f"The base Transformer: {training['params']:,} parameters, trained for "
            f"{training['step']:,} steps. Its sacreBLEU on the {corpus['names'][TEST]} set is "
            f"{_scores_of(results, BASE)}.",
        ]
        bullets = [_bullet(fact) for fact in facts]
        links = [f"[{_TO_LOOK_AT[one.name]}](#{anchor(one.title)})" for one in self._to_look_at()]
        if links:
            bullets.append(f"- **To look at:** {listed(links)}.\n")
        title = f"# The pipeline on synthetic data: {markdown_text(results.plan.label)}\n"
        return [title, _SYNTHETIC, "".join(bullets)]

    def _own_opening(self) -> list[str]:
        base = systems_of(self.results)[0]
        corpus = self.results.corpus()
        scores = (
            f"scores {base.score('sacrebleu'):.1f} sacreBLEU on the {corpus['pairs'][TEST]:,} "
            f"pairs of the {corpus['names'][TEST]} set, and gets {base.score('exact_match'):.1f}% "
            "of them exactly right."
        )
        return [
            f"# Translation model: {markdown_text(self.results.plan.label)}\n",
            f"The model `{paths.MODELS / self.results.base.name}` {markdown_text(scores)}\n",
            *(f"{markdown_text(sentence)}\n" for sentence in beside_the_best(self.results)),
        ]

    def _method(self) -> str:
        results = self.results
        signature = results.base.evaluations[TEST].scores["signature"]
        text = _METHOD.format(signature=signature, **asdict(results.plan.base.decode))
        if results.plan.is_own:
            text += _OWN_METHOD
        else:
            has_patience = any(one.run.training.train.patience for one in results.records)
            text += _PAPER_METHOD.format(
                level=LEVEL,
                allowed_for=allowed_for(results),
                models=kind_of_models(results.systems),
                patience=", or its best where `train.patience` is set" if has_patience else "",
            )
        notes = {section.title: section.method for section in self.sections if section.method}
        for title, reason in self.left_out.items():
            notes[title] = f"This study was left out. {reason}"
        for title, note in notes.items():
            text += f"- **{markdown_text(_short(title))}.** {markdown_text(note)}\n"
        return text


def is_synthetic(results: Results) -> bool:
    """Whether the text of any pair is."""
    return any(results.corpus(pair)["synthetic"] for pair in results.pairs)


def anchor(heading: str) -> str:
    """As GitHub makes them."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def _short(title: str) -> str:
    return title.partition(":")[0]


def _body(section: Section) -> str:
    parts = []
    if section.tables:
        files = [*(f"{name}.csv" for name in section.csv), f"{section.name}.tex"]
        links = ", ".join(f"[{file}]({file})" for file in files)
        parts += [to_markdown(section), f"Also as {links}.\n"]
    elif section.findings:
        parts.append(to_markdown(section))
    parts += map(_picture, section.pictures)
    if section.command:
        command, purpose = section.command
        parts.append(f"`{command}` {markdown_text(purpose)}\n")
    return "\n".join(parts)


def _picture(picture: Picture) -> str:
    """It is a link to its PDF."""
    return f"[![{markdown_text(picture.description)}]({picture.name}.svg)]({picture.name}.pdf)\n"


def _bullet(sentence: str) -> str:
    """What stands before its first colon is its subject, and is set in bold."""
    text = re.sub(r"^([^:]{1,40}:) ", r"**\1** ", markdown_text(sentence))
    return f"- {text}\n"


def _count_of_verdicts(panels: Sequence[DifferencePanel]) -> str:
    counts = Counter(line.verdict for panel in panels for line in panel.lines)
    parts = [f"{counts[verdict]} {verdict}" for verdict in CLAIM_VERDICTS if counts[verdict]]
    count = f"Of {counted(counts.total(), 'claim')}: {listed(parts)}."
    return f"{count} {DISAGREEMENT}" if counts[CONTRADICTED] else count


def _systems_scores(results: Results) -> str:
    rows = dict.fromkeys(record.row for record in results.systems)
    parts = [f"{row} has {_scores_of(results, row)}" for row in rows]
    test = results.corpus()["names"][TEST]
    return f"Table 2: in sacreBLEU on the {test} set, {'; '.join(parts)}."


def _scores_of(results: Results, name: str) -> str:
    """As in "37.1 on en-de and 55.0 on en-fr"."""
    systems = [system for system in systems_of(results) if system.name == name]
    return listed([f"{system.score('sacrebleu'):.1f} on {system.pair}" for system in systems])
