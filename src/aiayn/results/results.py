"""A plan with the records of its runs: all that a table, a study or a comparison starts from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property

from aiayn.base.skipping import Failure
from aiayn.corpus.prepare import CorpusRecord
from aiayn.experiment.plan import BIG, Plan, Tuning
from aiayn.experiment.studies import SCALING
from aiayn.models.settings import ModelSettings
from aiayn.results.difference import Difference, SeedNoise, difference, seed_noise
from aiayn.results.gate import Obstacles, obstacles
from aiayn.results.record import DEV_LAST, SACREBLEU, TEST, EnsembleRecord, Record, StudyRecord
from aiayn.training.settings import TrainingSettings


@dataclass(frozen=True)
class Results:
    plan: Plan
    records: list[Record]  # in the plan's order
    failures: dict[str, Failure] = field(default_factory=dict)  # of the plan's other scored runs
    ensembles: list[EnsembleRecord] = field(default_factory=list)
    studies: dict[str, StudyRecord | Failure] = field(default_factory=dict)  # with a stage, if on

    @cached_property
    def by_name(self) -> dict[str, Record]:
        return {record.name: record for record in self.records}

    @property
    def base(self) -> Record:
        """On the first pair. Every table rests on it."""
        return self.by_name[self.plan.base.name]

    @property
    def pairs(self) -> list[str]:
        """Those that have results."""
        return [pair for pair in self.plan.pairs if pair in self._rows_by_pair]

    @property
    def systems(self) -> list[Record]:
        """Table 2's runs: the first seed of each system."""
        return [record for record in self.records if self.plan.is_system(record.run)]

    def seeds_of(self, row: str, pair: str | None = None) -> list[Record]:
        """Here and below, the pair is the first unless one is given."""
        return self._rows_by_pair.get(pair or self.plan.pairs[0], {}).get(row, [])

    def rows(self, pair: str | None = None) -> dict[str, list[Record]]:
        """All but the baselines, from base to big, each with one record for each seed."""
        rows = self._rows_by_pair.get(pair or self.plan.pairs[0], {})
        names = [row for row in rows if not self.plan.is_baseline(row)]
        return {row: rows[row] for row in sorted(names, key=lambda row: row == BIG)}

    @property
    def table3(self) -> dict[str, list[Record]]:
        rows = self.rows().items()
        return {row: seeds for row, seeds in rows if 3 in self.plan.tables_of(seeds[0].run)}

    def rows_of_study(self, study: str) -> list[str]:
        """Those with a result, in the order of params.yaml."""
        rows = dict.fromkeys(run.row for run in self.plan.runs)
        scored = self.rows()
        return [row for row in rows if row in scored and self.plan.rows[row].study == study]

    def difference(
        self,
        weights: Mapping[str, float],
        metric: str = SACREBLEU,
        evaluation: str = DEV_LAST,
        pair: str | None = None,
    ) -> Difference:
        """A weighted sum of rows, such as {"heads_1": 1, "base": -1}."""
        terms = [(weight, self.seeds_of(row, pair)) for row, weight in weights.items()]
        noise = self.seed_noise(metric, evaluation, pair, among=weights)
        return difference(terms, noise, metric, evaluation)

    def seed_noise(
        self,
        metric: str = SACREBLEU,
        evaluation: str = DEV_LAST,
        pair: str | None = None,
        among: Collection[str] = (),
    ) -> SeedNoise:
        """For a difference among these rows."""
        return seed_noise(self.noise_rows(evaluation, pair, among), metric, evaluation)

    def noise_rows(
        self, evaluation: str, pair: str | None, among: Collection[str]
    ) -> list[list[Record]]:
        """Those over which the noise of a difference is pooled: the pair's Transformers.

        A baseline is another kind of model, so with one they are the pair's systems, and the rows
        that are compared. A row at another budget counts only where it is compared.
        """
        apart = set(self.rows_at_a_budget).difference(among)
        rows = [seeds for row, seeds in self.rows(pair).items() if row not in apart]
        if any(map(self.plan.is_baseline, among)):
            systems = [record.row for record in self.systems]
            rows = [self.seeds_of(row, pair) for row in dict.fromkeys([*systems, *among])]
        return [seeds for seeds in rows if all(one.has(evaluation) for one in seeds)]

    def obstacles(self, rows: Iterable[str], pair: str | None = None) -> Obstacles:
        """To a verdict among these rows. Whatever gives or implies one asks here first."""
        seeds = (self.seeds_of(row, pair) for row in dict.fromkeys(rows))
        return obstacles(seeds, self.rows_at_a_budget)

    @cached_property
    def rows_at_a_budget(self) -> list[str]:
        return [name for name, row in self.plan.rows.items() if row.study == SCALING]

    def tunings(self, rows: Iterable[str], pair: str | None = None) -> dict[str, Tuning | None]:
        return {row: self.plan.tuning(row, pair or self.plan.pairs[0]) for row in rows}

    def tuned_keys(self, rows: Iterable[str]) -> set[str]:
        """On the first pair. Rows that differ in these are each at their best, and not varied."""
        return {key for tuning in self.tunings(rows).values() if tuning for key in tuning.keys}

    def corpus(self, pair: str | None = None) -> CorpusRecord:
        return self.first_of(pair).corpus

    def first_of(self, pair: str | None = None) -> Record:
        """All of a pair's records agree on its text and its vocabulary."""
        return next(iter(self._rows_by_pair[pair or self.plan.pairs[0]].values()))[0]

    def test_sets(self, pair: str | None = None) -> str:
        """In words, so that pooling is never silent."""
        names = self.corpus(pair)["names"]
        *others, last = (name for split, name in names.items() if split.startswith(TEST))
        return f"the pooled sets {', '.join(others)} and {last}" if others else f"the {last} set"

    def main_test_set(self) -> str:
        return f"the {self.corpus()['names'][TEST]} set"

    def conditions(self, pair: str | None = None) -> str:
        """What must stand beside our figures, such as "synthetic data, scaled down"."""
        corpus = self.corpus(pair)
        if self.plan.is_own:
            return corpus["title"]
        data = "synthetic data" if corpus["synthetic"] else corpus["title"]
        paper = asdict(ModelSettings()) | asdict(TrainingSettings())
        sizes = ("N", "d_model", "d_ff", "steps", "batch_tokens")
        is_smaller = any(self.plan.base.settings[key] < paper[key] for key in sizes)
        return f"{data}, scaled down" if is_smaller else data

    @cached_property
    def _rows_by_pair(self) -> dict[str, dict[str, list[Record]]]:
        found: dict[str, dict[str, list[Record]]] = defaultdict(dict)
        for record in self.records:
            found[record.pair].setdefault(record.row, []).append(record)
        return dict(found)
