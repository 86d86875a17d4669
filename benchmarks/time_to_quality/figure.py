"""BLEU against time: a line for each ladder, in a panel of the timings that compare."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aiayn.report.figures import PAPER, colour_of, new_figure
from time_to_quality.ladder import SEEDS, Ladder, Result, on_processor
from time_to_quality.records import Record

MARKERS = "osD^v"  # for readers who cannot tell the colours apart


def draw(ladders: list[Ladder], records: list[Record], results: list[Result]) -> Figure:
    systems = list(dict.fromkeys(ladder.trial.system.name for ladder in ladders))
    panels: dict[str, list[Result]] = {}
    for result in results:
        title = "{corpus}, {precision}, {threads} threads of {processor}".format_map(vars(result))
        panels.setdefault(title, []).append(result)
    figure = new_figure(0.6 + 2.8 * len(panels), dpi=120)
    for place, (title, shown) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(len(panels), 1, place)
        for result in shown:
            row = result.corpus, result.system, result.precision
            own = [ladder for ladder in ladders if ladder.row == row]
            timed = on_processor(records, result.processor)
            _draw_system(axes, own, timed, result, systems.index(result.system))
        axes.axhline(shown[0].target, color=PAPER, linestyle="--", linewidth=1, zorder=0)
        axes.set(title=title, xlabel="Minutes", ylabel="Dev sacreBLEU")
        axes.set_xlim(0, 1.04 * axes.get_xlim()[1])  # With room for a ring at the far end.
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.suptitle(
        f"Time to the dashed target\nA point is a whole training, as the mean of {len(SEEDS)} "
        "seeds, and a ring marks the result."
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
