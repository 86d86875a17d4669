"""Checking params.yaml, and working out what each stage is to do.

Each stage depends on its own small file of settings, so an edit reruns only what it changes.
"""

import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from aiayn.averaging.settings import AveragingSettings
from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.base.files import file_sha256
from aiayn.base.params import read_params
from aiayn.base.plan import Plan, PlannedRun
from aiayn.base.skipping import SKIPPED
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.own import group_files, locate, require_distinct
from aiayn.corpus.settings import SPLITS, CorpusSettings, languages_of
from aiayn.settings.rows import Entry, read_entries
from aiayn.settings.runs import Files, last_only, mark_twins, run_files
from aiayn.settings.studies import study_files
from aiayn.settings.values import SECTIONS, Values, keys_of, mapping
from aiayn.studies.settings import STUDY_RUNS
from aiayn.text.learn import SubwordSettings
from aiayn.training.settings import TrainingSettings

_CHANGES = ("big", "overrides", "short", "parser", "grids", "ablations")
_TOP_KEYS = ("label", "pairs", "example", *SECTIONS, *_CHANGES)
_PAIR_KEYS = keys_of("data", "bpe", "model", "train", "average")
_BIG_KEYS = keys_of("model", "train", "average")
_MAX_LABEL_BYTES = 100


def resolve_file(path: Path) -> Files:
    try:
        return resolve(read_params(path))
    except SettingError as error:
        raise UserError(f"{path}: {error}") from None


def resolve(params: dict[str, Any]) -> Files:
    """The contents of every file in work/configs, by path."""
    mapping(params, "", _TOP_KEYS)
    label, pairs = _label(params.get("label")), _pairs(params.get("pairs"))
    shared = Values.from_sections(params)
    targets = [name for pair in pairs for name in (pair, f"big-{pair}")]
    overrides = mapping(params.get("overrides", {}), "overrides", targets)
    bases = {p: shared.changed(overrides.get(p, {}), f"overrides.{p}", _PAIR_KEYS) for p in pairs}
    files, runs, skipped = _corpus_files(bases), [], []
    table2: dict[str, Entry] = {}
    for pair, base in bases.items():
        big = base.changed(params.get("big", {}), "big", _BIG_KEYS)
        big = big.changed(overrides.get(f"big-{pair}", {}), f"overrides.big-{pair}", _BIG_KEYS)
        for system, values in {"base": base, "big": big}.items():
            name, entry = f"{system}-{pair}", Entry(system, values)
            files |= run_files(name, pair, values)
            files[paths.config("average", name)] = _averaging_config(values)
            is_row = table2.setdefault(system, entry) is entry
            runs.append(_planned(name, pair, entry if is_row else None, system))
    taken = [*(run["name"] for run in runs), *STUDY_RUNS]
    for name, entry in read_entries(params.get("ablations"), table2, taken).items():
        own = run_files(name, pairs[0], last_only(entry.values))
        if entry.skipped:
            own = {path: {SKIPPED: entry.skipped} for path in own}
            skipped.append(name)
        else:
            runs.append(_planned(name, pairs[0], entry))
        files |= own
    mark_twins(runs, files)
    rows = dict.fromkeys(run["row"] for run in runs if run["row"])
    files |= study_files(params, pairs[0], bases[pairs[0]], rows)
    plan = Plan(
        label=label,
        pairs=pairs,
        example=_example(params.get("example")),
        runs=runs,
        study_runs=[run for run in STUDY_RUNS if SKIPPED not in files[paths.config("train", run)]],
        skipped=skipped,
    )
    return files | {paths.PLAN: plan}


def _planned(name: str, pair: str, entry: Entry | None, system: str | None = None) -> PlannedRun:
    row, group, study = (entry.row, entry.group, entry.study) if entry else (None, "", None)
    return PlannedRun(
        name=name, pair=pair, system=system, row=row, group=group, study=study, same_as=None
    )


def _corpus_files(bases: dict[str, Values]) -> Files:
    files: Files = {}
    sha256 = cache(lambda name: file_sha256(locate(name)))  # Pairs may share a large table.
    corpora = {pair: _corpus_settings(pair, values) for pair, values in bases.items()}
    for pair, corpus in corpora.items():
        hashes = {name: sha256(name) for split in SPLITS for name in corpus.files(split)}
        files[paths.config("download", pair)] = {"settings": asdict(corpus), "files_sha256": hashes}
        files[paths.config("bpe", pair)] = asdict(bases[pair].build(SubwordSettings))
    require_distinct(corpora)
    return files


def _corpus_settings(pair: str, values: Values) -> CorpusSettings:
    settings = values.build(CorpusSettings)
    if (offered := find_dataset(settings.dataset).pairs) and pair not in offered:
        raise SettingError(
            "pairs", f"has {pair}, but {settings.dataset} offers {', '.join(offered)}"
        )
    for split in SPLITS:
        try:
            group_files(settings.files(split), pair)
        except UserError as error:
            raise SettingError(values.origins[f"{split}_files"], f"is wrong: {error}") from None
    return settings


def _averaging_config(values: Values) -> dict[str, Any]:
    settings, kept = values.build(AveragingSettings), values.build(TrainingSettings).kept_steps()
    if settings.last_checkpoints > len(kept):
        keep, every, steps = (
            values.origins[key] for key in ("keep_checkpoints", "checkpoint_every", "steps")
        )
        raise SettingError(
            values.origins["last_checkpoints"],
            f"is {settings.last_checkpoints}, but training leaves {len(kept)} checkpoint(s). "
            f"Lower it, or change {keep}, {every} or {steps}.",
        )
    return asdict(settings)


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
