"""The one migration of params.yaml, from the form of any earlier release to today's."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from aiayn.base.errors import SettingError
from aiayn.base.files import back_up, write_text
from aiayn.base.progress import say
from aiayn.experiment.params import read_params
from aiayn.experiment.params_writer import (
    insert,
    move,
    read_document,
    remove,
    rename,
    replace,
    text_of,
    unquoted_colons,
)
from aiayn.experiment.plan import FIRST_PAIR
from aiayn.experiment.recipes import PAPER, RECIPE, RECIPES
from aiayn.experiment.schema import TOP_KEYS
from aiayn.experiment.values import mapping

_STAGE_LISTS = ("baselines", "seeds", "ablations")  # dvc.yaml has stages for their entries.
_OLD_KEY = re.compile(rb"""\b(repeats|system|short_rotary)["']? *:""")
# From a comment that the releases shipped.
_OLD_EXAMPLE = "heads_1_seed2: {repeats: heads_1, seed: 2}"
_NEW_EXAMPLE = "heads_1_seed2: {row: heads_1, pair: first, seed: 2}, under `seeds`"


def migrate_params(path: Path) -> bool:
    """Rewrite the file if it is outdated, and keep a copy. Return whether DVC's stages changed."""
    document = read_document(path)
    stages = _stage_names(document)
    changes = _migrate(document, path)
    if not changes:
        return False
    text = text_of(document, like=path).replace(_OLD_EXAMPLE, _NEW_EXAMPLE)
    backup = back_up(path)
    write_text(path, text)
    listed = "".join(f"\n  {change}" for change in changes)
    say(f"{path} is brought up to date. The old one is kept as {backup}.{listed}")
    return _stage_names(document) != stages


def read_migrated(path: Path) -> dict[str, Any]:
    """The values in today's form, for the commands that change no file."""
    params = read_params(path)
    if not _OLD_KEY.search(path.read_bytes()):
        return params
    document = read_document(path)
    _migrate(document, path)
    return YAML(typ="safe", pure=True).load(text_of(document, like=path))


def _migrate(document: CommentedMap, path: Path) -> list[str]:
    """Return a sentence for each kind of change."""
    changes = []
    try:
        if any(key not in document for key in _STAGE_LISTS):  # It may only be mistyped.
            mapping(document, "", TOP_KEYS)
        if added := _add_stage_lists(document):
            changes.append(f"Added, since dvc.yaml needs them: {', '.join(added)}.")
        if renamed := _rename_systems(document):
            changes.append(f"`system` is now `row` in {', '.join(renamed)}.")
        if moved := _move_repeats(document):
            changes.append(f"Moved from `ablations` to `seeds`: {', '.join(moved)}.")
    except SettingError as error:
        raise error.in_file(path) from None
    if "short_rotary" in _section(document, "studies"):
        remove(document, "studies", "short_rotary")
        changes.append("studies.short_rotary is gone: that study always has a rotary model.")
    if freed := _leave_to_the_recipe(document):
        changes.append(
            f"Left to the new key `recipe: paper`, which keeps them: {', '.join(freed)}."
        )
    if quoted := [collection[key] for collection, key in unquoted_colons(document)]:
        changes.append(f"Put in quotes, since DVC may not read it otherwise: {', '.join(quoted)}.")
    return changes


def _add_stage_lists(document: CommentedMap) -> list[str]:
    absent = [section for section in _STAGE_LISTS if section not in document]
    for section in absent:
        # `ablations` stays last, where users append their rows.
        before = [key for key in document if key != "ablations"]
        insert(document, section, {}, after=before[-1] if before else None)
    return absent


def _rename_systems(document: CommentedMap) -> list[str]:
    entries = _entries_with("system", document, "seeds")
    for name, entry in entries.items():
        if "row" in entry:
            raise SettingError(f"seeds.{name}.system", "is the old name of `row`. Remove it.")
        rename(entry, "system", "row")
    return list(entries)


def _move_repeats(document: CommentedMap) -> list[str]:
    entries = _entries_with("repeats", document, "ablations")
    for name, entry in entries.items():
        where = f"ablations.{name}"
        mapping(entry, where, ["repeats", "seed", "study"])
        for key in ("repeats", "seed"):
            if entry.get(key) is None:
                raise SettingError(f"{where}.{key}", "is missing. Give it, or remove the entry.")
        if name in mapping(document["seeds"], "seeds"):
            raise SettingError(where, "must move to `seeds`, where its name is in use. Rename it.")
        rename(entry, "repeats", "row")
        insert(entry, "pair", FIRST_PAIR, after="row")
        move(document, name, "ablations", "seeds")
    return list(entries)


def _leave_to_the_recipe(document: CommentedMap) -> list[str]:
    """The releases spelt out the paper's values, which would overrule a later `recipe: fast`."""
    if RECIPE in document:
        return []
    freed = []
    for name in ("model", "train"):
        section = _section(document, name)
        if not isinstance(section, CommentedMap) or section.merge or section.anchor.value:
            continue  # Its keys are another's too.
        for key, value in RECIPES[PAPER].items():
            anchor = getattr(section.get(key), "anchor", None)
            if value is not None and section.get(key) == value and not (anchor and anchor.value):
                replace(section, key, None)
                freed.append(f"{name}.{key}")
    if freed:
        insert(document, RECIPE, PAPER, after="pairs" if "pairs" in document else None)
    return freed


def _entries_with(key: str, document: CommentedMap, section: str) -> dict[str, CommentedMap]:
    entries = _section(document, section)
    names = [name for name, entry in entries.items() if isinstance(entry, dict) and key in entry]
    for name in names:
        if entries[name].merge or entries[name].anchor.value:  # Its keys are another's too.
            replace(document[section], name, dict(entries[name]))
    return {name: entries[name] for name in names}


def _section(document: CommentedMap, name: str) -> dict[str, Any]:
    """One that is no mapping is left for `resolve` to refuse."""
    section = document.get(name)
    return section if isinstance(section, dict) else {}


def _stage_names(document: CommentedMap) -> dict[str, list[str]]:
    return {name: list(_section(document, name)) for name in _STAGE_LISTS if name in document}
