"""What a machine does with the precision that a project has settled on."""

import pytest

from aiayn.base.errors import UserError
from aiayn.training.precision import precision_for_auto
from small import small_job


@pytest.fixture(autouse=True)
def in_a_new_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("first", "fastest", "is_gpu", "words"),
    [
        ("bf16", "bf16", True, ""),
        ("fp32", "bf16", True, "this device would take bf16"),
        ("fp16", "bf16", True, "this device would take bf16"),
        ("bf16", "fp32", False, "has to emulate"),
    ],
)
def test_a_later_machine_keeps_the_first_ones(capsys, first, fastest, is_gpu, words):
    assert precision_for_auto(first, is_gpu=True) == first
    assert "Commit it" in capsys.readouterr().err
    assert precision_for_auto(fastest, is_gpu) == first
    said = capsys.readouterr().err
    assert words in said if words else not said


@pytest.mark.parametrize(
    ("first", "fastest", "is_gpu"), [("bf16", "fp16", True), ("fp16", "bf16", False)]
)
def test_one_that_cannot_give_it_says_so(first, fastest, is_gpu):
    precision_for_auto(first, is_gpu=True)
    with pytest.raises(UserError, match=f"as {first}, which this device lacks"):
        precision_for_auto(fastest, is_gpu)


def test_a_file_that_says_something_else_is_refused(tmp_path):
    (tmp_path / "precision.json").write_text('{"auto": "int8"}')
    with pytest.raises(UserError, match=r"precision\.json must hold"):
        precision_for_auto("fp32", is_gpu=False)


@pytest.mark.parametrize("settled", ["fp32", "bf16"])
def test_a_job_takes_it_only_for_auto(small_data, tmp_path, settled):
    jobs = [small_job(small_data, tmp_path, auto=settled, precision=p) for p in ("auto", "fp32")]
    assert [job.settings.precision for job in jobs] == [settled, "fp32"]
