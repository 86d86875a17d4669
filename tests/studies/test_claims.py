"""From the runs' records to the verdicts, on made-up scores with known answers."""

from dataclasses import replace

import numpy as np
import pytest

from aiayn.base import paths
from aiayn.experiment.presets import preset_values
from aiayn.experiment.record import BLEU_COUNTS, LOSSES
from aiayn.experiment.results import Results, Run
from aiayn.project.configure import resolve
from aiayn.report import printed
from aiayn.report.frames import table3_frame
from aiayn.scoring.metrics import sacrebleu_of
from aiayn.studies import headline, variants
from aiayn.studies.claims import Settings, measure, section

SENTENCES = 50


def made_up(monkeypatch, bleu_of, ppl_of, change=lambda params: None):
    """The demo's runs, each scoring what these give for its row, and a little by its seed."""
    change(params := preset_values("demo"))
    files, runs, arrays = resolve(params), [], {}
    for planned in (run for run in files[paths.PLAN]["runs"] if run["pair"] == "en-de"):
        name, config = planned["name"], files[paths.config("train", planned["name"])]
        luck = {102: 0.03, 103: -0.03}.get(config["train"]["seed"], 0)
        ppl = ppl_of(planned["row"]) + luck / 10
        counts = np.array(
            [10**4] * 2 + [round(100 * (bleu_of(planned["row"]) + luck))] * 4 + [10**4] * 4
        )
        arrays[name] = {
            BLEU_COUNTS: np.tile(counts, (SENTENCES, 1)),
            LOSSES: np.tile([np.log(ppl), 1], (SENTENCES, 1)),
        }
        kinds = ("sacrebleu", "chrf", "bleu_tokenized", "bleu_compound_split", "bleu_lowercased")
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
        runs.append(
            Run(
                **planned,
                training=training,
                evaluation=evaluation,
                averaged_steps=[],
                sentences=None,
            )
        )
    monkeypatch.setattr(Run, "array", lambda run, _, suffix: arrays[run.name][suffix])
    monkeypatch.setattr(Run, "flops", 1)
    return Results(files[paths.PLAN], runs, {"en-de": {"synthetic": True}}, {}, [])


def papers(column, change=lambda value: value):
    return lambda row: change(printed.table3()[column].get(row, 20))


def verdicts(study, metric="sacreBLEU"):
    lines = [line for line in study["tables"]["claims"] if line["metric"] == metric]
    return list({line["claim"]: line["verdict"] for line in lines}.values())


def test_the_papers_own_figures_with_little_noise_support_all_its_claims(monkeypatch):
    results = made_up(monkeypatch, papers("bleu_dev"), papers("ppl_dev"))
    study = measure(Settings(margin=0.25), results)
    assert verdicts(study) == verdicts(study, "ln PPL") == ["supported"] * 6
    assert verdicts(measure(Settings(margin=5), results)) == [*["negligible"] * 5, "supported"]
    assert study["tables"]["claims"][0]["gap"] == pytest.approx(0.9)
    assert study["metrics"]["seed_sd"] == pytest.approx(0.03)
    assert study["metrics"]["spearman_ppl"] > 0.99 < study["metrics"]["spearman_bleu"]
    table = table3_frame(results).set_index("row")
    assert len(table) == 20
    assert table["p_holm"]["layers_third"] == pytest.approx(19 * table["p_value"].min())
    assert table["p_holm"]["heads_16"] == pytest.approx(1)


def test_differences_are_the_variation_minus_the_base_and_gaps_keep_their_sign(monkeypatch):
    results = made_up(monkeypatch, papers("bleu_dev"), papers("ppl_dev"))
    lines = measure(Settings(), results)["tables"]["claims"]
    found = {(line["variation_rows"], line["metric"]): line for line in lines}
    bleu, ppl = found["dropout_none", "sacreBLEU"], found["dropout_none", "ln PPL"]
    assert (bleu["gap"], bleu["difference"]) == pytest.approx((1.2, -1.2))
    assert ppl["difference"] == pytest.approx(100 * (5.77 / 4.92 - 1), abs=0.01)
    assert found["smoothing_none", "ln PPL"]["difference"] < 0
    for line in lines:
        assert line["difference"] == pytest.approx(line["paper_difference"], abs=0.01)
        assert line["difference_low"] < line["difference"] < line["difference_high"]


def test_the_first_screen_names_the_claims_and_says_when_it_disagrees(monkeypatch):
    def bleu(row):
        return 28 if row == "dropout_none" else papers("bleu_dev")(row)

    results = made_up(monkeypatch, bleu, papers("ppl_dev"))
    monkeypatch.setattr(Results, "test_sets", lambda _: "the test set")
    shown = section(settings := Settings(0.25), measure(settings, results), results)
    assert shown.summary[1] == "Claims that are contradicted here: dropout helps (4)."
    assert "bigger models are better (3)" in shown.summary[0]
    assert shown.disagrees
    [dropout] = (one for one in shown.differences if one.name.startswith("4."))
    assert (dropout.value, dropout.paper) == pytest.approx((2.2, -1.2))


def test_label_smoothing_does_not_hold_whole_on_its_bleu_alone(monkeypatch):
    def ppl(row):
        return 6 if row == "smoothing_none" else papers("ppl_dev")(row)

    results = made_up(monkeypatch, papers("bleu_dev"), ppl)
    monkeypatch.setattr(Results, "test_sets", lambda _: "the test set")
    shown = section(settings := Settings(0.25), measure(settings, results), results)
    held, contradicted, _ = shown.summary
    assert "label smoothing improves BLEU (5)" in held
    assert "perplexity" not in held
    assert contradicted.endswith("contradicted here: label smoothing worsens perplexity (5).")
    assert not [one for one in shown.differences if "perplexity" in one.name]


def test_a_variant_is_judged_against_the_row_that_it_is_nearest_to(monkeypatch):
    def add(params):
        params["studies"]["variants"] = True
        one_head = params["ablations"]["heads_1"] | {"study": "variants", "attention": "dot"}
        params["ablations"] |= {"pre": {"study": "variants", "norm": "pre"}, "dot": one_head}

    bleu, ppl = {"pre": 31, "dot": 29, "heads_1": 29}, {"pre": 4, "dot": 6}
    results = made_up(monkeypatch, lambda r: bleu.get(r, 30), lambda r: ppl.get(r, 5), add)
    pre, dot = variants.measure(None, results)["tables"]["variants"]
    keys = ("against", "changes", "verdict", "ppl_verdict")
    assert [pre[key] for key in keys] == ["base", "norm pre", "better", "better"]
    assert [dot[key] for key in keys] == ["heads_1", "attention dot", "equal", "worse"]
    assert (pre["gap"], dot["ppl_percent"]) == pytest.approx((1, 20))


def test_their_mirror_image_contradicts_them(monkeypatch):
    results = made_up(
        monkeypatch, papers("bleu_dev", lambda bleu: 300 - 10 * bleu), papers("ppl_dev")
    )
    study = measure(Settings(), results)
    assert (verdicts(study), verdicts(study, "ln PPL")) == (["contradicted"] * 6, ["supported"] * 6)
    assert study["metrics"]["spearman_bleu"] < -0.99


def test_models_that_learnt_nothing_decide_nothing(monkeypatch):
    results = made_up(monkeypatch, lambda row: 0.5, lambda row: 900)
    assert verdicts(measure(Settings(), results)) == ["undecided"] * 6


def test_a_row_that_shares_the_bases_training_has_no_seed_noise(monkeypatch):
    results = made_up(monkeypatch, papers("bleu_dev"), papers("ppl_dev"))
    [lucky] = (run for run in results.runs if run.name == "base_seed102")
    results.runs.append(replace(lucky, row="twin"))
    assert results.gap({"twin": 1, "base": -1}).interval() == (0, 0)


@pytest.mark.parametrize(
    ("behind", "verdict"), [(3, "supported"), (-3, "contradicted"), (0, "negligible")]
)
def test_the_headline_is_judged_against_each_baseline(monkeypatch, behind, verdict):
    results = made_up(monkeypatch, lambda row: 30 - behind * (row == "recurrent"), lambda row: 5)
    for run in results.runs:
        slow = 2 if run.row == "convolutional" else 1
        curve = [{"step": step, "dev_ppl": 4 + 8 * slow / step} for step in (2, 4, 8)]
        run.training.update(curve=curve, step=8, flops=8, seconds=8, runtime={})
    lines = headline.measure(None, results)["tables"]["headline"]
    found = {(line["baseline"], line["metric"]): line for line in lines}
    assert found["recurrent", "sacreBLEU"]["verdict"] == verdict
    assert found["recurrent", "sacreBLEU"]["gap"] == pytest.approx(-behind, abs=1e-6)
    cost = found["convolutional", "ln FLOPs"]
    assert (cost["verdict"], cost["base"], cost["other"]) == (
        "supported",
        *map(pytest.approx, (4, 8)),
    )
