"""A separate process that runs commands on a `Library`, for tests of two programs at once."""

import pickle
import subprocess
import sys
import traceback
from contextlib import nullcontext
from unittest.mock import patch

import mediatable
from mediatable.scoring.pool import Pool
from tests.support import ROOT

POLL_INTERVAL_SECONDS = 0.002


class LibraryProcess:
    """Sends the methods of `_Commands` to a child process."""

    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
        )

    def send(self, name, *arguments):
        pickle.dump((name, arguments), self._process.stdin)
        self._process.stdin.flush()

    def receive(self):
        result, traceback_text = pickle.load(self._process.stdout)
        assert not traceback_text, traceback_text
        return result

    def call(self, name, *arguments):
        self.send(name, *arguments)
        return self.receive()

    def close(self):
        self._process.communicate()


class _Commands:
    def __init__(self):
        self.library = None

    def open(self, path):
        self.library = mediatable.Library(path)

    def close(self):
        if self.library:
            self.library._service.close()
        self.library = None

    def add(self, paths):
        self.library.add(paths)

    def add_to_bucket(self, name, path):
        self.library.add_to_bucket(name, path)

    def hide(self, path):
        """Return False if the library does not have the file."""
        try:
            self.library.hide(path)
        except mediatable.MediaTableError as error:
            assert "has no picture" in str(error)
            return False
        return True

    def undo(self):
        return self.library.undo()

    def count_undo_entries(self):
        return len(self.library._service.undo_stack._undo_entries)

    def back_up(self):
        self.library._service.refresh()
        self.library._service.backups.create()
        return self.library.backups()[:1]

    def restore(self, path):
        self.library.restore(path)

    def export(self, destination, export_format):
        try:
            self.library.find().export(destination, export_format)
        except mediatable.MediaTableError as error:
            assert "None of these pictures is in a bucket" in str(error)


class _SharedPool(Pool):
    """One worker serves all commands, as starting one takes longer than a hundred steps."""

    def close(self):
        pass


def _serve():
    commands, pool = _Commands(), _SharedPool(1)
    with (
        patch("mediatable.library.service.imports.open_backend", lambda *_: nullcontext(pool)),
        patch("mediatable.library.service.context.Pool", lambda: pool),
        patch(
            "mediatable.library.service.imports.PROGRESS_INTERVAL_SECONDS", POLL_INTERVAL_SECONDS
        ),
        patch(
            "mediatable.library.ingest.scoring_loop.POLL_INTERVAL_SECONDS", POLL_INTERVAL_SECONDS
        ),
    ):
        while sys.stdin.buffer.peek(1):
            name, arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = getattr(commands, name)(*arguments), ""
            except Exception:
                reply = None, traceback.format_exc()
            pickle.dump(reply, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    Pool.close(pool)


if __name__ == "__main__":
    _serve()
