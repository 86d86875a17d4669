"""What self-attention within a window (section 4) costs in quality."""

from aiayn.metrics.record import DEV_LAST, LOSSES
from aiayn.metrics.results import load_results, mean_score
from aiayn.studies.record import NothingToMeasure, Rows, Study


def measure_restricted() -> Study:
    results = load_results()
    lines: Rows = []
    rows = [row for row, runs in results.all_rows.items() if runs[0].study == "restricted"]
    if not rows:
        raise NothingToMeasure("No entry of ablations with `study: restricted` has a result.")
    pieces = results.base.array(DEV_LAST, LOSSES)[:, 1]
    for row in ["base", *rows]:
        runs = results.all_rows[row]
        window = runs[0].settings["window"]
        line = {"row": row, "window": "none" if window is None else window, "seeds": len(runs)}
        line |= {"share_longer": float((pieces > window + 1).mean()) if window else 0.0}
        line |= {score: mean_score(runs, score) for score in ("sacrebleu", "ppl")}
        line |= dict.fromkeys(("gap", "low", "high"))
        if row != "base":
            gap = results.gap({row: 1, "base": -1})
            line["gap"], (line["low"], line["high"]) = gap.value, gap.interval()
        lines.append(line)
    metrics = {f"{line['row']}/gap": line["gap"] for line in lines[1:]}
    return {"tables": {"restricted": lines}, "metrics": metrics, "facts": {}}
