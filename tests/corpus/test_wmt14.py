import re
import shutil
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import CorpusSettings
from wmt import CATALOGUE, members_by_archive, publish


@pytest.fixture
def wmt(test_data, site, tmp_path, monkeypatch):
    archives, text = members_by_archive(test_data)
    monkeypatch.setattr("aiayn.corpus.catalogue.FOLDER", tmp_path)

    def update():
        (tmp_path / "wmt14.yaml").write_text(publish(archives, site))

    def prepare(pair):
        return prepare_corpus(pair, CorpusSettings("wmt14"), tmp_path / pair, tmp_path / "cache")

    update()
    return SimpleNamespace(archives=archives, text=text, update=update, prepare=prepare)


def test_the_catalogue_agrees_with_the_published_records(test_data):
    dataset, records = find_dataset("wmt14"), (test_data / "wmt14.md").read_text()
    for entry in dataset.files.values():
        assert f"| {entry['addresses'][-1]} | {entry['size']} | `{entry['sha256']}` |" in records
        if copy := entry.get("repacked"):
            path = copy["url"].partition("/datasets/wmt/")[2]
            assert f"| {path} | {copy['size']} | `{copy['sha256']}` |" in records
    totals = [dataset.lines(pair, None) - 6_003 for pair in dataset.pairs]
    assert totals == [4_520_620, 40_842_333]


def test_both_pairs_come_whole_and_each_archive_is_fetched_once(wmt, site, tmp_path):
    with ThreadPoolExecutor() as pool:
        german, french = pool.map(wmt.prepare, ["en-de", "en-fr"])
    assert german["pairs"] == {"train": 297, "dev": 3_000, "test": 3_003}
    assert french["pairs"] == {"train": 495, "dev": 3_000, "test": 3_003}
    assert (german["dropped"], french["dropped"]) == ({"blank source": 3}, {"blank source": 5})
    for code, sides in wmt.text.items():
        lines = [
            [" ".join(unicodedata.normalize("NFC", line.decode()).split()) for line in side]
            for side in sides.values()
        ]
        expected = [pair for pair in zip(*lines, strict=True) if all(pair)]
        assert list(read_split(tmp_path / f"en-{code}", f"en-{code}", "train")) == expected
    assert "<seg" not in (tmp_path / "en-de/test.de").read_text()
    served = Counter(path for path, _ in site.requests if path in site.files)
    assert list(served.values()) == [1] * 7
    assert not list(tmp_path.rglob("x"))


def test_the_repacked_zips_give_the_same_text(wmt, site, tmp_path):
    from_tars = wmt.prepare("en-fr")
    shutil.rmtree(tmp_path / "cache")
    site.files = {path: body for path, body in site.files.items() if re.search("zip|full", path)}
    assert wmt.prepare("en-fr") == from_tars
    assert len(list(tmp_path.glob("cache/wmt14/*.zip"))) == 6


def test_the_filtered_test_set_is_refused(wmt):
    members = wmt.archives["test-full.tgz"]
    for name, content in members.items():
        members[name] = re.sub(rb"<seg .*\n", b"", content, count=3_003 - 2_737)
    wmt.update()
    with pytest.raises(UserError, match=r"2,737 sentences, where 3,003 are expected.*filtered"):
        wmt.prepare("en-de")


def test_training_pairs_that_are_also_in_dev_are_counted(wmt):
    for language in ("en", "de"):
        dev = wmt.archives["dev.tgz"][f"dev/newstest2013.{language}"].split(b"\n")
        crawl = wmt.archives["training-parallel-commoncrawl.tgz"]
        crawl[f"commoncrawl.de-en.{language}"] += b"\n".join(dev[:4]) + b"\n"
    wmt.update()
    assert wmt.prepare("en-de")["overlap"] == {"dev": 4, "test": 0}


def test_too_little_disk_is_found_before_any_request(wmt, site, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=3_000_000))
    with pytest.raises(UserError, match=r"WMT14 en-de needs about .* has 3 MB free"):
        wmt.prepare("en-de")
    assert site.requests == []


@pytest.mark.slow
def test_the_paper_preset_runs_through_dvc_when_scaled_down(project, test_data, site):
    (project.root / CATALOGUE).write_text(publish(members_by_archive(test_data)[0], site))
    project.aiayn("preset", "paper")

    def shrink(params):
        params["data"].update(eval_limit=4)
        params["bpe"].update(vocab_size=500)
        params["model"].update(N=1, d_model=16)
        params["train"].update(steps=5, batch_tokens=500, checkpoint_every=1)
        params["big"].update(steps=20, checkpoint_every=1)
        params["overrides"]["en-fr"].update(vocab_size=450)
        params["ablations"] = {"heads_1": params["ablations"]["heads_1"]}

    project.edit(shrink)
    project.aiayn("repro", "--jobs", "2")
    runs = project.read("reports/paper/provenance.json")["runs"]
    assert runs["big-en-fr"]["averaged_steps"] == list(range(1, 21))
    page = (project.root / "reports/paper/README.md").read_text()
    assert all(words in page for words in ("newstest2014", "Sentencepiece", "40.8M"))
    assert "This study was left out. It needs the Wall Street Journal" in page
    assert (project.root / "reports/paper/claims.csv").exists()
