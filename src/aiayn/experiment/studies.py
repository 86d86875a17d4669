"""What params.yaml says of the studies. Their measurements and sections are in aiayn/studies/."""

from dataclasses import dataclass, fields
from typing import Literal

from aiayn.base.errors import SettingError, require_at_least, require_at_most

ATTENTION = "attention"  # The report's picture is made and recorded as a study is.
# The studies that open a model or use a clock have a stage, which depends on these settings.
# The others need only the runs' records, and are worked out with the report.
OWN_SETTINGS = {
    "extrapolation": ("short_length", "bucket_size"),
    "table1": ("layer_width",),
    "table4": ("treebank",),
}
MEASURED = (*OWN_SETTINGS, ATTENTION)

# Two studies train models, on data of their own in work/data/.
SHORT, TREES = "short", "trees"
SHORT_RUNS = {f"short-{positions}": positions for positions in ("sinusoidal", "learned", "rotary")}
PARSER, PARSER_PAIR = "parser", "en-tree"
LONGEST_TESTED = 3  # by `extrapolation`, in trained lengths
LAYER_HEADS = 8  # of the attention that `table1` times


@dataclass(frozen=True)
class StudySettings:
    """The switches come first, in the order of the report's sections."""

    headline: bool = True
    claims: bool = True
    variants: bool = True
    grids: bool = True
    extrapolation: bool = True
    restricted: bool = True
    table1: bool = True
    cost: bool = True
    table4: bool = True
    margin: float = 0.5
    short_length: int = 30
    bucket_size: int = 200
    layer_width: int = 512
    assumed_gflops: float = 9_500.0
    treebank: Literal["demo", "sample", "wsj"] = "wsj"
    treebank_folder: str | None = None

    def __post_init__(self) -> None:
        for key in ("margin", "assumed_gflops"):
            if getattr(self, key) <= 0:
                raise SettingError(key, f"is {getattr(self, key)}, but must be above 0")
        require_at_least(1, self, "short_length", "bucket_size")
        require_at_most(300, self, "short_length")
        require_at_most(10_000, self, "bucket_size")
        require_at_most(4_096, self, "layer_width")
        if self.layer_width < LAYER_HEADS or self.layer_width % LAYER_HEADS:
            problem = f"is {self.layer_width}, but must suit {LAYER_HEADS} heads"
            raise SettingError("layer_width", problem)
        if self.treebank_folder and self.treebank != "wsj":
            problem = f"is {self.treebank}, so the folder named is not read. Set it to wsj."
            raise SettingError("treebank", problem)


STUDIES = [field.name for field in fields(StudySettings) if field.type is bool]


@dataclass(frozen=True)
class Grid:
    cross: tuple[str, str]  # the settings that vary down and across
    rows: list[list[str]]


def switched_off(study: str) -> str:
    return f"It is switched off, by studies.{study}."
