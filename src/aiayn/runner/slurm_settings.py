"""What `--slurm` and the site's slurm.yaml ask for. No stage depends on any of it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from aiayn.base.errors import UserError, hint
from aiayn.base.progress import read_duration
from aiayn.experiment.params import invalid_yaml

SITE_FILE = Path("slurm.yaml")
_COUNTS = ("nodes", "cpus_per_task", "signal_delay_s")
_ONLY_IN_THE_FILE = {"setup": list, "additional_parameters": dict}
# These are how a job is found again, writes its log, and gets its ranks and its warning.
_OURS = re.compile(r"job-name|output|error|open-mode|signal|(no-)?requeue|array|ntasks.*|chdir")
_SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)
_GPUS = re.compile(r"(?:[A-Za-z0-9][\w.-]*:)?(\d+)", re.ASCII)
_GPUS_IN_GRES = re.compile(r"(?:^|,)(gpu(?::(?!\d+\b)[\w.-]+)?)(?::(\d+))?(?=,|$)", re.ASCII)


@dataclass(frozen=True)
class SlurmSettings:
    """Under submitit's names. What is None is estimated, or left to the cluster."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    time: int | None = None  # minutes
    nodes: int = 1
    gpus_per_node: str | None = None  # such as 4 or a100:4
    gres: str | None = None
    cpus_per_task: int | None = None
    mem: str | None = None
    mem_per_cpu: str | None = None
    mem_per_gpu: str | None = None
    constraint: str | None = None
    exclude: str | None = None
    nodelist: str | None = None
    comment: str | None = None
    mail_type: str | None = None
    mail_user: str | None = None
    wckey: str | None = None
    signal_delay_s: int | None = None
    setup: list[str] = field(default_factory=list)  # lines for the shell
    additional_parameters: dict[str, str | bool] = field(default_factory=dict)  # of sbatch

    @property
    def gpus(self) -> int | None:
        """On each node. None if neither key says."""
        if self.gpus_per_node:
            return int(self.gpus_per_node.rpartition(":")[2])
        found = _GPUS_IN_GRES.search(self.gres or "")
        return int(found[2] or 1) if found else None

    def for_one_gpu(self) -> dict[str, str | None]:
        """The two keys that may ask for GPUs, with the same kind of card, but at most one."""
        cards = self.gpus_per_node
        return {
            "gpus_per_node": cards and re.sub(r"\d+$", str(min(self.gpus or 0, 1)), cards),
            "gres": self.gres and _GPUS_IN_GRES.sub(_with_one_gpu, self.gres),
        }


def _with_one_gpu(found: re.Match[str]) -> str:
    return f"{found.string[found.start() : found.end(1)]}:{min(int(found[2] or 1), 1)}"


def read_slurm_settings(words: Sequence[str]) -> SlurmSettings:
    """Each word is KEY=VALUE, and overrules the site's file. An empty value unsets its key."""
    values = _checked(_read_site_file(), f"{SITE_FILE}: ")
    given = {}
    for word in words:
        key, has_value, value = word.partition("=")
        if not has_value:
            raise UserError(
                f"--slurm takes KEY=VALUE, as in partition=gpu, and not {word}. Name targets and "
                "rows before --slurm."
            )
        given[key] = value
    values |= _checked(given, "--slurm ")
    return SlurmSettings(**{key: value for key, value in values.items() if value is not None})


def slurm_minutes(text: str) -> int | None:
    """Of a time in one of Slurm's six forms. None for any other text, such as `infinite`."""
    found = _SLURM_TIME.fullmatch(text)
    if not found:
        return None
    days, *parts = (int(part or 0) for part in found.groups())
    hours, minutes, seconds = parts if found[1] or found[4] else (0, *parts[:2])
    return (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)


def _read_site_file() -> dict[str, Any]:
    """Every value stays text: YAML would make numbers of account 007 and of the time 4:00:00."""
    if not SITE_FILE.exists():
        return {}
    try:
        content = yaml.load(SITE_FILE.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise invalid_yaml(SITE_FILE, error) from None
    if content and not isinstance(content, dict):
        raise UserError(f"{SITE_FILE} must have lines such as `partition: gpu`.")
    return content or {}


def _checked(values: dict[str, Any], place: str) -> dict[str, Any]:
    known = [one.name for one in fields(SlurmSettings)]
    checked = {}
    for name, value in values.items():
        key = name.replace("-", "_")
        if key not in known:
            more = f"Other options of sbatch go under additional_parameters in {SITE_FILE}."
            raise UserError(f"{place}{name} is no key. {hint(key, known)} {more}")
        try:
            checked[key] = None if value in ("", "null", "~") else _value_of(key, value)
        except ValueError as error:
            raise UserError(f"{place}{name} is {value!r}, but must be {error}.") from None
    return checked


def _value_of(key: str, value: Any) -> Any:
    """A `ValueError` says what it must be."""
    if key in _ONLY_IN_THE_FILE and not isinstance(value, _ONLY_IN_THE_FILE[key]):
        raise ValueError(f"{'a list of lines' if key == 'setup' else 'a mapping'} in {SITE_FILE}")
    if key == "setup":
        return [_one_line(line) for line in value]
    if key == "additional_parameters":
        return {_option(name): given == "true" or _one_line(given) for name, given in value.items()}
    text = _one_line(value)
    if key in _COUNTS:
        if not (text.isascii() and text.isdecimal() and int(text)):
            raise ValueError("a whole number above 0")
        return int(text)
    if key == "time":
        minutes = slurm_minutes(text) or math.ceil(read_duration(text) / 60)
        if not minutes:
            raise ValueError("minutes above 0, or a time such as 4h, 4:00:00 or 2-12")
        return minutes
    if key == "gpus_per_node" and not _GPUS.fullmatch(text):
        raise ValueError("a number, or a kind of card and a number, as in a100:4")
    return text


def _one_line(value: object) -> str:
    """Submitit quotes a value, but a line break would still end its `#SBATCH` comment."""
    if not isinstance(value, str) or re.search(r"[\x00-\x1f\ud800-\udfff]", value):
        raise ValueError("plain text on one line")
    return value


def _option(name: str) -> str:
    option = name.removeprefix("--").replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z-]+", option) or _OURS.fullmatch(option):
        raise ValueError(f"long options of sbatch that aiayn does not set itself, unlike {name}")
    if option.replace("-", "_") in (one.name for one in fields(SlurmSettings)):
        raise ValueError(f"without {name}, which is a key of its own")
    return option
