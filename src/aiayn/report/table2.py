"""Table 2: our systems' quality and cost, and apart from them the paper's. And every test set."""

from collections.abc import Sequence
from dataclasses import dataclass

from aiayn.experiment.plan import BASE, BIG
from aiayn.report.diagnostics import runs_without_score
from aiayn.report.differences import difference_columns, in_points
from aiayn.report.fairness import fairness_columns, fairness_findings
from aiayn.report.literature import published_tables
from aiayn.report.paper_tables import PAPER_PAIRS, paper_systems
from aiayn.report.section import (
    Block,
    Column,
    Section,
    Table,
    columns_of,
    grouped,
    kind_of_models,
    listed,
    number,
    tabulate,
)
from aiayn.results.difference import Difference, seed_noise
from aiayn.results.record import SACREBLEU, TEST, Record, Rows, Scored, draws_of, mean_score
from aiayn.results.results import Results
from aiayn.scoring.bootstrap import bootstrap_interval

# Those that every CSV file of scores has, besides sacreBLEU.
OTHER_SCORES = (
    *("chrf", "bleu_tokenized", "bleu_compound_split", "bleu_lowercased"),
    *("exact_match", "wer"),
)
SCORE_ALPHA = 0.05  # of the interval of a score
PAIRS_A_TABLE = 2


@dataclass(frozen=True)
class System:
    """A line of Table 2 on one pair: the mean of a row's seeds, or their ensemble."""

    seeds: list[Record]
    ensemble: Scored | None = None

    @property
    def row(self) -> str:
        return self.seeds[0].row

    @property
    def pair(self) -> str:
        return self.seeds[0].pair

    @property
    def name(self) -> str:
        return f"{self.row}-ensemble" if self.ensemble else self.row

    @property
    def title(self) -> str:
        if self.is_transformer:
            return f"Transformer ({self.row})"
        title = self.row[0].upper() + self.row[1:]
        return f"{title} ensemble" if self.ensemble else title

    @property
    def is_transformer(self) -> bool:
        return self.name in (BASE, BIG)

    @property
    def is_mean(self) -> bool:
        return len(self.scored) > 1

    @property
    def scored(self) -> Sequence[Scored]:
        return [self.ensemble] if self.ensemble else self.seeds

    @property
    def model_count(self) -> int:
        return len(self.seeds) if self.ensemble else 1

    @property
    def flops(self) -> int:
        total = sum(seed.training["flops"] for seed in self.seeds)
        return total if self.ensemble else round(total / len(self.seeds))

    def score(self, key: str, evaluation: str = TEST) -> float:
        return mean_score(self.scored, key, evaluation)

    def interval(self, results: Results) -> tuple[float, float]:
        """Of its test sacreBLEU. That of a mean allows for the seed noise of the pair's systems."""
        draws = draws_of(self.scored, SACREBLEU, TEST)
        if not self.is_mean:
            return bootstrap_interval(draws)
        rows = [results.seeds_of(record.row, self.pair) for record in results.systems]
        noise = seed_noise(rows, SACREBLEU, TEST)
        low, high = Difference.of([(1, draws)], noise).interval(SCORE_ALPHA)
        return max(low, 0), min(high, 100)

    def minus_base(self, results: Results) -> Difference | None:
        if self.ensemble or self.row == BASE or not results.seeds_of(BASE, self.pair):
            return None
        return results.difference({self.row: 1, BASE: -1}, SACREBLEU, TEST, self.pair)


def systems_of(results: Results) -> list[System]:
    """The ensembles come last."""
    means = [System(results.seeds_of(first.row, first.pair)) for first in results.systems]
    ensembles = [System(results.seeds_of(one.row, one.pair), one) for one in results.ensembles]
    return [*means, *ensembles]


def table2_section(results: Results) -> Section:
    systems = systems_of(results)
    lines = _lines(results, systems)
    if results.plan.is_own:
        table = _own_table(results, systems, lines)
        return Section("table2", "Scores", tables=[table], csv={"table2": lines})
    starts = range(0, len(results.pairs), PAIRS_A_TABLE)
    groups = [results.pairs[start : start + PAIRS_A_TABLE] for start in starts]
    return Section(
        "table2",
        "Table 2: translation quality and training cost",
        findings=_findings(results, systems),
        tables=[*(_our_table(results, systems, pairs) for pairs in groups), _papers_table()],
        csv={"table2": lines},
    )


def _lines(results: Results, systems: list[System]) -> Rows:
    differences = difference_columns([system.minus_base(results) for system in systems])
    lines = []
    for system, difference in zip(systems, differences, strict=True):
        first = system.seeds[0]
        low, high = system.interval(results)
        fairness = fairness_columns(results, [system.row], [BASE], system.pair)
        if difference["gap"] is None:
            fairness.update(withheld=None, against_tuning_trials=None)
        lines.append(
            {
                "system": system.name,
                "pair": system.pair,
                "seeds": len(system.seeds),
                "sacrebleu": system.score("sacrebleu"),
                "sacrebleu_low": low,
                "sacrebleu_high": high,
                **difference,
                **fairness,
                **{key: system.score(key) for key in OTHER_SCORES},
                "params": system.model_count * first.training["params"],
                "flops": system.flops,
                "checkpoints_averaged": len(first.averaged_steps),
                "signature": first.evaluations[TEST].scores["signature"],
                "label": results.plan.label,
                "conditions": results.conditions(system.pair),
            }
        )
    return lines


def _findings(results: Results, systems: list[System]) -> list[str]:
    gains = {}
    for big in (system for system in systems if system.name == BIG):
        if gain := big.minus_base(results):
            gains[big.pair] = f"{in_points(gain.value, *gain.interval(), places=1)} on {big.pair}"
    findings = []
    if gains:
        findings.append(
            f"On the {results.corpus()['names'][TEST]} set, the big model's sacreBLEU minus the "
            f"base's is {listed(gains.values())}."
        )
        findings += fairness_findings(results, dict.fromkeys(gains, (BASE, BIG)))
    means = [f"{one.name}-{one.pair} ({len(one.seeds)} seeds)" for one in systems if one.is_mean]
    if means:
        findings.append(f"Scores are of one run, except the means of {listed(means)}.")
    else:
        findings.append("Each score is of one run.")
    if len(results.base.tests) > 1:
        findings.append(
            f"The studies take {results.test_sets()}, so their differences are not this table's."
        )
    return [*findings, *runs_without_score(results, table=2)]


def _our_table(results: Results, systems: list[System], pairs: list[str]) -> Table:
    by_name: dict[str, dict[str, System]] = {}
    for system in systems:
        if system.pair in pairs:
            by_name.setdefault(system.name, {})[system.pair] = system
    # In the paper's order.
    blocks: dict[str, Block] = {"others": [], "ensembles": [], "transformers": []}
    for by_pair in by_name.values():
        first = next(iter(by_pair.values()))
        of_each_pair = [_figures(results, by_pair.get(pair)) for pair in pairs]
        scores, papers_scores, flops = zip(*of_each_pair, strict=True)
        row = [first.title, *scores, *papers_scores, *flops]
        if first.ensemble:
            blocks["ensembles"].append(row)
        else:
            blocks["transformers" if first.is_transformer else "others"].append(row)
    test = results.corpus(pairs[0])["names"][TEST]
    conditions = " / ".join(dict.fromkeys(map(results.conditions, pairs)))
    caption = (
        f"Our models on the {test} set ({conditions}), with 95% intervals. BLEU is tokenised as in "
        "the paper, and training FLOPs are counted."
    )
    columns = _columns(["sacreBLEU", "BLEU", "FLOPs"], pairs)
    return Table(caption, columns, [block for block in blocks.values() if block])


def _figures(results: Results, system: System | None) -> list[str]:
    if system is None:
        return ["", "", ""]
    low, high = system.interval(results)
    return [
        f"{system.score('sacrebleu'):.1f} ({low:.1f}–{high:.1f})",
        number(system.score("paper_bleu"), ".1f"),
        number(system.flops, ".1e"),
    ]


def _papers_table() -> Table:
    blocks: dict[str, Block] = {}
    for name, system in paper_systems().items():
        bleu = [system.bleu.get(pair, "") for pair in PAPER_PAIRS]
        flops = [number(system.flops.get(pair), ".1e") for pair in PAPER_PAIRS]
        blocks.setdefault(system.kind, []).append([name, *bleu, *flops])
    caption = (
        "The paper's own figures: WMT14 newstest2014, at full size. It estimates FLOPs from "
        "training time, and gives each Transformer one figure for both pairs."
    )
    return Table(caption, _columns(["BLEU", "FLOPs"], PAPER_PAIRS), list(blocks.values()))


def _columns(measures: Sequence[str], pairs: Sequence[str]) -> list[Column]:
    figures = [Column(pair, over=measure) for measure in measures for pair in pairs]
    return [Column("Model", numeric=False), *figures]


def _own_table(results: Results, systems: list[System], lines: Rows) -> Table:
    """For a user's own model, which has nothing to set beside the paper."""
    cells = {
        "Model": "{system}-{pair}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "95% interval": "{sacrebleu_low:.1f}–{sacrebleu_high:.1f}",
        "chrF": "{chrf:.1f}",
        "Exact match": "{exact_match:.1f}%",
        "WER": "{wer:.1f}",
        "Seeds": "{seeds:d}",
    }
    models = kind_of_models(seed for system in systems for seed in system.seeds)
    caption = f"{models.capitalize()} on the {results.corpus()['names'][TEST]} set."
    return tabulate(caption, lines, cells)


def sets_section(results: Results) -> Section:
    """Each of Table 2's systems on each test set."""
    lines = []
    shown = []
    for system in systems_of(results):
        corpus = results.corpus(system.pair)
        for test in system.seeds[0].tests:
            line = {
                "system": system.name,
                "pair": system.pair,
                "set": corpus["names"][test],
                "sentences": corpus["pairs"][test],
                **{key: system.score(key, test) for key in ("sacrebleu", *OTHER_SCORES)},
                "conditions": results.conditions(system.pair),
            }
            lines.append(line)
            paper_bleu = system.score("paper_bleu", test)
            shown.append({**line, "paper_bleu": paper_bleu, "block": (system.pair, test)})
    return Section(
        "test-sets",
        "Test sets",
        tables=[_sets_table(shown, results.conditions()), *published_tables(results)],
        csv={"test-sets": lines},
        is_on_page=not results.plan.is_own or len(results.base.tests) > 1,
    )


def _sets_table(lines: Rows, conditions: str) -> Table:
    cells = {
        "Pair": "{pair}",
        "Set": "{set}",
        "System": "{system}",
        "sacreBLEU": "{sacrebleu:.1f}",
        "chrF": "{chrf:.1f}",
        "Tokenised BLEU": "{paper_bleu:.1f}",
        "Lowercased BLEU": "{bleu_lowercased:.1f}",
    }
    caption = (
        f"Each system on each test set ({conditions}). Papers on Multi30k give the lowercased BLEU."
    )
    blocks = [tabulate(caption, block, cells).rows for block in grouped(lines, "block").values()]
    return Table(caption, columns_of(cells), blocks)
