"""One OTLP/HTTP request, and what the protocol says to do about its answer."""

import errno
import gzip
import http.client
import os
import re
import ssl
import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from collectors.files import open_regular
from observer import __version__, errors
from observer.config import Config
from observer.otlp import extra
from observer.terminal import clip

PATH = "/v1/logs"
RETRYABLE = (429, 502, 503, 504)
LONGEST_WAIT = 3600
MAX_READ = 1 << 16
HEADER = re.compile(rb"([\w.-]+)[ \t]*[:=][ \t]*([ -~]*)")
OWN_HEADERS = {
    "content-type": "application/x-protobuf",
    "content-encoding": "gzip",
    "user-agent": f"observer/{__version__}",
}
NO_NETWORK = "the service may not use the network: run `observer service install` again"


class Answer(Struct, frozen=True):
    """Of a request that was `taken`, some records can still be `rejected`."""

    outcome: Literal["taken", "retry", "too-large", "refused"]
    reason: str = ""
    rejected: int = 0
    wait: float = 0


def files(config: Config) -> list[str]:
    """Those that config.toml names, which also decide who gets the records."""
    names = (config.otlp_headers_file, config.otlp_ca_file)
    return [os.path.expanduser(name) for name in names if name]


def post(config: Config, body: bytes) -> Answer:
    """It follows no redirect and uses no proxy, so only the endpoint sees the headers."""
    url = urlsplit(config.otlp_endpoint or "")
    path = url.path.rstrip("/").removesuffix(PATH) + PATH
    try:
        headers = _headers(config.otlp_headers_file)
        with closing(_connection(url.scheme, url.netloc, config)) as connection:
            connection.request("POST", path, gzip.compress(body), headers | OWN_HEADERS)
            return _answer(connection.getresponse(), quote=not headers)
    except http.client.HTTPException as error:
        # Its text can be the server's own, which may repeat a token.
        return Answer("retry", f"no proper answer ({type(error).__name__})")
    except (OSError, errors.Refusal) as error:
        is_confined = isinstance(error, OSError) and error.errno == errno.EAFNOSUPPORT
        return Answer("retry", NO_NETWORK if is_confined else errors.describe(error))


def _connection(scheme: str, address: str, config: Config) -> http.client.HTTPConnection:
    if scheme == "http":
        return http.client.HTTPConnection(address, timeout=config.tool_timeout)
    authority = config.otlp_ca_file and os.path.expanduser(config.otlp_ca_file)
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise errors.Refusal(f"{authority}: {errors.describe(error)}") from error
    return http.client.HTTPSConnection(address, timeout=config.tool_timeout, context=context)


def _headers(path: str | None) -> dict[str, str]:
    """Read for each request, so that a renewed token needs no restart."""
    if path is None:
        return {}
    with open_regular(os.path.expanduser(path)) as file:
        lines = file.read(MAX_READ).removeprefix(b"\xef\xbb\xbf").splitlines()
    headers = {}
    for number, line in enumerate(map(bytes.strip, lines), 1):
        if match := HEADER.fullmatch(line):
            headers[match[1].decode().lower()] = match[2].decode()
        elif line and not line.startswith(b"#"):
            raise errors.Refusal(f"line {number} of {path} is not `Name: value`")
    if not headers:
        # It may be halfway through being renewed, and a request without it would be refused.
        raise errors.Refusal(f"{path} has no header")
    return headers


def _answer(response: http.client.HTTPResponse, quote: bool) -> Answer:
    status = response.status
    reason = f"HTTP {status}"
    if status in RETRYABLE:
        return Answer("retry", reason, wait=retry_after(response.getheader("Retry-After", "")))
    if status >= 400:
        return Answer("too-large" if status == 413 else "refused", reason)
    # A redirect or a page is what a network's login portal gives, in place of any server.
    if status >= 300:
        return Answer("retry", f"{reason}, and redirects are not followed")
    kind = response.headers.get_content_type()
    if kind == "text/html":
        return Answer("retry", "the answer is a web page")
    rejected, message = extra.wire().rejections(response.read(MAX_READ), kind)
    said = f": {clip(message, 200)}" if message and quote else ""
    return Answer("taken", f"partial success{said}" if rejected or message else "", rejected)


def retry_after(value: str) -> float:
    """It is a number of seconds, or a date."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if value.strip().isdecimal():
            seconds = float(value)
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
    return min(max(seconds, 0), LONGEST_WAIT)
