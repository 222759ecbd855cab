"""A real dask scheduler and workers on loopback."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import distributed
import psutil

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
STARTUP_TIMEOUT_SECONDS = 60


class DaskCluster:
    def __init__(self, directory, workers=2, threads=1):
        self._directory, self._worker_count, self._thread_count = directory, workers, threads
        self._processes = []

    def _start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK_OPTIONS]
        self._processes.append(
            psutil.Popen(command, cwd=self._directory, stderr=subprocess.DEVNULL)
        )
        return self._processes[-1]

    def __enter__(self):
        self._directory.mkdir(exist_ok=True)
        scheduler_file = self._directory / "scheduler.json"
        self.scheduler = self._start_process(
            "scheduler", "--port", 0, "--scheduler-file", scheduler_file
        )
        options = [
            "--scheduler-file",
            scheduler_file,
            "--nthreads",
            self._thread_count,
            "--local-directory",
            ".",
        ]
        self.workers = [self._start_process("worker", *options) for _ in range(self._worker_count)]
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
                assert time.monotonic() < deadline, f"The scheduler did not write {scheduler_file}."
                time.sleep(0.02)
            self.address = json.loads(scheduler_file.read_text())["address"]
            with distributed.Client(self.address, set_as_default=False) as client:
                if self._worker_count:
                    client.wait_for_workers(self._worker_count, timeout=STARTUP_TIMEOUT_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self.kill(process)

    def kill(self, process):
        """Kill `process` and its descendants, to simulate a host failure."""
        with suppress(psutil.NoSuchProcess):
            for target_process in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    target_process.kill()
        process.wait()
