"""From params.yaml to the corpora and the runs of Tables 2 and 3."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.files import file_sha256, json_sha256, locate
from aiayn.base.skipping import note_of
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.held_out import read_hashes
from aiayn.corpus.settings import SPLITS, CorpusSettings, languages_of
from aiayn.corpus.user_files import group_files, require_distinct
from aiayn.data.settings import SubwordSettings
from aiayn.data.vocabulary import FILE_NAME
from aiayn.experiment.fine_tuning import hashes_of, with_its_shape
from aiayn.experiment.plan import SYSTEMS, PlannedRun
from aiayn.experiment.rows import Entry, check_names, read_entries
from aiayn.experiment.runs import Files, mark_twins, run_files
from aiayn.experiment.values import SECTIONS, Values, keys_of, mapping
from aiayn.models.settings import BASELINES, VARIANT_KEYS, ModelSettings

TOP_KEYS = (
    "label",
    "pairs",
    "example",
    *SECTIONS,
    "big",
    "baselines",
    "overrides",
    "seeds",
    "ablations",
)
_PAIR_KEYS = keys_of("data", "bpe", "model", "train", "average")
_BIG_KEYS = keys_of("model", "train", "average")
_MAX_LABEL_BYTES = 100


@dataclass(frozen=True)
class Runs:
    label: str
    pairs: list[str]
    example: str | None
    base: Values  # of the first pair
    baselines: list[str]
    planned: list[PlannedRun] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    files: Files = field(default_factory=dict)

    def add(self, name: str, pair: str, entry: Entry, system: str | None = None) -> None:
        files = run_files(name, pair, entry.values, strict=bool(system))
        if entry.skipped:
            self.files.update(dict.fromkeys(files, note_of(entry.skipped)))
            self.skipped.append(name)
            return
        self.files.update(files)
        self.planned.append(
            PlannedRun(
                name=name,
                row=entry.row,
                pair=pair,
                seed=entry.values.get("seed"),
                system=system,
                group=entry.group,
                study=entry.study,
                same_as=None,
            )
        )


def resolve_runs(params: dict[str, Any], switches: dict[str, bool], taken: Sequence[str]) -> Runs:
    """`switches` says which studies are on, and `taken` has the names of their own runs."""
    label, pairs = _label(params.get("label")), _pairs(params.get("pairs"))
    shared = Values.from_sections(params)
    baselines = mapping(params.get("baselines", {}), "baselines")
    check_names(baselines, "baselines", [*SYSTEMS, *taken])
    changes = {"big": ("big", params.get("big", {}))}
    changes |= {name: (f"baselines.{name}", own) for name, own in baselines.items()}
    targets = [*pairs, *(f"{system}-{pair}" for pair in pairs for system in changes)]
    overrides = mapping(params.get("overrides", {}), "overrides", targets)
    bases = {p: shared.changed(overrides.get(p, {}), f"overrides.{p}", _PAIR_KEYS) for p in pairs}
    bases = {pair: with_its_shape(values) for pair, values in bases.items()}
    runs = Runs(label, pairs, _example(params.get("example")), bases[pairs[0]], list(baselines))
    runs.files.update(_corpus_files(bases))
    systems: dict[str, dict[str, Entry]] = {}
    for pair, base in bases.items():
        systems[pair] = {"base": Entry("base", base)}
        for system, (where, own) in changes.items():
            if system == "big" and own is None:
                systems[pair][system] = Entry(
                    system, base, skipped="It is left out, by `big: null`."
                )
                continue
            name, values = f"{system}-{pair}", _system(base, own, where)
            values = values.changed(overrides.get(name, {}), f"overrides.{name}", _BIG_KEYS)
            systems[pair][system] = Entry(system, values)
        for system, entry in systems[pair].items():
            runs.add(f"{system}-{pair}", pair, entry, system)
    names = [*taken, *baselines, *(run["name"] for run in runs.planned)]
    entries = read_entries(params.get("ablations"), systems[pairs[0]], names, switches)
    for name, entry in entries.items():
        runs.add(name, pairs[0], entry)
    _add_seeds(runs, params.get("seeds", {}), systems, [*names, *entries, *SYSTEMS])
    mark_twins(runs.planned, runs.files)
    return runs


def _system(base: Values, changes: object, where: str) -> Values:
    """A baseline takes the base's size and recipe, and none of the Transformer's variants."""
    if mapping(changes, where).get("architecture") in BASELINES:
        base = base.fixed(**{key: getattr(ModelSettings, key) for key in VARIANT_KEYS})
    return base.changed(changes, where, _BIG_KEYS)


def _add_seeds(
    runs: Runs, section: object, systems: dict[str, dict[str, Entry]], taken: Sequence[str]
) -> None:
    """Further seeds of Table 2's systems. Unlike rows, these can be on any pair."""
    check_names(mapping(section, "seeds"), "seeds", taken)
    for name, given in mapping(section, "seeds").items():
        where = f"seeds.{name}"
        mapping(given, where, ["system", "pair", "seed"])
        for key, choices in {"system": [*SYSTEMS, *runs.baselines], "pair": runs.pairs}.items():
            if (value := given.get(key)) not in choices:
                raise SettingError(f"{where}.{key}", f"is {value!r}. {hint(value, choices)}")
        pair, entry = given["pair"], systems[given["pair"]][given["system"]]
        values = entry.values.changed({"seed": given.get("seed")}, where, ["seed"])
        run = entry.row, pair, values.get("seed")
        if run in [(one["row"], one["pair"], one["seed"]) for one in runs.planned]:
            problem = f"is {run[2]}, which {entry.row}-{pair} has. Give a new one."
            raise SettingError(f"{where}.seed", problem)
        runs.add(name, pair, replace(entry, values=values))


def _corpus_files(bases: dict[str, Values]) -> Files:
    files: Files = {}
    sha256 = cache(lambda name: file_sha256(locate(name)))  # Pairs may share a large table.
    corpora = {pair: _corpus_settings(pair, values) for pair, values in bases.items()}
    for pair, corpus in corpora.items():
        hashes = {name: sha256(name) for split in corpus.splits for name in corpus.files(split)}
        download: dict[str, Any] = {"settings": asdict(corpus), "files_sha256": hashes}
        if corpus.held_out_splits:
            download["held_out_sha256"] = json_sha256(read_hashes(pair, corpus))
        files[paths.config("download", pair)] = download
        files[paths.config("bpe", pair)] = subwords = asdict(bases[pair].build(SubwordSettings))
        if bases[pair].get("init_from"):  # Its vocabulary is taken, and none is learnt.
            subwords["files_sha256"] = hashes_of(bases[pair], FILE_NAME)
    require_distinct(corpora)
    return files


def _corpus_settings(pair: str, values: Values) -> CorpusSettings:
    settings = values.build(CorpusSettings)
    if (offered := find_dataset(settings.dataset).pairs) and pair not in offered:
        raise SettingError(
            "pairs", f"has {pair}, but {settings.dataset} offers {', '.join(offered)}"
        )
    for split in settings.splits:
        try:
            group_files(settings.files(split), pair)
        except UserError as error:
            raise SettingError(
                values.origins[f"{split}_files" if split in SPLITS else "test_sets"],
                f"is wrong: {error}",
            ) from None
    return settings


def _label(label: object) -> str:
    if label is None:
        raise SettingError("label", "is missing. It names the report's folder: `label: demo`.")
    if not isinstance(label, str):
        raise SettingError("label", f"is {label!r}, but must be text. Put it in quotes.")
    fits = 0 < len(label.encode()) <= _MAX_LABEL_BYTES and label == label.strip(" .")
    if not (fits and label.isprintable()) or re.search(r"[/\\]|\$\{", label):
        raise SettingError(
            "label",
            f"names the report's folder, so it needs 1 to {_MAX_LABEL_BYTES} bytes of printable "
            "text without /, \\ or ${, and no space or dot at either end",
        )
    return label


def _example(example: object) -> str | None:
    if example is None or (isinstance(example, str) and example.strip() and example.isprintable()):
        return example
    raise SettingError("example", f"is {example!r}, but must be one sentence in quotes, or null")


def _pairs(pairs: object) -> list[str]:
    texts = isinstance(pairs, list) and all(isinstance(pair, str) for pair in pairs)
    if not (isinstance(pairs, list) and texts and 0 < len(pairs) == len(set(pairs))):
        raise SettingError("pairs", f"is {pairs!r}, but must list distinct pairs: [en-de, en-fr]")
    for pair in pairs:
        languages_of(pair)
    return pairs
