"""The committed reports can be checked, and the README's figures are theirs."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.results.store import read_report
from project import ROOT, Project

LABELS, PAIRS = ("demo", "multi30k"), ("en-de", "en-fr")
SYSTEMS = ("base", "big", "recurrent", "convolutional")
BEST = "multi30k-best"
README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """As git holds them, since the pipeline writes over those in the checkout."""
    folder = tmp_path_factory.mktemp("published")
    names = subprocess.check_output(["git", "ls-files", "reports"], cwd=ROOT)
    command = ["git", "checkout-index", "--stdin", f"--prefix={folder}/"]
    subprocess.run(command, input=names, cwd=ROOT, check=True)
    return folder / "reports"


@pytest.fixture
def corpus(request, tmp_path, monkeypatch):
    def prepare(dataset, pair):
        if not dataset.startswith("demo"):
            monkeypatch.setenv("AIAYN_MIRROR", str(request.getfixturevalue("test_data") / "mirror"))
            monkeypatch.setattr("aiayn.corpus.connection.get", lambda url, *_: pytest.fail(url))
        prepare_corpus(pair, CorpusSettings(dataset), tmp_path / pair, tmp_path)
        return tmp_path / pair

    return prepare


def table2(report):
    return pd.read_csv(report / "table2.csv", index_col=["system", "pair"])


def runs_of(report):
    return json.loads((report / "provenance.json").read_text())["runs"].values()


def readme_row(start):
    """The cells after the first, of the one table row that starts so."""
    [row] = re.findall(rf"^\| {re.escape(start)}[^|]*\|(.*)\|$", README, re.MULTILINE)
    return [cell.strip() for cell in row.split("|")]


@pytest.mark.parametrize(
    ("start", "task", "peers"),
    [
        ("Training, against", "train", ["sockeye", "eole", "torch"]),
        ("Beam search, against `transformers`", "decode", ["transformers"]),
        ("Beam search in batches of 64", "decode", ["ctranslate2"]),
    ],
)
def test_the_readme_has_the_benchmark(start, task, peers):
    runs = pd.read_csv(ROOT / "reports/benchmarks.csv").query("precision == 'fp32'")
    rates = runs[runs["task"] == task].pivot(index="shape", columns="system", values="per_second")
    ratios = rates["aiayn"] / rates[peers].max(axis="columns")
    assert readme_row(start) == [f"{ratios[shape]:.2f}" for shape in ("small", "base")]


@pytest.mark.parametrize(("corpus", "title"), [("multi30k", "To 36 "), ("europarl", "To 12 ")])
def test_the_readme_has_the_time_to_quality(corpus, title):
    runs = pd.read_csv(ROOT / "reports/time-to-quality.csv")
    runs = runs[(runs["corpus"] == corpus) & (runs["precision"] == "fp32")]
    [eole] = runs.query("system == 'eole'").itertuples()
    [ours] = runs.query("system == 'aiayn-fast' and processor == @eole.processor").itertuples()
    missed, bound = ("", "") if eole.met_target else ("Not there in ", "Above ")
    figures = [f"{ours.minutes:.2f}", f"{missed}{eole.minutes:.2f}", f"{bound}{eole.ratio:.2f}"]
    assert readme_row(title) == figures


def test_the_readme_has_real_lengths_and_int8():
    runs = pd.read_csv(ROOT / "reports/benchmarks.csv").query("threads == 2 and task != 'train'")
    rates = runs.pivot(index="shape", columns=["system", "precision"], values="per_second")
    ours = rates["aiayn", "fp32"]
    beside, int8 = ours / rates["ctranslate2", "fp32"], rates["aiayn", "int8"] / ours
    assert readme_row("Translating Multi30k") == [f"{beside['trained']:.2f}", ""]
    assert readme_row("`translate --int8`") == [f"{int8[s]:.2f}" for s in ("small", "base")]


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_readme_has_table_2(reports, system):
    ours = table2(reports / "multi30k").loc[system]
    cell = "{sacrebleu:.1f} ({sacrebleu_low:.1f}–{sacrebleu_high:.1f})"
    scores = [cell.format(**ours.loc[pair]) for pair in PAIRS]
    assert readme_row(system.title()) == [f"{ours['params'].iloc[0] / 1e6:.1f}M", *scores]


def test_the_first_screen_has_each_system_of_table_2(reports):
    page = (reports / "multi30k/README.md").read_text()
    [line] = re.findall(r"^- \*\*Table 2:\*\* .*", page, re.MULTILINE)
    scores = table2(reports / "multi30k")["sacrebleu"]
    for system in SYSTEMS:
        figures = [f"{scores[system, pair]:.1f} on {pair}" for pair in PAIRS]
        assert f"{system} has {' and '.join(figures)}" in line


def test_the_readme_has_the_verdicts(reports):
    stated = {
        claim: verdict.lower()
        for verdict, claims in re.findall(r"^- \*\*(\w+):\*\* (.*)\.$", README, re.MULTILINE)
        for claim in claims.lower().split("; ")
    }
    claims = pd.read_csv(reports / "multi30k/claims.csv").drop_duplicates("statement")
    found = dict(zip(claims["statement"].str.lower(), claims["verdict"], strict=True))
    headline = pd.read_csv(reports / "multi30k/headline.csv")
    for line in headline.query("metric == 'sacreBLEU' and pair == 'en-de'").itertuples():
        found[f"the transformer beats the {line.baseline} model"] = line.verdict
    assert stated == found
    assert f"{list(found.values()).count('supported')} of the {len(found)} claims" in README


@pytest.mark.parametrize("label", LABELS)
def test_all_runs_are_of_committed_code_and_table_3_has_equal_steps(reports, label):
    assert {run["code_modified"] for run in runs_of(reports / label)} == {False}
    steps = pd.read_csv(reports / label / "table3.csv", index_col="row")["steps"]
    assert steps.drop("big").nunique() == 1
    assert len(steps) == 20


@pytest.mark.parametrize(
    "label", ["multi30k", *(pytest.param(one, marks=pytest.mark.slow) for one in ("demo", BEST))]
)
def test_the_records_give_the_committed_tables(reports, tmp_path, label):
    Project(tmp_path).command("report", reports / label, "-o", "again")
    tables = [path for path in (reports / label).glob("[a-z]*") if path.suffix in (".md", ".tex")]
    assert len(tables) > (10 if label == BEST else 20)
    assert [
        t.name for t in tables if t.read_text() != (tmp_path / "again" / t.name).read_text()
    ] == []


@pytest.mark.parametrize("label", ["multi30k", "europarl"])
def test_the_real_records_belong_together_and_are_small(reports, label):
    runs = reports / label / "runs"
    results = read_report(runs.parent)
    assert set(results.by_name) == {path.stem for path in runs.glob("*.json")}
    assert len(results.ensembles) == len(list(runs.glob("ensembles/*.json")))
    assert sum(path.stat().st_size for path in runs.rglob("*.*")) < 10_000_000


def test_europarls_preset_has_the_settings_of_each_record(reports):
    planned = resolve(preset_values("europarl")).by_name
    records = read_report(reports / "europarl").records
    changes = {record.name: planned[record.name].changes_from(record.run) for record in records}
    assert changes == {name: {} for name in changes}
    assert all(planned[record.name].data == record.run.data for record in records)
    assert not any(record.training["origin"]["code_modified"] for record in records)


def test_the_real_runs_are_all_in_fp32_as_the_docs_say(reports):
    assert {run["precision"] for run in runs_of(reports / "multi30k")} == {"fp32"}


def test_the_real_runs_are_of_the_commit_that_the_docs_name(reports):
    [commit] = {run["commit"] for run in runs_of(reports / "multi30k")}
    assert f"git checkout {commit[:7]}" in (ROOT / "docs/reproducing.md").read_text()


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("label", ["demo"])  # Multi30k's translations are not committed.
def test_sacrebleus_command_gives_table_2_from_the_translations(reports, corpus, label, pair):
    results = read_report(reports / label)
    references = corpus(results.plan.data(pair).corpus.dataset, pair) / f"test.{pair[3:]}"
    scores = table2(reports / label)["sacrebleu"]
    for system in SYSTEMS:
        score = results.by_name[f"{system}-{pair}"].score("sacrebleu", "test")
        output = reports / label / f"translations/{system}.{pair}.txt"
        command = [sys.executable, "-m", "sacrebleu", references, "-i", output]
        printed = subprocess.check_output([*command, "--score-only", "--width", "4"])
        assert float(printed) == pytest.approx(score, abs=1e-3)
        if (system, pair) != ("base", "en-de"):  # That cell is the mean of three seeds.
            assert scores[system, pair] == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize(
    ("dataset", "pair"),
    [
        *(("multi30k", pair) for pair in PAIRS),
        pytest.param("europarl", "en-fr", marks=pytest.mark.slow),
    ],
)
def test_the_real_reports_hold_no_dev_or_test_sentence(reports, corpus, dataset, pair):
    folder = corpus(dataset, pair)
    files = [path for path in reports.glob(f"{dataset}*/**/*.*") if path.suffix != ".npz"]
    assert files
    text = "".join(path.read_text(errors="replace") for path in files)
    for language in pair.split("-"):
        for split in ("dev", "test"):
            sentences = (folder / f"{split}.{language}").read_text().splitlines()
            assert len(sentences) >= 1000
            assert not [sentence for sentence in sentences if sentence in text]
