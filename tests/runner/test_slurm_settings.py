"""The keys after --slurm and in slurm.yaml, and what a job then asks for."""

import math
from pathlib import Path

import pytest

from aiayn.base.errors import UserError
from aiayn.runner.job import Ticket
from aiayn.runner.slurm import Need, Partition, Slurm
from aiayn.runner.slurm_settings import SlurmSettings, read_slurm_settings

SITE = "partition: gpu  # ours\naccount: 007\ntime: 4:00:00\nsetup: [module load cuda]\n"
CPUS, CARDS = Partition(math.inf, 64_000, False), Partition(60, 5_000, True)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("shutil.which", lambda program: program)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_line_overrules_the_sites_file(encoding):
    Path("slurm.yaml").write_text(SITE, encoding, newline="\r\n")
    expected = SlurmSettings(account="007", time=240, cpus_per_task=2, setup=["module load cuda"])
    assert read_slurm_settings(["cpus-per-task=2", "partition="]) == expected


@pytest.mark.parametrize(
    ("text", "minutes"),
    {
        "90": 90,
        "1:30": 2,
        "2:00:00": 120,
        "1-2": 1560,
        "1-0:30": 1470,
        "1-0:0:1": 1441,
        "4h": 240,
    }.items(),
)
def test_a_time_is_read_as_sbatch_reads_it(text, minutes):
    assert read_slurm_settings([f"time={text}"]).time == minutes


@pytest.mark.parametrize(
    ("words", "site", "message"),
    [
        (["partiton=a"], "", "Did you mean partition?"),
        (["heads_1"], "", "before --slurm"),
        (["nodes=0"], "", "whole number above 0"),
        (["time=soon"], "", "such as 4h"),
        (["gpus_per_node=all"], "", "a100:4"),
        (["comment=a\ntouch x"], "", "on one line"),
        (["setup=ls"], "", "list of lines in slurm.yaml"),
        ([], "partition: [a, b]", "slurm.yaml: partition"),
        ([], "partition=gpu", "such as `partition: gpu`"),
        ([], "a: b: c", "line 1"),
        ([], 'additional_parameters: {"a\\ntouch x": 1}', "long options of sbatch"),
        ([], "additional_parameters: {job-name: mine}", "unlike job-name"),
        ([], "additional_parameters: {time: 5}", "a key of its own"),
    ],
)
def test_a_mistake_is_named(words, site, message):
    Path("slurm.yaml").write_text(site)
    with pytest.raises(UserError) as refused:
        read_slurm_settings(words)
    assert message in str(refused.value)


def asked(words, partition, trains):
    slurm = Slurm(read_slurm_settings(words.split()))
    slurm._partition = partition
    ticket = Ticket("name", "stage", ".", "train", [], {}, [], "", [], slurm.tasks(trains), 1)
    found = slurm.parameters(ticket, Need(2**31, 7_200), Path("log"))
    keys = ("nodes", "ntasks_per_node", "gpus_per_node", "gres", "cpus_per_task", "mem", "time")
    return " ".join(str(found[key] or "-") for key in keys)


@pytest.mark.parametrize(
    ("words", "partition", "training", "evaluation"),
    [
        ("", CPUS, "1 1 - - 1 2048M 120", "1 1 - - 1 2048M 120"),
        ("", CARDS, "1 1 1 - 4 2048M 60", "1 1 1 - 4 2048M 60"),
        ("gpus_per_node=0 time=9", CARDS, "1 1 - - 1 2048M 9", "1 1 - - 1 2048M 9"),
        ("nodes=2 mem_per_cpu=1G", CPUS, "2 1 - - 1 - 120", "1 1 - - 1 - 120"),
        (
            "nodes=2 gpus_per_node=a100:4",
            CARDS,
            "2 4 a100:4 - 4 5000M 60",
            "1 1 a100:1 - 4 2048M 60",
        ),
        (
            "gres=tmp:9,gpu:2080ti:2",
            CPUS,
            "1 2 - tmp:9,gpu:2080ti:2 4 4096M 120",
            "1 1 - tmp:9,gpu:2080ti:1 4 2048M 120",
        ),
        ("gres=gpu:2 cpus_per_task=8", CPUS, "1 2 - gpu:2 8 4096M 120", "1 1 - gpu:1 8 2048M 120"),
    ],
)
def test_only_a_training_spans_nodes_and_cards(words, partition, training, evaluation):
    assert asked(words, partition, trains=True) == training
    assert asked(words, partition, trains=False) == evaluation


def test_a_folder_that_slurm_would_misread_is_refused(monkeypatch):
    Path("100%j").mkdir()
    monkeypatch.chdir("100%j")
    with pytest.raises(UserError, match="Rename that folder"):
        Slurm(SlurmSettings())
