"""The committed reports can be checked, and the README's figures are theirs."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings
from project import ROOT

REPORT = ROOT / "reports/demo"
README = (ROOT / "README.md").read_text()


def readme_row(start):
    """The cells after the first, of the one table row that starts so."""
    [row] = re.findall(rf"^\| {re.escape(start)}[^|]*\|(.*)\|$", README, re.MULTILINE)
    return [cell.strip() for cell in row.split("|")]


@pytest.mark.parametrize(
    ("start", "task", "peers"),
    [
        ("Training, against", "train", ["sockeye", "eole", "torch"]),
        ("Search, against `transformers`", "decode", ["transformers"]),
        ("Search, against CTranslate2", "decode", ["ctranslate2"]),
    ],
)
def test_the_readme_has_the_benchmark(start, task, peers):
    runs = pd.read_csv(ROOT / "reports/benchmarks.csv").query("precision == 'fp32'")
    rates = runs[runs["task"] == task].pivot(index="shape", columns="system", values="per_second")
    ratios = rates["aiayn"] / rates[peers].max(axis="columns")
    assert readme_row(start) == [f"{ratios[shape]:.2f}" for shape in ("small", "base")]


def test_all_runs_are_of_committed_code_and_table_3_has_equal_steps():
    provenance = json.loads((REPORT / "provenance.json").read_text())
    assert {run["code_modified"] for run in provenance["runs"].values()} == {False}
    steps = pd.read_csv(REPORT / "table3.csv", index_col="row")["steps"]
    assert len(steps) == 20
    assert steps.drop("big").nunique() == 1


@pytest.mark.parametrize("pair", ["en-de", "en-fr"])
def test_sacrebleus_command_gives_table_2_from_the_translations(pair, tmp_path):
    prepare_corpus(pair, CorpusSettings("demo"), tmp_path / "text", tmp_path)
    references = tmp_path / f"text/test.{pair[3:]}"
    scores = pd.read_csv(REPORT / "table2.csv", index_col=["system", "pair"])["sacrebleu"]
    for system in ("base", "big"):
        output = REPORT / f"translations/{system}.{pair}.txt"
        command = [sys.executable, "-m", "sacrebleu", references, "-i", output]
        printed = subprocess.check_output([*command, "--score-only", "--width", "4"])
        assert float(printed) == pytest.approx(scores[system, pair], abs=1e-3)
