"""From params.yaml to the plan. Every run gets its settings here, by one rule.

A run starts from the sections. Its pair's `overrides` change that, then its row's entry, then the
`overrides` of that row on that pair, and last its seed and, in a trial, the values that it tries.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.files import file_sha256, json_sha256, locate, without_home
from aiayn.base.progress import warn_once
from aiayn.base.settings import OPTIONS
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.settings import USER_FILES, CorpusSettings
from aiayn.data.settings import SubwordSettings
from aiayn.decoding.settings import SearchSettings
from aiayn.experiment.code import code_of_results
from aiayn.experiment.fine_tuning import folder_sha256, vocabulary_sha256, with_its_shape
from aiayn.experiment.migration import read_migrated
from aiayn.experiment.own_code import digest_of
from aiayn.experiment.params import params_sha256
from aiayn.experiment.plan import BASE, BIG, DataSettings, Plan, Run
from aiayn.experiment.schema import TREEBANK_KEYS, Entries, RunEntry, read_entries
from aiayn.experiment.studies import (
    LONGEST_TESTED,
    PARSER,
    PARSER_PAIR,
    SHORT,
    SHORT_RUNS,
    STUDIES,
    TREES,
    Grid,
    StudySettings,
    switched_off,
)
from aiayn.experiment.tuned import TRIAL, current_tunings
from aiayn.experiment.values import Values
from aiayn.models.settings import BASELINES, VARIANT_KEYS, ModelSettings
from aiayn.training.settings import WITH_CODE, AveragingSettings, RunSettings, TrainingSettings

NO_TREEBANK = (
    "It needs the Wall Street Journal part of the Penn Treebank, which is licensed by the LDC and "
    "cannot be downloaded. Set studies.treebank_folder to your copy, or studies.treebank to sample."
)


def load_plan(path: Path = paths.PARAMS) -> Plan:
    """Of the project in the working folder as it is now: its settings, its files and its code."""
    try:
        plan = resolve(read_migrated(path))
    except SettingError as error:
        raise error.in_file(path) from None
    return replace(plan, code=code_of_results())


def resolve(params: dict[str, Any]) -> Plan:
    entries = read_entries(params)
    resolver = _Resolver(entries, Values.from_sections(_without_home(params)))
    trials = {name: entry.trial for name, entry in entries.runs.items() if entry.trial is not None}
    for name, entry in entries.runs.items():
        if name not in trials:
            resolver.add_run(name, entry)
    resolver.add_short_runs()
    resolver.add_parser()
    for name in trials:
        resolver.add_run(name, entries.runs[name])
    plan = Plan(
        label=entries.label,
        pairs=entries.pairs,
        example=entries.example,
        rows={name: entry.row for name, entry in entries.rows.items()},
        runs=resolver.runs,
        left_out=resolver.left_out,
        studies=resolver.studies,
        studies_left_out=resolver.studies_left_out,
        grids=resolver.complete_grids(),
        treebank_files=resolver.treebank_files,
        params_sha256=params_sha256(params),
        overrides={target: list(changes) for target, changes in entries.overrides.items()},
        trials=_without_home(trials),
    )
    return replace(plan, tuned=current_tunings(entries.tuned, plan))


class _Resolver:
    def __init__(self, entries: Entries, sections: Values) -> None:
        self.entries = entries
        self.runs: list[Run] = []
        self.left_out: dict[str, str] = {}
        self.treebank_files: dict[str, list[str]] = {}
        self.studies = sections.build(StudySettings)
        off = [study for study in STUDIES if not getattr(self.studies, study)]
        self.studies_left_out = {study: switched_off(study) for study in off}
        self._bases = {
            pair: with_its_shape(self._overridden(sections, pair)) for pair in entries.pairs
        }
        self._data = _data_settings(self._bases)
        self._first_pair = entries.pairs[0]
        is_own_text = self._data[self._first_pair].corpus.dataset == USER_FILES
        self._paper_method = not (is_own_text and entries.rows[BIG].changes is None)
        self._seeds: set[tuple[str, str, int]] = set()

    def add_run(self, name: str, entry: RunEntry) -> None:
        if reason := self._why_left_out(name, entry):
            self.left_out[name] = reason
            return
        values = self._values(entry.row, self._bases[entry.pair])
        values = self._overridden(values, f"{entry.row}-{entry.pair}")
        if entry.seed is not None:
            values = values.changed({"seed": entry.seed}, f"seeds.{name}")
        if entry.trial is None:
            self._claim_seed(name, entry, values.get("seed"))
        else:
            values = values.changed(_without_home(entry.trial), f"seeds.{name}.{TRIAL}")
        values = with_its_shape(values)
        self.runs.append(self._run(name, entry.row, entry.pair, values, self._data[entry.pair]))

    def add_short_runs(self) -> None:
        """An output may outgrow its input by the longest reference, and positions allow for it."""
        pair = self._first_pair
        longest = LONGEST_TESTED * self.studies.short_length
        start = self._bases[pair].fixed(
            max_length=self.studies.short_length,
            extra_length=longest,
            max_positions=2 * longest + 2,
            init_from=None,
        )
        for name, positions in SHORT_RUNS.items():
            values = self._values(name, start).fixed(positions=positions)
            try:
                run = self._run(name, name, pair, values, self._data[pair], SHORT)
            except SettingError as error:
                if error.key != values.origins["positions"]:
                    raise
                self.left_out[name] = str(error)  # The base does not take this kind of positions.
                continue
            self._add_study_run(run)

    def add_parser(self) -> None:
        values = self._values(PARSER, self._bases[self._first_pair].fixed(init_from=None))
        if self.studies.table4 and self.studies.treebank == "wsj":
            self._find_treebank()
        limits = {key: values.get(key) for key in (*TREEBANK_KEYS, "accept_sha256")}
        try:
            corpus = CorpusSettings(**limits)
        except SettingError as error:
            raise SettingError(values.origins[error.key], error.problem) from None
        names = [name for files in self.treebank_files.values() for name in files]
        hashes = {name: file_sha256(locate(name)) for name in names}
        data = DataSettings(corpus, values.build(SubwordSettings), hashes)
        self._add_study_run(self._run(PARSER, PARSER, PARSER_PAIR, values, data, TREES))

    def complete_grids(self) -> dict[str, Grid]:
        trained = {run.row: run for run in reversed(self.runs) if run.pair == self._first_pair}
        grids = {}
        for name, grid in self.entries.grids.items():
            cause = _why_incomplete(grid, trained)
            if not cause:
                grids[name] = grid
            elif self.studies.grids:
                warn_once(f"grids.{name} is left out, as {cause}")
        return grids

    def _claim_seed(self, name: str, entry: RunEntry, seed: int) -> None:
        if (entry.row, entry.pair, seed) in self._seeds:
            problem = f"is {seed}, which {entry.row} has on {entry.pair}. Change or remove it."
            raise SettingError(f"seeds.{name}.seed", problem)
        self._seeds.add((entry.row, entry.pair, seed))

    def _why_left_out(self, name: str, entry: RunEntry) -> str | None:
        row = self.entries.rows.get(entry.row)
        for study in (entry.study, row.row.study if row else None):
            if study and not getattr(self.studies, study):
                return switched_off(study)
        if not row or row.row.section in (SHORT, PARSER):
            problem = f"names no row: {entry.row!r}. {hint(entry.row, self.entries.rows)}"
            warn_once(f"seeds.{name} is left out, as it {problem}")
            return f"It {problem}"
        return "It is left out, by `big: null`." if row.changes is None else None

    def _values(self, row: str, base: Values) -> Values:
        entry = self.entries.rows[row]
        changes = _without_home(entry.changes or {})
        if changes.get("architecture") in BASELINES:
            # It takes the base's size and recipe, and none of the Transformer's variants.
            base = base.fixed(**{key: getattr(ModelSettings, key) for key in VARIANT_KEYS})
        return base.changed(changes, entry.where)

    def _overridden(self, values: Values, target: str) -> Values:
        changes = _without_home(self.entries.overrides.get(target, {}))
        return values.changed(changes, f"overrides.{target}")

    def _run(
        self,
        name: str,
        row: str,
        pair: str,
        values: Values,
        data: DataSettings,
        study_data: str | None = None,
    ) -> Run:
        if study_data:
            values = with_its_shape(values)  # Only its own `init_from` counts.
        training = _training_settings(pair, values, study_data)
        base = self._bases.get(pair, self._bases[self._first_pair])
        if values.get(OPTIONS) != base.get(OPTIONS) and not training.own_names:
            problem = "would change nothing, as that row names no file of your own to read them"
            raise SettingError(values.origins[OPTIONS], problem)
        average = values.build(AveragingSettings)
        # A row that only inherits `last_checkpoints` averages those that it has.
        if row == BASE or values.origins["last_checkpoints"] != base.origins["last_checkpoints"]:
            _require_checkpoints(average, training.train, values)
        decode = values.build(SearchSettings)
        paper_method = self._paper_method or bool(study_data)
        return Run(name, row, pair, data, training, average, decode, paper_method)

    def _add_study_run(self, run: Run) -> None:
        """Its settings are checked even while its study is off."""
        study = self.entries.rows[run.row].row.study
        if study in self.studies_left_out:
            self.left_out[run.name] = self.studies_left_out[study]
        else:
            self.runs.append(run)

    def _find_treebank(self) -> None:
        if not self.studies.treebank_folder:
            warn_once(f"The study table4 is left out. {NO_TREEBANK}")
            self.studies_left_out["table4"] = NO_TREEBANK
            return
        from aiayn.data.treebank import find_wsj  # slow to import

        try:
            self.treebank_files = find_wsj(self.studies.treebank_folder)
        except SettingError as error:
            raise error.under("studies") from None


def _why_incomplete(grid: Grid, trained: dict[str, Run]) -> str | None:
    for row in (row for line in grid.rows for row in line):
        if row not in trained:
            return f"no row {row} is trained. {hint(row, reversed(trained))}"
        if unset := [key for key in grid.cross if key not in trained[row].settings]:
            return f"{row} has no {unset[0]}, or no file of your own that reads it."
    return None


def _training_settings(pair: str, values: Values, study_data: str | None) -> RunSettings:
    model = values.build(ModelSettings)
    train = values.build(TrainingSettings)
    # Only a user's code reads the options, so a new one must not retrain the other runs.
    if not model.own_class:
        model = replace(model, options={})
    if not train.own_functions:
        train = replace(train, options={})
    longest = values.get("max_length")
    if longest >= model.max_positions:
        raise SettingError(
            values.origins["max_positions"],
            f"is {model.max_positions}, but must exceed {values.origins['max_length']} ({longest})",
        )
    code = _digest(values, "architecture")
    functions = {key: digest for key in WITH_CODE if (digest := _digest(values, key))}
    hashes = folder_sha256(train.init_from) if train.init_from else None
    return RunSettings(pair, model, train, study_data, code, hashes, functions or None)


def _digest(values: Values, key: str) -> str | None:
    try:
        return digest_of(values.get(key))
    except UserError as error:
        raise SettingError(values.origins[key], f"is wrong: {error}") from None


def _require_checkpoints(
    average: AveragingSettings, train: TrainingSettings, values: Values
) -> None:
    kept = len(train.kept_steps())
    if average.last_checkpoints > kept:
        origins = values.origins
        raise SettingError(
            origins["last_checkpoints"],
            f"is {average.last_checkpoints}, but training leaves {kept} checkpoint(s). Lower it, "
            f"or change {origins['keep_checkpoints']}, {origins['checkpoint_every']} or "
            f"{origins['steps']}.",
        )


def _data_settings(bases: dict[str, Values]) -> dict[str, DataSettings]:
    corpora = {pair: _corpus_settings(pair, values) for pair, values in bases.items()}
    sha256 = cache(lambda name: file_sha256(locate(name)))  # Pairs may share a large table.
    found = {}
    for pair, corpus in corpora.items():
        values = bases[pair]
        found[pair] = DataSettings(
            corpus,
            values.build(SubwordSettings),
            {name: sha256(name) for files in corpus.named_files.values() for name in files},
            _held_out_sha256(pair, corpus),
            vocabulary_sha256(values.get("init_from")),
        )
    if any(corpus.named_files for corpus in corpora.values()):
        from aiayn.corpus.user_files import require_distinct  # slow to import

        require_distinct(corpora)
    return found


def _held_out_sha256(pair: str, corpus: CorpusSettings) -> str | None:
    if not corpus.held_out_splits:
        return None
    from aiayn.corpus.held_out import read_hashes  # slow to import

    return json_sha256(read_hashes(pair, corpus))


def _corpus_settings(pair: str, values: Values) -> CorpusSettings:
    settings = values.build(CorpusSettings)
    offered = find_dataset(settings.dataset).pairs
    if offered and pair not in offered:
        problem = f"has {pair}, but {settings.dataset} offers {', '.join(offered)}"
        raise SettingError("pairs", problem)
    for split, files in settings.named_files.items():
        from aiayn.corpus.user_files import group_files  # slow to import

        try:
            group_files(files, pair)
        except UserError as error:
            key = "test_sets" if split in settings.more_tests else f"{split}_files"
            raise SettingError(values.origins[key], f"is wrong: {error}") from None
    return settings


def _without_home(value: Any) -> Any:
    """The settings go into records, model folders and the report's page, which are passed on."""
    if isinstance(value, dict):
        return {key: _without_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_home(item) for item in value]
    return without_home(value) if isinstance(value, str) else value
