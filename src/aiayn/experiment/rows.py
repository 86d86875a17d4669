"""The entries of `ablations`: rows of Table 3, the studies' rows, and further seeds of either."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain, count

from aiayn.base.errors import SettingError, hint
from aiayn.base.progress import warn
from aiayn.experiment.runs import RUN_KEYS
from aiayn.experiment.values import Values, mapping

# A row's name goes into commands, file names and DVC's stage names.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class Entry:
    row: str
    values: Values
    group: str = ""
    study: str | None = None  # of the row
    skipped: str | None = None  # why it is not trained


def switched_off(study: str) -> str:
    return f"It is switched off, by studies.{study}."


def read_entries(
    section: object, table2: dict[str, Entry], taken: Iterable[str], switches: dict[str, bool]
) -> dict[str, Entry]:
    """Each entry by name, further seeds last. `table2` has the first pair's systems."""
    allowed = ["group", "study", "repeats", *RUN_KEYS]
    given = {
        name: dict(mapping(changes, f"ablations.{name}", allowed))
        for name, changes in mapping(section, "ablations").items()
    }
    check_names(given, "ablations", taken=[*table2, *taken])
    rows, repeats, base = dict(table2), {}, table2["base"].values
    for name, changes in given.items():
        where = f"ablations.{name}"
        if (study := changes.pop("study", None)) not in (None, *switches):
            raise SettingError(f"{where}.study", f"is {study!r}. {hint(study, switches)}")
        off = switched_off(study) if study and not switches[study] else None
        if "repeats" in changes:
            repeats[name] = str(changes.pop("repeats")), study, off
            continue
        group = changes.pop("group", None)
        values = base if off else base.changed(changes, where, RUN_KEYS)
        rows[name] = Entry(name, values, "" if group is None else str(group), study, off)
    entries = {name: row for name, row in rows.items() if name not in table2}
    seeds = {(name, row.values.get("seed")) for name, row in rows.items()}
    for name, (of, study, off) in repeats.items():
        where = f"ablations.{name}"
        if not (row := rows.get(of)):
            problem = f"names no row: {of!r}. {hint(of, rows)}"
            if not study:
                raise SettingError(f"{where}.repeats", problem)
            if not off:  # Removing a row must not take a search for the study's seeds of it.
                warn(f"{where} is left out, as it {problem}")
            row = Entry(of, base, skipped=f"It {problem}")
        if off or row.skipped:
            entries[name] = replace(row, skipped=off or row.skipped)
            continue
        values = row.values.changed(given[name], where, ["seed"])
        if (of, seed := values.get("seed")) in seeds:
            raise SettingError(f"{where}.seed", f"is {seed}, which {of} has. Give a new one.")
        seeds.add((of, seed))
        entries[name] = replace(row, values=values)
    return entries


def check_names(names: Iterable[object], section: str, taken: Iterable[str] = ()) -> None:
    used = {name.lower() for name in taken}  # Some file systems ignore case.
    for name in names:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            problem = "needs a name of up to 64 letters, digits, _ and -, starting with a letter"
            raise SettingError(f"{section}.{name}", problem)
        if name.lower() in used:
            raise SettingError(f"{section}.{name}", "has a name that is in use. Rename it.")
        used.add(name.lower())


def free_name(wanted: str, taken: Collection[str]) -> str:
    stem, used = re.sub(r"[^A-Za-z0-9_-]", "-", wanted)[:60], {name.lower() for name in taken}
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name.lower() not in used)
