"""Translating the dev and test sets with a run's model, and making the record of its scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, json_sha256, read_json, write_json, write_text
from aiayn.base.progress import Progress
from aiayn.base.skipping import failure_at
from aiayn.corpus.demo import sample_pairs
from aiayn.corpus.lines import Pair, chunks
from aiayn.corpus.prepare import read_split, splits_to_test
from aiayn.data.encoded import MAX_SCORED_TOKENS
from aiayn.decoding.batch import require_agreement
from aiayn.decoding.ensemble import Ensemble, likelihoods
from aiayn.decoding.sentences import Output, translate_lines
from aiayn.decoding.translator import DocumentTranslator, Translation
from aiayn.experiment.own_code import is_named_by
from aiayn.experiment.plan import Run
from aiayn.experiment.tasks import EvaluationTask
from aiayn.models.folder import WEIGHTS, checkpoint_path, chosen_checkpoint, load_description
from aiayn.results.record import (
    DEV,
    DEV_LAST,
    EnsembleRecord,
    Evaluation,
    NothingToMeasure,
    Record,
    Sample,
)
from aiayn.results.sentence_file import BLEU_COUNTS, CHRF_COUNTS, LOSSES, pack_arrays
from aiayn.scoring.metrics import count, sacrebleu_of, sentence_counts
from aiayn.training.loss import per_token_perplexity
from aiayn.training.record import TrainingRecord

EXAMPLES = 20  # dev sentences, for MLflow and the terminal


def evaluate_run(task: EvaluationTask) -> Record:
    """Its last or best checkpoint on the dev set, and its model on the test sets.

    A trial of `aiayn tune` never opens a test set.
    """
    run = task.run
    training: TrainingRecord = read_json(paths.result("training", run.name))
    last = last_checkpoint(run.name)
    # `dvc commit` and `--single-item` can pass an earlier training off as this one.
    is_its_own = file_sha256(last) == training["weights_sha256"]
    if not is_its_own or training["settings"] != run.training.to_json():
        raise UserError(
            f"The training of {run.name} has other settings than those in {paths.PARAMS}. "
            "Remake its stages with `dvc repro --force`."
        )
    weights = paths.MODELS / run.name / WEIGHTS
    model = load_model(run, weights)
    scorer = _Scorer(run, paths.translations(run.name))
    of_model = scorer.add(DEV, "dev", model, file_sha256(weights)) if task.in_table2 else []
    of_last = scorer.add(DEV_LAST, "dev", load_model(run, last), training["weights_sha256"])
    examples = (of_model or of_last)[:EXAMPLES]
    samples = [] if task.dev_only else scorer.add_tests(model, file_sha256(weights))
    write_json(paths.examples(run.name), [*examples, *samples])
    return Record(
        name=run.name,
        row=run.row,
        pair=run.pair,
        evaluations=scorer.evaluations,
        samples=samples,
        sentences=scorer.sentences(),
        run=run,
        code=task.code,
        corpus=read_json(paths.result("corpus", run.pair)),
        encoding=read_json(paths.result("bpe", run.pair))["encoding"],
        training=training,
        averaged_steps=read_json(paths.result("averaging", run.name))["steps"],
    )


def evaluate_ensemble(seeds: Sequence[Run], code: str, folder: Path) -> EnsembleRecord | None:
    """Of those that did not diverge. If one was trained elsewhere, the others make none."""
    if not all((paths.MODELS / run.name).exists() for run in seeds):
        return None
    trained = [run for run in seeds if not failure_at(paths.MODELS / run.name)]
    if len(trained) < 2:
        return None
    first = trained[0]
    name = f"{first.row}-ensemble-{first.pair}"
    members = [file_sha256(paths.MODELS / run.name / WEIGHTS) for run in trained]
    each = [load_model(run) for run in trained]
    ensemble = replace(each[0], models=[one.models[0] for one in each])
    scorer = _Scorer(first, folder / name)
    samples = scorer.add_tests(ensemble, json_sha256(members))
    return EnsembleRecord(
        name=name,
        row=first.row,
        pair=first.pair,
        run=first,
        code=code,
        evaluations=scorer.evaluations,
        samples=samples,
        sentences=scorer.sentences(),
        members=members,
    )


def dev_sacrebleu(run: Run, weights: Path) -> float:
    sources, references = zip(*read_split(paths.CORPORA / run.pair, run.pair, "dev"), strict=True)
    outputs = [found.text for found in translate(run, load_model(run, weights), sources)]
    counts = sentence_counts(outputs, references, language=run.pair.split("-")[1])
    return sacrebleu_of(counts.sum(axis=0).tolist())


def last_checkpoint(run: str) -> Path:
    """Or with `train.patience` the best."""
    folder = paths.CHECKPOINTS / run
    return checkpoint_path(folder, chosen_checkpoint(folder))


def load_model(run: Run, weights: Path | None = None) -> Ensemble:
    """A folder may have come from elsewhere, so its code must be that which params.yaml names."""
    weights = weights or paths.MODELS / run.name / WEIGHTS
    code = load_description(weights.parent).code
    if code.files and not is_named_by(run.training, code):
        raise UserError(
            f"The code in {weights.parent} is not that which {paths.PARAMS} names for {run.name}, "
            f"and so it is not run. `aiayn repro {run.name}` trains it anew."
        )
    return Ensemble.load([weights.parent], weights, trust_code=bool(code.files))


def model_to_measure(run: Run) -> Ensemble:
    """For a study, which is left out if this run was skipped or has diverged."""
    if failure := failure_at(paths.MODELS / run.name):
        raise NothingToMeasure(f"{run.name} has no model. {failure.reason}")
    return load_model(run)


def translate(run: Run, model: Ensemble, sources: Sequence[str]) -> Sequence[Output | Translation]:
    """With the run's search, once that has been seen to agree with the model."""
    require_agreement(run.name, model.models[0], model.vocabulary.encode(sources))
    if run.paper_method:
        return translate_lines(model, sources, run.decode)
    translator = DocumentTranslator(replace(model, search=run.decode))
    with Progress("translating", "sentences") as progress:
        lines = [
            line for chunk in chunks(sources) for line in translator.translate(chunk, progress)
        ]
    return [line.translations[0] for line in lines]


def sentence_losses(model: Ensemble, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """(pairs, 2): the negative log-likelihood and the tokens of each pair that can be scored."""
    sources, targets = (model.vocabulary.encode(side) for side in zip(*pairs, strict=True))
    longest = [max(map(len, sides)) for sides in zip(sources, targets, strict=True)]
    fitting = (pair for pair, n in zip(pairs, longest, strict=True) if n <= MAX_SCORED_TOKENS)
    losses = [[-one.log_probability, one.tokens] for one in likelihoods(model, fitting)]
    return np.array(losses).reshape(-1, 2)


class _Scorer:
    """Collects one system's evaluations. Its translations go into `folder`."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.evaluations: dict[str, Evaluation] = {}
        self._run = run
        self._folder = folder
        self._arrays: dict[tuple[str, str], NDArray[Any]] = {}
        # By split and weights. A model that is no average has those of its last checkpoint.
        self._decoded: dict[
            tuple[str, str], tuple[Sequence[Output | Translation], NDArray[Any]]
        ] = {}

    def add_tests(self, model: Ensemble, weights_sha256: str) -> list[Sample]:
        """Every test set. Return the sentences that git may hold."""
        pair = self._run.pair
        for split in splits_to_test(paths.CORPORA / pair, pair):
            self.add(split, split, model, weights_sha256)
        corpus = self._run.data.corpus
        text = [] if corpus.is_private else sample_pairs(pair, corpus.dataset)
        sources = [source for source, _ in text]
        outputs = [found.text for found in translate(self._run, model, sources)] if text else []
        return _side_by_side(text, outputs)

    def add(self, name: str, split: str, model: Ensemble, weights_sha256: str) -> list[Sample]:
        pair = self._run.pair
        language = pair.split("-")[1]
        text = list(read_split(paths.CORPORA / pair, pair, split))
        sources, references = zip(*text, strict=True)
        if (split, weights_sha256) not in self._decoded:
            decoded = translate(self._run, model, sources), sentence_losses(model, text)
            self._decoded[split, weights_sha256] = decoded
        translations, losses = self._decoded[split, weights_sha256]
        outputs = [found.text for found in translations]
        write_text(self._folder / f"{name}.txt", "".join(f"{line}\n" for line in outputs))
        counted = count(outputs, [references], language)
        self._arrays[name, LOSSES] = losses.astype(np.float32)
        self._arrays[name, BLEU_COUNTS] = counted.by_score["sacrebleu"]
        self._arrays[name, CHRF_COUNTS] = counted.by_score["chrf"]
        self.evaluations[name] = Evaluation(
            split=split,
            weights_sha256=weights_sha256,
            scores=counted.scores(),
            ppl=per_token_perplexity(*losses.sum(axis=0)) if len(losses) else None,
            cut=sum(found.cut for found in translations),
        )
        return _side_by_side(text, outputs)

    def sentences(self) -> bytes:
        """Each sentence's share in the scores, as an .npz file."""
        return pack_arrays(self._arrays)


def _side_by_side(text: Sequence[Pair], outputs: Sequence[str]) -> list[Sample]:
    return [
        Sample(source=source, reference=reference, translation=output)
        for (source, reference), output in zip(text, outputs, strict=True)
    ]
