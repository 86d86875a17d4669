"""Asking for an address with urllib3, which retries until an answer begins."""

import ssl
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote, urljoin

import certifi
import urllib3
from urllib3 import BaseHTTPResponse, exceptions

from aiayn.base.progress import duration, warn

TIMEOUT_SECONDS = 30
LONGEST_PAUSE_SECONDS = 300  # that a server may ask for
MAX_REDIRECTS = 10
_PASSING = (408, 425, 429, *range(500, 600))  # statuses that a later attempt may not meet


class Unanswered(Exception):
    """urllib3 has given up. The message is the cause."""


class _Retry(urllib3.Retry):
    """Says why it waits, and does not sit out hours."""

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        asked = None
        with suppress(exceptions.InvalidHeader):
            asked = self.get_retry_after(response) if response else None
        cause = answer_of(response) if response else "the connection failed"
        pause = max(asked or 0, self.get_backoff_time())
        if pause > LONGEST_PAUSE_SECONDS:
            raise Unanswered(f"{cause}, and asks for a wait of {duration(pause)}")
        warn(f"{self.history[-1].url}: {cause}. Trying again in {pause:.0f} s.")
        time.sleep(pause)


def answer_of(response: BaseHTTPResponse) -> str:
    return f"the server answered {response.status} {response.reason}"


@contextmanager
def get(url: str, start: int, attempts: int, pause: float) -> Iterator[BaseHTTPResponse]:
    """The answer, unread, from the byte `start` on. Pauses between attempts double from `pause`."""
    headers = {"User-Agent": "aiayn"} | ({"Range": f"bytes={start}-"} if start else {})
    retries = _Retry(attempts - 1, status_forcelist=_PASSING, backoff_factor=pause)
    for _ in range(MAX_REDIRECTS):  # Each address has its own proxy, or none.
        try:
            response = _pool_for(url).request(
                "GET",
                url,
                headers=headers,
                retries=retries.new(raise_on_status=False),
                timeout=TIMEOUT_SECONDS,
                redirect=False,
                preload_content=False,
                decode_content=False,
                enforce_content_length=False,
            )
        except exceptions.HTTPError as error:
            raise Unanswered(getattr(error, "reason", error)) from None
        with response:
            if not (location := response.get_redirect_location()):
                yield response
                return
        url = urljoin(url, location)
    raise Unanswered("the server redirects without end")


def _pool_for(url: str) -> urllib3.PoolManager:
    """Only the environment names proxies. Asking macOS for its own can crash a forked process."""
    trusted = ssl.create_default_context()
    trusted.load_verify_locations(certifi.where())  # python.org's Python for macOS has no roots.
    address = urllib3.util.parse_url(url)
    proxy = urllib.request.getproxies_environment().get(address.scheme or "")
    if not proxy or urllib.request.proxy_bypass_environment(address.netloc):  # type: ignore[attr-defined]
        return urllib3.PoolManager(ssl_context=trusted)
    try:
        parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    except exceptions.LocationParseError:  # Its message would show the password.
        raise Unanswered(f"{address.scheme}_proxy is not an address") from None
    login = urllib3.make_headers(proxy_basic_auth=unquote(parsed.auth)) if parsed.auth else None
    without_login = parsed._replace(auth=None).url
    return urllib3.ProxyManager(without_login, proxy_headers=login, ssl_context=trusted)
