import errno
import json
import resource

import pytest
import safetensors.torch
import torch

from aiayn import Translator
from aiayn.base.errors import UserError
from aiayn.data.vocabulary import Vocabulary
from aiayn.models.folder import (
    WEIGHTS,
    Description,
    checkpoint_path,
    load_model,
    write_tensors,
)
from aiayn.training.averaging import AveragingSettings, average_checkpoints
from project import STORED_MODEL
from small import SHAPE, small_model


@pytest.fixture
def averaged(small_data, tmp_path):
    """Average the last of some checkpoints, each filled with one value."""

    def average(values_by_step, last):
        Description("en-de", SHAPE, Vocabulary.load(small_data)).save(tmp_path / "steps")
        for step, value in values_by_step.items():
            weights = {k: torch.full_like(v, value) for k, v in small_model().state_dict().items()}
            write_tensors(checkpoint_path(tmp_path / "steps", step), weights)
        average_checkpoints(tmp_path / "steps", AveragingSettings(last), tmp_path / "model")
        return tmp_path / "model"

    return average


def test_checkpoints_are_ordered_by_number(averaged):
    model, _ = load_model(averaged({step: step for step in (800, 900, 1000, 1100)}, last=3))
    assert all((parameter == 1000).all() for parameter in model.parameters())


def test_the_tied_embedding_is_averaged_once_and_stays_tied(averaged):
    model, _ = load_model(averaged({1: 1, 2: 2, 3: 6}, last=3))
    assert (model.embedding == 3).all()
    model.embedding.data[7, 0] = 5
    assert model.logits(torch.eye(SHAPE.d_model))[0, 7] == 5


def test_shared_and_transposed_weights_are_written_as_an_ordinary_file(tmp_path):
    matrix = torch.rand(2, 3)
    tensors = {"one": matrix, "same": matrix, "turned": matrix.T}
    write_tensors(tmp_path / WEIGHTS, tensors)
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / WEIGHTS), tensors)
    (tmp_path / "ordinary").touch()
    assert (tmp_path / WEIGHTS).stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_write_that_finds_no_room_names_the_file_and_leaves_the_old_one(tmp_path):
    path = tmp_path / WEIGHTS
    write_tensors(path, {"old": torch.ones(1)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match=WEIGHTS) as raised:
            write_tensors(path, {"new": torch.ones(10_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert list(safetensors.torch.load_file(path)) == ["old"]


def test_too_few_checkpoints_are_refused(averaged):
    with pytest.raises(UserError, match=r"average\.last_checkpoints is 3, but .* holds only 2"):
        averaged({1: 1, 2: 2}, last=3)


@pytest.mark.parametrize("name", ["config.json", WEIGHTS, "sentencepiece.model"])
def test_a_damaged_file_is_named(averaged, name):
    path = averaged({1: 1}, last=1) / name
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match=f"{name} is .*damaged"):
        load_model(path.parent)


def test_a_newer_format_is_refused(averaged):
    path = averaged({1: 1}, last=1) / "config.json"
    path.write_text(json.dumps({"format_version": 4}))
    with pytest.raises(UserError, match=r"format version 4.*Upgrade"):
        load_model(path.parent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"d_ff": 10**12}, "does not fit"),
        ({"N": 10**9}, "does not describe an aiayn model"),
        ({"architecture": "os:system"}, "does not describe an aiayn model"),
        ({"N": 2.0}, "does not describe an aiayn model"),
        ({"positions": "os.system"}, "does not describe an aiayn model"),
        ({"loader": "x"}, "does not describe an aiayn model"),
    ],
)
def test_a_config_that_is_not_the_models_is_refused(averaged, change, message):
    path = averaged({1: 1}, last=1) / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"model": config["model"] | change}))
    with pytest.raises(UserError, match=message):
        load_model(path.parent)


def test_a_pickle_in_place_of_the_weights_is_never_run(averaged, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    folder = averaged({1: 1}, last=1)
    torch.save(Payload(), folder / WEIGHTS)
    with pytest.raises(UserError, match="damaged"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_the_stored_model_of_each_format_gives_its_recorded_output(version):
    recorded = json.loads((STORED_MODEL.parent / f"{version}.json").read_text("utf-8"))
    sources, targets, scores = ([row[key] for row in recorded] for key in recorded[0])
    translator = Translator.load(STORED_MODEL.with_name(version))
    assert translator.translate(sources) == targets
    assert translator.log_probabilities(sources, targets) == pytest.approx(scores, abs=1e-3)


def test_an_ensemble_needs_one_vocabulary(averaged):
    with pytest.raises(UserError, match="has another vocabulary"):
        Translator.load(STORED_MODEL, averaged({1: 1}, last=1))


@pytest.mark.parametrize(
    "change",
    [
        {"decode": {"beam_size": 0}},
        {"decode": {"beam_size": 2.5}},
        {"decode": {"beams": 2}},
        {"decode": 3},
        {"training_text": {"prose": "yes"}},
        {"training_text": {"byte_scripts": 1}},
    ],
)
def test_wrong_decoding_settings_or_facts_are_refused_by_name(averaged, change):
    path = averaged({1: 1}, last=1) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=r"config\.json (has a wrong|does not describe)"):
        Translator.load(path.parent)


def test_a_folder_of_checkpoints_gives_its_latest(averaged):
    model, _ = load_model(averaged({9: 1, 10: 3}, last=2).with_name("steps"))
    assert model.embedding.unique().tolist() == [3]
