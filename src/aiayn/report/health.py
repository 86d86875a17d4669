"""What a reader must know before trusting a score, with the setting to change."""

from collections import Counter

from aiayn.experiment.results import Results, Run
from aiayn.report.formats import counted, listed
from aiayn.training.checkpoints import is_out_of_patience

LAST_SHARE = 0.2  # of a run's steps, over which its progress is judged
STILL_FALLING, RISEN = 0.01, 0.05  # shares of the dev perplexity
MOST_DROPPED = 0.02
NAMED_RUNS = 3
_CURES = {
    "too long": "Raise bpe.max_length and model.max_positions",
    "too many cells": "Check data.delimiter and data.quotes",
    "above the header": "Check data.columns",
    "another language pair": "Check `pairs`",
    "with a dev or test source": "Training on them would give those sets away",
    "with a held-out source": "Name data.dev_files and data.test_files, or lower data.held_out",
}


def warnings_about(results: Results) -> list[str]:
    dropped = filter(None, (_dropped(results, pair) for pair in results.pairs))
    return [*_training(results), *unequal_precisions(results.runs), *_cut(results), *dropped]


def unequal_precisions(runs: list[Run]) -> list[str]:
    """`precision: auto` follows the device, so runs from two machines can differ in it."""
    names: dict[str, list[str]] = {}
    for run in runs:
        if run.trained_with.train.precision == "auto":
            taken = run.training["runtime"]["precision"]
            names.setdefault(taken, []).append(run.name)
    if len(names) < 2:
        return []
    groups = (
        f"{taken} for {counted(len(some), 'run') if len(some) > NAMED_RUNS else listed(some)}"
        for taken, some in names.items()
    )
    return [
        f"The runs differ in precision: auto took {', and '.join(groups)}. Their differences "
        "include its effect. Set train.precision, or train them on one kind of device."
    ]


def without_scores(results: Results) -> list[str]:
    """Runs that share a reason share a sentence, or they would bury the page."""
    names: dict[str, list[str]] = {}
    for run, found in results.setbacks:
        names.setdefault(found.reason, []).append(run["name"])
    return [
        f"{'Each of ' if runs[1:] else ''}{listed(runs)} has no score. {reason}"
        for reason, runs in names.items()
    ]


def leaks(results: Results) -> list[str]:
    """What the training text gives away of the test set. Older records lack these counts."""
    return [
        f"The {pair} training text has {counted(corpus['seen_sources']['test'], 'test source')} "
        f"with another target, and {counted(corpus['copies'], 'pair')} with identical sides."
        for pair in results.pairs
        if "seen_sources" in (corpus := results.corpora[pair])
    ]


def _training(results: Results) -> list[str]:
    """The base model gets a sentence with its figures, and the others one together."""
    falling, risen = [], []
    for run in results.runs:
        if (share := _still_falling(run)) > STILL_FALLING:
            falling.append((run, share))
        if (share := _risen(run)) > RISEN:
            risen.append((run, share))
    found = []
    if falling:
        (run, share), keys = falling[0], _keys(results, [run for run, _ in falling], "steps")
        found.append(
            f"{run.name} had not converged: its dev perplexity fell by {share:.0%} over the last "
            f"fifth of its steps.{_others('Nor had', falling[1:])} Raise {keys}."
        )
    if risen:
        (run, share), keys = risen[0], _keys(results, [run for run, _ in risen], "dropout")
        patient = all(run.trained_with.train.patience for run, _ in risen)
        found.append(
            f"{run.name} has overfitted: its dev perplexity ended {share:.0%} above its lowest."
            f"{_others('So have' if risen[2:] else 'So has', risen[1:])} "
            + (
                f"The best checkpoint was kept. Raise {keys}."
                if patient
                else f"Set train.patience, or raise {keys}."
            )
        )
    return found


def _cut(results: Results) -> list[str]:
    """The first run with cut outputs gets a sentence. Older records lack these counts."""
    worst = {
        run.name: max(run.evaluation["evaluations"].values(), key=lambda one: one.get("cut", 0))
        for run in results.runs
    }
    cut = [(run, float(count)) for run in results.runs if (count := worst[run.name].get("cut"))]
    if not cut:
        return []
    run = cut[0][0]
    count, split = worst[run.name]["cut"], worst[run.name]["split"]
    return [
        f"{run.name} had {count:,} of its {results.corpora[run.pair]['pairs'][split]:,} {split} "
        f"outputs cut at the length limit.{_others('Some were also cut for', cut[1:])} If they "
        "only repeat themselves, train longer. Otherwise raise decode.extra_length."
    ]


def _perplexities(run: Run) -> dict[int, float]:
    return {p["step"]: p["dev_ppl"] for p in run.training["curve"] if "dev_ppl" in p}


def _still_falling(run: Run) -> float:
    ppl, late = _perplexities(run), (1 - LAST_SHARE) * run.training["step"]
    earlier = [value for step, value in ppl.items() if step <= late]
    if not earlier or is_out_of_patience(run.trained_with.train, run.training["curve"]):
        return 0
    return 1 - min(ppl.values()) / min(earlier)


def _risen(run: Run) -> float:
    ppl = list(_perplexities(run).values())
    return ppl[-1] / min(ppl) - 1


def _others(start: str, runs: list[tuple[Run, float]]) -> str:
    if len(runs) > NAMED_RUNS:
        return f" {start} {len(runs)} other runs."
    return f" {start} {', '.join(run.name for run, _ in runs)}." if runs else ""


def _keys(results: Results, runs: list[Run], key: str) -> str:
    """The places in params.yaml that set `key` for these runs."""
    base, places = results.base.settings[key], dict[str, None]()
    for run in runs:
        if run.row == "big":
            section = "big"
        elif run.row == "base" or run.settings[key] == base:
            section = "train" if key == "steps" else "model"
        else:
            section = (
                f"{'baselines' if run.row in results.plan['baselines'] else 'ablations'}.{run.row}"
            )
        places[f"{section}.{key}"] = None
    return " and ".join(list(places)[:NAMED_RUNS])


def _dropped(results: Results, pair: str) -> str | None:
    encoding = results.encodings[pair]
    reasons = Counter(results.corpora[pair]["dropped"] | {"too long": encoding["too_long"]})
    if (share := reasons.total() / (reasons.total() + encoding["pairs"])) <= MOST_DROPPED:
        return None
    [(reason, count)] = reasons.most_common(1)
    cure = _CURES.get(reason, "Check data.train_files and data.columns")
    if reason == "too long" and results.base.settings["init_from"]:
        cure = "Raise bpe.max_length, as far as the model of train.init_from has positions"
    return (
        f"{share:.1%} of the {pair} training pairs were dropped: {reasons.total():,}, of which "
        f'{count:,} as "{reason}". {cure}.'
    )
