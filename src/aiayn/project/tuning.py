"""`aiayn tune` from end to end, and writing its best values into params.yaml."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.progress import say
from aiayn.base.settings import OPTIONS
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.plan import BASE, BIG, Plan, Run
from aiayn.experiment.resolve import load_plan, resolve
from aiayn.experiment.schema import option_name
from aiayn.experiment.tuned import (
    TUNED,
    TunedEntry,
    read_tuned,
    settings_digest,
    with_trials,
    without_trials,
)
from aiayn.experiment.values import SECTIONS, keys_of
from aiayn.project.editing import changed_entry
from aiayn.project.held_out import fix_held_out
from aiayn.project.tuning_search import Choice
from aiayn.project.tuning_trials import (
    RowTuning,
    cost_text,
    entries_so_far,
    plan_tunings,
    search_all,
    trial_name,
)
from aiayn.report.section import settings_text
from aiayn.runner.cluster import Cluster
from aiayn.runner.repro import open_executor
from aiayn.runner.steps import CONFIGURE
from aiayn.runner.trials import remove_trials, take_trainings, trials_have_jobs

Place = tuple[str, ...]  # the keys that lead to a mapping in params.yaml


@dataclass(frozen=True)
class Outcome:
    tunings: Sequence[RowTuning]
    written: dict[str, Any]  # by key, as in ablations.mine.lr_scale
    followers: list[str]  # the other runs whose settings have changed with those
    no_longer_tuned: list[str]  # the rows among them that were


def tune_rows(
    names: Sequence[str],
    vary: Sequence[str],
    most: int,
    jobs: int | None,
    cluster: Cluster | None,
) -> Outcome:
    """Search, write the best values, and give each row the training of its best trial."""
    plan_tunings(names, vary, most)  # A mistake must not wait for another command's end.
    with open_executor(jobs, cluster, tuning=True) as executor:
        fix_held_out(load_plan())  # Or `configure` would, and so change the rows' data.
        tunings = plan_tunings(names, vary, most)
        say(cost_text(tunings, jobs, on_a_cluster=bool(cluster)))
        from aiayn.runner.session import run_steps  # slow to import

        try:
            with executor.stopping():
                search_all(tunings, executor)
                outcome = write_best(tunings)
                say("Each row now takes the training of its best trial.")
                take_trainings({one.run.name: one.best_name for one in tunings}, executor)
        except BaseException:
            if not trials_have_jobs():
                remove_trials()
            raise
        remove_trials()
        run_steps([CONFIGURE], executor)  # Its part of dvc.lock has a copy of params.yaml.
    return outcome


def write_best(tunings: Sequence[RowTuning]) -> Outcome:
    """The trials stay in params.yaml, so that the rows can take their trainings."""
    params = with_trials(read_params(paths.PARAMS), entries_so_far(tunings))
    before = resolve(params)
    written: dict[str, Any] = {}

    def write(run: Run, choice: Choice) -> None:
        nonlocal params
        for key, value in choice.items():
            place = _place_of(key, run, params, before)
            params = _with_value(params, place, key, value)
            written[".".join([*place, key])] = value

    for tuning in tunings:
        write(tuning.run, tuning.best.choice)
    # A row was tried on the old base. What it would now take from a new one is written out.
    changed = _resolved(params, written)
    for tuning in tunings:
        best = before.by_name[tuning.best_name]
        write(tuning.run, best.changes_from(changed.by_name[tuning.run.name]))

    earlier = read_tuned(params)
    for tuning in tunings:
        name = f"{tuning.run.row}-{tuning.run.pair}"
        entry = _tuned_entry(tuning, earlier.get(name), before)
        params[TUNED] = params.get(TUNED, {}) | {name: asdict(entry)}
    after = _resolved(params, written)
    write_params(paths.PARAMS, params)

    tuned_runs = [tuning.run.name for tuning in tunings]
    tuned_rows = [f"{tuning.run.row}-{tuning.run.pair}" for tuning in tunings]
    others = [run for run in after.runs if run.name not in tuned_runs]
    return Outcome(
        tunings,
        written,
        followers=[run.name for run in others if run != before.by_name.get(run.name)],
        no_longer_tuned=[row for row in before.tuned if row not in (*after.tuned, *tuned_rows)],
    )


def _place_of(key: str, run: Run, params: dict[str, Any], plan: Plan) -> Place:
    """On a further pair, the first pair's runs must not change. Elsewhere it is the row's entry,
    or the base's section, unless `overrides` would overrule that.
    """
    target = run.pair if run.row == BASE else f"{run.row}-{run.pair}"
    override = params.get("overrides", {}).get(target, {})
    option = option_name(key)
    is_overruled = option in override.get(OPTIONS, {}) if option else key in override
    if is_overruled or run.pair != plan.pairs[0]:
        return ("overrides", target)
    if run.row == BASE:
        return tuple(section for section in SECTIONS if key in keys_of(section))  # or `options`
    return (BIG,) if run.row == BIG else (plan.rows[run.row].section, run.row)


def _with_value(entry: dict[str, Any], place: Place, key: str, value: Any) -> dict[str, Any]:
    if not place:
        return changed_entry(entry, {key: value})
    return entry | {place[0]: _with_value(entry.get(place[0], {}), place[1:], key, value)}


def _resolved(params: dict[str, Any], written: dict[str, Any]) -> Plan:
    try:
        return resolve(without_trials(params))
    except SettingError as error:
        raise UserError(
            f"The best values ({settings_text(written)}) are not written, and their trials are "
            f"kept for the next call. With them, {error}"
        ) from None


def _tuned_entry(tuning: RowTuning, earlier: TunedEntry | None, plan: Plan) -> TunedEntry:
    """An earlier call's trials count on if this one started from one of them, or repeated one."""
    runs = [plan.by_name[trial_name(tuning.run, trial.choice)] for trial in tuning.trials]
    trials = [settings_digest(run) for run in runs]
    keys = tuning.settled_keys
    start = settings_digest(tuning.run)
    if earlier and {start, *trials}.intersection(earlier.trials):
        trials = [*earlier.trials, *trials]
    if earlier and earlier.best == start:
        keys = [*(key for key in earlier.keys if key not in tuning.search.keys), *keys]
    best = settings_digest(plan.by_name[tuning.best_name])
    return TunedEntry(keys, best, list(dict.fromkeys(trials)))
