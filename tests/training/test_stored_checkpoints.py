import pytest

from aiayn import Translator
from aiayn.training.averaging import average_checkpoints
from aiayn.training.settings import AveragingSettings
from project import ROOT


@pytest.mark.parametrize("release", ["7645001", "48420a1"])
def test_a_releases_checkpoints_are_averaged_and_translate_as_they_did(release, tmp_path):
    stored = ROOT / "tests/stored" / release
    lines = (stored / "translations.tsv").read_text("utf-8").splitlines()
    then = dict(line.split("\t") for line in lines)

    def translated(count):
        model = tmp_path / str(count)
        average_checkpoints(stored / "checkpoints", AveragingSettings(count), model)
        return Translator.load(model).translate(list(then))

    assert translated(2) == list(then.values())
    assert translated(1) != list(then.values())
