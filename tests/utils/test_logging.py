"""The log file, written by real processes because `configure_logging` changes global state."""

import os
import stat
import subprocess
import sys

import pytest

from mediatable.utils.logging import BACKUP_COUNT, get_log_path
from mediatable.utils.redaction import redact_secrets
from tests.support import SAMPLES, run_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs XDG_STATE_HOME")

PRELUDE = """
import logging, threading
from mediatable.utils import logging as log_module
log_module.configure_logging()
logger = logging.getLogger("mediatable.example")
"""


@pytest.fixture(autouse=True)
def log_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    path = tmp_path / "state" / "mediatable" / "log" / "mediatable.log"
    monkeypatch.setattr("platformdirs.user_log_path", lambda *_, **__: path.parent)
    return get_log_path()


def start_program(source):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + source], stderr=subprocess.PIPE)


def run_program(source):
    process = start_program(source)
    stderr = process.communicate()[1].decode()
    return process.returncode, stderr


def test_record_is_written_once_to_private_file(log_path):
    source = "log_module.configure_logging(); logger.info('caf\\udce9'); logger.debug('detail')"
    assert run_program(source) == (0, "")
    (line,) = log_path.read_text().splitlines()
    assert line.endswith("mediatable.example: caf\\udce9")
    assert stat.S_IMODE(log_path.stat().st_mode) == 0o600
    assert stat.S_IMODE(log_path.parent.stat().st_mode) == 0o700


def test_rotation_bounds_size_and_keeps_newest_records(log_path):
    source = "log_module.MAX_LOG_BYTES = 500\nfor index in range(200): logger.info('%d', index)"
    assert run_program(source) == (0, "")
    paths = list(log_path.parent.glob("*.log*"))
    assert len(paths) == BACKUP_COUNT + 1
    assert all(path.stat().st_size < 600 for path in paths)
    assert log_path.read_text().endswith(": 199\n")


def test_concurrent_processes_lose_no_record_during_rotation(log_path):
    source = "log_module.MAX_LOG_BYTES, log_module.BACKUP_COUNT = 5000, 50\n"
    source += "for index in range(300): logger.info('%d-%d', {}, index)"
    processes = [start_program(source.format(writer)) for writer in range(4)]
    assert [process.communicate()[1] for process in processes] == [b""] * 4
    paths = list(log_path.parent.glob("*.log*"))
    messages = [line.split()[-1] for path in paths for line in path.read_text().splitlines()]
    assert len(paths) > 1
    assert sorted(messages) == sorted(
        f"{writer}-{index}" for writer in range(4) for index in range(300)
    )


def test_unwritable_log_directory_is_ignored(tmp_path):
    (tmp_path / "state").write_text("A file, so no directory can be created in it.")
    assert run_program("logger.error('discarded')") == (0, "")


def test_uncaught_exceptions_are_logged_and_printed(log_path):
    return_code, stderr = run_program(
        "thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join(); {}['a']"
    )
    assert return_code == 1
    for text in (stderr, log_path.read_text()):
        assert "ZeroDivisionError" in text and "KeyError: 'a'" in text


def test_secrets_are_redacted_in_messages_and_tracebacks(log_path, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", "hunter1 ")
    monkeypatch.setenv("FLICKR_API_SECRET", "hunter2")
    _, stderr = run_program("""
from mediatable.sources.web.credentials import Credentials
Credentials("hunter3", "hunter4")
logger.info("key %s, secret %s", "hunter1", "hunter4")
logger.info("invalid format %d", "hunter5")
raise ValueError("hunter2 hunter3") from OSError("https://me:hunter6@host/?api_key=hunter7&a=1")
""")
    text = log_path.read_text()
    assert "hunter" not in text and "hunter5" not in stderr
    assert "key [redacted], secret [redacted]" in text
    assert "OSError: https://[redacted]@host/?api_key=[redacted]&a=1" in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://me:p@ss@host/a@b.jpg", "http://[redacted]@host/a@b.jpg"),
        ("/rest?API_KEY=abc&page=2", "/rest?API_KEY=[redacted]&page=2"),
        ("{'api_key': 'abc', 'page': 2}", "{'api_key': '[redacted]', 'page': 2}"),
        ('oauth_consumer_key="abc"', 'oauth_consumer_key="[redacted]"'),
        ("https://host/photos/1@N01/5", "https://host/photos/1@N01/5"),
    ],
)
def test_redact_secrets(text, expected):
    assert redact_secrets(text) == expected


def test_command_line_logs_worker_start_and_errors(log_path):
    assert run_command("--help").returncode == 0
    assert not log_path.parent.exists()
    assert run_command("score", SAMPLES / "cat.jpg").returncode == 0
    assert run_command("download", "missing.npz").returncode == 1
    text = log_path.read_text()
    assert "Started process" in text and "missing.npz" in text


def test_command_line_logs_uncaught_exception(log_path):
    return_code, _ = run_program("""
import sys, mediatable
from mediatable.cli.main import main
mediatable.download = lambda *_, **__: 1 / 0
sys.argv[1:] = ["download", "sharp"]
main()
""")
    assert return_code == 1
    assert "ZeroDivisionError" in log_path.read_text()


def test_python_api_writes_no_log_file_and_prints_no_record(log_path):
    source = "import logging, mediatable, sys; list(mediatable.score(sys.argv[1]))"
    source += "; logging.getLogger('mediatable.example').error('discarded')"
    command = [sys.executable, "-c", source, os.fspath(SAMPLES / "cat.jpg")]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    assert not log_path.parent.exists()
