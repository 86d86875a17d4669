"""`aiayn init --train`: a project for one model on a user's own files."""

import os
from collections import Counter
from contextlib import chdir
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.progress import duration, say, warn
from aiayn.corpus.prepare import count_of_kept, drop_blank
from aiayn.corpus.settings import SPLITS, CorpusSettings
from aiayn.corpus.user_files import group_files, read_files
from aiayn.data.prepare import Survey, survey
from aiayn.experiment.presets import rewrite
from aiayn.models.devices import device_name, tune_process
from aiayn.project.configure import resolve
from aiayn.project.estimate import estimate
from aiayn.runner.outputs import refuse_named
from aiayn.project.scaffold import keep_from_git, set_up
from aiayn.project.suiting import suited_params

TEXT = Path("text")


def set_up_one_model(folder: Path, pair: str, settings: CorpusSettings) -> None:
    """Every file is read before anything is written."""
    if (folder / paths.PARAMS).exists():
        raise UserError(f"{folder / paths.PARAMS} exists. Name a new folder, or edit that file.")
    surveys = {split: _read(pair, settings, split) for split in SPLITS if settings.files(split)}
    params = suited_params(pair, surveys["train"])
    settings = replace(settings, held_out=params["data"]["held_out"])
    params["data"] = {
        k: list(v) if isinstance(v, tuple) else v for k, v in asdict(settings).items()
    }
    named = [name for split in SPLITS for name in settings.files(split)]
    refuse_named(named, resolve(params)[paths.PLAN], [folder])
    set_up(folder)
    for split in SPLITS:
        # Source first, since a file's link may lack the folder's name that told its language.
        files = chain.from_iterable(group_files(settings.files(split), pair))
        places = [_place_in(folder, file) for file in files]
        keep_from_git(folder, places)
        params["data"][f"{split}_files"] = [str(place) for place in places]
    rewrite(folder / paths.PARAMS, params)
    with chdir(folder):
        _describe(params, {pair: surveys["train"]})


def _read(pair: str, settings: CorpusSettings, split: str) -> Survey:
    dropped, files = Counter[str](), settings.files(split)
    found = survey(drop_blank(read_files(files, pair, settings, dropped), dropped))
    say(f"{split}: {count_of_kept(found.pairs, dropped, files)}\n")
    return found


def _place_in(folder: Path, file: Path) -> Path:
    """A file outside the project gets a link in it, so that no path of this machine is written."""
    root = folder.resolve()
    file = file.parent.resolve() / file.name
    if file.is_relative_to(root):
        return file.relative_to(root)
    places = chain([TEXT / file.name], (TEXT / str(number) / file.name for number in count(2)))
    place = next(place for place in places if not os.path.lexists(root / place))
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    (root / place).symlink_to(file)
    return place


def _describe(params: dict[str, Any], surveys: dict[str, Survey]) -> None:
    tune_process()
    found = estimate(resolve(params), surveys)
    [run], model, train = found.runs, params["model"], params["train"]
    say(
        f"Model: N {model['N']}, d_model {model['d_model']}, dropout {model['dropout']}, "
        f"{params['bpe']['vocab_size']:,} subword tokens, {run.params:,} parameters\n"
        f"Training: up to {train['steps']:,} steps of {train['batch_tokens']:,} tokens, or about "
        f"{run.epochs:,.0f} epochs\n"
        f"Expected time: about {duration(run.seconds)} on {device_name(found.device)}"
    )
    for problem in found.problems():
        warn(problem)
