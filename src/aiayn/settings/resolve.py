"""Checking params.yaml, and working out what each stage is to do.

Each stage depends on its own small file of settings, so an edit reruns only what it changes.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aiayn.averaging.average import AveragingSettings
from aiayn.base import paths
from aiayn.base.errors import SettingError, UserError
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.own import file_hashes, group_files, require_distinct
from aiayn.corpus.settings import SPLITS, CorpusSettings, languages_of
from aiayn.decoding.settings import SearchSettings
from aiayn.model.settings import ModelSettings
from aiayn.settings.params import read_params
from aiayn.settings.plan import Plan, PlannedRun
from aiayn.settings.values import SECTIONS, Values, hint, keys_of, mapping
from aiayn.text.learn import SubwordSettings
from aiayn.training.settings import TrainingSettings

_TOP_KEYS = ("label", "pairs", "example", *SECTIONS, "big", "overrides", "ablations")
_PAIR_KEYS = keys_of("data", "bpe", "model", "train", "average")
_BIG_KEYS = keys_of("model", "train", "average")
_ROW_KEYS = [key for key in keys_of("model", "train") if key != "keep_checkpoints"]
# A row's name goes into commands, file names and DVC's stage names.
_ROW_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_MAX_LABEL_BYTES = 100


@dataclass(frozen=True)
class _Row:
    values: Values
    group: str


def resolve_file(path: Path) -> dict[Path, Any]:
    try:
        return resolve(read_params(path))
    except SettingError as error:
        raise UserError(f"{path}: {error}") from None


def resolve(params: dict[str, Any]) -> dict[Path, Any]:
    """The contents of every file in work/configs, by path."""
    mapping(params, "", _TOP_KEYS)
    label, pairs = _label(params.get("label")), _pairs(params.get("pairs"))
    plan = Plan(label=label, pairs=pairs, example=_example(params.get("example")), runs=[])
    shared = Values.from_sections(params)
    targets = [name for pair in plan["pairs"] for name in (pair, f"big-{pair}")]
    overrides = mapping(params.get("overrides", {}), "overrides", targets)
    files: dict[Path, Any] = {paths.config("decode", "all"): asdict(shared.build(SearchSettings))}
    rows: dict[str, _Row] = {}
    for pair in plan["pairs"]:
        base = shared.changed(overrides.get(pair, {}), f"overrides.{pair}", _PAIR_KEYS)
        files[paths.config("download", pair)] = _corpus_config(pair, base)
        files[paths.config("bpe", pair)] = asdict(base.build(SubwordSettings))
        big = base.changed(params.get("big", {}), "big", _BIG_KEYS)
        big = big.changed(overrides.get(f"big-{pair}", {}), f"overrides.big-{pair}", _BIG_KEYS)
        for system, values in {"base": base, "big": big}.items():
            name, row = f"{system}-{pair}", system if pair == plan["pairs"][0] else None
            files[paths.config("train", name)] = _training_config(pair, values)
            files[paths.config("average", name)] = _averaging_config(values)
            plan["runs"].append(PlannedRun(name=name, pair=pair, system=system, row=row, group=""))
            rows.setdefault(system, _Row(values, ""))
    downloads = {pair: files[paths.config("download", pair)] for pair in pairs}
    require_distinct({pair: CorpusSettings(**c["settings"]) for pair, c in downloads.items()})
    pair = plan["pairs"][0]
    for name, (row, found) in _ablations(params.get("ablations"), rows, plan).items():
        values = found.values.changed({"keep_checkpoints": 1}, "train", ["keep_checkpoints"])
        files[paths.config("train", name)] = _training_config(pair, values)
        plan["runs"].append(
            PlannedRun(name=name, pair=pair, system=None, row=row, group=found.group)
        )
    return files | {paths.PLAN: plan}


def _ablations(section: object, table2: dict[str, _Row], plan: Plan) -> dict[str, tuple[str, _Row]]:
    """Each further run, by name, with the row of Table 3 that it belongs to."""
    entries = {
        name: dict(mapping(entry, f"ablations.{name}", ["group", "repeats", *_ROW_KEYS]))
        for name, entry in mapping(section, "ablations").items()
    }
    _check_names(entries, taken={*table2, *(run["name"] for run in plan["runs"])})
    rows, runs = dict(table2), {}
    for name, entry in entries.items():
        if "repeats" not in entry:
            group = entry.pop("group", None)
            values = rows["base"].values.changed(entry, f"ablations.{name}", _ROW_KEYS)
            rows[name] = _Row(values, "" if group is None else str(group))
            runs[name] = name, rows[name]
    seeds = {(name, row.values.get("seed")) for name, row in rows.items()}
    for name, entry in entries.items():
        if "repeats" in entry:
            where, row = f"ablations.{name}", str(entry.pop("repeats"))
            if row not in rows:
                raise SettingError(f"{where}.repeats", f"names no row: {row!r}. {hint(row, rows)}")
            values = rows[row].values.changed(entry, where, ["seed"])
            if (row, seed := values.get("seed")) in seeds:
                raise SettingError(f"{where}.seed", f"is {seed}, which {row} has. Give a new one.")
            seeds.add((row, seed))
            runs[name] = row, _Row(values, rows[row].group)
    return runs


def _check_names(entries: dict[str, Any], taken: set[str]) -> None:
    for name in entries:
        if not (isinstance(name, str) and _ROW_NAME.fullmatch(name)):
            problem = "needs a name of up to 64 letters, digits, _ and -, starting with a letter"
            raise SettingError(f"ablations.{name}", problem)
        if name.lower() in taken:  # Some file systems ignore case.
            raise SettingError(f"ablations.{name}", "has the name of another run. Rename it.")
        taken.add(name.lower())


def _corpus_config(pair: str, values: Values) -> dict[str, Any]:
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
    return {"settings": asdict(settings), "files_sha256": file_hashes(settings)}


def _training_config(pair: str, values: Values) -> dict[str, Any]:
    model, train = values.build(ModelSettings), values.build(TrainingSettings)
    if (longest := values.get("max_length")) >= model.max_positions:
        raise SettingError(
            values.origins["max_positions"],
            f"is {model.max_positions}, but must exceed {values.origins['max_length']} ({longest})",
        )
    return {"pair": pair, "model": asdict(model), "train": asdict(train)}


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
