"""A user's files import their neighbours as a script's would."""

import subprocess
import sys

import pytest

from aiayn.base.errors import UserError
from aiayn.base.settings import OwnName
from aiayn.base.user_code import UserCode
from aiayn.experiment.own_code import digest_of

FILES = {
    "idea.py": "import json, helper, tools.deep as deep\nfrom plain import leaf\n"
    "def answer():\n    from late import D\n"
    "    return [helper.A, deep.B, leaf.C, D, json.dumps(5)]",
    "helper.py": "import cycle\nA = 1\nclass Block: ...\ndef crash():\n    return 1 / 0",
    "cycle.py": "import helper",
    "late.py": "D = 4",
    "tools/__init__.py": "from . import sibling",
    "tools/sibling.py": "B = 2",
    "tools/deep.py": "from .sibling import B",
    "plain/leaf.py": "C = 3",
    "unused.py": "raise SystemExit",
    "other.py": "from helper import Block, crash",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        path = tmp_path / "my ideas" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return tmp_path / "my ideas"


def answer(file="my ideas/idea.py"):
    return UserCode.read(file).function("loss", OwnName(file, "answer"))()


def test_it_gives_pythons_own_answer_and_leaves_nothing_behind(folder):
    program = [sys.executable, "-B", "-c", "import idea; print(idea.answer())"]
    expected = subprocess.run(program, cwd=folder, capture_output=True, text=True).stdout
    assert f"{answer()}\n" == expected == "[1, 2, 3, 4, '5']\n"
    assert not {"helper", "tools", "late"} & set(sys.modules)
    assert not list(folder.rglob("__pycache__"))


@pytest.mark.parametrize("name", FILES)
def test_the_digest_follows_the_code_of_what_is_imported_alone(folder, name):
    before = digest_of("my ideas/idea.py:answer")
    (folder / name).write_text(f"{FILES[name]}\n# A comment.\n")
    assert digest_of("./my ideas/idea.py:answer") == before
    (folder / name).write_text(f"{FILES[name]}\nEDITED = True\n")
    assert (digest_of("my ideas/idea.py:answer") == before) == (name in ("unused.py", "other.py"))


def test_an_edited_neighbour_is_run_beside_the_old_one(folder):
    old = UserCode.read("my ideas/idea.py")
    (folder / "late.py").write_text("D = 40\n")
    assert (answer()[3], old.module("my ideas/idea.py").answer()[3]) == (40, 4)


def test_a_runs_files_know_each_others_classes(folder):
    code = UserCode.read("my ideas/helper.py", "my ideas/other.py")
    assert code.module("my ideas/other.py").Block is code.module("my ideas/helper.py").Block


def test_an_error_names_the_neighbours_line(folder):
    crash = UserCode.read("my ideas/other.py").function(
        "loss", OwnName("my ideas/other.py", "crash")
    )
    with pytest.raises(UserError, match=r"at line 5 of my ideas/helper\.py: ZeroDivisionError"):
        crash()


def test_a_file_may_wrap_the_installed_package_of_its_name(folder):
    (folder / "json.py").write_text("import json\ndef answer():\n    return json.dumps(5)\n")
    assert answer("my ideas/json.py") == "5"


def test_a_file_knows_its_path_and_a_package_its_modules(folder):
    (folder / "plain/__init__.py").write_text("__all__ = ['leaf']\n")
    (folder / "idea.py").write_text(
        "from plain import *\ndef answer():\n    return __file__, leaf.C\n"
    )
    assert answer() == ("my ideas/idea.py", 3)


def test_code_that_no_digest_would_cover_is_refused_but_for_a_stored_model(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    source = f"import sys\nsys.path.append({str(folder / 'plain')!r})\nimport leaf\n"
    (folder / "idea.py").write_text(source)
    with pytest.raises(
        UserError, match=r"line 3: .*leaf is found only through a change to sys\.path"
    ):
        answer()
    assert UserCode({"stored.py": source.encode()}).module("stored.py").leaf.C == 3
