"""A loopback file server that can be told to misbehave."""

import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Site:
    url: str = ""
    files: dict = field(default_factory=dict)  # bytes by path; any other path gives 404
    scripted: list = field(default_factory=list)  # (status, length, body, *headers), used up first
    break_after: int | None = None  # bytes of each answer
    ranges: bool = True
    drops: bool = False  # each connection, with no answer
    logins: set = field(default_factory=set)
    requests: list = field(default_factory=list)  # (path, first byte)
    headers: object = None  # of the last request

    def answer(self, path, wanted_range):
        start = int(re.search(r"\d+", wanted_range)[0]) if wanted_range and self.ranges else 0
        self.requests.append((path, start))
        if self.scripted:
            return self.scripted.pop(0)
        if path not in self.files:
            return 404, 0, b""
        if start and start >= len(self.files[path]):
            return 416, 0, b""
        body = self.files[path][start:]
        return 206 if start else 200, len(body), body[: self.break_after]


@contextmanager
def serve():
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.headers = self.headers
            site.logins.add(self.headers["Authorization"])
            if site.drops:
                return
            status, length, body, *headers = site.answer(self.path, self.headers["Range"])
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield site
        finally:
            server.shutdown()
