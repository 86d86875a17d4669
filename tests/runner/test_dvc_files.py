"""DVC's own files, while stages run side by side and after a crash."""

import errno
import json
import os

import pytest

from aiayn.runner import graph
from aiayn.runner.graph import open_pipeline


@pytest.mark.parametrize("share", [0, 0.5])
def test_files_that_were_cut_short_do_not_block_the_next_run(project, share):
    for path in (project.root / "dvc.lock", project.root / ".dvc/tmp/rwlock"):
        whole = path.read_bytes()
        path.write_bytes(whole[: whole.find(b"md5", int(share * len(whole)))] if share else b"")
    assert "Everything is up to date" in project.aiayn("repro")
    assert project.stale() == set()


def test_a_full_disk_leaves_the_lock_file_as_it_was(project, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def restore_a_stage():
        with open_pipeline(lambda: None) as pipeline:
            assert pipeline.begin("bpe@en-de") is None
            monkeypatch.setattr(os, "fsync", fsync)

    monkeypatch.chdir(project.root)
    before = (project.root / "dvc.lock").read_bytes()
    with pytest.raises(OSError, match="No space"):
        restore_a_stage()
    assert (project.root / "dvc.lock").read_bytes() == before


def test_the_lock_file_is_written_while_no_stage_ends(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(graph, "LOCK_FILE_SECONDS", 0)
    (project.root / "dvc.lock").unlink()
    with open_pipeline(lambda: None) as pipeline:
        assert pipeline.begin("bpe@en-de") is None
        pipeline.write_lock_file_if_due()
        assert "bpe@en-de" in (project.root / "dvc.lock").read_text()


def test_a_file_stays_claimed_until_the_last_stage_that_reads_it_ends(project, monkeypatch):
    def claimed():
        reads = json.loads((project.root / ".dvc/tmp/rwlock").read_text()).get("read", {})
        return str(project.root / "work/data/en-de") in reads

    monkeypatch.chdir(project.root)
    (project.root / "work/configs/code/train.json").unlink()
    (project.root / "work/configs/code/train.json").write_text("{}")
    with open_pipeline(lambda: None) as pipeline:
        assert pipeline.begin("train-base@en-de")
        assert pipeline.begin("train-big@en-de")
        pipeline.end("train-base@en-de", succeeded=False)
        assert claimed()
        pipeline.end("train-big@en-de", succeeded=False)
        assert not claimed()
