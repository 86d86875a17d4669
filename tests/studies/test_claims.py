"""From the runs' records to the verdicts, on made-up scores with known answers."""

from dataclasses import replace

import numpy as np
import pytest

from aiayn.base import paths
from aiayn.experiment.presets.apply import preset_values
from aiayn.experiment.record import BLEU_DRAWS, LOSS_DRAWS
from aiayn.experiment.results import Results, Run
from aiayn.pipeline.configure import resolve
from aiayn.report import printed
from aiayn.report.frames import table3_frame
from aiayn.scoring.bleu import sacrebleu_of
from aiayn.scoring.bootstrap import draws
from aiayn.studies.claims import Settings, measure

SENTENCES = 50


def made_up(monkeypatch, bleu_of, ppl_of):
    """The demo's runs, each scoring what these give for its row, and a little by its seed."""
    files, runs, arrays = resolve(preset_values("demo")), [], {}
    for planned in (run for run in files[paths.PLAN]["runs"] if run["pair"] == "en-de"):
        name, config = planned["name"], files[paths.config("train", planned["name"])]
        luck = {102: 0.03, 103: -0.03}.get(config["train"]["seed"], 0)
        ppl = ppl_of(planned["row"]) + luck / 10
        counts = np.array(
            [10**4] * 2 + [round(100 * (bleu_of(planned["row"]) + luck))] * 4 + [10**4] * 4
        )
        arrays[name] = {
            BLEU_DRAWS: draws([np.tile(counts, (SENTENCES, 1))], sacrebleu_of),
            LOSS_DRAWS: draws([np.tile([np.log(ppl), 1], (SENTENCES, 1))], lambda s: s[0] / s[1]),
        }
        kinds = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split")
        scored = {"ppl": ppl, "scores": dict.fromkeys(kinds, sacrebleu_of(counts))}
        evaluation = {"search": {}, "evaluations": {"dev_last": scored}}
        training = {
            "id": name,
            "settings": config,
            "epochs": 3,
            "step": 1,
            "curve": [],
            "params": 1,
        }
        runs.append(Run(**planned, training=training, evaluation=evaluation, averaged_steps=[]))
    monkeypatch.setattr(Run, "array", lambda run, _, suffix: arrays[run.name][suffix])
    monkeypatch.setattr(Run, "flops", 1)
    results = Results("", ["en-de"], runs, {"en-de": {"synthetic": True}}, {}, None, [])
    monkeypatch.setattr("aiayn.studies.claims.load_results", lambda: results)
    return results


def papers(column, change=lambda value: value):
    return lambda row: change(printed.table3()[column].get(row, 20))


def verdicts(study):
    return list({line["claim"]: line["verdict"] for line in study["tables"]["claims"]}.values())


def test_the_papers_own_figures_with_little_noise_support_all_its_claims(monkeypatch):
    results = made_up(monkeypatch, papers("bleu_dev"), papers("ppl_dev"))
    study = measure(Settings())
    assert verdicts(study) == ["supported"] * 6
    assert study["tables"]["claims"][0]["gap"] == pytest.approx(0.9)
    assert study["metrics"]["seed_sd"] == pytest.approx(0.03)
    assert study["metrics"]["spearman_ppl"] > 0.99 < study["metrics"]["spearman_bleu"]
    table = table3_frame(results).set_index("row")
    assert len(table) == 20
    assert table["p_holm"]["layers_third"] == pytest.approx(19 * table["p_value"].min())
    assert table["p_holm"]["heads_16"] == pytest.approx(1)


def test_their_mirror_image_contradicts_them(monkeypatch):
    made_up(monkeypatch, papers("bleu_dev", lambda bleu: 300 - 10 * bleu), papers("ppl_dev"))
    study = measure(Settings())
    assert verdicts(study) == ["contradicted"] * 6
    assert study["metrics"]["spearman_bleu"] < -0.99


def test_models_that_learnt_nothing_decide_nothing(monkeypatch):
    made_up(monkeypatch, lambda row: 0.5, lambda row: 900)
    assert verdicts(measure(Settings())) == ["undecided"] * 6


def test_a_row_that_shares_the_bases_training_has_no_seed_noise(monkeypatch):
    results = made_up(monkeypatch, papers("bleu_dev"), papers("ppl_dev"))
    [lucky] = (run for run in results.runs if run.name == "base_seed102")
    results.runs.append(replace(lucky, row="twin"))
    assert results.gap({"twin": 1, "base": -1}).interval() == (0, 0)
