"""The digests that tie stages to the meaning of their code."""

import shutil

import pytest

from aiayn.base.digests import INERT, PACKAGE, code_digests
from aiayn.base.errors import UserError
from aiayn.experiment.code import all_digests
from project import ROOT

# What the versions of Python parse or print differently.
SAMPLE = """
class A(B, key=1):
    def f(self, x: int = 1, /, *rest, **more) -> "A":
        return f"{x:{rest[0]}.{x}f}{x!r:>{x}}" "\\N{MELTING FACE}" f"{x=}{''}"
y = b"a", 1e-9, ..., u"\\U0001fae8"
match x:
    case [1, *_] | {"a": None} if (y := x): pass
"""


@pytest.fixture
def covered(monkeypatch):
    """The files that are in some stage's digests."""
    monkeypatch.chdir(ROOT)
    return {name for digests in all_digests().values() for name in digests}


def digest(tmp_path, source):
    (script := tmp_path / "script.py").write_text(source, "utf-8")
    return code_digests(script)["stages/script.py"]


def test_every_python_gives_this_digest(tmp_path):
    assert digest(tmp_path, SAMPLE) == "7c394ea02d628d72fddd3ee72cd49741"


@pytest.mark.parametrize(
    ("other", "same"),
    [
        (
            '"""Words."""\r\ndef f(x):\r\n  """More."""\r\n  # Why.\r\n  return (x+1_0,\n"a"\n)',
            True,
        ),
        ("\N{BYTE ORDER MARK}def f(x): return x + 10, 'a'", True),
        ("def f(x): return x + 10.0, 'a'", False),
        ("def f(x): return x - 10, 'a'", False),
        ("def f(x): return x + 10, b'a'", False),
        ("def f(x=None): return x + 10, 'a'", False),
        ("@cache\ndef f(x): return x + 10, 'a'", False),
    ],
)
def test_only_meaning_counts(tmp_path, other, same):
    assert (digest(tmp_path, other) == digest(tmp_path, "def f(x): return x + 10, 'a'")) == same


def test_a_settings_default_counts_and_its_comment_does_not(tmp_path):
    first = digest(tmp_path, "h: int = setting(8, 'heads')")
    assert digest(tmp_path, "h: int = setting(8, 'attention heads', 'More.')") == first
    assert digest(tmp_path, "h: int = setting(4, 'heads')") != first


def test_a_syntax_error_is_named(tmp_path):
    with pytest.raises(UserError, match=r"script\.py, line 2 is not valid Python"):
        digest(tmp_path, "x = 1\ndef")


def test_data_files_count_but_not_their_comments_or_strays(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "aiayn")
    script, datasets = ROOT / "stages/download.py", package / "corpus/datasets"
    before = code_digests(script, package)
    for name in (".DS_Store", "._demo.yaml", ".demo.yaml.swp", "demo.yaml~"):
        (datasets / name).write_bytes(b"\0\xff")
    with (datasets / "demo.yaml").open("a") as file:
        file.write("# A comment.\n")
    assert code_digests(script, package) == before
    with (datasets / "demo.yaml").open("a") as file:
        file.write("address: elsewhere\n")
    assert code_digests(script, package) != before


def test_every_data_file_of_a_stage_is_in_a_digest(covered):
    files = (path for path in PACKAGE.rglob("[a-z]*.*") if path.suffix != ".py")
    files = (path for path in files if path.parent.name != "__pycache__")
    names = {f"src/aiayn/{path.relative_to(PACKAGE)}" for path in files}
    unused = {name.removeprefix("src/aiayn/") for name in names - covered}
    assert {name for name in unused if not name.startswith("experiment/presets/")} == {"py.typed"}


def test_training_knows_nothing_of_decoding_and_no_stage_of_tracking(covered):
    training = code_digests(ROOT / "stages/train.py")
    assert "src/aiayn/models/transformer.py" in training
    assert not [name for name in training if "/decoding/" in name or "/corpus/" in name]
    assert all((PACKAGE / name).exists() for name in INERT)
    assert not [name for name in covered if "tracking" in name]
