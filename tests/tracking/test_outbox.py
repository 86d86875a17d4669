"""A training in a cluster's job leaves letters, from which another process logs it."""

import pytest

from aiayn.tracking.outbox import IN_A_JOB, read_letters
from aiayn.tracking.store import Store, local_database
from aiayn.tracking.training import deliver_letters, track_training
from small import small_job


def test_letters_give_one_run_with_each_point_once(small_data, tmp_path, monkeypatch):
    (folder := tmp_path / "o'clock").mkdir()  # MLflow's own first store fails in such a folder.
    monkeypatch.chdir(folder)
    monkeypatch.setenv(IN_A_JOB, "1")
    job = small_job(small_data, tmp_path)

    def train(stop_at=None):
        with job.claim() as identity, track_training(identity) as tracker:

            def observe(curve):
                tracker.note_samples(curve[-1]["step"], "text")
                tracker.observe(curve)
                if curve[-1]["step"] == stop_at:
                    raise KeyboardInterrupt

            record = job.train(identity, observe)
            tracker.finish(record)
        return record

    def deliver():
        store = Store()
        deliver_letters(store)
        [run] = store.client.search_runs([store.experiment_id])
        return store.client, run.info

    with pytest.raises(KeyboardInterrupt):
        train(stop_at=5)
    assert not local_database().exists()
    assert deliver()[1].status == "KILLED"
    with pytest.raises(KeyboardInterrupt):
        train(stop_at=9)
    record = train()
    client, run = deliver()
    logged = [(point.step, point.value) for point in client.get_metric_history(run.run_id, "loss")]
    assert logged == [(point["step"], point["loss"]) for point in record["curve"]]
    assert len(client.list_artifacts(run.run_id, "samples")) == 12
    assert (run.status, list(read_letters())) == ("FINISHED", [])
