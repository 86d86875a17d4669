"""Which studies run, their own settings, and the names of what they train."""

from dataclasses import dataclass

from aiayn.base.errors import SettingError, require_at_least, require_at_most
from aiayn.parsing.treebank import Name

STUDIES = ("claims", "grids", "extrapolation", "restricted", "table1", "cost", "table4")
SHORT, TREES = "short", "trees"  # folders of data
SHORT_RUNS, PARSER = {"sinusoidal": "short-sinusoidal", "learned": "short-learned"}, "parser"
STUDY_RUNS = (*SHORT_RUNS.values(), PARSER)
LONGEST = 3  # Extrapolation is measured up to so many times `short_length`.


@dataclass(frozen=True)
class StudySettings:
    claims: bool = True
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
    treebank: Name = "wsj"
    treebank_folder: str | None = None

    def __post_init__(self) -> None:
        require_at_least(1, self, "short_length", "bucket_size")
        require_at_most(300, self, "short_length")
        require_at_most(10_000, self, "bucket_size")
        require_at_most(4_096, self, "layer_width")
        if self.layer_width < 8 or self.layer_width % 8:
            raise SettingError("layer_width", f"is {self.layer_width}, but must suit 8 heads")
        for key in ("margin", "assumed_gflops"):
            if getattr(self, key) <= 0:
                raise SettingError(key, f"is {getattr(self, key)}, but must be above 0")
        if self.treebank_folder and self.treebank != "wsj":
            problem = f"is {self.treebank}, so the folder named is not read. Set it to wsj."
            raise SettingError("treebank", problem)
