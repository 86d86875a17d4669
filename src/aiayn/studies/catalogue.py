"""The studies are listed once, as the stages of dvc.yaml that run stages/study.py."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import yaml

from aiayn.base.origin import TEMPLATE

if TYPE_CHECKING:
    from aiayn.studies.study import Study


@cache
def study_names() -> list[str]:
    """In the order of their sections in the report."""
    stages = yaml.safe_load((TEMPLATE / "dvc.yaml").read_bytes())["stages"]
    commands = {name: str(stage.get("cmd")).split()[1:3] for name, stage in stages.items()}
    return [name for name, words in commands.items() if words == ["stages/study.py", name]]


def module_of(name: str) -> str:
    return f"aiayn.studies.{name}"


def load_study(name: str) -> "Study":
    return import_module(module_of(name)).STUDY
