"""HTTP and HTTPS. FFmpeg's own client verifies no certificate for segments, and names no cause."""

import contextlib
import http.client
import ipaddress
import re
import socket
import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from objectness import __version__
from objectness.errors import ObjectnessError
from objectness.sources.base import Missing, Refused, Unavailable
from objectness.sources.trust import TLS_OPTIONS, tls_context, untrusted

# Input options, under FFmpeg's names.
HEADER_OPTIONS = {"user_agent": "User-Agent", "referer": "Referer", "cookies": "Cookie"}
HTTP_OPTIONS = {"headers", "http_proxy", *HEADER_OPTIONS, *TLS_OPTIONS}
_PRIVATE_HEADERS = ("authorization", "cookie")
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class Client:
    """Requests on behalf of one source. Its password and private headers go to that source's host alone."""

    def __init__(self, url: str, label: str, options: Mapping[str, str]) -> None:
        self.label = label
        try:
            parts = urlsplit(url)
            valid = parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ObjectnessError(f"{label} is not a valid URL: write / ? # in a password as %2F %3F %23")
        host = parts.netloc.rpartition("@")[2]
        self.url = parts._replace(netloc=host).geturl()
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username is not None:
            login = unquote(parts.username), unquote(parts.password or "")
            passwords.add_password(None, f"{parts.scheme}://{host}/", *login)
        proxy = options.get("http_proxy")
        proxies = {"http": proxy, "https": proxy} if proxy else {} if _is_here(parts.hostname) else None
        self._transport = _Transport((parts.scheme, host), options)
        # Not `build_opener`, which would follow a playlist or a redirection to files and FTP.
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            self._transport,
            urllib.request.ProxyHandler(proxies),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.UnknownHandler(),
            _Digest(passwords),
            _Basic(passwords),
        ):
            self._opener.add_handler(handler)

    def request(
        self, url: str, patience: float, start: int | None = None
    ) -> tuple[http.client.HTTPResponse, socket.socket]:
        """The answer, from byte `start` if the server can, and the socket that it comes by."""
        headers = {} if start is None else {"Range": f"bytes={start}-"}
        kind = Unavailable
        try:
            request = urllib.request.Request(quote(url, "%/:=&?~#+!$,;'@()*[]"), headers=headers)
            return self._opener.open(request, timeout=patience), self._transport.socket
        except HTTPError as error:
            error.close()
            kind = Refused if error.code in (401, 403) else Missing if error.code in (404, 410) else kind
            why = f"the server answers {error.code} {http.client.responses.get(error.code, '')}"
        except (*NETWORK_ERRORS, ValueError) as error:
            why = cause(error)
            kind = Missing if isinstance(getattr(error, "reason", 0), ssl.SSLCertVerificationError) else kind
        # Raised out here, since the library's error can hold the whole URL and would travel as its context.
        raise kind(f"cannot open {self.label}: {why}")


def cause(error: BaseException) -> str:
    """In words that hold no URL."""
    if isinstance(error, URLError) and isinstance(error.reason, BaseException):
        error = error.reason
    if isinstance(error, ssl.SSLCertVerificationError):
        return untrusted(error)
    if isinstance(error, TimeoutError):
        return "it has stalled"
    if isinstance(error, http.client.IncompleteRead | http.client.RemoteDisconnected):
        return "the server has hung up"
    return getattr(error, "strerror", None) or "the request or its answer is not valid HTTP"


class _Transport(urllib.request.HTTPHandler):
    """Adds the user's headers, and keeps the socket: a camera gets less patience than a download."""

    socket: socket.socket

    def __init__(self, home: tuple[str, str], options: Mapping[str, str]) -> None:
        super().__init__()
        self._home, self._options = home, options
        self._tls = tls_context(options) if home[0] == "https" else None
        lines = (line.partition(":") for line in re.split(r"[\r\n]+|\\r\\n", options.get("headers", "")))
        self._headers = {
            "User-Agent": f"objectness/{__version__}",
            **{header: options[name] for name, header in HEADER_OPTIONS.items() if name in options},
            **{name.strip(): value.strip() for name, colon, value in lines if colon},
        }

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        for name, value in self._headers.items():
            if name.lower() not in _PRIVATE_HEADERS or (request.type, request.host) == self._home:
                request.add_unredirected_header(name, value)
        return super().http_request(request)

    https_request = http_request

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(self._watched(http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        self._tls = self._tls or tls_context(self._options)
        return self.do_open(self._watched(http.client.HTTPSConnection), request, context=self._tls)

    def _watched(transport, kind: Any) -> Any:
        class Watched(kind):  # type: ignore[misc]
            def connect(self) -> None:
                super().connect()
                transport.socket = self.sock

        return Watched


class _OneLogin:
    """A wrong password is sent once: cameras lock out a client that insists."""

    def http_error_401(self, request: urllib.request.Request, *answer: Any) -> Any:
        if not request.has_header("Authorization"):
            # Raised at a scheme that is another handler's.
            with contextlib.suppress(ValueError):
                answer[0].close()
                return super().http_error_401(request, *answer)  # type: ignore[misc]
        return None


class _Basic(_OneLogin, urllib.request.HTTPBasicAuthHandler):
    pass


class _Digest(_OneLogin, urllib.request.HTTPDigestAuthHandler):
    pass


def _is_here(host: str | None) -> bool:
    with contextlib.suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False
