"""Fixing a project's held-out sets, once, before DVC clears the text that it has of them.

Their hashes go into a file for git to track. It lies in an output of `configure` that persists, so
DVC notices when it changes or goes.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

import yaml

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import read_json, write_json
from aiayn.base.progress import notice
from aiayn.corpus.held_out import (
    DRAW_ANEW,
    LEAKING,
    Sets,
    draw,
    hashes_file,
    hashes_of,
    outside,
    read_hashes,
)
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import CorpusRecord, split_files, user_pairs
from aiayn.corpus.settings import CorpusSettings
from aiayn.experiment.plan import Plan
from aiayn.experiment.values import Values, keys_of


def fix_held_out(plan: Plan) -> bool:
    """Return whether anything was written, which makes the plan out of date."""
    written = False
    for pair in plan.pairs:
        settings = plan.data(pair).corpus
        if not _unfixed(pair, settings):
            continue
        written = True
        if not any((paths.project_root() / paths.HELD_OUT / pair).glob("*.json")):
            _keep_earlier_sets(pair, settings)
        if splits := _unfixed(pair, settings):
            pairs = outside(_text(pair, settings), read_hashes(pair, settings))
            _save(pair, settings, draw(pairs, splits, settings.held_out, settings.split_seed))
    return written


def _unfixed(pair: str, settings: CorpusSettings) -> list[str]:
    return [s for s in settings.held_out_splits if s not in read_hashes(pair, settings)]


def _text(pair: str, settings: CorpusSettings) -> Iterator[Pair]:
    return user_pairs(pair, settings, "train", Counter())


def _save(pair: str, settings: CorpusSettings, sets: Sets) -> None:
    path = hashes_file(pair, settings)
    write_json(paths.project_root() / path, read_hashes(pair, settings) | hashes_of(sets))
    notice(f"{path} now fixes the held-out {' and '.join(sets)} pairs. Commit it.")


def _keep_earlier_sets(pair: str, settings: CorpusSettings) -> None:
    """A project that has run before, and lacks the file, keeps the sets of that run."""
    params = _last_params(pair)
    if not (params and (earlier := _settings_in(params, pair)).held_out_splits):
        return
    record = _record(pair, params["label"])
    wanted = record["sha256"] if record else None
    if stored := _stored_sets(pair, earlier):
        wanted = _sha256(pair, stored)
    # A draw that agrees is better than the stored text, which data.eval_limit may have cut.
    for sets in _possible_draws(pair, earlier, settings, record):
        cut = {split: pairs[: earlier.eval_limit] for split, pairs in sets.items()}
        if not wanted or _sha256(pair, cut).items() <= wanted.items():
            _save(pair, earlier, sets)
            return
    if stored:
        _save(pair, earlier, stored)
    elif wanted and hashes_file(pair, earlier) == hashes_file(pair, settings):
        raise UserError(
            f"The {pair} training text no longer gives the held-out sets of the last report, and "
            f"neither {paths.HELD_OUT}/ nor {paths.CORPORA}/ has them. Fetch them with `dvc pull`, "
            f"or run `aiayn repro configure` once with the text as it was. {DRAW_ANEW}"
        )


def _last_params(pair: str) -> dict[str, Any] | None:
    """params.yaml as `configure` last saw it, if the pair's text has ever been prepared."""
    try:
        stages = yaml.safe_load((paths.project_root() / paths.DVC_LOCK).read_bytes())["stages"]
        params = stages["configure"]["params"][str(paths.PARAMS)]
    except (FileNotFoundError, KeyError, TypeError):
        return None
    return params if f"download@{pair}" in stages else None


def _settings_in(params: dict[str, Any], pair: str) -> CorpusSettings:
    keys = keys_of("data")
    shared = Values.from_sections({"data": params.get("data", {})})
    overrides = params.get("overrides", {}).get(pair, {})
    own = {key: value for key, value in overrides.items() if key in keys}
    return shared.changed(own, str(paths.DVC_LOCK)).build(CorpusSettings)


def _record(pair: str, label: str) -> CorpusRecord | None:
    path = paths.project_root() / paths.REPORTS / label / paths.REPORT_RECORDS / f"base-{pair}.json"
    return read_json(path).get("corpus") if path.exists() else None


def _stored_sets(pair: str, earlier: CorpusSettings) -> Sets | None:
    """From work/, or else from DVC's cache or remote."""
    from dvc import api
    from dvc.exceptions import DvcException
    from dvc_data.index import DataIndexDirError

    sets: Sets = {}
    for split in earlier.held_out_splits:
        files = split_files(paths.CORPORA / pair, pair, split)
        try:
            texts = [api.read(str(file), str(paths.project_root()), mode="rb") for file in files]
        except (DvcException, DataIndexDirError, OSError):
            return None
        sources, targets = (text.decode().split("\n")[:-1] for text in texts)
        sets[split] = list(zip(sources, targets, strict=True))
    return sets


def _possible_draws(
    pair: str, earlier: CorpusSettings, settings: CorpusSettings, record: CorpusRecord | None
) -> Iterator[Sets]:
    """From the files as they were named or as they are, and without what was appended since."""
    counts: list[int | None] = [None]
    if record:
        splits = ("train", *earlier.held_out_splits)
        leaking = sum(record["dropped"].get(key, 0) for key in (LEAKING, "with a held-out source"))
        counts.append(sum(record["pairs"][split] for split in splits) + leaking)
    for files, count in product([earlier] if earlier == settings else [earlier, settings], counts):
        with suppress(UserError):  # The files may have moved.
            pairs = islice(_text(pair, files), count)
            yield draw(pairs, earlier.held_out_splits, earlier.held_out, earlier.split_seed)


def _sha256(pair: str, sets: Sets) -> dict[str, str]:
    """By file, as in a corpus's record."""
    found = {}
    for split, pairs in sets.items():
        for side, file in enumerate(split_files(paths.CORPORA, pair, split)):
            text = "".join(f"{one[side]}\n" for one in pairs)
            found[file.name] = hashlib.sha256(text.encode()).hexdigest()
    return found
