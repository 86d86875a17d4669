"""Quality by length, inside and beyond the lengths that were trained on."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from aiayn.metrics.results import Results
from aiayn.reporting.figures import COLOURS
from aiayn.reporting.formats import tabulate
from aiayn.reporting.studies.section import Section, titled_figure
from aiayn.studies.claims import LEAST_BLEU
from aiayn.studies.record import Study

_MEASURES = {
    "sacrebleu": ("sacreBLEU", ".1f"),
    "ppl": ("PPL", ".2f"),
    "length_ratio": ("Length ratio", ".2f"),
}


def section(study: Study, results: Results) -> Section:
    lines, caveat = pd.DataFrame(study["tables"]["extrapolation"]), results.caveat()
    trained, facts = study["settings"]["short_length"], study["facts"]
    kinds = {str(kind): own.reset_index() for kind, own in lines.groupby("positions", sort=False)}
    wide = kinds["learned"].assign(
        **{f"{kind}_{key}": own[key] for kind, own in kinds.items() for key in _MEASURES},
        place=kinds["learned"]["trained"].map({True: "inside", False: "beyond"}),
    )
    cells = {"Pieces": "{shortest:d} to {longest:d}", "Trained range": "{place}"}
    cells |= {"Sentences": "{sentences:d}", "Joined": "{joined:d}"}
    for key, (title, style) in _MEASURES.items():
        cells |= {f"{title}, {kind}": f"{{{kind}_{key}:{style}}}" for kind in kinds}
    caption = (
        f"Dev and test pairs by the length of their longer side ({caveat}). Both models trained "
        f"for {facts['steps']:,} steps ({facts['epochs']:.1f} epochs), with one seed, on pairs of "
        f"at most {trained} pieces. The learned table has {facts['positions']} rows, so nothing is "
        "cut; those past the trained range keep their random start. The length ratio is of output "
        "to reference. Joined items are several sentences, which is itself new to the models."
    )
    findings, table = _findings(kinds, caveat), tabulate(caption, wide.to_dict("records"), cells)
    return Section(findings, [table], lambda: _figure(kinds, trained, caveat), caveat)


def _findings(kinds: dict[str, pd.DataFrame], caveat: str) -> list[str]:
    findings, sines, learned = [], kinds["sinusoidal"], kinds["learned"]
    # Joined sentences are new in more than their length, so they decide only if nothing else can.
    whole = sines.index[~sines["trained"] & (2 * sines["joined"] <= sines["sentences"])]
    far = (whole if len(whole) else sines.index)[-1]
    for kind, own in kinds.items():
        inside, last = own[own["trained"]].iloc[-1], own.loc[far]
        findings.append(
            f"With {kind} positions, sacreBLEU goes from {inside['sacrebleu']:.1f} at the end of "
            f"the trained range to {last['sacrebleu']:.1f} at {last['shortest']} to "
            f"{last['longest']} pieces, where the output has {last['length_ratio']:.0%} of the "
            "reference's length."
        )
    findings.append(
        "That is the last bucket of mostly whole sentences."
        if len(whole)
        else "That bucket is mostly joined sentences, so length is not its only difficulty."
    )
    beyond = ~sines["trained"]
    ahead = (sines["low"] > learned["high"])[beyond].sum()
    behind = (sines["high"] < learned["low"])[beyond].sum()
    findings.append(
        f"Of the {beyond.sum()} buckets beyond the range, sinusoids are ahead in {ahead} and "
        f"behind in {behind}, counting those whose bootstrap intervals do not overlap."
    )
    if max(2 * sines["high"][far], LEAST_BLEU) < sines["low"][~beyond].iloc[-1]:
        findings.append(
            "The paper hopes that sinusoids carry over to longer sentences. This run "
            f"({caveat}) disagrees: they lose over half their score. At another scale they may not."
        )
    return findings


def _figure(kinds: dict[str, pd.DataFrame], trained: int, caveat: str) -> Figure:
    figure = titled_figure(caveat)
    bleu, ppl, _ = panels = figure.subplots(1, 3)
    for axes, (key, (title, _)) in zip(panels, _MEASURES.items(), strict=True):
        axes.axvspan(0, trained, color="#eeeeee", label="trained range")
        for (kind, own), colour in zip(kinds.items(), COLOURS, strict=False):
            axes.plot(own["longest"], own[key], marker="o", color=colour, label=kind)
            if axes is bleu:
                axes.fill_between(own["longest"], own["low"], own["high"], color=colour, alpha=0.2)
        axes.set(xlabel="pieces, at most", ylabel=title, xlim=(0, None))
    ppl.set_yscale("log")
    ppl.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ppl.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    bleu.legend()
    return figure
