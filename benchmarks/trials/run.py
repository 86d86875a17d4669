"""Many small trainings side by side on one GPU, each scored on dev alone.

    PYTHONPATH=src python benchmarks/trials/run.py TRIALS.yaml RESULTS.csv --seconds 500

The YAML file is a list of mappings with the keys of `settings.Trial`, most wanted first.
"""

import argparse
import math
import os
import tempfile
import time
import traceback
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import texts
import torch
import yaml
from graphed import Training, trial_model
from sacrebleu import corpus_bleu
from settings import Trial

from aiayn.base.progress import say
from aiayn.data.encoded import EncodedSplit
from aiayn.data.vocabulary import Vocabulary
from aiayn.decoding.ensemble import Ensemble
from aiayn.decoding.translator import Translator
from aiayn.kernels.accelerate import accelerate
from aiayn.kernels.hardware import default_device, tune_process
from aiayn.training.objective import perplexity


def score(trial: Trial, steps: int, weights: dict, data: Path, sentences: int | None) -> dict:
    tune_process()
    model = trial_model(trial)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    model = accelerate(model.to(default_device())).eval()
    found = asdict(trial) | {"steps": steps, "params": sum(p.numel() for p in model.parameters())}
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        return found
    dev, pairs = EncodedSplit(data, "dev", trial.vocab_size), texts.read(trial.corpus, "dev")
    ppl, words = perplexity(model, dev), sum(len(target.split()) + 1 for _, target in pairs)
    sources, references = zip(*pairs[:sentences], strict=True)
    translator = Translator(Ensemble([model], Vocabulary.load(data), texts.PAIRS[trial.corpus]))
    outputs = translator.translate(sources)
    return found | {
        "dev_ppl": round(ppl, 3),
        "dev_nats_a_word": round(math.log(ppl) * dev.lengths[:, 1].sum() / words, 4),
        "dev_sacrebleu": round(corpus_bleu(outputs, [references]).score, 2),
    }


def run(arguments: argparse.Namespace, pool: ProcessPoolExecutor, folder: Path) -> None:
    waiting = [Trial(**one) for one in yaml.safe_load(arguments.trials.read_text())]
    data: dict[str, Future] = {}
    for trial in waiting:
        if (name := texts.data_name(trial)) not in data:
            data[name] = pool.submit(texts.prepare, trial, folder / name)
    started, device = time.monotonic(), default_device()
    active, scoring, results = [], [], []

    def note(message: str) -> None:
        say(f"{time.monotonic() - started:.0f} s: {message}")

    while scoring or ((waiting or active) and time.monotonic() - started < arguments.seconds):
        if time.monotonic() - started >= arguments.seconds:
            waiting, active = [], []
        ready = (trial for trial in waiting if data[texts.data_name(trial)].done())
        if len(active) < arguments.at_once and (trial := next(ready, None)):
            waiting.remove(trial)
            torch.cuda.empty_cache()  # of the graphs of those that have ended
            encoded = data[texts.data_name(trial)].result()
            active.append(Training(trial, EncodedSplit(encoded, "train", trial.vocab_size), device))
            note(f"{trial.name} starts its {active[-1].steps} steps")
        for training in [one for one in active if one.is_ready()]:
            try:
                training.advance()
            except RuntimeError:  # The others go on.
                note(f"{training.trial.name} failed: {traceback.format_exc()}")
                active.remove(training)
                continue
            if training.step == training.steps:
                trial, encoded = training.trial, data[texts.data_name(training.trial)].result()
                task = trial, training.steps, training.weights(), encoded, arguments.sentences
                scoring.append(pool.submit(score, *task))
                active.remove(training)
                note(f"{trial.name} is trained")
        for scored in [one for one in scoring if one.done()]:
            scoring.remove(scored)
            results.append(scored.result())
            pd.DataFrame(results).convert_dtypes().to_csv(arguments.results, index=False)
            note(f"{results[-1]['name']} scores {results[-1].get('dev_sacrebleu')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seconds", type=float, default=math.inf, help="when training stops")
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--sentences", type=int, help="of dev to translate; default: all")
    os.environ.update(CUDA_DEVICE_MAX_CONNECTIONS="32", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    tune_process()
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(min(os.cpu_count(), 8), get_context("spawn")) as pool,
    ):
        run(parser.parse_args(), pool, Path(folder))


if __name__ == "__main__":
    main()
