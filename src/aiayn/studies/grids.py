"""Two settings crossed: does the effect of one depend on the other?"""

from collections import defaultdict
from typing import Any

from aiayn.metrics.results import load_results, mean_score
from aiayn.studies.record import NothingToMeasure, Study


def measure_grids(grids: dict[str, dict[str, Any]]) -> Study:
    """A cell's interaction is what it gains beyond the sum of its two changes made one by one."""
    results, lines, metrics = load_results(), [], {}
    scored = set(results.all_rows)
    grids = {
        name: grid for name, grid in grids.items() if all(map(scored.issuperset, grid["rows"]))
    }
    if not grids:
        raise NothingToMeasure("No grid has results for all its rows. `aiayn grid` adds one.")
    for name, grid in grids.items():
        (down, across), cells = grid["cross"], grid["rows"]
        compared = results.compared([row for line in cells for row in line])
        corner = compared[cells[0][0]][0].settings
        for i, j in ((i, j) for i in range(len(cells)) for j in range(len(cells[0]))):
            runs = compared[row := cells[i][j]]
            settings = runs[0].settings
            others = (f"{k} {v}" for k, v in settings.items() if v != corner[k])
            line = {"grid": name, "line": i, "column": j, "row": row, "seeds": len(runs)}
            line |= {"first": down, "first_value": str(settings[down])}
            line |= {"second": across, "second_value": str(settings[across])}
            line |= {"also": ", ".join(o for o in others if o.split()[0] not in (down, across))}
            line |= {score: mean_score(runs, score) for score in ("sacrebleu", "ppl")}
            line |= dict.fromkeys(("interaction", "low", "high"))
            if i and j:
                weights: dict[str, float] = defaultdict(float)
                for a, b, sign in ((i, j, 1), (i, 0, -1), (0, j, -1), (0, 0, 1)):
                    weights[cells[a][b]] += sign
                gap = results.gap(weights)
                line["interaction"], (line["low"], line["high"]) = gap.value, gap.interval()
                metrics[f"{name}/{row}/interaction"] = gap.value
            lines.append(line)
    return {"tables": {"grids": lines}, "metrics": metrics, "facts": {}}
