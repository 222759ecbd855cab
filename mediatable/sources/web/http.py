"""HTTP sessions, and retries with exponential backoff that honour `Retry-After`."""

import itertools
import json
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from mediatable.sources.web.photos import WebError
from mediatable.utils.formatting import format_duration

TIMEOUT_SECONDS = 20.0
MAX_ATTEMPTS = 5
INITIAL_BACKOFF_SECONDS = 0.5
"""Seconds before the first retry. The delay doubles with each attempt."""
MAX_BACKOFF_EXPONENT = 8
MAX_RATE_LIMITED_ATTEMPTS = 10
"""The limit that replaces `MAX_ATTEMPTS` for HTTP 429, which can last for minutes."""
MAX_WAIT_SECONDS = 120
PROXY_ERROR_PATTERN = re.compile(r"^SOCKSHTTPS?ConnectionPool|SOCKS version from|Proxy URL had")
"""Matches those of urllib3's errors about a proxy that requests gives no type of their own."""


class RetryableHttpError(WebError):
    """A transient failure. `retry_after_seconds` is the delay that the server requested, or 0."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class RateLimitError(RetryableHttpError):
    """The server responded with HTTP 429."""


class HttpStatusError(WebError):
    """`service` responded with a 4xx `status_code` other than 429, which is not retried."""

    def __init__(self, service: str, status_code: int) -> None:
        super().__init__(f"{service} responded with HTTP {status_code}.")
        self.status_code = status_code


class CancelledError(Exception):
    """The stop event was set during a request or between attempts."""


def create_session(service: str, connection_count: int = 1) -> requests.Session:
    """Return a session with a pool of `connection_count` connections per host.

    An error status raises `RetryableHttpError` or `HttpStatusError`, whose message names `service`.
    """

    def raise_for_status(response: requests.Response, **_: object) -> None:
        if (status_code := response.status_code) < 400:
            return
        response.close()
        if status_code == 429:
            raise RateLimitError(
                f"{service} is limiting the request rate (HTTP 429).", _parse_retry_after(response)
            )
        if status_code >= 500:
            raise RetryableHttpError(
                f"{service} is not working at the moment (HTTP {status_code}).",
                _parse_retry_after(response),
            )
        raise HttpStatusError(service, status_code)

    session = requests.Session()
    session.headers["User-Agent"] = f"MediaTable/{version('mediatable')}"
    session.hooks["response"].append(raise_for_status)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=connection_count))
    return session


def _parse_retry_after(response: requests.Response) -> float:
    value = response.headers.get("Retry-After", "").strip()
    with suppress(ValueError, OverflowError):
        return (
            float(int(value))
            if value.isdigit()
            else parsedate_to_datetime(value).timestamp() - time.time()
        )
    return 0


def require_type[T](value: object, expected_type: type[T]) -> T:
    """Return `value`, which is part of a response, or raise ValueError if its type differs."""
    if not isinstance(value, expected_type):
        raise ValueError(f"Expected {expected_type.__name__}, not {type(value).__name__}.")
    return value


def parse_json_object(body: bytes) -> dict[str, Any]:
    """Return the JSON object in `body`, or raise ValueError."""
    try:
        return require_type(json.loads(body), dict)
    except RecursionError as error:
        raise ValueError("The JSON is nested too deeply.") from error


def select_objects(value: object) -> list[dict[str, Any]]:
    """Return the objects in the JSON array `value`, or raise ValueError if it is no array."""
    return [item for item in require_type(value, list) if isinstance(item, dict)]


def get_backoff_seconds(exponent: int) -> float:
    """Return the delay after `exponent` doublings."""
    seconds = INITIAL_BACKOFF_SECONDS * (1 << min(exponent, MAX_BACKOFF_EXPONENT))
    return min(seconds, MAX_WAIT_SECONDS)


def call_with_retries[R](request: Callable[[], R], service: str, stop_event: threading.Event) -> R:
    """Return `request()`, trying up to `MAX_ATTEMPTS` times after transient failures.

    `request` raises ValueError or KeyError for an invalid response. Other exceptions than those
    of the network, such as TypeError, are faults of this program, and pass through.

    Raises `WebError` on failure, and `CancelledError` if `stop_event` is set between attempts.
    """
    failure_count = 0
    for attempt in itertools.count():
        try:
            return request()
        except RetryableHttpError as error:
            last_error: WebError = error
        except (requests.RequestException, ValueError, KeyError) as error:
            last_error = _translate_error(error, service)
        if not isinstance(last_error, RetryableHttpError):
            break
        if (seconds := last_error.retry_after_seconds) > MAX_WAIT_SECONDS:
            raise WebError(f"{last_error} Try again in {format_duration(seconds)}.")
        failure_count += not isinstance(last_error, RateLimitError)
        if failure_count == MAX_ATTEMPTS or attempt + 1 == MAX_RATE_LIMITED_ATTEMPTS:
            break
        if stop_event.wait(max(seconds, get_backoff_seconds(attempt))):
            raise CancelledError
    raise last_error


def _translate_error(error: Exception, service: str) -> WebError:
    """Return the error to report. It never quotes `error`, which may have a URL with a secret."""
    exceptions = requests.exceptions
    proxy_hint = "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
    if isinstance(error, exceptions.InvalidSchema) and "for SOCKS support" in str(error):
        return WebError(
            f"{service} can't be reached through the SOCKS proxy without the package PySocks. "
            "Install it, or unset the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY."
        )
    is_proxy_error = isinstance(error, exceptions.ProxyError | exceptions.InvalidProxyURL)
    if is_proxy_error or PROXY_ERROR_PATTERN.search(str(error)):
        error_type = WebError if isinstance(error, ValueError) else RetryableHttpError
        return error_type(f"{service} could not be reached through the proxy. {proxy_hint}")
    match error:
        case requests.Timeout():
            message = f"{service} did not answer in time ({TIMEOUT_SECONDS:g} s timeout)."
        case exceptions.SSLError():
            return WebError(f"The connection to {service} is not secure.")
        case requests.ConnectionError():
            message = f"{service} could not be reached. Check the network."
        case exceptions.ChunkedEncodingError() | exceptions.ContentDecodingError():
            message = f"The response from {service} was cut off."
        case exceptions.InvalidSchema() | exceptions.InvalidURL() | requests.TooManyRedirects():
            return WebError("The address does not lead to an http or https download.")
        case _:
            message = (
                f"Invalid response from {service}: {type(error).__name__} while parsing the body."
            )
    return RetryableHttpError(message)
