import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

import mediatable
from mediatable.scoring import cluster as cluster_module
from tests.dask_cluster import DaskCluster
from tests.support import SAMPLES, parse_csv, run_command, write_video

FILE_COUNT = 1500


@pytest.fixture
def cluster(tmp_path):
    with DaskCluster(tmp_path / "dask") as dask_cluster:
        yield dask_cluster


@pytest.fixture
def large_directory(tmp_path):
    (directory := tmp_path / "many").mkdir()
    samples = sorted(SAMPLES.glob("*.jpg"))
    for index in range(FILE_COUNT):
        (directory / f"{index:04}.jpg").symlink_to(samples[index % len(samples)])
    return directory


def get_scoring_pids(cluster):
    return {
        child.pid
        for worker in cluster.workers
        for child in worker.children(recursive=True)
        if "mediatable.scoring.worker" in child.cmdline()
    }


def test_cluster_results_equal_local_results(cluster, photos, large_directory, tmp_path):
    write_video(photos / "clip.mp4")
    (photos / "empty.jpg").touch()
    shutil.copy(photos / "cat.jpg", photos / os.fsdecode(b"caf\xe9.jpg"))
    outputs, scoring_pids = [], []
    for name, options in (("local", []), ("remote", ["--scheduler", cluster.address])):
        scored = run_command("score", "photos", "many", *options, cwd=tmp_path)
        scoring_pids.append(get_scoring_pids(cluster))
        library = ["--library", tmp_path / f"{name}.mtlib"]
        added = run_command("add", photos, *library, *options)
        listed = run_command("list", *library, "--sort", "name").stdout
        similar_output = run_command("similar", photos / "cat.jpg", *library).stdout
        outputs.append(
            (scored.returncode, scored.stdout, scored.stderr, added.stderr, listed, similar_output)
        )
    assert outputs[0] == outputs[1]
    assert len(parse_csv(outputs[1][1])) > FILE_COUNT
    assert len(scoring_pids[1]) == 2 and get_scoring_pids(cluster) == scoring_pids[1]


def test_killed_worker_loses_and_duplicates_no_row(cluster, large_directory):
    results = []
    for result in mediatable.score(large_directory, scheduler=cluster.address):
        results.append(result)
        if len(results) == FILE_COUNT // 5:
            cluster.kill(cluster.workers[0])
    local = list(mediatable.score(large_directory))
    assert [result.path for result in results] == [result.path for result in local]
    assert np.array_equal(
        [result.values for result in results], [result.values for result in local]
    )


def test_add_reports_lost_scheduler_and_resumes(cluster, large_directory, empty_library):
    def kill_scheduler(stage, completed_count, total_count):
        if completed_count:
            cluster.kill(cluster.scheduler)

    with pytest.raises(mediatable.MediaTableError, match=r"connection to the scheduler .* lost"):
        empty_library.add(large_directory, scheduler=cluster.address, progress=kill_scheduler)
    unscored_count = len(empty_library.find("is:unscored"))
    assert 0 < unscored_count < FILE_COUNT
    with DaskCluster(large_directory.parent / "another", workers=1, threads=2) as second_cluster:
        assert empty_library.add(scheduler=second_cluster.address).scored == unscored_count
    assert len(empty_library.find("not is:unscored")) == len(empty_library.find()) == FILE_COUNT


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")
def test_path_unreadable_by_workers_raises_error(cluster, photos, stripes_model, tmp_path):
    """Each process has its own /proc/self/cwd, so these links work only for the client."""
    (private := tmp_path / "private").mkdir()
    (private / "cat.jpg").symlink_to("/proc/self/cwd/cat.jpg")
    (tmp_path / "mine.npz").symlink_to("/proc/self/cwd/stripes.npz")
    remote, library = ["--scheduler", cluster.address], ["--library", tmp_path / "a.mtlib"]
    for command in (["score"], ["add", *library]):
        process = run_command(*command, private, *remote, cwd=photos)
        assert process.returncode == 1
        assert (
            f"can't read {private / 'cat.jpg'}" in process.stderr and "same paths" in process.stderr
        )
    assert parse_csv(run_command("list", *library, "--where", "is:failed", cwd=photos).stdout) == []
    model = ["--model", tmp_path / "mine.npz"]
    process = run_command("score", photos, *model, *remote, cwd=stripes_model.parent)
    assert "can't score. There is no model" in process.stderr


def test_scheduler_without_workers_raises_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "FIRST_WORKER_TIMEOUT_SECONDS", 0)
    with (
        DaskCluster(tmp_path, workers=0) as empty_cluster,
        pytest.raises(mediatable.MediaTableError, match="has no workers"),
    ):
        list(mediatable.score(SAMPLES, scheduler=empty_cluster.address))


def test_invalid_scheduler_address_raises_error(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unlistening_socket.getsockname()[1]}", "nonsense://", " "):
            with pytest.raises(mediatable.MediaTableError, match="scheduler"):
                list(mediatable.score(SAMPLES, scheduler=address))
