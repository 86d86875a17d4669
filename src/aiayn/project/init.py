"""`aiayn init`: a pipeline in a folder of the user's own, run by the installed package.

`src/aiayn` and `stages` there are links into the package. The same dvc.yaml therefore serves as in
a checkout, and an upgrade makes those stages stale whose code it has changed.

What is slow to import (numpy, torch, the readers of corpora) is imported where it is needed, since
renewing a folder needs none of it.
"""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import back_up, write_bytes, write_text
from aiayn.base.origin import TEMPLATE
from aiayn.base.progress import say, warn
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.experiment.migration import migrate_params
from aiayn.experiment.params_writer import write_params
from aiayn.experiment.resolve import resolve
from aiayn.runner.outputs import refuse_named
from aiayn.runner.workspace import (
    LINKS,
    STAGE,
    STAGE_FILE,
    has_link_stage,
    is_our_stage,
    make_links,
    require_repository,
)

if TYPE_CHECKING:
    from aiayn.data.prepare import Survey
    from aiayn.models.folder import Description

TEXT = Path("text")  # links to the user's files that lie outside the project
PRETRAINED = Path("pretrained")  # a copy of the model to fine-tune
_PIPELINE = Path("dvc.yaml")
_KEPT_IF_THERE = (paths.PARAMS, ".dvc/config")
_MERGED = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def set_up(folder: Path) -> None:
    """Make a project, or renew one after a move or an upgrade."""
    _refuse_foreign_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    require_repository(folder)
    make_links(folder)
    write_text(folder / STAGE_FILE, STAGE)
    for name in _KEPT_IF_THERE:
        if not (folder / name).exists():
            write_bytes(folder / name, (TEMPLATE / name).read_bytes())
    for name in _MERGED:
        _add_lines(folder / name, (TEMPLATE / name).read_bytes().splitlines())
    _keep_from_git(folder, LINKS)
    _renew_pipeline(folder / _PIPELINE)
    migrate_params(folder / paths.PARAMS)


def set_up_one_model(
    folder: Path,
    pair: str,
    corpus: CorpusSettings,
    seconds: float | None = None,
    start: Path | None = None,
) -> None:
    """A project for one model on the user's text. Every file is read before anything is written.

    Its `aiayn repro` is to take so many `seconds`, and fine-tunes the model folder `start`.
    """
    from aiayn.corpus.user_files import group_files
    from aiayn.models.devices import default_device, tune_process
    from aiayn.project.estimate import shortages
    from aiayn.project.suggested_filters import describe_filters
    from aiayn.project.suggested_settings import Suggester

    if (folder / paths.PARAMS).exists():
        raise UserError(f"{folder / paths.PARAMS} exists. Name a new folder, or edit that file.")
    about = _model_to_fine_tune(start) if start else None
    surveys = {split: _survey(pair, corpus, split) for split in SPLITS if corpus.files(split)}
    say(f"{describe_filters(surveys['train'])}\n")
    tune_process()
    params, summary = Suggester(pair, corpus, surveys, default_device(), about).suggest(seconds)
    named = [name for split in SPLITS for name in corpus.files(split)]
    named += [str(start / paths.WEIGHTS)] if start else []
    refuse_named(named, resolve(params), [folder])
    set_up(folder)
    for split in SPLITS:
        # Source first, since a file's link may lack the folder's name that told its language.
        files = chain.from_iterable(group_files(corpus.files(split), pair))
        places = [_place_in(folder, file) for file in files]
        _keep_from_git(folder, places)
        params["data"][f"{split}_files"] = [str(place) for place in places]
    if start:
        place = _copy_model(start, folder)
        _keep_from_git(folder, [place])
        params["train"]["init_from"] = str(place)
    write_params(folder / paths.PARAMS, params, commented=True)
    say(summary)
    with chdir(folder):
        for problem in shortages(resolve(params), surveys["train"]):
            warn(problem)


def _refuse_foreign_files(folder: Path) -> None:
    has_links = all((folder / name).is_symlink() for name in LINKS)
    if has_links or has_link_stage(folder):  # A clone lacks the links.
        return
    for name in (*LINKS, STAGE_FILE, _PIPELINE, paths.PARAMS):
        path = folder / name
        if path.exists():
            raise UserError(f"{path} exists, and is not from `aiayn init`. Name a new folder.")


def _renew_pipeline(path: Path) -> None:
    """The user's own stages stay in it."""
    renewed = (TEMPLATE / _PIPELINE).read_bytes()
    if path.exists() and path.read_bytes() != renewed:
        renewed = _with_own_stages(renewed, path)
    if path.exists() and path.read_bytes() != renewed:
        say(f"{path} is renewed. The old one is kept as {back_up(path)}.")
    write_bytes(path, renewed)


def _with_own_stages(installed: bytes, old: Path) -> bytes:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        stages = yaml.load(old.read_bytes())["stages"]
        own = {name: stage for name, stage in stages.items() if not is_our_stage(stage)}
    except (YAMLError, LookupError, TypeError, AttributeError):  # Renewing is the cure for that.
        return installed
    pipeline = yaml.load(installed)
    own = {name: stage for name, stage in own.items() if name not in pipeline["stages"]}
    if not own:
        return installed
    pipeline["stages"].update(own)
    text = io.BytesIO()
    yaml.dump(pipeline, text)
    return text.getvalue()


def _keep_from_git(folder: Path, files: Iterable[Path]) -> None:
    """`files` are within `folder`, and start from it."""
    escaped = (re.sub(rb"[][*?\\ ]", rb"\\\g<0>", bytes(file)) for file in files)
    _add_lines(folder / ".gitignore", [b"/" + name for name in escaped])


def _add_lines(path: Path, wanted: list[bytes]) -> None:
    lines = path.read_bytes().splitlines() if path.exists() else []
    lines += [line for line in wanted if line not in lines]
    write_bytes(path, b"".join(line + b"\n" for line in lines))


def _survey(pair: str, corpus: CorpusSettings, split: str) -> Survey:
    from aiayn.corpus.prepare import count_of_kept, drop_blank
    from aiayn.corpus.user_files import read_files
    from aiayn.data.prepare import survey

    files = corpus.files(split)
    dropped = Counter[str]()
    found = survey(drop_blank(read_files(files, pair, corpus, dropped), dropped))
    say(f"{split}: {count_of_kept(found.pairs, dropped, files)}\n")
    return found


def _place_in(folder: Path, file: Path) -> Path:
    """A file outside the project gets a link in it, so that no path of this machine is written."""
    root = folder.resolve()
    file = file.parent.resolve() / file.name
    if file.is_relative_to(root):
        return file.relative_to(root)
    place = _free_place(root, TEXT, file.name)
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    (root / place).symlink_to(file)
    return place


def _free_place(root: Path, parent: Path, name: str) -> Path:
    places = chain([parent / name], (parent / str(number) / name for number in count(2)))
    return next(place for place in places if not os.path.lexists(root / place))


def _model_to_fine_tune(folder: Path) -> Description:
    from aiayn.models.folder import load_description, load_model

    about = load_description(folder)
    if about.settings.own_class:
        raise UserError(
            f"{folder} is a {about.settings.architecture}, whose code `init` does not run. Leave "
            "--from out, and then set model.architecture and train.init_from in params.yaml."
        )
    load_model(folder)  # It refuses damaged weights.
    return about


def _copy_model(model: Path, folder: Path) -> Path:
    """Its own project may train it again, or be deleted. Return the copy's place in `folder`."""
    if model.resolve().is_relative_to(folder.resolve()):
        return model.resolve().relative_to(folder.resolve())
    place = _free_place(folder, PRETRAINED, model.resolve().name)
    for name in paths.MODEL_FILES:
        write_bytes(folder / place / name, (model / name).read_bytes())
    return place
