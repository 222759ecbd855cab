import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import mediatable
from mediatable.concepts.registry import find_model
from mediatable.scoring.pool import MAX_OUTSTANDING, Pool
from mediatable.scoring.stream import score_in_order
from mediatable.scoring.worker_group import split_threads
from mediatable.utils.foreground import NICE_INCREMENT
from tests.support import SAMPLE_COUNT, SAMPLES, write_video


@pytest.fixture
def faulty_worker(monkeypatch):
    monkeypatch.setattr(
        "mediatable.scoring.worker_group.WORKER_COMMAND",
        [str(Path(__file__).with_name("faulty_worker.py"))],
    )


def get_errors_by_name(results):
    return {result.path.name: result.error for result in results if result.error}


def test_decoder_crash_fails_only_that_file(faulty_worker, photos, caplog):
    for name in ("b-crash.jpg", "m-crash.jpg"):
        shutil.copy(photos / "cat.jpg", photos / name)
    results = list(mediatable.score(photos))
    assert len(results) == SAMPLE_COUNT + 2
    assert get_errors_by_name(results) == dict.fromkeys(
        ["b-crash.jpg", "m-crash.jpg"], "The decoder crashed"
    )
    assert re.search(r"The decoder crashed: .*m-crash\.jpg", caplog.text)


def test_decoder_timeout_fails_only_that_file(faulty_worker, photos, monkeypatch, caplog):
    monkeypatch.setattr("mediatable.scoring.pool.TASK_TIMEOUT_SECONDS", 1.5)
    shutil.copy(photos / "cat.jpg", photos / "hang.jpg")
    assert get_errors_by_name(mediatable.score(photos)) == {"hang.jpg": "Decoding took too long"}
    assert re.search(r"Decoding took too long: .*hang\.jpg", caplog.text)


def test_heartbeats_prevent_timeout_of_long_video(faulty_worker, tmp_path, monkeypatch):
    monkeypatch.setattr("mediatable.scoring.pool.TASK_TIMEOUT_SECONDS", 1.5)
    assert [result.time for result in mediatable.score(write_video(tmp_path / "slow.mp4"))] == [
        0,
        0.8,
        1.6,
    ]


def test_externally_killed_worker_loses_no_result():
    cat_path = os.fsencode(SAMPLES / "cat.jpg")
    with Pool() as pool:
        results = score_in_order(pool, find_model(), itertools.repeat((cat_path, ""), 400))
        first_result = next(results)[1]
        psutil.Process(pool.pids[0]).kill()
        assert [result.scores for _, result in results] == [first_result.scores] * 399


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has priority classes instead.")
def test_worker_has_a_lower_priority_from_its_start():
    with Pool() as pool:
        assert psutil.Process(pool.pids[0]).nice() == min(os.nice(0) + NICE_INCREMENT, 19)


@pytest.mark.parametrize(
    ("thread_count", "expected"), [(1, [1]), (3, [3]), (4, [2, 2]), (16, [3, 3, 3, 3, 2, 2])]
)
def test_threads_are_split_evenly_among_processes(thread_count, expected):
    assert split_threads(thread_count) == expected


def test_backlog_starts_a_second_process_whose_crash_loses_no_result():
    entries = itertools.repeat((os.fsencode(SAMPLES / "cat.jpg"), ""))
    with Pool(4) as pool:
        results = (result for _, result in score_in_order(pool, find_model(), entries))
        expected = next(results).scores

        def count_bytes_read_by_others():
            return sum(psutil.Process(pid).io_counters().read_chars for pid in pool.pids[1:])

        # Far more than its imports and the model: the second process is reading pictures.
        while count_bytes_read_by_others() < 60 << 20:
            assert next(results).scores == expected
        original_pids = pool.pids
        psutil.Process(original_pids[1]).kill()
        assert {result.scores for result in itertools.islice(results, 1000)} == {expected}
        assert len(original_pids) == 2 and not set(original_pids) & set(pool.pids)


def test_few_tasks_need_one_process():
    with Pool(16) as pool:
        list(score_in_order(pool, find_model(), [(os.fsencode(SAMPLES / "cat.jpg"), "")]))
        assert len(pool.pids) == 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("raise SystemExit(3)", "exited with code 3$"),
        ("import absent_module", "code 1: ModuleNotFoundError: No module named 'absent_module'$"),
        ("raise ImportError('first\\nsecond')", "ImportError: first second$"),
        ("import os; os.close(1); raise OSError('after close')", "code 1: OSError: after close$"),
        ("import os; raise ValueError(os.environ['FLICKR_API_KEY'])", r"ValueError: \[redacted\]$"),
        pytest.param(
            "import signal; signal.raise_signal(signal.SIGTERM)",
            "killed by SIGTERM$",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
        ),
    ],
    ids=["exit-code", "import-error", "multiline", "closed-stdout", "secret", "signal"],
)
def test_start_failure_reports_its_cause(monkeypatch, source, expected):
    monkeypatch.setenv("FLICKR_API_KEY", "example-key")
    monkeypatch.setattr("mediatable.scoring.worker_group.WORKER_COMMAND", ["-c", source])
    with pytest.raises(mediatable.MediaTableError, match=f"could not start.*{expected}"):
        list(mediatable.score(SAMPLES))


def test_exception_in_worker_thread_reports_its_type_and_logs_traceback(monkeypatch, caplog):
    source = "from mediatable.scoring import worker\n"
    source += "worker.load_model = lambda path: __import__('absent_module')\nworker.main()"
    monkeypatch.setattr("mediatable.scoring.worker_group.WORKER_COMMAND", ["-c", source])
    with pytest.raises(mediatable.MediaTableError, match=r"ModuleNotFoundError.*absent_module"):
        list(mediatable.score(SAMPLES))
    assert "Traceback (most recent call last)" in caplog.text


def test_infinite_input_is_read_with_bounded_lookahead():
    read_counter = itertools.count()
    files = ((os.fsencode(SAMPLES / "cat.jpg"), "") for _ in read_counter)
    with Pool() as pool:
        assert len(list(itertools.islice(score_in_order(pool, find_model(), files), 50))) == 50
    assert next(read_counter) < MAX_OUTSTANDING


def test_scores_do_not_depend_on_worker_count():
    single_thread_scores, multi_thread_scores = (
        [result.values for result in mediatable.score(SAMPLES, workers=worker_count)]
        for worker_count in (1, 5)
    )
    assert np.array_equal(single_thread_scores, multi_thread_scores)


def test_worker_exits_when_parent_is_killed():
    program = f"import mediatable; results = mediatable.score({str(SAMPLES)!r})"
    program += "; next(results); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    _, alive = psutil.wait_procs([worker], timeout=3)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
