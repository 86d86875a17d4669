"""The harness of `make bench-quality`, on made-up timings: its search, its ratios and its files."""

import sys
from dataclasses import replace

import pandas as pd
import pytest

from aiayn.base.errors import UserError
from project import ROOT

sys.path.append(str(ROOT / "benchmarks"))

from time_to_quality.ladder import Ladder, Result, next_round, results
from time_to_quality.records import Record, add_record, find_record, read_records, write_rows
from time_to_quality.trials import FILE, OURS, Corpus, System, Trial, find_trial, read_trials

CORPUS = Corpus("toy", "en-de", target=30)


def ladder_of(system, steps, name="first"):
    trial = Trial(CORPUS, System(system, system, ["fp32"]), name, {"steps": steps}, is_best=True)
    return Ladder(trial, "fp32", threads=2)


def record_of(training, score):
    """A step takes 0.001 minutes."""
    minutes = training.trial.steps / 1000
    outcome = "diverged" if score is None else "scored"
    measured = {"dev_sacrebleu": score, "minutes": minutes, "cpu_minutes": 2 * minutes}
    return Record(**training.key, outcome=outcome, **measured, processor="toy", versions="1")


def run(ladders, needs, records=()):
    """A trial's mean just meets the target from the steps that it needs, though seed 1 misses."""
    records = list(records)
    while trainings := list(next_round(ladders, ladders, records)):
        for training in trainings:
            needed = needs[training.trial.system.name, training.trial.name]
            score = None
            if needed:
                score = {1: 28, 2: 32}[training.seed] - (training.trial.steps < needed)
            records.append(record_of(training, score))
    return records


def table(ladders, records):
    return {row.system: row for row in results(ladders, records, {("toy", "peer"): 6})}


def steps_of(records, system):
    return [record.steps for record in records if (record.system, record.seed) == (system, 1)]


def test_the_search_goes_down_from_a_success_and_up_from_a_miss():
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", 2000)]
    records = run(ladders, {(OURS, "first"): 800, ("peer", "first"): 2500})
    assert steps_of(records, OURS) == [1000, 870, 756]
    assert steps_of(records, "peer") == [2000, 2300, 2645]
    assert [record.system for record in records[:4]] == [OURS, "peer", "peer", OURS]
    rows = table(ladders, records)
    assert (rows[OURS].minutes, rows[OURS].ratio, rows[OURS].dev_sacrebleu) == (0.87, 1, 30)
    assert (rows["peer"].minutes, rows["peer"].ratio, rows["peer"].trials) == (2.645, 3.04, 6)


def test_the_shortest_of_several_best_trials_counts():
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", 3000), ladder_of("peer", 2000, "second")]
    needs = {(OURS, "first"): 1000, ("peer", "first"): 3000, ("peer", "second"): 2000}
    peer = table(ladders, run(ladders, needs))["peer"]
    assert (peer.trial, peer.ratio) == ("second", 2)


@pytest.mark.parametrize(
    ("steps", "needed", "last_steps", "minutes", "ratio"),
    [
        pytest.param(3000, 10**6, 4563, 4.563, 4, id="given up at four times ours"),
        pytest.param(1000, 10**6, 3059, 3.059, 3.06, id="out of rungs before that"),
        pytest.param(3000, None, 3000, None, None, id="diverged"),
    ],
)
def test_a_peer_that_misses(steps, needed, last_steps, minutes, ratio):
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", steps)]
    records = run(ladders, {(OURS, "first"): 1000, ("peer", "first"): needed})
    peer = table(ladders, records)["peer"]
    assert steps_of(records, "peer")[-1] == last_steps
    assert (peer.met_target, peer.minutes, peer.ratio) == (False, minutes, ratio)


def test_an_interrupted_run_goes_on():
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", 2000)]
    needs = {(OURS, "first"): 800, ("peer", "first"): 2500}
    whole = run(ladders, needs)
    for count in range(1, len(whole)):
        assert sorted(map(repr, run(ladders, needs, whole[:count]))) == sorted(map(repr, whole))


@pytest.mark.parametrize("needed", [1500, 2500])
def test_an_unfinished_search_never_shows_a_ratio_above_the_final_one(needed):
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", 2000)]
    whole = run(ladders, {(OURS, "first"): 800, ("peer", "first"): needed})
    final = table(ladders, whole)["peer"]
    assert final.search_finished
    so_far = [table(ladders, whole[:count]).get("peer") for count in range(len(whole))]
    assert all(row.ratio <= final.ratio for row in so_far if row and row.ratio)
    after_a_round = so_far[4]
    if needed < 2000:
        assert after_a_round is None  # A shorter training may do.
    else:
        assert (after_a_round.ratio, after_a_round.search_finished) == (2, False)


def test_a_ratio_is_to_our_time_on_the_same_processor():
    ladders = [ladder_of(OURS, 1000), ladder_of("peer", 2000), ladder_of("late", 3000)]
    needs = {(OURS, "first"): 1000, ("peer", "first"): 2000, ("late", "first"): 3000}
    slow = [
        replace(record, processor="slow", minutes=5 * record.minutes)
        for record in run(ladders[::2], needs)
    ]
    rows = results(ladders, [*run(ladders[:2], needs), *slow], {})
    assert [(row.processor, row.system, row.minutes, row.ratio) for row in rows] == [
        ("toy", OURS, 1, 1),
        ("toy", "peer", 2, 2),
        ("slow", OURS, 5, 1),
        ("slow", "late", 15, 3),
    ]


def test_the_files_keep_a_missing_score_empty(tmp_path):
    ladder = ladder_of("peer", 1000)
    first, second = ladder.trainings(0)
    records = [record_of(first, 31.5), record_of(second, None)]
    for record in records:
        add_record(tmp_path / "trials.csv", record)
    assert read_records(tmp_path / "trials.csv") == records
    assert find_record(records, second) == records[1]
    changed = replace(first.trial, settings={"steps": 1000, "dropout": 0})
    assert not find_record(records, replace(first, trial=changed))
    write_rows(tmp_path / "table.csv", Result, results([ladder], records, {}))
    written = pd.read_csv(tmp_path / "table.csv")
    assert list(written)[:4] == ["corpus", "system", "precision", "minutes"]
    assert written[["minutes", "dev_sacrebleu", "ratio"]].isna().all(axis=None)


def test_a_trial_lies_over_its_defaults_and_a_wrong_name_is_refused(tmp_path):
    path = tmp_path / "trials.yaml"
    text = """
        systems:
          peer:
            toolkit: eole
            precisions: [fp32]
            defaults: {vocab_size: 1, max_length: 1, train_pairs: 1}
        corpora:
          toy:
            pair: en-de
            target: 30
            systems:
              peer:
                best: [%s]
                settings: {max_length: 2, train_pairs: 2}
                trials: {small: {steps: 3, train_pairs: 3}}
    """
    path.write_text(text % "small")
    trial = find_trial(read_trials(path), "toy", "peer", "small")
    assert trial.settings == {"vocab_size": 1, "max_length": 2, "train_pairs": 3, "steps": 3}
    path.write_text(text % "smal")
    with pytest.raises(UserError, match=r"peer\.best has smal\. Did you mean small\?"):
        read_trials(path)


def test_each_corpus_has_a_best_trial_of_ours_for_its_ratios():
    trials = read_trials(FILE)
    ours = {trial.corpus.name for trial in trials if trial.is_best and trial.system.name == OURS}
    assert ours == {trial.corpus.name for trial in trials}
