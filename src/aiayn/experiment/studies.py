"""What params.yaml says of the studies. Their measurements and sections are in aiayn/studies/."""

from dataclasses import dataclass, fields
from typing import Literal

from aiayn.base.errors import SettingError, require_at_least, require_at_most
from aiayn.base.settings import setting

ATTENTION = "attention"  # The report's picture is made and recorded as a study is.
# The studies that open a model or use a clock have a stage, which depends on these settings.
# The others need only the runs' records, and are worked out with the report.
OWN_SETTINGS = {
    "extrapolation": ("short_length", "bucket_size"),
    "table1": ("layer_width",),
    "table4": ("treebank",),
}
MEASURED = (*OWN_SETTINGS, ATTENTION)
SCALING = "scaling"  # Its rows stop at a budget, whether or not they have converged.

# Two studies train models, on data of their own in work/data/.
SHORT, TREES = "short", "trees"
SHORT_RUNS = {f"short-{positions}": positions for positions in ("sinusoidal", "learned", "rotary")}
PARSER, PARSER_PAIR = "parser", "en-tree"
LONGEST_TESTED = 3  # by `extrapolation`, in trained lengths
LAYER_HEADS = 8  # of the attention that `table1` times


@dataclass(frozen=True)
class StudySettings:
    """The switches come first, in the order of the report's sections."""

    headline: bool = setting(True, "the Transformer against the baselines")
    scaling: bool = setting(False, "the rows with `study: scaling`, by their cost")
    since_2017: bool = setting(False, "the rows with `study: since_2017`, one after another")
    claims: bool = setting(True, "verdicts on the paper's claims")
    variants: bool = setting(True, "verdicts on the rows with `study: variants`")
    grids: bool = setting(True, "two settings crossed")
    extrapolation: bool = setting(True, "to longer sentences than were trained on")
    restricted: bool = setting(True, "attention within a window")
    table1: bool = setting(True, "time and memory of four kinds of layer")
    cost: bool = setting(True, "counted and estimated FLOPs")
    table4: bool = setting(True, "parsing")
    margin: float = setting(0.5, "for claims: sacreBLEU scores this close count as equal")
    short_length: int = setting(
        30, "for extrapolation: train on pairs of at most so many tokens", "At most 300"
    )
    bucket_size: int = setting(
        200, "for extrapolation: sentences for each range of lengths", "At most 10,000"
    )
    layer_width: int = setting(512, "for table1: d_model", "A multiple of 8, up to 4,096")
    assumed_gflops: float = setting(9_500.0, "for cost: the rate of one GPU, or of one CPU thread")
    treebank: Literal["demo", "sample", "wsj"] = setting(
        "wsj", "for table4: which trees", "See [Table 4](studies.md#table-4)"
    )
    treebank_folder: str | None = setting(None, "for table4: your licensed copy of wsj")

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
