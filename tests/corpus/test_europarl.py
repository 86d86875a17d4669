import hashlib
import lzma

import pytest
import yaml

from aiayn.corpus import catalogue
from aiayn.corpus.catalogue import find_dataset
from aiayn.corpus.prepare import prepare_corpus, read_split
from aiayn.corpus.settings import CorpusSettings
from wmt import members_by_archive, publish

FIRST, HELD_OUT = 60, 5
READY = "europarl-v7.fr-en.500k.{}.xz"


@pytest.fixture
def official(test_data, site, tmp_path, monkeypatch):
    """The first pairs of a small archive on `site`. The mirror has only dev and test."""
    entry = yaml.safe_load((catalogue.FOLDER / "europarl.yaml").read_text())
    archives, text = members_by_archive(test_data)
    (tmp_path / "wmt14.yaml").write_text(publish(archives, site))
    lines = zip(text["fr"]["en"], text["fr"]["fr"], strict=True)
    first = [pair for pair in lines if pair[0].strip()][:FIRST]
    mirror = tmp_path / "mirror/europarl"
    mirror.mkdir(parents=True)
    for path in (test_data / "mirror/europarl").glob("newstest*"):
        (mirror / path.name).symlink_to(path)
    for language, side in zip(("en", "fr"), zip(*first, strict=True), strict=True):
        packed = lzma.compress(b"".join(side))
        (tmp_path / READY.format(language)).write_bytes(packed)
        entry["files"][READY.format(language)]["sha256"] = hashlib.sha256(packed).hexdigest()
    entry.update(first_pairs=FIRST, held_out=HELD_OUT, address=f"{site.url}/")
    entry["ready"]["lines"] = FIRST
    (tmp_path / "europarl.yaml").write_text(yaml.safe_dump(entry))
    monkeypatch.setattr(catalogue, "FOLDER", tmp_path)
    monkeypatch.setenv("AIAYN_MIRROR", str(mirror.parent))
    return first


def prepare(folder, cache="cache", **settings):
    return prepare_corpus("en-fr", CorpusSettings("europarl", **settings), folder, folder / cache)


def add_ready_copy(folder):
    for language in ("en", "fr"):
        name = READY.format(language)
        (folder / name).rename(folder / "mirror/europarl" / name)


def test_the_first_pairs_of_wmt14s_archive_are_split_in_two(official, tmp_path):
    record = prepare(tmp_path)
    counts = {"train": FIRST - HELD_OUT, "dev": 3_000, "test": 3_003, "test-held-out": HELD_OUT}
    assert (record["pairs"], record["dropped"]) == (counts, {"blank source": 1})
    assert sum(counts.values()) == find_dataset("europarl").lines("en-fr", None)
    kept = [
        *read_split(tmp_path, "en-fr", "train"),
        *read_split(tmp_path, "en-fr", "test-held-out"),
    ]
    sources = [" ".join(source.decode().split()) for source, _ in official]
    assert sorted(source for source, _ in kept) == sorted(sources)
    assert (tmp_path / "cache/wmt14/training-parallel-europarl-v7.tgz").exists()


@pytest.mark.usefixtures("official")
def test_a_ready_copy_gives_the_same_text_without_a_request(site, tmp_path):
    downloaded = prepare(tmp_path)
    assert any(find_dataset("europarl").missing("en-fr", tmp_path / "empty").values())
    site.requests.clear()
    add_ready_copy(tmp_path)
    assert not any(find_dataset("europarl").missing("en-fr", tmp_path / "empty").values())
    assert prepare(tmp_path, "empty")["sha256"] == downloaded["sha256"]
    assert site.requests == []


@pytest.mark.usefixtures("official")
def test_a_damaged_ready_copy_is_named_and_passed_over(tmp_path, capsys):
    add_ready_copy(tmp_path)
    whole = prepare(tmp_path)
    (tmp_path / "mirror/europarl" / READY.format("fr")).write_bytes(lzma.compress(b"x\n"))
    assert prepare(tmp_path)["sha256"] == whole["sha256"]
    assert f"{READY.format('fr')} is not used" in capsys.readouterr().err


@pytest.mark.usefixtures("official")
def test_less_training_text_leaves_the_held_out_set_as_it_is(tmp_path):
    whole, less = prepare(tmp_path), prepare(tmp_path, train_limit=10)
    assert less["pairs"]["train"] == 10
    assert less["sha256"]["test-held-out.fr"] == whole["sha256"]["test-held-out.fr"]


@pytest.mark.slow
def test_the_real_ready_copy_trains_on_no_held_out_source(test_data, tmp_path, monkeypatch):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    monkeypatch.setattr("aiayn.corpus.connection.get", lambda url, *_: pytest.fail(url))
    record = prepare(tmp_path)
    held_out = {source for source, _ in read_split(tmp_path, "en-fr", "test-held-out")}
    assert len(held_out) == 3_000
    assert record["pairs"]["train"] + sum(record["dropped"].values()) == 497_000
    assert held_out.isdisjoint(source for source, _ in read_split(tmp_path, "en-fr", "train"))
