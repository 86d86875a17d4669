"""Records with made-up scores, for tests whose right answers are known."""

from dataclasses import replace

import numpy as np

from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.results.record import DEV, DEV_LAST, TEST, Evaluation, Record
from aiayn.results.results import Results
from aiayn.results.sentence_file import BLEU_COUNTS, CHRF_COUNTS, LOSSES, pack_arrays
from aiayn.scoring.metrics import chrf_of, sacrebleu_of

SENTENCES, WORDS = 50, 10_000
CORPUS = {
    "title": "Made up",
    "credit": "",
    "synthetic": True,
    "names": {"dev": "dev", "test": "test"},
    "pairs": {"train": 1_000, "dev": SENTENCES, "test": SENTENCES},
    "dropped": {},
    "overlap": {"dev": 0, "test": 0},
    "seen_sources": {"dev": 0, "test": 0},
    "copies": 0,
    "sha256": {f"train.{language}": "0" * 64 for language in ("en", "de", "fr")},
}
ENCODING = {"vocab_size": 9, "pairs": 1_000, "too_long": 0, "source_tokens": 9, "target_tokens": 9}


def made_up_record(run, bleu, ppl=5.0, weights=None, spread=0.0, **training):
    """It has these scores on every set, and chrF equals BLEU.

    `spread` is the deviation of a sentence's score. `training` replaces keys of that record.
    """
    luck = np.random.default_rng(list(run.row.encode())).normal(0, spread, SENTENCES)
    matches = np.round(WORDS / 100 * (bleu + luck - luck.mean()))[:, None]
    words = np.full_like(matches, WORDS)
    arrays = {
        BLEU_COUNTS: np.hstack([words] * 2 + [matches] * 4 + [words] * 4),
        CHRF_COUNTS: np.hstack([words, words, matches] * 6),
        LOSSES: np.tile([np.log(ppl), 1], (SENTENCES, 1)),
    }
    kinds = ("sacrebleu", "bleu_tokenized", "bleu_compound_split", "bleu_lowercased")
    scores = dict.fromkeys(kinds, sacrebleu_of(arrays[BLEU_COUNTS].sum(0).astype(int).tolist()))
    scores["chrf"] = chrf_of(arrays[CHRF_COUNTS].sum(0).astype(int).tolist())
    scores |= {"exact_match": 0.0, "wer": 50.0, "signature": "made up"}
    weights = weights or run.name
    splits = {DEV: "dev", DEV_LAST: "dev", TEST: "test"}
    return Record(
        name=run.name,
        row=run.row,
        pair=run.pair,
        evaluations={
            name: Evaluation(split, weights, scores, ppl, cut=0) for name, split in splits.items()
        },
        samples=[],
        sentences=pack_arrays({(name, kind): arrays[kind] for name in splits for kind in arrays}),
        run=run,
        code="",
        corpus=CORPUS,
        encoding=ENCODING,
        training=_training(run, weights, ppl) | training,
        averaged_steps=[100],
    )


def curve_of(perplexities):
    """From the dev perplexity by step."""
    point = {"learning_rate": 0.1, "tokens_per_second": 1.0, "skipped_updates": 0, "loss": 1.0}
    return [point | {"step": step, "dev_ppl": ppl} for step, ppl in perplexities.items()]


def _training(run, weights, ppl):
    sums = ("pairs", "source", "target", "source_source", "target_target", "source_target")
    runtime = {"device": "CPU", "threads": 1, "ranks": 1, "precision": "fp32", "fp32_layers": []}
    return {
        "run": run.name,
        "id": weights,
        "fingerprint": "",
        "settings": run.training.to_json(),
        "vocab_size": 9,
        "data_sha256": {},
        "origin": {"commit": None, "code_modified": False, "dvc_experiment": None},
        "runtime": runtime | {"matmul_backend": "default", "compiled": False},
        "versions": {"torch": "2"},
        "step": 100,
        "seconds": 10.0,
        "skips_in_a_row": 0,
        "tally": dict.fromkeys(sums, 1),
        "curve": curve_of({50: ppl, 100: ppl}),
        "params": 1_000,
        "flops": 10**9,
        "epochs": 3.0,
        "weights_sha256": weights,
    }


def made_up_results(bleu_of, ppl_of=lambda run: 5.0, change=lambda params: None, **options):
    """The demo's runs on its first pair, with the scores that these give for each."""
    params = preset_values("demo")
    change(params)
    plan = resolve(params)
    records = [
        made_up_record(run, bleu_of(run), ppl_of(run), plan.trained_as(run).name, **options)
        for run in plan.scored_runs
        if run.pair == plan.pairs[0]
    ]
    return Results(plan, records)


def as_real(results):
    """As if their text were not synthetic."""
    corpus = CORPUS | {"synthetic": False}
    return replace(results, records=[replace(one, corpus=corpus) for one in results.records])
