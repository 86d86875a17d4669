"""The plan: every run that params.yaml asks for, with all its settings, and its place in a table.

resolve.py makes it. `configure` saves it as work/configs/plan.json, and a report keeps a copy.
"""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from aiayn.base import paths
from aiayn.base.errors import UserError, hint
from aiayn.base.files import json_sha256, read_typed
from aiayn.base.settings import OPTIONS
from aiayn.corpus.settings import CorpusSettings
from aiayn.data.settings import SubwordSettings
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.studies import ATTENTION, OWN_SETTINGS, Grid, StudySettings
from aiayn.training.settings import BOOKKEEPING, AveragingSettings, RunSettings, TrainingSettings

BASE, BIG = "base", "big"
RUNS = "runs"  # the key in `Plan.code` for all that makes a run's record
FIRST_PAIR = "first"  # as the `pair` of an entry of `seeds`, whichever that is


@dataclass(frozen=True)
class DataSettings:
    """All that decides a pair's text and its vocabulary."""

    corpus: CorpusSettings
    subwords: SubwordSettings
    files_sha256: dict[str, str] = field(default_factory=dict)  # of the user's text, by name
    held_out_sha256: str | None = None
    vocabulary_sha256: dict[str, str] = field(default_factory=dict)  # of `train.init_from`


@dataclass(frozen=True)
class Row:
    """The base with changes."""

    section: Literal["base", "big", "baselines", "ablations", "short", "parser"]  # of params.yaml
    group: str = ""
    study: str | None = None  # It is this study's, and in neither table.


@dataclass(frozen=True)
class Run:
    """One row on one pair with one seed, and every setting that decides its scores."""

    name: str
    row: str
    pair: str
    data: DataSettings
    training: RunSettings
    average: AveragingSettings
    decode: SearchSettings
    # A user's one model is scored on what `aiayn translate` will give them, and delivered as the
    # better of its average and its last checkpoint. The paper's tables keep the paper's method.
    paper_method: bool = True

    @property
    def seed(self) -> int:
        return self.training.train.seed

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that can change the scores, in one table, to set beside another run's.

        A user's own stand there as `options.NAME`, and only for the runs whose code gets them.
        """
        sections = self.training.model, self.training.train, self.average, self.decode
        values = {key: value for section in sections for key, value in asdict(section).items()}
        options = self.training.model.options | self.training.train.options
        values |= {f"{OPTIONS}.{name}": value for name, value in options.items()}
        return {key: value for key, value in values.items() if key not in (*BOOKKEEPING, OPTIONS)}

    def changes_from(self, other: "Run") -> dict[str, Any]:
        """An option that only the other has counts as unset here."""
        ours = {key: self.settings.get(key) for key in self.settings | other.settings}
        return {key: value for key, value in ours.items() if value != other.settings.get(key)}


@dataclass(frozen=True)
class Tuning:
    """What `aiayn tune` has tried for a row."""

    keys: list[str]  # that it varied
    trials: int


@dataclass(frozen=True)
class StudyInputs:
    """All that decides the figures of a study with a stage of its own."""

    settings: dict[str, Any]
    runs: list[Run]  # those whose models it opens


@dataclass(frozen=True)
class Plan:
    label: str
    pairs: list[str]
    example: str | None
    rows: dict[str, Row]
    runs: list[Run]  # The first is the base on the first pair.
    left_out: dict[str, str]  # why each other run that dvc.yaml has stages for is not trained
    studies: StudySettings
    studies_left_out: dict[str, str]  # and why
    grids: dict[str, Grid]
    treebank_files: dict[str, list[str]]  # by split, if they are the user's
    params_sha256: str
    overrides: dict[str, list[str]] = field(default_factory=dict)  # the keys of each entry there
    code: dict[str, str] = field(default_factory=dict)  # a digest for RUNS, and for each study
    # By row and pair, as in heads_1-en-de. A row that has changed since it was tuned is not here.
    tuned: dict[str, Tuning] = field(default_factory=dict)
    # While `aiayn tune` works, the runs that are its trials, each with the values that it tries.
    # They come last among the runs, are scored on dev alone, and are no seeds of their rows.
    trials: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def base(self) -> Run:
        return self.runs[0]

    @property
    def is_own(self) -> bool:
        """No big model, and a user's text or another optimizer: nothing to set beside the paper."""
        has_big = any(run.row == BIG for run in self.runs)
        is_papers = self.base.training.train.optimizer == TrainingSettings.optimizer
        return not (self.base.paper_method and (has_big or is_papers))

    @cached_property
    def by_name(self) -> dict[str, Run]:
        return {run.name: run for run in self.runs}

    @property
    def scored_runs(self) -> list[Run]:
        """Those that translate a pair's own dev and test sets, and so leave a record."""
        return [run for run in self.runs if not (run.training.data or run.name in self.trials)]

    def data(self, pair: str) -> DataSettings:
        return self.by_name[f"{BASE}-{pair}"].data

    def tables_of(self, run: Run) -> list[int]:
        """Table 2 has the systems on every pair, and Table 3 the Transformers on the first."""
        if run.name in self.trials:
            return []
        row = self.rows[run.row]
        tables = []
        if row.section in (BASE, BIG, "baselines"):
            tables.append(2)
        if row.section in (BASE, BIG, "ablations") and not row.study and run.pair == self.pairs[0]:
            tables.append(3)
        return tables

    def is_system(self, run: Run) -> bool:
        """Whether it is the first seed of a line of Table 2."""
        return 2 in self.tables_of(run) and run.name == f"{run.row}-{run.pair}"

    def is_baseline(self, row: str) -> bool:
        return self.rows[row].section == "baselines"

    def seeds_of(self, row: str, pair: str) -> list[Run]:
        return self._seeds.get((row, pair), [])

    def tuning(self, row: str, pair: str) -> Tuning | None:
        return self.tuned.get(f"{row}-{pair}")

    def ensembles(self, pair: str) -> list[list[Run]]:
        """The seeds of each of the pair's systems that has several."""
        systems = (run for run in self.runs if run.pair == pair and self.is_system(run))
        seeds = (self.seeds_of(run.row, pair) for run in systems)
        return [runs for runs in seeds if len(runs) > 1]

    def trained_as(self, run: Run) -> Run:
        """The first run that trains the same weights. They are trained once, and shared.

        A trial never trains in a row's name, which would put it among the tables' runs in MLflow.
        """
        is_trial = run.name in self.trials
        return next(one for one in self.same_training(run) if (one.name in self.trials) == is_trial)

    def same_training(self, run: Run) -> list[Run]:
        """Every run that trains the weights of this one."""
        return self._by_training[json_sha256(run.training.to_json())]

    def study_inputs(self, study: str) -> StudyInputs:
        if study == ATTENTION:
            return StudyInputs({"example": self.example}, [self.base])
        settings = {key: getattr(self.studies, key) for key in OWN_SETTINGS[study]}
        runs = [run for run in self.runs if run.training.data and self.rows[run.row].study == study]
        control = [self.base] if study == "extrapolation" else []
        return StudyInputs(settings, [*control, *runs])

    def key_for(self, run: Run, key: str, section: str) -> str:
        """The place in params.yaml that gives this run its `key`, as `big.steps` or `train.steps`.

        `section` is the one that the key belongs to.
        """
        base = self.by_name.get(f"{BASE}-{run.pair}", self.base)
        if key in self.overrides.get(f"{run.row}-{run.pair}", ()):
            return f"overrides.{run.row}-{run.pair}.{key}"
        if run.row == BIG or run.settings.get(key) != base.settings.get(key):
            return f"{self.section_of(run)}.{key}"
        if key in self.overrides.get(run.pair, ()):
            return f"overrides.{run.pair}.{key}"
        return f"{section}.{key}"

    def section_of(self, run: Run) -> str:
        """The place in params.yaml whose keys change this run, and the fewest others."""
        section = self.rows[run.row].section
        target = run.pair if run.row == BASE else f"{run.row}-{run.pair}"
        if target in self.overrides:
            return f"overrides.{target}"
        if section in ("baselines", "ablations"):
            return f"{section}.{run.row}"
        return "train" if section == BASE else section

    def row_named(self, name: str) -> tuple[str, str]:
        """The row and the pair that a user means by `heads_1`, or by `big-en-fr`."""
        rows = dict.fromkeys(run.row for run in self.scored_runs)
        choices = {f"{row}-{pair}": (row, pair) for row in rows for pair in self.pairs}
        choices |= {row: (row, self.pairs[0]) for row in rows}
        if name in choices:
            return choices[name]
        if name in self.left_out or f"{name}-{self.pairs[0]}" in self.left_out:
            raise UserError(
                f"{name} is not trained, since {paths.PARAMS} leaves it out or its study is off."
            )
        if (run := self.by_name.get(name)) and run.row in rows:
            row = run.row if run.pair == self.pairs[0] else f"{run.row}-{run.pair}"
            raise UserError(f"{name} is one seed of a row. Name the row, which is {row}.")
        systems = (run.name for run in self.runs if self.is_system(run))
        raise UserError(f"{name} is not a row. {hint(name, [*rows, *systems])}")

    @cached_property
    def _seeds(self) -> dict[tuple[str, str], list[Run]]:
        seeds = defaultdict(list)
        for run in self.runs:
            if run.name not in self.trials:
                seeds[run.row, run.pair].append(run)
        return dict(seeds)

    @cached_property
    def _by_training(self) -> dict[str, list[Run]]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[json_sha256(run.training.to_json())].append(run)
        return dict(runs)


def read_plan() -> Plan:
    """As `configure` last wrote it. `resolve.load_plan` gives that of params.yaml as it is now."""
    return read_typed(paths.PLAN, Plan)
