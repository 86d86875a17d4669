import hashlib
from dataclasses import replace

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.download import RemoteFile, fetch
from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings

BODY = b"".join(b"%4d" % number for number in range(250))


@pytest.fixture
def remote(site):
    site.files["/file"] = BODY
    return RemoteFile("set/file", f"{site.url}/file", len(BODY), hashlib.sha256(BODY).hexdigest())


def test_each_failure_names_its_cause_and_leaves_nothing_that_looks_whole(site, remote, tmp_path):
    failures = {
        "answered 404": (404, 0, b""),
        "only 0 of 1,000 bytes": (200, 0, b""),
        "only 500 of 1,000 bytes": (200, 1000, BODY[:500]),
        f"not {remote.sha256}": (200, 1000, BODY[::-1]),
        "over twice the expected": (200, 3000, 3 * BODY),
    }
    for cause, answer in failures.items():
        site.scripted.append(answer)
        with pytest.raises(UserError, match=f"{remote.url}.*{cause}"):
            fetch([remote], tmp_path, attempts=1)
        assert all(path.name.startswith(".") for path in (tmp_path / "set").iterdir())
    assert fetch([remote], tmp_path).read_bytes() == BODY


def test_it_tries_again_and_then_fetches_no_more(site, remote, tmp_path):
    site.scripted.append((503, 0, b""))
    assert fetch([remote], tmp_path).read_bytes() == fetch([remote], tmp_path).read_bytes() == BODY
    assert len(site.requests) == 2


def test_a_transfer_that_keeps_breaking_goes_on_where_it_stopped(site, remote, tmp_path):
    site.break_after = 150
    with pytest.raises(UserError, match="only 150 of"):
        fetch([remote], tmp_path, attempts=1)
    assert fetch([remote], tmp_path).read_bytes() == BODY
    assert [start for _, start in site.requests] == list(range(0, 1000, 150))


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("left_over", [BODY[:300], b"?" * 300, BODY, b"?" * 1200])
def test_whatever_an_earlier_transfer_left_the_file_comes_right(
    site, remote, tmp_path, ranges, left_over
):
    site.ranges = ranges
    (tmp_path / "set").mkdir()
    (tmp_path / "set/.file.partial").write_bytes(left_over)
    assert fetch([remote], tmp_path).read_bytes() == BODY


def test_the_next_address_is_tried_and_all_are_named_if_all_fail(site, remote, tmp_path):
    gone = [replace(remote, url=f"{site.url}/{name}") for name in ("a", "b")]
    with pytest.raises(UserError, match=r"/a .*404.*/b .*404.* put the file at .*set/file"):
        fetch(gone, tmp_path)
    assert fetch([*gone, remote], tmp_path).read_bytes() == BODY


def test_a_changed_file_is_taken_only_once_its_hash_is_accepted(site, remote, tmp_path):
    site.files["/file"] = changed = BODY + b"more"
    found = hashlib.sha256(changed).hexdigest()
    with pytest.raises(UserError, match=rf"{found}, not {remote.sha256}.*data\.accept_sha256"):
        fetch([remote], tmp_path)
    assert fetch([remote], tmp_path, [found.upper()]).read_bytes() == changed


@pytest.mark.parametrize("place", ["mirror", "cache"])
@pytest.mark.parametrize(("content", "requests"), [(BODY, 0), (b"damaged", 1)])
def test_a_file_on_disk_comes_first_and_is_checked(
    site, remote, tmp_path, monkeypatch, place, content, requests
):
    (tmp_path / place / "set").mkdir(parents=True)
    (tmp_path / place / "set/file").write_bytes(content)
    if place == "mirror":
        monkeypatch.setenv("AIAYN_MIRROR", str(tmp_path / place))
    assert fetch([remote], tmp_path / "cache").read_bytes() == BODY
    assert len(site.requests) == requests


def test_a_relative_mirror_is_refused(remote, tmp_path, monkeypatch):
    monkeypatch.setenv("AIAYN_MIRROR", ".")
    with pytest.raises(UserError, match="must be absolute"):
        fetch([remote], tmp_path)


@pytest.mark.parametrize("pair", ["en-de", "en-fr"])
def test_multi30k_from_its_mirror(test_data, tmp_path, monkeypatch, pair):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    monkeypatch.setattr("urllib.request.urlopen", lambda url, **_: pytest.fail(f"asked for {url}"))
    record = prepare_corpus(pair, CorpusSettings("multi30k"), tmp_path, tmp_path)
    tests = {"test": 1_000, "test2017": 1_000, "test2018": 1_071}
    assert record["pairs"] == {"train": 29_000, "dev": 1_014, **tests}
