"""What can be seen of a run while it trains: its dev BLEU, and its latest checkpoint."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch

from aiayn import Translator, UserError
from aiayn.base import paths
from aiayn.base.files import write_json
from aiayn.corpus.prepare import read_split
from aiayn.data.encoded import EncodedSplit, reencode
from aiayn.data.vocabulary import BOS, EOS, UNK
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.models.folder import checkpoint_path, load_model, read_tensors
from aiayn.results.dev_sample import DevSample, sample_of
from aiayn.training.checkpoints import best_step
from aiayn.training.settings import TrainingSettings
from project import STORED_MODEL
from small import RECIPE, logits, run_job, small_job


def with_bleu(job, observe=lambda curve: None):
    sample = DevSample(job.run, job.description, job.settings, lambda step, text: None)
    with job.claim() as identity:
        return job.train(identity, observe, sample.bleu)


def test_it_is_sacrebleus_score_of_the_likeliest_token_at_each_step(
    small_corpus, small_data, tmp_path
):
    model, about = load_model(STORED_MODEL)
    reencode(small_data, about.vocabulary, 100, tmp_path)
    dev = EncodedSplit(tmp_path, "dev", len(about.vocabulary))
    shown = {}
    found = DevSample("run", about, TrainingSettings(), shown.__setitem__).bleu(model, dev, 7)

    sources, references = zip(*read_split(small_corpus, "en-de", "dev"), strict=True)
    outputs = []
    for source, length in zip(about.vocabulary.encode(sources), dev.lengths[:, 1], strict=True):
        target = [BOS]
        while target[-1] != EOS and len(target) <= np.ceil(1.2 * length):
            scores = logits(model, [[*source, EOS]], [target])[-1].detach()
            scores[[UNK, BOS]] = -torch.inf
            target.append(int(scores.argmax()))
        outputs.append(about.vocabulary.decode(target[1:]))
    assert found == pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score)
    assert found > 10
    assert sum(f"translation: {output}\n" in shown[7] for output in set(outputs)) == 3


@pytest.mark.parametrize("reruns", [False, True])
@pytest.mark.parametrize("validate_every", [1, 40, 350, 100_000])
def test_the_sample_grows_with_the_training_between_validations(validate_every, reruns):
    lengths = np.random.default_rng(1).integers(2, 40, (3_000, 2))
    settings = replace(RECIPE, validate_every=validate_every, batch_tokens=1_000)
    sample = sample_of(lengths, settings, 30, reruns)
    assert 4 <= len(set(sample)) == len(sample) <= 1_000
    assert lengths[sample].max() <= 30
    assert len(sample) == 4 or lengths[sample].sum() / 2 < 0.02 * validate_every * 1_000
    assert (len(sample) == 1_000) == (validate_every == 100_000)


def test_it_changes_no_weight_and_is_the_same_after_resuming(small_data, tmp_path):
    def stop(curve):
        if curve[-1]["step"] == 8:
            raise KeyboardInterrupt

    def scores(record):
        return {
            point["step"]: point["dev_bleu"] for point in record["curve"] if "dev_bleu" in point
        }

    with pytest.raises(KeyboardInterrupt):
        with_bleu(small_job(small_data, tmp_path / "a"), stop)
    resumed, whole = (with_bleu(small_job(small_data, tmp_path / name)) for name in "ab")
    assert scores(resumed) == scores(whole)
    assert list(scores(whole)) == [6, 12]
    assert (
        whole["weights_sha256"] == run_job(small_job(small_data, tmp_path / "c"))["weights_sha256"]
    )


@pytest.mark.parametrize(
    ("metric", "bleus", "best"),
    [("ppl", [9, 20, 19], 3), ("bleu", [9, 20, 19], 2), ("bleu", [0.9, 0.2, 0.4], 3)],
)
def test_patience_follows_bleu_once_there_is_some(metric, bleus, best):
    curve = [{"step": n, "dev_ppl": 9 - n, "dev_bleu": bleu} for n, bleu in enumerate(bleus, 1)]
    assert best_step(replace(RECIPE, patience_metric=metric), curve) == best


def test_patience_on_bleu_ends_a_run_at_its_best(small_data, tmp_path):
    job = small_job(
        small_data, tmp_path, steps=40, validate_every=2, patience=2, patience_metric="bleu"
    )
    with job.claim() as identity:
        record = job.train(
            identity, lambda curve: None, lambda model, dev, step: 30 - abs(step - 6)
        )
    assert record["step"] == 10
    assert (
        record["weights_sha256"]
        == run_job(small_job(small_data, tmp_path, steps=6))["weights_sha256"]
    )


def test_only_such_a_run_depends_on_the_search():
    values = preset_values("demo")
    values["ablations"]["patient"] = {"patience": 2, "patience_metric": "bleu"}
    assert [run.name for run in resolve(values).runs if run.training.function_digests] == [
        "patient"
    ]


def test_a_run_opens_by_its_name_while_it_trains(small_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = small_job(small_data, Path(".resume"))
    write_json(paths.config("average", "small"), {"decode": {"extra_length": 3}})
    opened = {}

    def observe(curve):
        step = curve[-1]["step"]
        if step == 1:
            with pytest.raises(UserError, match="small has no checkpoint yet"):
                Translator.load("small")
        if step in (4, 9):
            translator = Translator.load("small" if step == 4 else "work/checkpoints/small")
            assert all(translator.translate(["A dog."]))
            assert translator._ensemble.search.extra_length == 3
            saved = read_tensors(checkpoint_path(job.folder, step // 2 * 2))
            opened[step] = torch.equal(translator._ensemble.models[0].embedding, saved["embedding"])

    run_job(job, observe)
    assert opened == {4: True, 9: True}
