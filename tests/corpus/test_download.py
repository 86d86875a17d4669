import base64
import hashlib
import socket
import ssl
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.download import RemoteFile, fetch
from aiayn.corpus.prepare import prepare_corpus
from aiayn.corpus.settings import CorpusSettings
from servers import serve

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
    assert len(site.requests) == 1
    assert {path.name for path in (tmp_path / "set").iterdir()} <= {"file", ".file.lock"}


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("aiayn.corpus.download.PAUSE_SECONDS", 2)
    monkeypatch.setattr("aiayn.corpus.download.time.sleep", (made := []).append)
    return made


def test_pauses_double_unless_the_server_asks_for_more(site, remote, tmp_path, pauses):
    asked = ["40", formatdate(time.time() + 100, usegmt=True), "soon", "1"]
    site.scripted += [(429, 0, b"", ("Retry-After", pause)) for pause in asked]
    assert fetch([remote], tmp_path).read_bytes() == BODY
    assert pauses == [40, pytest.approx(100, abs=30), 8, 16]


def test_a_wait_of_hours_is_named_and_not_sat_out(site, remote, tmp_path, pauses):
    site.scripted.append((503, 0, b"", ("Retry-After", "7200")))
    with pytest.raises(UserError, match=r"answered 503 .* asks for a wait of 2"):
        fetch([remote], tmp_path)
    assert not pauses


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, 1500, b"<p>" * 500, ("Content-Type", "text/html; charset=utf-8")), "login page"),
        ((200, 6, b"Log in"), "only 6 of 1,000 bytes"),
    ],
)
def test_a_login_page_leaves_the_partial_file_whole(site, remote, tmp_path, page, cause):
    site.scripted += [(200, 1000, BODY[:970]), page]
    for message in ("only 970 of", cause):
        with pytest.raises(UserError, match=message):
            fetch([remote], tmp_path, attempts=1)
    assert fetch([remote], tmp_path).read_bytes() == BODY
    assert site.requests[-1] == ("/file", 970)


@pytest.mark.parametrize(
    ("other", "requests"),
    [
        ("/last", [("/file", 0), ("/last", 600)]),
        ("/gone", [("/file", 0), ("/gone", 600), ("/file", 600)]),
    ],
)
def test_a_slow_address_gives_way_and_is_the_last_resort(
    site, remote, tmp_path, monkeypatch, other, requests
):
    """With no patience at all, an address is slow unless its first block ends the file."""
    monkeypatch.setattr("aiayn.corpus.download.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("aiayn.corpus.download.TRIAL_SECONDS", 0)
    site.scripted.append((200, 1000, BODY[:600]))
    site.files["/last"] = BODY
    assert (
        fetch([remote, replace(remote, url=site.url + other)], tmp_path, (), 1).read_bytes() == BODY
    )
    assert site.requests == requests


def test_the_environments_proxy_is_used_and_the_systems_never_sought(
    site, remote, tmp_path, monkeypatch
):
    for name in ("getproxies", "proxy_bypass"):  # On macOS, these can crash a forked process.
        monkeypatch.delattr(f"urllib.request.{name}")
    with serve() as proxy:
        proxy.files[remote.url] = BODY
        monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "me:p%40ss@"))
        fetch([remote], tmp_path / "directly")
        monkeypatch.setenv("no_proxy", "")
        assert fetch([remote], tmp_path / "by proxy").read_bytes() == BODY
    assert (site.requests, proxy.requests) == ([("/file", 0)], [(remote.url, 0)])
    assert proxy.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_dead_proxy_is_named_without_its_password(site, remote, tmp_path, monkeypatch, capsys):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(UserError, match="proxy") as raised:
            fetch([remote], tmp_path)
    assert "secret" not in f"{raised.value}{capsys.readouterr().err}"


def test_a_redirect_is_followed_from_the_same_byte(site, remote, tmp_path):
    site.files["/moved"] = BODY
    site.scripted += [(200, 1000, BODY[:300]), (302, 0, b"", ("Location", "/moved"))]
    assert fetch([remote], tmp_path).read_bytes() == BODY
    assert site.requests[-1] == ("/moved", 300)


def test_a_python_without_root_certificates_gets_some(site, remote, tmp_path, monkeypatch):
    bare = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    monkeypatch.setattr("ssl.create_default_context", lambda: bare)
    fetch([remote], tmp_path)
    assert bare.cert_store_stats()["x509_ca"] > 50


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
    monkeypatch.setattr("aiayn.corpus.connection.get", lambda url, *_: pytest.fail(url))
    record = prepare_corpus(pair, CorpusSettings("multi30k"), tmp_path, tmp_path)
    tests = {"test": 1_000, "test2017": 1_000, "test2018": 1_071}
    assert record["pairs"] == {"train": 29_000, "dev": 1_014, **tests}
