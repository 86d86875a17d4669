"""What each stage needs of the machine, and how much of the whole work it is. Both are rough."""

from dataclasses import dataclass
from functools import cache
from statistics import mean

from aiayn.base import paths
from aiayn.base.files import read_json
from aiayn.base.plan import read_plan
from aiayn.base.skipping import read_unless_skipped
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.own import locate
from aiayn.corpus.settings import CorpusSettings
from aiayn.model.settings import ModelSettings
from aiayn.pipeline.names import kind_of, run_of
from aiayn.training.footprint import PROCESS_BYTES, training_bytes
from aiayn.training.settings import TrainingSettings

_ON_A_GPU = ("train", "evaluate", "extrapolation", "table1", "table4", "ablation-table")
BPE_BYTES = 2_000_000_000  # at most, since the vocabulary is learnt from a sample
STEP_WORK = 5e7  # what a step of any size costs, in parameters × tokens
OTHER_WORK = 1e10  # what any other stage costs, in the same unit
EVALUATION_SHARE = 0.1  # of a usual training, at most: long trainings dwarf their evaluations


@dataclass(frozen=True)
class Demand:
    work: float
    memory_bytes: int  # of the host
    gpu: bool  # whether it uses one, if there is one


def demands(stages: list[str], with_gpu: bool) -> dict[str, Demand]:
    twins = {run["name"] for run in read_plan()["runs"] if run["same_as"]}
    runs = {run for stage in stages if (run := run_of(stage))}
    trainings = {run: _training(run) for run in runs}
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
        elif kind == "bpe":
            memory += min(BPE_BYTES, 2 * _corpus_size(stage.partition("@")[2])[1])
        found[stage] = Demand(work, memory, with_gpu and kind in _ON_A_GPU)
    return found


def _training(run: str) -> tuple[float, int]:
    """Its work, and its memory on a CPU."""
    if not (config := read_unless_skipped(paths.config("train", run))):
        return 0, PROCESS_BYTES
    shape, recipe = ModelSettings(**config["model"]), TrainingSettings(**config["train"])
    subwords, pairs = paths.config("bpe", config["pair"]), 0
    if subwords.exists():
        vocab_size, pairs = read_json(subwords)["vocab_size"], _corpus_size(config["pair"])[0]
    else:
        vocab_size = read_json(paths.config("studies", config["data"]))["subwords"]["vocab_size"]
    work = recipe.steps * (STEP_WORK + shape.parameter_count(vocab_size) * recipe.batch_tokens)
    tokens = recipe.tokens_at_once(gpu=False)
    return work, training_bytes(shape, recipe, vocab_size, pairs, False, tokens)


@cache
def _corpus_size(pair: str) -> tuple[int, int]:
    """Its sentence pairs and their bytes, before it has been fetched."""
    settings = CorpusSettings(**read_json(paths.config("download", pair))["settings"])
    dataset = find_dataset(settings.dataset)
    own = sum(locate(name).stat().st_size for name in settings.train_files)
    pairs = dataset.lines(pair, settings.train_limit) + own // dataset.bytes_a_pair
    return pairs, pairs * dataset.bytes_a_pair
