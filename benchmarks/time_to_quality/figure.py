"""BLEU against time: a panel for each corpus and precision, and a line for each ladder."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aiayn.report.figures import PAPER, colour_of, new_figure
from time_to_quality.ladder import SEEDS, Ladder, Result
from time_to_quality.records import Record

MARKERS = "osD^v"  # for readers who cannot tell the colours apart


def draw(ladders: list[Ladder], records: list[Record], results: list[Result]) -> Figure:
    corpora = list(dict.fromkeys(result.corpus for result in results))
    precisions = list(dict.fromkeys(result.precision for result in results))
    systems = list(dict.fromkeys(ladder.trial.system.name for ladder in ladders))
    figure = new_figure(0.6 + 3.2 * len(corpora), dpi=120)
    grid = figure.add_gridspec(len(corpora), len(precisions))
    panels: dict[tuple[str, str], Axes] = {}
    for result in results:
        panel = result.corpus, result.precision
        if panel not in panels:
            cell = grid[corpora.index(result.corpus), precisions.index(result.precision)]
            panels[panel] = figure.add_subplot(cell)
        row = result.corpus, result.system, result.precision
        own = [ladder for ladder in ladders if ladder.row == row]
        _draw_system(panels[panel], own, records, result, systems.index(result.system))
    targets = {result.corpus: result.target for result in results}
    for (corpus, precision), axes in panels.items():
        axes.axhline(targets[corpus], color=PAPER, linestyle="--", linewidth=1, zorder=0)
        axes.set(title=f"{corpus}, {precision}", xlabel="Minutes", ylabel="Dev sacreBLEU")
        axes.set_xlim(0, 1.04 * axes.get_xlim()[1])  # With room for a ring at the far end.
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    machine = " and ".join(dict.fromkeys(f"{r.threads} threads of {r.processor}" for r in results))
    figure.suptitle(
        f"Time to the dashed target on {machine}\nA point is a whole training, as the mean of "
        f"{len(SEEDS)} seeds, and a ring marks the result."
    )
    return figure


def _draw_system(
    axes: Axes, ladders: list[Ladder], records: list[Record], result: Result, place: int
) -> None:
    style = {"color": colour_of(place), "marker": MARKERS[place % len(MARKERS)], "markersize": 4}
    for ladder in ladders:
        rungs = [rung for rung in ladder.rungs(records) if rung.dev_sacrebleu is not None]
        axes.plot([rung.minutes for rung in rungs], [rung.dev_sacrebleu for rung in rungs], **style)
    if result.met_target:
        verdict = f"{result.minutes:.1f} min"
        ring = {"s": 130, "facecolors": "none", "edgecolors": style["color"]}
        axes.scatter(result.minutes, result.dev_sacrebleu, **ring)
    elif result.minutes:
        verdict = f"not there in {result.minutes:.1f} min"
    else:
        verdict = "no score"
    axes.plot([], [], label=f"{result.system}\n{verdict}", **style)
