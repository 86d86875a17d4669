import errno
import hashlib
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count

import pytest
import torch

from aiayn.base.errors import UserError, clean_exit
from aiayn.base.resources import cores
from aiayn.data.batches import epoch_batches
from aiayn.data.encoded import EncodedSplit
from aiayn.models.folder import checkpoint_path, checkpoint_steps, read_tensors
from aiayn.tracking.store import Store
from aiayn.tracking.training import track_training
from aiayn.training.job import TrainingJob
from aiayn.training.optimizer import Updater
from aiayn.training.ranks import Ranks
from aiayn.training.resuming import RECORD, remove_recorded
from aiayn.training.settings import RunSettings
from project import STORED_MODEL
from small import CPU, IDEAS, RECIPE, SHAPE, VOCAB_SIZE, run_job, small_job

EVERY_STEP = {"steps": 24, "checkpoint_every": 1, "keep_checkpoints": 3}


def stop_at(step):
    def observe(curve):
        if curve[-1]["step"] == step:
            raise KeyboardInterrupt

    return observe


def outcome(record):
    curve = [{k: v for k, v in p.items() if k != "tokens_per_second"} for p in record["curve"]]
    return record["weights_sha256"], record["tally"], curve


@pytest.fixture(scope="module")
def unbroken(small_data, tmp_path_factory):
    return run_job(small_job(small_data, tmp_path_factory.mktemp("resume"), **EVERY_STEP))


@pytest.fixture
def job(small_data, tmp_path):
    return small_job(small_data, tmp_path, **EVERY_STEP)


@pytest.fixture
def spoil_gradients(monkeypatch):
    def spoil(when):
        real = Updater.step

        def spoilt(self, step):
            if when(step):
                self.parameters[0].grad[0, 0] = math.inf
            return real(self, step)

        monkeypatch.setattr(Updater, "step", spoilt)

    return spoil


@pytest.mark.parametrize("shape", [{"positions": "learned"}, {"architecture": "recurrent"}])
def test_init_scale_reaches_every_matrix_but_the_positions(small_data, tmp_path, shape):
    def first_weights(init_scale):
        still = replace(RECIPE, steps=1, lr_scale=1e-30, init_scale=init_scale)
        config = RunSettings("en-de", replace(SHAPE, **shape), still)
        job = TrainingJob("small", config, small_data, tmp_path, CPU, Ranks())
        run_job(job)
        return read_tensors(checkpoint_path(job.folder, 1))

    plain, halved = first_weights(1.0), first_weights(0.5)
    for name, weights in plain.items():
        factor = 1.0 if weights.ndim == 1 or name == "positions.table" else 0.5
        torch.testing.assert_close(halved[name], factor * weights)


def test_it_learns_and_the_seed_decides_the_weights(small_data, tmp_path, job, unbroken):
    assert unbroken["curve"][-1]["dev_ppl"] < unbroken["curve"][0]["train_ppl"] / 2
    assert outcome(run_job(job)) == outcome(unbroken)
    assert checkpoint_steps(job.folder) == [22, 23, 24]
    assert not list(job.folder.glob("optimizer-*"))
    other = run_job(small_job(small_data, tmp_path, seed=2, **EVERY_STEP))
    assert other["weights_sha256"] != unbroken["weights_sha256"]


def test_sigterm_saves_any_step_and_changes_nothing(small_data, tmp_path, monkeypatch, capsys):
    recipe = {"steps": 100, "checkpoint_every": 50, "validate_every": 50}  # a point every 4 steps
    unbroken = run_job(small_job(small_data, tmp_path / "unbroken", **recipe))
    real = Updater.step

    def step(self, number):
        if number in (5, 7, 50):
            signal.raise_signal(signal.SIGTERM)
        return real(self, number)

    monkeypatch.setattr(Updater, "step", step)
    job = small_job(small_data, tmp_path, **recipe)
    for number in (5, 7, 50):
        with pytest.raises(SystemExit, match="143"), clean_exit():
            run_job(job)
        assert f"saved at step {number}\n" in capsys.readouterr().err
    record = run_job(job)
    assert (outcome(record), record.keys()) == (outcome(unbroken), unbroken.keys())
    assert checkpoint_steps(job.folder) == [50, 100]


def test_resuming_mid_epoch_and_at_its_end_changes_nothing(small_data, job, unbroken, capsys):
    lengths = EncodedSplit(small_data, "train", VOCAB_SIZE).lengths
    epoch = len(epoch_batches(lengths, RECIPE.batch_tokens, RECIPE.seed, 0))
    for step in (3, epoch, epoch + 2):
        with pytest.raises(KeyboardInterrupt):
            run_job(job, stop_at(step))
    assert outcome(run_job(job)) == outcome(unbroken)
    assert f"resuming from the checkpoint at step {epoch}\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["step-7.safetensors", "optimizer-7.safetensors", "history-7.json"]
)
def test_a_cut_checkpoint_gives_way_to_the_one_before(job, unbroken, capsys, name):
    with pytest.raises(KeyboardInterrupt):
        run_job(job, stop_at(7))
    assert checkpoint_steps(job.folder) == [6, 7]
    os.truncate(job.folder / name, (job.folder / name).stat().st_size - 10)
    assert outcome(run_job(job)) == outcome(unbroken)
    said = capsys.readouterr().err
    assert "cannot resume from step 7" in said
    assert "resuming from the checkpoint at step 6" in said


@pytest.mark.parametrize("whole_files", [0, 1, 2])
def test_a_full_disk_during_a_save_loses_nothing(job, unbroken, monkeypatch, whole_files):
    with pytest.raises(KeyboardInterrupt):
        run_job(job, stop_at(7))
    files = count()

    def fsync(_):
        if next(files) == whole_files:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            run_job(job)
    assert checkpoint_steps(job.folder) == [6, 7]
    assert outcome(run_job(job)) == outcome(unbroken)


@pytest.mark.parametrize("optimizer", ["muon", f"{IDEAS}:Fused", f"{IDEAS}:two_groups"])
def test_any_optimizer_skips_a_bad_gradient_and_resumes_bit_for_bit(
    small_data, tmp_path, spoil_gradients, unbroken, optimizer
):
    spoil_gradients(lambda step: step == 3)
    broken = small_job(small_data, tmp_path / "broken", optimizer=optimizer, **EVERY_STEP)
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, stop_at(7))
    whole = run_job(small_job(small_data, tmp_path / "whole", optimizer=optimizer, **EVERY_STEP))
    assert outcome(run_job(broken)) == outcome(whole) != outcome(unbroken)
    assert whole["curve"][-1]["loss"] < whole["curve"][0]["loss"] - 0.1


def test_one_infinite_gradient_is_skipped_and_logged(job, spoil_gradients, capsys):
    spoil_gradients(lambda step: step == 5)
    curve = run_job(job)["curve"]
    assert [point["step"] for point in curve if point["skipped_updates"]] == [5]
    assert math.isfinite(curve[-1]["dev_ppl"])
    assert "step 5: skipped 1 update" in capsys.readouterr().err


@pytest.mark.parametrize(("spoilt", "warned"), [({5}, False), ({5, 6}, True)])
def test_under_a_loss_scale_only_repeated_skips_are_news(
    small_data, tmp_path, spoil_gradients, monkeypatch, capsys, spoilt, warned
):
    monkeypatch.setattr("aiayn.training.job.precision_on", lambda _, wanted: wanted)
    spoil_gradients(lambda step: step in spoilt)
    curve = run_job(small_job(small_data, tmp_path, precision="fp16", steps=200, batch_tokens=30))[
        "curve"
    ]
    assert sum(point["skipped_updates"] for point in curve) >= len(spoilt)
    assert ("skipped" in capsys.readouterr().err) == warned


def test_a_recurrent_model_keeps_few_kernels(small_data, tmp_path, monkeypatch):
    monkeypatch.setenv(variable := "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "")
    monkeypatch.delenv(variable)
    small_job(small_data, tmp_path)
    assert variable not in os.environ
    config = RunSettings("en-de", replace(SHAPE, architecture="recurrent"), RECIPE)
    TrainingJob("small", config, small_data, tmp_path, CPU, Ranks())
    assert int(os.environ[variable]) < 1024


def test_endless_infinite_gradients_fail_the_run(job, spoil_gradients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spoil_gradients(lambda step: step > 3)
    with (
        pytest.raises(UserError, match=r"diverged.*train\.lr_scale"),
        job.claim() as identity,
        track_training(identity) as tracker,
    ):
        job.train(identity, tracker.observe)
    last = read_tensors(checkpoint_path(job.folder, checkpoint_steps(job.folder)[-1]))
    assert all(tensor.isfinite().all() for tensor in last.values())
    with pytest.raises(UserError, match="diverged"):  # Running again must not hide it.
        run_job(job)
    store = Store()
    assert [run.info.status for run in store.client.search_runs([store.experiment_id])] == [
        "FAILED"
    ]


def test_a_second_training_with_the_same_settings_waits_its_turn(job, unbroken, capsys):
    with ThreadPoolExecutor() as pool:
        with job.claim() as first:
            second = pool.submit(run_job, job)
            while "waiting for another process" not in capsys.readouterr().err:
                assert wait([second], timeout=0.2).not_done
        assert outcome(second.result()) == outcome(unbroken)
        assert second.result()["id"] == first["id"]


def test_a_finished_training_waits_until_dvc_has_recorded_it(job, tmp_path, capsys):
    record, dvc_lock = run_job(job), tmp_path / "dvc.lock"
    remove_recorded(tmp_path, dvc_lock)
    assert run_job(job) == record
    assert "taking the finished training" in capsys.readouterr().err
    dvc_lock.write_text(hashlib.md5((job.folder / RECORD).read_bytes()).hexdigest())
    remove_recorded(tmp_path, dvc_lock)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["finished"]


def test_a_run_keeps_its_threads_once_it_has_a_checkpoint(job, request):
    with job.claim() as first:
        pass
    request.getfixturevalue("two_workers")
    with pytest.raises(KeyboardInterrupt):
        run_job(job, stop_at(2))
    torch.set_num_threads(1)
    with job.claim() as last:
        assert (last["id"], last["runtime"]["threads"]) == (first["id"], min(2, cores()))


def test_fp16_is_refused_on_a_cpu(small_data, tmp_path):
    with pytest.raises(UserError, match=r"train\.precision, as set for small, is fp16"):
        small_job(small_data, tmp_path, precision="fp16")


def test_training_and_decoding_import_without_the_heavy_libraries():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['dvc', 'mlflow', 'pydantic', 'pandas']));"
        "sys.modules.update(dict.fromkeys(['babel', 'sentencex', 'ijson', 'openpyxl']));"
        "import aiayn.training.job, aiayn.tracking.training; from aiayn import Translator;"
        f"Translator.load({str(STORED_MODEL)!r}).translate(['A dog.'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_slow_saves_go_by_the_clock_until_averaging_needs_them(job, unbroken, monkeypatch):
    monkeypatch.setattr("aiayn.training.checkpoints.SLOW_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run_job(job, stop_at(20))
    assert checkpoint_steps(job.folder) == [1]
    assert outcome(run_job(job)) == outcome(unbroken)
    assert checkpoint_steps(job.folder) == [22, 23, 24]
