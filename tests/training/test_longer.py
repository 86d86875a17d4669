"""Stopping early, training longer, and starting from another model."""

from dataclasses import replace

import pytest
import torch

from aiayn.data.encoded import decoded_pairs
from aiayn.models.folder import (
    WEIGHTS,
    checkpoint_path,
    checkpoint_steps,
    load_description,
    read_tensors,
)
from aiayn.training.averaging import average_checkpoints
from aiayn.training.job import TrainingJob
from aiayn.training.ranks import Ranks
from aiayn.training.settings import AveragingSettings, RunSettings
from project import STORED_MODEL
from small import CPU, IDEAS, RECIPE, run_job, save_model, small_job

PATIENT = {"steps": 40, "validate_every": 2, "checkpoint_every": 2, "patience": 4}


@pytest.fixture
def best_at_10(monkeypatch):
    """Dev perplexity falls until step 10, and then rises."""
    from aiayn.training.trainer import Trainer

    update, steps = Trainer.update, []
    monkeypatch.setattr(Trainer, "update", lambda *a: steps.append(a[2]) or update(*a))
    monkeypatch.setattr("aiayn.training.loop.perplexity", lambda *_: 5.0 + abs(steps[-1] - 10))
    return steps


def weights(job):
    return {s: checkpoint_path(job.folder, s).read_bytes() for s in checkpoint_steps(job.folder)}


def test_patience_stops_and_averaging_centres_on_the_best(small_data, tmp_path, best_at_10):
    record = run_job(job := small_job(small_data, tmp_path, **PATIENT))
    assert (record["step"], checkpoint_steps(job.folder)) == (18, [6, 8, 10, 12, 14])
    plain = run_job(small_job(small_data, tmp_path, steps=10))
    assert record["weights_sha256"] == plain["weights_sha256"]
    job.export_checkpoints(kept := tmp_path / "kept", record)
    assert average_checkpoints(kept, AveragingSettings(3), tmp_path / "mean") == [8, 10, 12]
    assert average_checkpoints(kept, AveragingSettings(9), tmp_path / "mean") == [6, 8, 10, 12, 14]


@pytest.mark.parametrize("step", [8, 16, 18])
def test_an_interruption_does_not_move_where_patience_ends(small_data, tmp_path, best_at_10, step):
    def stop(curve):
        if curve[-1]["step"] == step:
            raise KeyboardInterrupt

    whole, broken = (small_job(small_data, tmp_path / name, **PATIENT) for name in "ab")
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, stop)
    assert run_job(broken)["step"] == run_job(whole)["step"]
    assert weights(broken) == weights(whole)


@pytest.mark.parametrize(
    ("first", "recipe"),
    [
        (12, {"steps": 14}),
        (7, {"steps": 24}),
        (12, {"steps": 24, "optimizer": "muon", "loss": "r_drop", "schedule": f"{IDEAS}:halving"}),
        (12, {"steps": 24, "schedule": "linear"}),  # It was still warming up.
        (12, PATIENT),
        (20, PATIENT),  # Its patience had ended already.
    ],
)
def test_more_steps_go_on_to_the_checkpoints_of_an_unbroken_run(
    small_data, tmp_path, best_at_10, first, recipe
):
    short = run_job(small_job(small_data, tmp_path / "a", **recipe | {"steps": first}))
    best_at_10.clear()
    longer = run_job(continued := small_job(small_data, tmp_path / "a", **recipe))
    assert best_at_10 == list(range(short["step"] + 1, longer["step"] + 1))
    whole = run_job(unbroken := small_job(small_data, tmp_path / "b", **recipe))
    assert (weights(continued), longer["tally"]) == (weights(unbroken), whole["tally"])
    assert longer["id"] != short["id"]


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"steps": 13}, "averaging may need a checkpoint at step 5"),
        ({"steps": 24, "patience": 9, "validate_every": 3}, "patience counts validations"),
        ({"steps": 24, "cooldown_steps": 4}, "its learning rates were not those"),
        ({"steps": 24, "schedule": "linear", "warmup_steps": 4}, "its learning rates were not"),
        ({"steps": 24, "schedule": "cosine", "warmup_steps": 4}, "its learning rates were not"),
        ({"steps": 24, "schedule": f"{IDEAS}:halfway"}, "its learning rates were not"),
        ({"steps": 24, "optimizer": f"{IDEAS}:sgd"}, f"{IDEAS}:sgd may have done otherwise"),
        ({"steps": 24, "loss": f"{IDEAS}:plain"}, f"{IDEAS}:plain may have done otherwise"),
    ],
)
def test_a_run_that_cannot_go_on_starts_afresh_and_says_so(
    small_data, tmp_path, capsys, recipe, cause
):
    run_job(small_job(small_data, tmp_path / "a", **recipe | {"steps": 12, "validate_every": 6}))
    again, whole = (run_job(small_job(small_data, tmp_path / name, **recipe)) for name in "ab")
    assert again["weights_sha256"] == whole["weights_sha256"]
    assert f"starts afresh, and not from its finished step 12: {cause}" in capsys.readouterr().err


def test_runs_of_other_lengths_leave_a_finished_state_alone(small_data, tmp_path, capsys):
    for steps in (12, 4, 30, 16):
        run_job(small_job(small_data, tmp_path, steps=steps))
    assert "taking the finished training of 12 steps, to go on to 16" in capsys.readouterr().err


def test_fine_tuning_starts_from_the_folders_weights_in_its_vocabulary(small_data, tmp_path):
    about = load_description(STORED_MODEL)
    recipe = replace(RECIPE, steps=2, lr_scale=1e-6, init_from=str(STORED_MODEL))
    config = RunSettings("en-de", about.settings, recipe)
    record = run_job(job := TrainingJob("tuned", config, small_data, tmp_path, CPU, Ranks()))
    save_model(job, record, out := tmp_path / "model")
    assert load_description(out).vocabulary == about.vocabulary
    sides = zip(*decoded_pairs(small_data, "train"), strict=True)
    source, target = (sum(map(len, about.vocabulary.encode(side))) for side in sides)
    assert load_description(out).text_stats.length_ratio == round(target / source, 3)
    assert (out / "sentencepiece.model").read_bytes() != (
        small_data / "sentencepiece.model"
    ).read_bytes()
    before, after = (read_tensors(folder / WEIGHTS) for folder in (STORED_MODEL, out))
    torch.testing.assert_close(after, before, atol=1e-5, rtol=0)
    assert record["curve"][-1]["dev_ppl"] < 10  # Tokens of the wrong vocabulary give thousands.
