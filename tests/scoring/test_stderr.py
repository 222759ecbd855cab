import io
import itertools
from types import SimpleNamespace

from mediatable.scoring import stderr
from mediatable.scoring.stderr import MAX_LINE_LENGTH, MAX_LINES_PER_INTERVAL, StderrForwarder


def test_excess_lines_are_dropped_and_counted(caplog):
    forwarder = StderrForwarder(7)
    forwarder.forward(io.BytesIO(b"noise\n" * (MAX_LINES_PER_INTERVAL + 49) + b"OSError: last"))
    assert caplog.messages == [
        *["Process 7: noise"] * MAX_LINES_PER_INTERVAL,
        "Process 7: 50 more lines were dropped",
    ]
    assert forwarder.get_summary().endswith("OSError: last")


def test_rate_limit_resets_after_each_interval(caplog, monkeypatch):
    clock = itertools.count(0, stderr.INTERVAL_SECONDS / 2)
    monkeypatch.setattr(stderr, "time", SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setattr(stderr, "MAX_LINES_PER_INTERVAL", 1)
    StderrForwarder(7).forward(io.BytesIO(b"a\nb\nc\n"))
    assert [message.split()[2] for message in caplog.messages] == ["a", "1", "c"]


def test_long_line_is_redacted_before_truncation(caplog, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", "example-key")
    padding = "x" * (MAX_LINE_LENGTH - 4)
    StderrForwarder(7).forward(io.BytesIO(f"{padding}example-key{padding * 200}\nnext".encode()))
    assert caplog.messages == [f"Process 7: {padding}[red", "Process 7: next"]
