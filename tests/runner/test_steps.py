"""Which stages are ours, and which a target stands for."""

import pytest

from aiayn.base.errors import UserError
from aiayn.experiment.resolve import resolve
from aiayn.runner.steps import stages_for, step_of
from project import tiny_params

COMMANDS = {
    "bpe@en-de": "python stages/bpe.py en-de",
    "bpe@en-fr": "python stages/bpe.py en-fr",
    "train-base@en-de": "python stages/train.py base-en-de",
    "evaluate@base-en-de": "python stages/evaluate.py base-en-de",
    "evaluate-ablation@heads_1": "python stages/evaluate.py heads_1",
    "evaluate-seed@again": "python stages/evaluate.py again",
    "evaluate-seed@heads_1_again": "python stages/evaluate.py heads_1_again",
    "evaluate-seed@french": "python stages/evaluate.py french",
    "train-study@parser": "python stages/train.py parser",
    "ablation-table": "python stages/report.py",
    "evaluate-comet@heads_1": "python stages/comet.py heads_1",
    "cost": "make cost",
}
STEPS = {stage: step_of(command) for stage, command in COMMANDS.items()}


@pytest.fixture(scope="module")
def plan():
    params = tiny_params()
    params["pairs"] = ["en-de", "en-fr"]
    params["seeds"] = {
        "again": {"row": "base", "pair": "first", "seed": 2},
        "heads_1_again": {"row": "heads_1", "pair": "first", "seed": 2},
        "french": {"row": "heads_1", "pair": "en-fr", "seed": 1},
    }
    return resolve(params)


@pytest.mark.parametrize(
    ("target", "stages"),
    [
        ("bpe", ["bpe@en-de", "bpe@en-fr"]),
        ("bpe@en-fr", ["bpe@en-fr"]),
        ("base-en-de", ["train-base@en-de", "evaluate@base-en-de"]),
        ("base", ["train-base@en-de", "evaluate@base-en-de", "evaluate-seed@again"]),
        ("again", ["evaluate-seed@again"]),
        ("heads_1", ["evaluate-ablation@heads_1", "evaluate-seed@heads_1_again"]),
        ("heads_1-en-fr", ["evaluate-seed@french"]),
        ("parser", ["train-study@parser"]),
        ("claims", ["ablation-table"]),
        ("cost", ["cost"]),  # The user's stage has the name of a study.
    ],
)
def test_targets(plan, target, stages):
    assert stages_for(target, STEPS, plan) == stages


@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ("head_1", "Did you mean heads_1?"),
        ("train-ablation@heads_1", "Did you mean evaluate-ablation@heads_1?"),
        ("train-bsae@en-dee", "Did you mean train-base@en-de?"),
        ("bpe@swedish", "The choices here are bpe@en-de, bpe@en-fr."),
    ],
)
def test_an_unknown_target_gets_a_hint(plan, target, hint):
    with pytest.raises(UserError) as raised:
        stages_for(target, STEPS, plan)
    assert str(raised.value) == f"{target} is neither a run nor a stage. {hint}"


@pytest.mark.parametrize(
    "command",
    [
        "python stages/train.py heads_1 > log.txt",
        "python stages/train.py heads_1\necho done",
        ["python stages/train.py heads_1"],
        None,
    ],
)
def test_any_other_command_is_left_to_the_shell(command):
    assert step_of(command) is None
