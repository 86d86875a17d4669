"""The study of extrapolation, in the report."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from aiayn.experiment.measured import Measured
from aiayn.experiment.results import Results
from aiayn.report.differences import LEVEL, in_points
from aiayn.report.formats import tabulate
from aiayn.report.section import Section, titled_figure
from aiayn.report.style import COLOURS, log_perplexity
from aiayn.scoring.verdict import LEAST_BLEU

if TYPE_CHECKING:
    from aiayn.studies.extrapolation import Task

CONTROL = "control"  # the base model, which trained on all lengths
_MEASURES = {"sacrebleu": "sacreBLEU", "ppl": "PPL", "length_ratio": "Length ratio"}


def section(task: "Task", measured: Measured, results: Results) -> Section:
    lines, caveat = pd.DataFrame(measured["tables"]["extrapolation"]), results.caveat()
    trained, facts = task.short_length, measured["facts"]
    kinds = {str(kind): own.reset_index() for kind, own in lines.groupby("positions", sort=False)}
    control, short = kinds[CONTROL], {k: own for k, own in kinds.items() if k != CONTROL}
    wide = control.assign(
        **{kind: [*map(_gap, own.to_dict("records"))] for kind, own in short.items()},
        place=control["trained"].map({True: "inside", False: "beyond"}),
    )
    cells = {"Tokens": "{shortest:d} to {longest:d}", "Trained range": "{place}"}
    cells |= {"Sentences": "{sentences:d}", "Joined": "{joined:d}", "Control": "{sacrebleu:.1f}"}
    cells |= {f"Δ {kind}": f"{{{kind}:}}" for kind in short}
    caption = (
        f"Dev and test pairs by the subword tokens of their longer side ({caveat}). Δ is a model's "
        f"sacreBLEU minus the control's, with a {LEVEL} interval for the choice of sentences."
    )
    method = (
        f"The control is the base, after {'at most ' * bool(facts.get('control_patience'))}"
        f"{facts['control_steps']:,} steps on all lengths. The others took {facts['steps']:,} "
        f"steps ({facts['epochs']:.1f} epochs), with one seed, on pairs of at most {trained} "
        f"tokens. The learned table has {facts['positions']} rows, and those past the trained "
        "range keep their random start. Joined items are several sentences, which is new to every "
        "model."
    )
    findings, table = _findings(control, short), tabulate(caption, wide.to_dict("records"), cells)
    return Section(findings, [table], lambda: _figure(kinds, trained, caveat), caveat, method)


def _gap(line: Any) -> str:
    return in_points(line["gap"], line["gap_low"], line["gap_high"], 1)


def _findings(control: pd.DataFrame, short: dict[str, pd.DataFrame]) -> list[str]:
    # Joined sentences are new in more than their length, so they decide only if nothing else can.
    beyond = control[~control["trained"]]
    whole = beyond[beyond["joined"] == 0]
    near, far = (
        control.index[control["trained"]][-1],
        whole.index[-1] if len(whole) else beyond.index[0],
    )
    inside, last = control.iloc[near], control.iloc[far]
    kind = "all of them real" if len(whole) else f"{last['joined']} of them joined"
    findings = [
        f"Scores change with length for any model: the control's sacreBLEU goes from "
        f"{inside['sacrebleu']:.1f} at the end of the trained range to {last['sacrebleu']:.1f} at "
        f"{last['shortest']} to {last['longest']} tokens ({last['sentences']} sentences, {kind})."
    ]
    findings += [
        f"With {positions} positions, the difference from the control goes from "
        f"{own['gap'][near]:+.1f} to {own['gap'][far]:+.1f}."
        for positions, own in short.items()
    ]
    sines = short["sinusoidal"]
    if inside["sacrebleu"] >= LEAST_BLEU and sines["gap_high"][far] < min(
        sines["gap_low"][near], 0
    ):
        findings.append(
            "The paper hopes that sinusoids carry over to longer sentences. Here they fall behind "
            "the control, by more than the noise. At another scale they may not."
        )
    return findings


def _figure(kinds: dict[str, pd.DataFrame], trained: int, caveat: str) -> Figure:
    figure = titled_figure(caveat)
    bleu, ppl, _ = panels = figure.subplots(1, 3)
    for axes, (key, title) in zip(panels, _MEASURES.items(), strict=True):
        axes.axvspan(0, trained, color="#eeeeee", label="trained range")
        for (kind, own), colour in zip(kinds.items(), COLOURS, strict=False):
            axes.plot(own["longest"], own[key], marker="o", color=colour, label=kind)
            if axes is bleu:
                axes.fill_between(own["longest"], own["low"], own["high"], color=colour, alpha=0.2)
        axes.set(xlabel="subword tokens, at most", ylabel=title, xlim=(0, None))
    log_perplexity(ppl)
    bleu.legend()
    return figure
