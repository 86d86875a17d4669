"""The trials of `aiayn tune`: what is asked for, what it will cost, and running it in rounds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import json_sha256
from aiayn.base.progress import duration, say
from aiayn.corpus.catalogue import find_dataset
from aiayn.experiment.params import read_params
from aiayn.experiment.plan import BASE, Plan, Run, read_plan
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.experiment.tuned import TRIAL, TrialEntries, with_trials
from aiayn.experiment.values import keys_of
from aiayn.project.editing import changed_entry, parse_settings
from aiayn.project.tuning_search import (
    RATE,
    Choice,
    RateSearch,
    Search,
    Trial,
    ValueSearch,
    changes_no_weights,
    combinations_of,
    is_at_edge,
    ranked,
)
from aiayn.report.section import settings_text
from aiayn.results.record import Record
from aiayn.results.store import RecordFolder
from aiayn.runner.executor import Executor
from aiayn.runner.schedule import threads_a_job
from aiayn.runner.trials import run_trials

MAX_COMBINATIONS = 1_000
_NOT_TUNED = {
    "seed": "The best seed is only the luckiest. `aiayn seeds` adds further ones.",
    "last_checkpoints": "A trial is scored on one checkpoint, and not on the average.",
}
_KEY_IN_TRIAL = re.compile(rf"seeds\.[\w-]+\.{TRIAL}\.")


@dataclass
class RowTuning:
    """One row on one pair, with its search and its trials so far."""

    name: str  # as commands take it
    run: Run  # its first seed, as it was before tuning
    search: Search
    choices: list[Choice] = field(default_factory=list)  # that have been started
    trials: list[Trial] = field(default_factory=list)  # that have ended

    @property
    def best(self) -> Trial:
        return ranked(self.trials)[0]

    @property
    def best_name(self) -> str:
        return trial_name(self.run, self.best.choice)

    @property
    def is_synthetic(self) -> bool:
        return find_dataset(self.run.data.corpus.dataset).synthetic

    @property
    def settled_keys(self) -> list[str]:
        """A rate at the edge of those tried is not found yet. Other keys have natural ends."""
        rates = (RATE, "learning_rate")
        keys = self.search.keys
        return [key for key in keys if not (key in rates and is_at_edge(key, self.trials))]


def plan_tunings(names: Sequence[str], vary: Sequence[str], most: int) -> list[RowTuning]:
    """Refuse a bad row or value, before anything is trained."""
    plan = load_plan()
    values = _values_to_vary(vary)
    tunings = []
    for row, pair in dict.fromkeys(map(plan.row_named, names)):
        name = row if pair == plan.pairs[0] else f"{row}-{pair}"
        if not plan.seeds_of(row, pair):
            raise UserError(f"{row} has no run on {pair}. `aiayn seeds 1 {name}` adds one.")
        run = plan.seeds_of(row, pair)[0]
        search: Search = RateSearch(run.training.train.lr_scale, most)
        if values:
            search = ValueSearch(_plain_values(run, values), most)
        tunings.append(RowTuning(name, run, search))
    return tunings


def cost_text(tunings: Sequence[RowTuning], jobs: int | None, on_a_cluster: bool) -> str:
    """The least and the most that the searches can take, by the cost of their first trials."""
    least = sum(tuning.search.least for tuning in tunings)
    most = sum(tuning.search.most for tuning in tunings)
    count = " to ".join(dict.fromkeys([str(least), str(most)]))
    stopping = "Ctrl-C stops it, and the same command goes on from there."
    if on_a_cluster:  # This machine's speed says nothing of its nodes', or of its queue.
        return f"Tuning takes {count} trials. {stopping}"
    import torch  # slow to import

    from aiayn.models.devices import tune_process
    from aiayn.project.estimate import estimate

    entries: TrialEntries = {}
    for tuning in tunings:
        entries |= _trial_entries(tuning.run, tuning.search.next_choices([]))
    plan = plan_with(entries)
    runs = [plan.by_name[name] for name in (*(f"{BASE}-{pair}" for pair in plan.pairs), *entries)]
    tune_process()
    torch.set_num_threads(int(threads_a_job(jobs)))
    found = estimate(replace(plan, runs=runs))
    at_once = found.at_once(jobs)
    torch.cuda.empty_cache()  # This process lives on beside the trials.
    seconds = mean(cost.seconds for cost in found.runs if cost.run in entries)
    shortest = math.ceil(least / at_once) * seconds
    # After its first round, a search for the rate has one trial at a time.
    longest = shortest + (most - least) / min(at_once, len(tunings)) * seconds
    time = " to ".join(dict.fromkeys([duration(shortest), duration(longest)]))
    return (
        f"Tuning takes {count} trials, {at_once} at a time: about {time} of training, less what "
        f"is trained already. {stopping}"
    )


def search_all(tunings: Sequence[RowTuning], executor: Executor) -> None:
    """In each round, the next trials of all rows run side by side."""
    while any(new := [tuning.search.next_choices(tuning.trials) for tuning in tunings]):
        for tuning, choices in zip(tunings, new, strict=True):
            if choices:
                say(f"{tuning.name}: trying {'; '.join(map(settings_text, choices))}")
            tuning.choices += choices
        # Earlier rounds' too, as an editor may have saved params.yaml without them.
        run_trials(entries_so_far(tunings), executor)
        plans = read_plan(), load_plan()  # as the round began, and as it is now
        for tuning in tunings:
            _require_unedited(tuning, plans)
            tuning.trials = [_read_trial(tuning.run, one, plans[0]) for one in tuning.choices]
    for tuning in tunings:
        _require_a_winner(tuning)


def trial_name(run: Run, choice: Choice) -> str:
    """It is the same in every call, so that DVC finds the trial in its run cache."""
    return f"{run.row[:40]}_trial_{json_sha256([run.row, run.pair, choice])[:8]}"


def _trial_entries(run: Run, choices: Sequence[Choice]) -> TrialEntries:
    entry = {"row": run.row, "pair": run.pair, "seed": run.seed}
    return {trial_name(run, one): entry | {TRIAL: changed_entry({}, one)} for one in choices}


def entries_so_far(tunings: Sequence[RowTuning]) -> TrialEntries:
    entries: TrialEntries = {}
    for tuning in tunings:
        entries |= _trial_entries(tuning.run, tuning.choices)
    return entries


def plan_with(entries: TrialEntries) -> Plan:
    """As it would be with these trials. No file is changed."""
    try:
        return resolve(with_trials(read_params(paths.PARAMS), entries))
    except SettingError as error:
        raise UserError(_KEY_IN_TRIAL.sub("--vary ", str(error))) from None


def _require_unedited(tuning: RowTuning, plans: Sequence[Plan]) -> None:
    """Or trials from before and after an edit would be compared."""
    if any(plan.by_name.get(tuning.run.name) != tuning.run for plan in plans):
        raise UserError(
            f"The settings, code or data of {tuning.name} were edited while it was tuned, so "
            "nothing is written. Run again."
        )


def _values_to_vary(words: Sequence[str]) -> dict[str, list[Any]]:
    values = parse_settings(words)
    for key in values:
        if key in _NOT_TUNED:
            raise UserError(f"{key} cannot be tuned. {_NOT_TUNED[key]}")
    if (count := math.prod(map(len, values.values()))) > MAX_COMBINATIONS:
        raise UserError(
            f"--vary gives {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}. "
            "Give fewer values."
        )
    return values


def _plain_values(run: Run, values: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Every combination is checked, and a factor such as x2 becomes that of the row's value."""
    choices = combinations_of(values)
    plan = plan_with(_trial_entries(run, choices))
    plain: dict[str, list[Any]] = {key: [] for key in values}
    for choice in choices:
        settings = plan.by_name[trial_name(run, choice)].settings
        for key, given in choice.items():
            value = settings.get(key, given) if isinstance(given, str) else given
            if value not in plain[key]:
                plain[key].append(value)
    for key, own in plain.items():
        if len(own) < 2:
            raise UserError(
                f"--vary {key} needs two or more different values, with commas between."
            )
    return plain


def _read_trial(run: Run, choice: Choice, plan: Plan) -> Trial:
    """Its stages have succeeded, so only one that diverged has no record."""
    record = RecordFolder(paths.RESULTS).record(trial_name(run, choice), plan)
    if not isinstance(record, Record):
        return Trial(choice)
    ppl = record.score("ppl")
    return Trial(
        choice,
        sacrebleu=record.score("sacrebleu"),
        ppl=math.inf if math.isnan(ppl) else ppl,
        peak_rate=max(point["learning_rate"] for point in record.training["curve"]),
        weights_sha256=record.training["weights_sha256"],
    )


def _require_a_winner(tuning: RowTuning) -> None:
    if tuning.best.diverged:
        raise UserError(
            f"All {len(tuning.trials)} trials of {tuning.name} diverged, so nothing is written. "
            f"Lower its {RATE}, or give it a clip_norm or more warmup_steps."
        )
    for key in tuning.search.keys:
        if key not in keys_of("decode") and changes_no_weights(key, tuning.trials):
            raise UserError(
                f"Every value of {key} gave {tuning.name} the same weights, so nothing is written. "
                "Check that the row's model, optimizer, schedule or loss reads that key."
            )
