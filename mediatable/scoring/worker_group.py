"""The worker processes of one pool, and the distribution of tasks among them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mediatable.scoring.messages import LoadModelTask, ModelReady, TaskResult
from mediatable.scoring.process import WorkerProcess, prestart_process
from mediatable.utils.parallel import get_core_count

WORKER_COMMAND = ("-m", "mediatable.scoring.worker")
MAX_THREADS_PER_PROCESS = 3
"""More threads would often wait for their process's GIL; see `benchmarks.gil`."""
BACKLOG_PER_THREAD = 4
"""The other processes start once the first has more than this many tasks for each thread."""


def split_threads(thread_count: int) -> list[int]:
    """Return the thread count of each process, in descending order, for `thread_count` in all."""
    process_count = -(-thread_count // MAX_THREADS_PER_PROCESS)
    return [len(range(index, thread_count, process_count)) for index in range(process_count)]


def start_worker_early() -> None:
    """Start the default worker, so that its imports overlap the caller's. A `Pool` adopts it."""
    prestart_process((*WORKER_COMMAND, str(split_threads(get_core_count())[0])))


@dataclass(eq=False)
class _Member:
    thread_count: int
    process: WorkerProcess = field(init=False)
    loading_count: int = 1
    """The number of `ModelReady` messages that it has yet to send; the first is for its start."""
    task_counts: Counter[object] = field(default_factory=Counter)
    """The number of unanswered tasks, by the type of their result."""


class WorkerGroup:
    """Runs `thread_count` threads in all, and behaves as one `WorkerProcess`.

    The first process starts at once, and loads each model before the others, which then find its
    kernels compiled. They take tasks while they have every model. When one process exits, all are
    killed, and `on_exit` is called. `lock` is held during all calls but that of `join`.
    """

    def __init__(
        self,
        thread_count: int,
        working_directory: str,
        lock: threading.Condition,
        on_message: Callable[[list[Any]], None],
        on_exit: Callable[[], None],
    ) -> None:
        self._working_directory, self._lock = working_directory, lock
        self._on_message, self._on_exit = on_message, on_exit
        self._members: list[_Member] = []
        self._model_paths: set[str] = set()
        self._exited_members: list[_Member] = []
        self._is_killed = False
        first_thread_count, *self._unstarted_thread_counts = split_threads(thread_count)
        self._first = self._start_member(first_thread_count)

    @property
    def pids(self) -> list[int]:
        """The ids of the processes that have been started."""
        return [member.process.pid for member in self._members]

    def load_model(self, path: str) -> None:
        """Have every process load the model at `path`."""
        self._model_paths.add(path)
        for member in self._members:
            member.loading_count += 1
        self._first.process.send([LoadModelTask(path)])

    def send(self, tasks: Sequence[Any], result_type: object) -> None:
        """Send each of `tasks` to the process that owes the fewest `result_type`s per thread."""
        first = self._first
        others = [] if result_type is TaskResult else self._members[1:]  # One has the text encoder.
        members = [first, *(member for member in others if not member.loading_count)]
        batches = defaultdict(list)
        for task in tasks:
            member = min(members, key=lambda m: m.task_counts[result_type] / m.thread_count)
            member.task_counts[result_type] += 1
            batches[member].append(task)
        for member, batch in batches.items():
            member.process.send(batch)
        has_backlog = first.task_counts[result_type] > BACKLOG_PER_THREAD * first.thread_count
        if has_backlog and not (first.loading_count or self._is_killed):
            self._start_other_members()

    def kill(self) -> None:
        """Kill the processes without waiting for them to exit."""
        self._is_killed = True
        for member in self._members:
            member.process.kill()

    def join(self) -> None:
        """Wait for the processes' pipe threads to end."""
        for member in self._members:
            member.process.join()

    def describe_exit(self) -> str:
        """Return `WorkerProcess.describe_exit` of the process that exited first."""
        return self._exited_members[0].process.describe_exit()

    def _start_member(self, thread_count: int) -> _Member:
        member = _Member(thread_count)
        member.process = WorkerProcess(
            [*WORKER_COMMAND, str(thread_count)],
            self._working_directory,
            partial(self._handle_messages, member),
            partial(self._handle_exit, member),
        )
        self._members.append(member)
        return member

    def _start_other_members(self) -> None:
        thread_counts, self._unstarted_thread_counts = self._unstarted_thread_counts, []
        with suppress(OSError):  # Those that are running do all the work.
            for member in map(self._start_member, thread_counts):
                member.loading_count += len(self._model_paths)
                member.process.send(list(map(LoadModelTask, self._model_paths)))

    def _handle_messages(self, member: _Member, messages: list[Any]) -> None:
        with self._lock:
            member.task_counts.subtract(map(type, messages))
            for message in messages:
                if isinstance(message, ModelReady):
                    member.loading_count -= 1
                    for other in self._members[1:] if member is self._first else ():
                        other.process.send([LoadModelTask(message.model)])
            if member is not self._first:
                messages = [message for message in messages if not isinstance(message, ModelReady)]
            self._on_message(messages)

    def _handle_exit(self, member: _Member) -> None:
        with self._lock:
            self._exited_members.append(member)
            self.kill()
            if len(self._exited_members) == len(self._members):
                self._on_exit()
