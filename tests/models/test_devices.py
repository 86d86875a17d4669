"""The choices that depend on the GPU, with torch's answers about the card given by the test."""

import pytest
import torch

from aiayn.base.errors import UserError
from aiayn.models import devices
from aiayn.training import memory
from aiayn.training.memory import training_bytes
from aiayn.training.settings import TrainingSettings
from small import BASE, CPU, run_job, small_job

GPU = torch.device("cuda", 0)
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, driver=True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a card")
        answer = lambda device: capabilities[getattr(device, "index", device)]  # noqa: E731
        monkeypatch.setattr(torch.cuda, "get_device_capability", answer)
        monkeypatch.setattr(devices, "usable_gpus", devices.usable_gpus.__wrapped__)  # Uncached.

    return install


def test_a_card_without_kernels_is_left_out(cards, capsys):
    cards((6, 0), (7, 0), (7, 5), (8, 9), (13, 0))
    assert devices.usable_gpus() == (2, 3, 4)
    assert capsys.readouterr().err.count("cu126") == 2
    assert devices.default_device() == torch.device("cuda", 2)


def test_an_old_driver_is_named(cards, capsys):
    cards((9, 0), driver=False)
    assert devices.default_device() == CPU
    assert "driver" in capsys.readouterr().err


def test_more_ranks_than_gpus_are_refused(cards, monkeypatch):
    cards((9, 0), (9, 0))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    with pytest.raises(UserError, match="--nproc-per-node 2"):
        devices.default_device()


@pytest.mark.parametrize(("card", "best"), [((6, 1), "fp32"), ((7, 5), "fp16"), ((8, 0), "bf16")])
def test_auto_is_the_cards_fastest_precision(cards, card, best):
    cards(card)
    assert devices.precision_on(GPU, "auto") == best


@pytest.mark.parametrize(("native", "best"), [(True, "bf16"), (False, "fp32")])
def test_auto_emulates_nothing_and_is_recorded(small_data, tmp_path, monkeypatch, native, best):
    monkeypatch.setattr(devices, "has_bf16", lambda: native)
    record = run_job(small_job(small_data, tmp_path, precision="auto", steps=2))
    assert (record["runtime"]["precision"], record["settings"]["train"]["precision"]) == (
        best,
        "auto",
    )


@pytest.mark.parametrize("gigabytes", [6, 16, 80])
def test_a_batch_takes_the_fewest_parts_that_fit_the_card(monkeypatch, gigabytes):
    monkeypatch.setattr(devices, "gpu_memory", lambda _: gigabytes * 10**9)
    recipe = TrainingSettings(precision="bf16", micro_batch_tokens=None)
    parts = round(25_000 / memory.fit_micro_batch(BASE, recipe, GPU).micro_batch_tokens)

    def fits(parts):
        need = training_bytes(BASE, recipe, 0, True, 25_000 // parts)
        return need <= memory.CARD_SHARE * gigabytes * 10**9

    assert fits(parts)
    assert parts == 1 or not fits(parts - 1)
    assert memory.fit_micro_batch(BASE, TrainingSettings(), GPU).micro_batch_tokens == 5_000
