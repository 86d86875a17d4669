"""What `aiayn repro` says of its results, within 100 columns."""

import csv
from pathlib import Path
from textwrap import fill

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.skipping import SKIPPED, setback
from aiayn.experiment.plan import Plan, run_settings
from aiayn.report.fitting import TERMINAL_WIDTH

_SETS = {"test": "test", "dev": "dev", "dev_last": "dev, one checkpoint"}


def score_line(run: str) -> str:
    if note := setback(paths.result("evaluation", run)):
        return f"{run}: {note.outcome}"
    if SKIPPED in (record := read_json(paths.result("evaluation", run))):
        return f"{run}: not trained"
    scores = {name: found["scores"] for name, found in record["evaluations"].items()}
    shown = ["test", "dev"] if "dev" in scores else ["dev_last"]
    figures = ", ".join(f"{scores[name]['sacrebleu']:.1f} ({_SETS[name]})" for name in shown)
    data = read_json(paths.result("corpus", read_json(paths.config("train", run))["pair"]))
    marked = " on synthetic data" if data["synthetic"] else ""
    return _filled(f"{run}: sacreBLEU {figures}{marked}, in {paths.MODELS / run}")


def report_summary(plan: Plan) -> str:
    folder = paths.REPORTS / plan["label"]
    blocks = [_scores(folder, plan), _verdicts(folder), _setbacks(plan)]
    blocks.append([_filled(f"Warning: {text}") for text in read_json(folder / paths.WARNINGS)])
    where = [
        f"The report is {folder / paths.WEBPAGE}",
        "Open it in a browser, or read README.md beside it.",
    ]
    blocks += [where, _next_steps(plan)]
    return "".join("\n" + "\n".join(lines) + "\n" for lines in blocks if lines).rstrip()


def _scores(folder: Path, plan: Plan) -> list[str]:
    systems = _read(folder / "table2.csv")
    conditions = " / ".join(dict.fromkeys(line["conditions"] for line in systems))
    lines = [_filled(f"Test sacreBLEU, with its 95% interval ({conditions})")]
    width = max(len(f"{line['system']}-{line['pair']}") for line in systems)
    for line in systems:
        score, low, high = (float(line[f"sacrebleu{end}"]) for end in ("", "_low", "_high"))
        name = f"{line['system']}-{line['pair']}"
        lines.append(f"  {name:{width}}  {score:5.1f}  ({low:.1f} to {high:.1f})")
        if plan.get("own"):
            exact, wer = float(line["exact_match"]), float(line["wer"])
            lines[-1] += f", {exact:.1f}% exactly right, word error rate {wer:.1f}"
        if line["seeds"] != "1" and not line["system"].endswith("-ensemble"):
            lines[-1] += f", the mean of {line['seeds']} seeds"
    return lines


def _verdicts(folder: Path) -> list[str]:
    if not (path := folder / "claims.csv").exists():
        return []
    claims: dict[str, dict[str, str]] = {}
    for line in _read(path):
        claims.setdefault("{claim}. {statement}".format(**line), {})[line["metric"]] = line[
            "verdict"
        ]
    rows = [("by BLEU", "by PPL", ""), *((*by.values(), claim) for claim, by in claims.items())]
    lines = ["  {:12}  {:12}  {}".format(*row).rstrip() for row in rows]
    return ["The paper's claims, on this data and at this scale", *lines]


def _setbacks(plan: Plan) -> list[str]:
    notes = {run["name"]: setback(paths.result("evaluation", run["name"])) for run in plan["runs"]}
    lines = [_filled(f"{run}: {note.reason}", "  ") for run, note in notes.items() if note]
    return ["Without a score", *lines] if lines else []


def _next_steps(plan: Plan) -> list[str]:
    base = f"base-{plan['pairs'][0]}"
    dropout = run_settings(base).model.dropout
    commands = {
        "aiayn tables": "the scores" if plan.get("own") else "Tables 2 and 3",
        "aiayn ui": "curves in MLflow",
        f"aiayn translate {paths.MODELS / base}": "type a sentence",
        f"dvc exp run -S model.dropout={dropout + 0.1:.2g} evaluate@{base}": "try a change",
    }
    width = max(map(len, commands))
    first = ", after `source .venv/bin/activate`" if Path(".venv/bin/activate").exists() else ""
    return [f"Next{first}", *(f"  {line:{width}}  # {what}" for line, what in commands.items())]


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _filled(text: str, indent: str = "") -> str:
    return fill(
        text,
        TERMINAL_WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )
