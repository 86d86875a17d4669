"""The limits on params.yaml."""

import pytest

from aiayn.base.errors import UserError
from aiayn.experiment.params import read_params
from project import Project

ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 3_000))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (ALIASES, "100,000 values"),
        (
            ALIASES.replace("[x]", "{x: 1}").replace(" [*", " {<<: [*").replace("]\n", "]}\n"),
            "values",
        ),
        ("label: &a [*a]", "100,000 values"),
        ("model: &a {N: {d: *a}}", "100,000 values"),
        (f"label: {'[' * 3_000}{']' * 3_000}", "20 levels"),
        (CHAIN, "20 levels"),
        ("#\n" * 300_000, "500,000 bytes"),
    ],
    ids=["aliases", "merges", "cycle", "longer cycle", "nesting", "nesting by aliases", "size"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, text, limit):
    (path := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=limit):
        read_params(path)


def test_ordinary_aliases_are_read(tmp_path):
    (path := tmp_path / "params.yaml").write_text("a: &wide {h: &h 2}\nb: {<<: *wide, N: *h}")
    assert read_params(path) == {"a": {"h": 2}, "b": {"h": 2, "N": 2}}


@pytest.mark.parametrize("command", [["repro"], ["plan"], ["preset", "demo"], ["grid", "h=1,2"]])
def test_each_command_refuses_before_dvc_reads_it(tmp_path, command):
    (project := Project(tmp_path)).create()
    (tmp_path / "params.yaml").write_text(ALIASES)
    assert "100,000 values" in project.command(*command, status=2).stderr
