"""From the runs' records to the verdicts, on made-up scores with known answers."""

import math
from dataclasses import replace

import pytest

from aiayn.report.paper_tables import paper_rows
from aiayn.studies import claims, restricted, variants
from made_up import curve_of, made_up_results

LUCK = {102: 0.03, 103: -0.03}  # by seed


def scored(bleu_of, ppl_of, margin=0.25, **ablations):
    """The demo's runs, each scoring what these give for its row, and a little by its seed."""

    def change(params):
        params["studies"].update(margin=margin, variants=True)
        params["ablations"].update(ablations)

    return made_up_results(
        lambda run: bleu_of(run.row) + LUCK.get(run.seed, 0),
        lambda run: ppl_of(run.row) + LUCK.get(run.seed, 0) / 10,
        change,
    )


def papers_bleu(row):
    return paper_rows()[row].bleu if row in paper_rows() else 20


def papers_ppl(row):
    return paper_rows()[row].ppl if row in paper_rows() else 20


def verdicts(results, metric="sacreBLEU"):
    lines = [line for line in claims.judge(results) if line["metric"] == metric]
    return {f"{line['claim']}{line['half']}": line["verdict"] for line in lines}


def all_are(verdict):
    return dict.fromkeys(["1a", "1b", "2", "3a", "3b", "4", "5a", "6"], verdict)


def section_of(results):
    return claims.section(claims.measure(results), results)


def test_the_papers_own_figures_with_little_noise_support_its_claims():
    results = scored(papers_bleu, papers_ppl)
    # Its own larger rows gain only 0.1 on average.
    assert verdicts(results) == all_are("supported") | {"3a": "negligible"}
    assert set(verdicts(results, "ln PPL").values()) == {"supported"}
    wide_margin = verdicts(scored(papers_bleu, papers_ppl, margin=5))
    assert wide_margin == all_are("negligible") | {"6": "supported"}
    metrics = claims.measure(results).metrics
    assert (metrics["supported"], metrics["ppl/undecided"]) == (7, 0)
    assert metrics["seed_sd"] == pytest.approx(0.03)
    assert min(metrics["spearman_ppl"], metrics["spearman_bleu"]) > 0.99


def test_their_mirror_image_contradicts_them():
    results = scored(lambda row: 300 - 10 * max(papers_bleu(row), 23), papers_ppl)
    assert verdicts(results) == all_are("contradicted")
    assert set(verdicts(results, "ln PPL").values()) == {"supported"}
    assert claims.measure(results).metrics["spearman_bleu"] < -0.99


def test_differences_are_the_variation_minus_the_base_on_the_pages_scale():
    lines = claims.judge(scored(papers_bleu, papers_ppl))
    found = {(line["variation_rows"], line["metric"]): line for line in lines}
    assert found["dropout_none", "sacreBLEU"]["difference"] == pytest.approx(-1.2)
    in_percent = 100 * (5.77 / 4.92 - 1)
    assert found["dropout_none", "ln PPL"]["difference"] == pytest.approx(in_percent, abs=0.01)
    for line in lines:
        assert line["difference"] == pytest.approx(line["paper_difference"], abs=0.01)
        assert 0 < line["difference_high"] - line["difference"] < line["detectable"]


def test_the_unconverged_runs_of_each_comparison_are_counted():
    results = scored(papers_bleu, papers_ppl)
    results.by_name["dropout_none"].training["curve"] = curve_of({50: 9, 100: 6})
    lines = claims.judge(results)
    assert {line["claim"]: line["falling"] for line in lines if line["falling"]} == {4: 1}


def test_the_first_screen_names_the_claims_and_the_side_that_the_paper_expects():
    shown = section_of(scored(lambda r: 28 if r == "dropout_none" else papers_bleu(r), papers_ppl))
    assert shown.summary[1] == "Table 3's claims, contradicted: dropout helps (4)."
    assert "a smaller d_k hurts (2)" in shown.summary[0]
    bleu, _ = shown.claims
    [dropout] = (one for one in bleu.lines if one.name.startswith("4."))
    assert (dropout.value, dropout.paper) == pytest.approx((2.2, -1.2))
    assert (dropout.verdict, dropout.expected) == ("contradicted", (-math.inf, 0))
    assert bleu.lines[-1].expected == (-0.25, 0.25)


def test_each_half_of_a_conclusion_has_its_own_verdict():
    bleu = {"heads_1": 28, "heads_32": 20, "width_half": 10}
    found = verdicts(scored(lambda row: bleu.get(row, 25), papers_ppl))
    assert (found["1a"], found["1b"]) == ("contradicted", "supported")
    assert (found["3a"], found["3b"]) == ("negligible", "supported")


def test_label_smoothing_does_not_hold_whole_on_its_bleu_alone():
    shown = section_of(scored(papers_bleu, lambda r: 6 if r == "smoothing_none" else papers_ppl(r)))
    held, contradicted, _ = shown.summary
    assert "label smoothing improves BLEU (5a)" in held
    assert "perplexity" not in held
    assert contradicted.endswith("contradicted: label smoothing worsens perplexity (5b).")
    _, ppl = shown.claims
    assert [(one.name[:2], one.verdict) for one in ppl.lines] == [("5b", "contradicted")]


def test_a_row_that_was_changed_no_longer_speaks_to_its_claim():
    results = scored(papers_bleu, papers_ppl, dropout_none={"dropout": 0.05})
    assert verdicts(results) == verdicts(scored(papers_bleu, papers_ppl)) | {"4": "undecided"}
    assert section_of(results).summary[-1].endswith("the paper's variation: dropout_none.")


def test_models_that_learnt_nothing_decide_nothing():
    assert verdicts(scored(lambda row: 0.5, lambda row: 900)) == all_are("undecided")


def test_a_variant_is_judged_against_the_row_that_it_is_nearest_to():
    bleu = {"pre": 31, "dot": 29, "heads_1": 29}
    ppl = {"pre": 4, "dot": 6}
    results = scored(
        lambda row: bleu.get(row, 30),
        lambda row: ppl.get(row, 5),
        pre={"study": "variants", "norm": "pre"},
        dot={"study": "variants", "h": 1, "d_k": "x8", "d_v": "x8", "attention": "dot"},
    )
    pre, dot = variants.measure(results).tables["variants"]
    keys = ("against", "changes", "verdict", "ppl_verdict")
    assert [pre[key] for key in keys] == ["base", "norm pre", "better", "better"]
    assert [dot[key] for key in keys] == ["heads_1", "attention dot", "equal", "worse"]
    assert (pre["gap"], dot["ppl_percent"]) == pytest.approx((1, 20))


@pytest.mark.parametrize(("seeds", "outcome"), [(True, "is worse than"), (False, "cannot be told")])
def test_a_window_gets_a_verdict_only_where_the_seed_noise_is_known(seeds, outcome):
    results = scored(lambda row: 25 if row == "window_4" else 30, lambda row: 5)
    records = [record for record in results.records if seeds or record.run.seed not in LUCK]
    results = replace(results, records=records)
    findings = restricted.section(restricted.measure(results), results).findings
    assert findings[1].startswith(f"Here window_4 {outcome}")
