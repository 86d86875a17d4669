import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aiayn.base.errors import UserError
from aiayn.corpus.download import RemoteFile, fetch
from aiayn.corpus.prepare import CorpusSettings, prepare_corpus

BODY = b"0123456789" * 100
RIGHT = (200, len(BODY), BODY)


@pytest.fixture
def served(monkeypatch):
    """A file on a loopback server, and the list of (status, length, body) that it will answer."""
    monkeypatch.delenv("AIAYN_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, length, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file"
        yield RemoteFile("set/file", url, len(BODY), hashlib.sha256(BODY).hexdigest()), answers
        server.shutdown()


def test_each_failure_names_its_cause_and_leaves_nothing(served, tmp_path):
    remote, answers = served
    failures = {
        "answered 404": (404, 0, b""),
        "only 0 of 1,000 bytes": (200, 0, b""),
        "only 500 of 1,000 bytes": (200, 1000, BODY[:500]),
        f"not {remote.sha256}": (200, 1000, BODY[::-1]),
    }
    for cause, answer in failures.items():
        answers.append(answer)
        with pytest.raises(UserError, match=f"{remote.url}.*{cause}"):
            fetch(remote, tmp_path, attempts=1)
        assert {path.name for path in (tmp_path / "set").iterdir()} <= {".file.lock"}
    answers.append(RIGHT)
    assert fetch(remote, tmp_path).read_bytes() == BODY


def test_it_tries_again_and_then_fetches_no_more(served, tmp_path):
    remote, answers = served
    answers += [(503, 0, b""), RIGHT, RIGHT]
    assert fetch(remote, tmp_path).read_bytes() == fetch(remote, tmp_path).read_bytes() == BODY
    assert answers == [RIGHT]


@pytest.mark.parametrize(("mirrored", "requests"), [(BODY, 0), (b"damaged", 1)])
def test_the_mirror_comes_first_and_is_checked(served, tmp_path, monkeypatch, mirrored, requests):
    remote, answers = served
    answers.append(RIGHT)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/file").write_bytes(mirrored)
    monkeypatch.setenv("AIAYN_MIRROR", str(tmp_path))
    assert fetch(remote, tmp_path / "cache").read_bytes() == BODY
    assert len(answers) == 1 - requests


def test_a_relative_mirror_is_refused(served, tmp_path, monkeypatch):
    monkeypatch.setenv("AIAYN_MIRROR", ".")
    with pytest.raises(UserError, match="must be absolute"):
        fetch(served[0], tmp_path)


@pytest.mark.parametrize("pair", ["en-de", "en-fr"])
def test_multi30k_from_its_mirror(test_data, tmp_path, monkeypatch, pair):
    monkeypatch.setenv("AIAYN_MIRROR", str(test_data / "mirror"))
    monkeypatch.setattr("urllib.request.urlopen", lambda url, **_: pytest.fail(f"asked for {url}"))
    record = prepare_corpus(pair, CorpusSettings("multi30k"), tmp_path, tmp_path)
    assert record["pairs"] == {"train": 29_000, "dev": 1_014, "test": 1_000}
