"""The form of params.yaml: its sections, and the entries that describe rows, seeds and grids.

`read_entries` refuses every unknown key and bad name. It opens no other file, and so is quick.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from aiayn.base.errors import SettingError, hint
from aiayn.base.settings import OPTIONS
from aiayn.corpus.settings import languages_of
from aiayn.experiment.plan import BASE, BIG, FIRST_PAIR, Row
from aiayn.experiment.recipes import RECIPE
from aiayn.experiment.studies import PARSER, SHORT, SHORT_RUNS, STUDIES, Grid
from aiayn.experiment.tuned import TRIAL, TUNED, TunedEntry, read_tuned
from aiayn.experiment.values import SECTIONS, keys_of, mapping
from aiayn.training.settings import BOOKKEEPING

TOP_KEYS = (
    *("label", "pairs", "example", RECIPE, *SECTIONS, OPTIONS),
    *(BIG, "baselines", "overrides", SHORT, PARSER, "grids", "seeds", TUNED, "ablations"),
)
# Every row may change these.
RUN_KEYS = [RECIPE, *keys_of("model", "train", "average", "decode"), OPTIONS]
GRID_KEYS = [key for key in RUN_KEYS if key not in (*BOOKKEEPING, RECIPE, OPTIONS)]
TREEBANK_KEYS = ("train_limit", "eval_limit")
MAX_LABEL_BYTES = 100
# A row's name goes into commands, file names and DVC's stage names.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class RowEntry:
    row: Row
    changes: dict[str, Any] | None  # from the base. `big: null` has none, and is not trained.
    where: str  # in params.yaml


@dataclass(frozen=True)
class RunEntry:
    """The run of a row that params.yaml implies, or an entry of `seeds`."""

    row: str
    pair: str
    seed: object = None  # None: the row's own
    study: str | None = None  # It is trained only while that is on.
    trial: dict[str, Any] | None = None  # what `aiayn tune` changes in the row, to try it


@dataclass(frozen=True)
class Entries:
    label: str
    pairs: list[str]
    example: str | None
    rows: dict[str, RowEntry]
    runs: dict[str, RunEntry]
    overrides: dict[str, dict[str, Any]]  # by a pair, or by a row and a pair as in big-en-fr
    grids: dict[str, Grid]
    tuned: dict[str, TunedEntry]  # by a row and a pair


def read_entries(params: dict[str, Any]) -> Entries:
    mapping(params, "", TOP_KEYS)
    for section in SECTIONS:
        mapping(params.get(section, {}), section, keys_of(section))
    label = _label(params.get("label"))
    pairs = _pairs(params.get("pairs"))
    rows = _systems(params)
    runs = {f"{row}-{pair}": RunEntry(row, pair) for pair in pairs for row in rows}
    study_rows = _study_rows(params)
    ablations = _ablations(params.get("ablations", {}), pairs, taken=[*rows, *runs, *study_rows])
    rows |= ablations
    runs |= {name: RunEntry(name, pairs[0]) for name in ablations}
    runs |= _seeds(params.get("seeds", {}), rows, pairs, taken=[*rows, *runs, *study_rows])
    overrides = _overrides(params.get("overrides", {}), rows, pairs)
    grids = _grids(params.get("grids", {}))
    example = _example(params.get("example"))
    tuned = read_tuned(params)
    return Entries(label, pairs, example, rows | study_rows, runs, overrides, grids, tuned)


def _systems(params: dict[str, Any]) -> dict[str, RowEntry]:
    big = params.get(BIG, {})
    systems = {
        BASE: RowEntry(Row("base"), {}, BASE),
        BIG: RowEntry(Row("big"), None if big is None else mapping(big, BIG, RUN_KEYS), BIG),
    }
    baselines = mapping(params.get("baselines", {}), "baselines")
    check_names(baselines, "baselines", taken=[*systems, *SHORT_RUNS, PARSER])
    for name, changes in baselines.items():
        where = f"baselines.{name}"
        systems[name] = RowEntry(Row("baselines"), mapping(changes, where, RUN_KEYS), where)
    return systems


def _ablations(section: object, pairs: list[str], taken: Collection[str]) -> dict[str, RowEntry]:
    entries = mapping(section, "ablations")
    check_names(entries, "ablations", [*taken, *(f"{row}-{p}" for row in entries for p in pairs)])
    rows = {}
    for name, entry in entries.items():
        where = f"ablations.{name}"
        if "pair" in mapping(entry, where):
            example = f"{{row: {name}, pair: {entry['pair']}, seed: 1}}"
            problem = f"is not a row's key. For a run on a further pair, add {example} to `seeds`."
            raise SettingError(f"{where}.pair", problem)
        changes = dict(mapping(entry, where, ["group", "study", *RUN_KEYS]))
        group = changes.pop("group", None)
        study = _study(changes.pop("study", None), where)
        row = Row("ablations", "" if group is None else str(group), study)
        rows[name] = RowEntry(row, changes, where)
    return rows


def _study_rows(params: dict[str, Any]) -> dict[str, RowEntry]:
    short = mapping(params.get(SHORT, {}), SHORT, RUN_KEYS)
    if "positions" in short:
        raise SettingError(f"{SHORT}.positions", "is what that study varies. Remove it.")
    rows = dict.fromkeys(SHORT_RUNS, RowEntry(Row("short", study="extrapolation"), short, SHORT))
    parser = mapping(params.get(PARSER, {}), PARSER, [*TREEBANK_KEYS, *keys_of("bpe"), *RUN_KEYS])
    return rows | {PARSER: RowEntry(Row("parser", study="table4"), parser, PARSER)}


def _seeds(
    section: object, rows: Collection[str], pairs: list[str], taken: Collection[str]
) -> dict[str, RunEntry]:
    entries = mapping(section, "seeds")
    check_names(entries, "seeds", taken)
    runs = {}
    for name, entry in entries.items():
        where = f"seeds.{name}"
        mapping(entry, where, ["row", "pair", "seed", "study", TRIAL])
        for key in ("row", "pair", "seed"):
            if entry.get(key) is None:
                form = f"{{row: base, pair: {FIRST_PAIR}, seed: 2}}"
                raise SettingError(f"{where}.{key}", f"is missing. An entry has the form {form}.")
        row = str(entry["row"])
        pair = entry["pair"]
        study = _study(entry.get("study"), where)
        trial = mapping(entry[TRIAL], f"{where}.{TRIAL}", RUN_KEYS) if TRIAL in entry else None
        if pair not in (choices := [FIRST_PAIR, *pairs]):
            raise SettingError(f"{where}.pair", f"is {pair!r}. {hint(pair, choices)}")
        # Removing a row must not take a search for a study's seeds of it: those are left out.
        if row not in rows and not (study or trial):
            raise SettingError(f"{where}.row", f"names no row: {row!r}. {hint(row, rows)}")
        pair = pairs[0] if pair == FIRST_PAIR else pair
        runs[name] = RunEntry(row, pair, entry["seed"], study, trial)
    return runs


def _overrides(section: object, rows: Iterable[str], pairs: list[str]) -> dict[str, dict[str, Any]]:
    allowed = {pair: [*keys_of("data", "bpe"), *RUN_KEYS] for pair in pairs}
    allowed |= {f"{row}-{pair}": RUN_KEYS for row in rows if row != BASE for pair in pairs}
    overrides = mapping(section, "overrides", allowed)
    for target, changes in overrides.items():
        mapping(changes, f"overrides.{target}", allowed[target])
    return overrides


def _grids(section: object) -> dict[str, Grid]:
    entries = mapping(section, "grids")
    check_names(entries, "grids")
    grids = {}
    for name, entry in entries.items():
        where = f"grids.{name}"
        cross = mapping(entry, where, ["cross", "rows"]).get("cross")
        lines = entry.get("rows")
        if not (isinstance(cross, list) and len(cross) == 2 and _is_rectangle(lines)):
            form = "{cross: [h, d_k], rows: [[base, key_half], [heads_16, my_row]]}"
            raise SettingError(where, f"must have the form {form}. `aiayn grid` writes it.")
        down, across = map(str, cross)
        ours = [key for key in (down, across) if not option_name(key)]
        mapping(dict.fromkeys(ours), f"{where}.cross", GRID_KEYS)
        grids[name] = Grid((down, across), [[str(row) for row in line] for line in entry["rows"]])
    return grids


def _is_rectangle(lines: object) -> bool:
    """Of at least two by two."""
    if not (isinstance(lines, list) and all(isinstance(line, list) for line in lines)):
        return False
    widths = {len(line) for line in lines}
    return len(lines) > 1 and len(widths) == 1 and min(widths) > 1


def _study(study: Any, where: str) -> str | None:
    if study not in (None, *STUDIES):
        raise SettingError(f"{where}.study", f"is {study!r}. {hint(study, STUDIES)}")
    return study


def _label(label: object) -> str:
    if label is None:
        raise SettingError("label", "is missing. It names the report's folder: `label: demo`.")
    if not isinstance(label, str):
        raise SettingError("label", f"is {label!r}, but must be text. Put it in quotes.")
    fits = 0 < len(label.encode()) <= MAX_LABEL_BYTES and label == label.strip(" .")
    if not (fits and label.isprintable()) or re.search(r"[/\\]|\$\{", label):
        raise SettingError(
            "label",
            f"names the report's folder, so it needs 1 to {MAX_LABEL_BYTES} bytes of printable "
            "text without /, \\ or ${, and no space or dot at either end",
        )
    return label


def _pairs(pairs: object) -> list[str]:
    texts = isinstance(pairs, list) and all(isinstance(pair, str) for pair in pairs)
    if not (isinstance(pairs, list) and texts and 0 < len(pairs) == len(set(pairs))):
        raise SettingError("pairs", f"is {pairs!r}, but must list distinct pairs: [en-de, en-fr]")
    for pair in pairs:
        languages_of(pair)
    return list(pairs)


def _example(example: object) -> str | None:
    if example is None or (isinstance(example, str) and example.strip() and example.isprintable()):
        return example
    raise SettingError("example", f"is {example!r}, but must be one sentence in quotes, or null")


def check_names(names: Iterable[object], section: str, taken: Iterable[str] = ()) -> None:
    used = {name.lower() for name in taken}  # Some file systems ignore case.
    for name in names:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            problem = "needs a name of up to 64 letters, digits, _ and -, starting with a letter"
            raise SettingError(f"{section}.{name}", problem)
        if name.lower() in used:
            raise SettingError(f"{section}.{name}", "has a name that is in use. Rename it.")
        used.add(name.lower())


def option_name(key: str) -> str | None:
    """The NAME of `options.NAME`."""
    section, _, name = key.partition(".")
    return name if section == OPTIONS and name else None


def free_name(wanted: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]", "-", wanted)[:60]
    used = {name.lower() for name in taken}
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name.lower() not in used)
