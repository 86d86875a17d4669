"""What each stage needs of the machine, and how much of the whole work it is. Both are rough."""

from dataclasses import dataclass
from functools import cache
from statistics import mean

from aiayn.base import paths
from aiayn.base.files import locate, read_json
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.settings import CorpusSettings
from aiayn.experiment.plan import read_plan, run_settings
from aiayn.runner.names import ENSEMBLES, REPORT, kind_of, run_of
from aiayn.training.memory import PROCESS_BYTES, Size, training_bytes

_ON_A_GPU = ("train", "evaluate", ENSEMBLES)
BPE_BYTES = 2_000_000_000  # at most, since the vocabulary is learnt from a sample
SEARCH_BYTES = 600_000_000  # for a small model's largest batches
STEP_WORK = 5e7  # what a step of any size costs, in parameters × tokens
OTHER_WORK = 1e10  # what any other stage costs, in the same unit
EVALUATION_SHARE = 0.1  # of a usual training, at most: long trainings dwarf their evaluations


@dataclass(frozen=True)
class Demand:
    work: float
    memory_bytes: int  # of the host
    gpu: bool  # whether it uses one, if there is one
    alone: bool = False  # It measures time.
    tolerant: bool = False  # It makes do with the rows that have results.


def demands(stages: list[str], with_gpu: bool) -> dict[str, Demand]:
    plan, sizes = read_plan(), read_json(paths.SIZES)
    runs = {run for stage in stages if (run := run_of(stage))}
    # A twin does the training itself, unless the run that it shares it with does or did.
    twins = {
        run["name"]
        for run in plan["runs"]
        if (first := run["same_as"]) and (first in runs or (paths.MODELS / first).exists())
    }
    trainings = {run: _training(run, sizes.get(run)) for run in runs}
    usual = mean([work for work, _ in trainings.values()] or [0])
    found = {}
    for stage in stages:
        kind, work, memory = kind_of(stage), OTHER_WORK, PROCESS_BYTES
        if run := run_of(stage):
            memory = 4 * PROCESS_BYTES if with_gpu else trainings[run][1]
        if kind == "train" and run and run not in twins:
            work += trainings[run][0]
        elif kind == "evaluate":
            work += min(EVALUATION_SHARE * usual, 20 * OTHER_WORK)
            memory = max(memory, PROCESS_BYTES + SEARCH_BYTES)
        elif kind == "bpe":
            memory += min(BPE_BYTES, 2 * _corpus_size(stage.partition("@")[2])[1])
        works_on = plan["studies"].get(stage)
        gpu = with_gpu and (kind in _ON_A_GPU or works_on in ("models", "time"))
        tolerant = works_on == "results" or kind in (REPORT, ENSEMBLES)
        found[stage] = Demand(work, memory, gpu, works_on == "time", tolerant)
    return found


def _training(run: str, size: dict[str, int] | None) -> tuple[float, int]:
    """Its work, and its memory on a CPU. A run that is not trained has no `size`."""
    if not size:
        return 0, PROCESS_BYTES
    settings = run_settings(run)
    recipe, pairs = settings.train, 0 if settings.data else _corpus_size(settings.pair)[0]
    work = recipe.steps * (STEP_WORK + size["params"] * recipe.batch_tokens)
    return work, training_bytes(Size(**size), recipe, pairs, False, recipe.tokens_at_once(False))


@cache
def _corpus_size(pair: str) -> tuple[int, int]:
    """Its sentence pairs and their bytes, before it has been fetched."""
    settings = CorpusSettings(**read_json(paths.config("download", pair))["settings"])
    dataset = find_dataset(settings.dataset)
    own = sum(locate(name).stat().st_size for name in settings.train_files)
    pairs = dataset.lines(pair, settings.train_limit) + own // dataset.bytes_per_pair
    return pairs, pairs * dataset.bytes_per_pair
