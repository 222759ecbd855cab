"""HTTP 429 from an image host pauses its downloads, and lowers their concurrency."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from mediatable.sources.web import download, http, throttle
from mediatable.sources.web.photos import make_photo_from_url
from mediatable.sources.web.throttle import MAX_CONCURRENCY, SUCCESSES_PER_INCREASE, HostThrottle
from tests.photo_server import PhotoServer


@pytest.fixture(autouse=True)
def reset_throttles():
    yield
    throttle.get_throttle.cache_clear()  # A later server may get the same port.


@pytest.fixture
def clock(monkeypatch):
    """The throttles' time, which only the test advances."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def make_urls(server, count, responses=()):
    for index in range(count):
        server.response_overrides[f"/photo/{index}.jpg"] += responses
    return [f"{server.url}/photo/{index}.jpg" for index in range(count)]


def start_pool(urls, directory):
    photos = list(map(make_photo_from_url, urls))
    return closing(download.DownloadPool(lambda _: iter(photos), lambda _: True, directory))


def collect_results(pool, max_count=None):
    results, deadline = [], time.monotonic() + 60
    while not pool.is_finished and len(results) != max_count:
        assert time.monotonic() < deadline
        results += pool.collect(0.05)
    return results


def count_admissions(host_throttle):
    count = sum(host_throttle.try_acquire() for _ in range(2 * MAX_CONCURRENCY))
    for _ in range(count):
        host_throttle.release()
    return count


def test_concurrent_responses_halve_concurrency_once_and_successes_restore_it(clock):
    host_throttle = HostThrottle("host")
    assert count_admissions(host_throttle) == MAX_CONCURRENCY
    clock.seconds = 1
    for retry_after_seconds in (30, 60, 0):
        host_throttle.record_rate_limit(0, retry_after_seconds)
    clock.seconds = 60
    assert count_admissions(host_throttle) == 0
    clock.seconds = 61
    assert count_admissions(host_throttle) == MAX_CONCURRENCY // 2
    for _ in range(SUCCESSES_PER_INCREASE):
        host_throttle.record_success(clock.seconds)
    assert count_admissions(host_throttle) == MAX_CONCURRENCY // 2 + 1


def test_pauses_without_retry_after_double_until_host_is_blocked(clock):
    host_throttle, pauses = HostThrottle("host"), []
    while not host_throttle.blocked_seconds:
        host_throttle.record_rate_limit(start_time := clock.seconds, 0)
        while host_throttle.is_paused and not host_throttle.blocked_seconds:
            clock.seconds += 1
        pauses.append(clock.seconds - start_time)
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 120, 120, 0] and host_throttle.concurrency == 1


def test_long_retry_after_stops_requests_also_for_next_search(server, tmp_path):
    urls = make_urls(server, 240, [(429, {"Retry-After": 600}, b"")])
    for _ in range(2):
        with start_pool(urls, tmp_path) as pool:
            collect_results(pool)
        assert "(HTTP 429). Try again in 10 min" in pool.error_message
        assert len(server.requests) <= MAX_CONCURRENCY


def test_downloads_outlast_rate_limit_without_retry_after(server, tmp_path):
    urls = make_urls(server, 40)
    server.response_overrides["/photo/0.jpg"] += [(429, {}, b"")] * (http.MAX_ATTEMPTS + 2)
    with start_pool(urls, tmp_path) as pool:
        assert [result.error_message for result in collect_results(pool)] == [""] * 40


def test_host_that_never_recovers_is_given_up(server, tmp_path):
    with start_pool(make_urls(server, 1, [(429, {}, b"")] * 99), tmp_path) as pool:
        (result,) = collect_results(pool)
    assert "HTTP 429" in result.error_message
    assert len(server.requests) == http.MAX_RATE_LIMITED_ATTEMPTS


@pytest.mark.parametrize(("retry_after_seconds", "result_count"), [(119, 30), (600, 80)])
def test_limited_host_does_not_delay_another(server, tmp_path, retry_after_seconds, result_count):
    urls = make_urls(server, 50, [(429, {"Retry-After": retry_after_seconds}, b"")])
    with (
        PhotoServer() as other_server,
        start_pool(urls + make_urls(other_server, 30), tmp_path) as pool,
    ):
        results = collect_results(pool, result_count)
    assert sum(result.path is not None for result in results) == 30 and not pool.error_message
    assert len(server.requests) <= MAX_CONCURRENCY
