"""Finding the cuts in a stream of frames, in one pass and with few frames in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import cv2

from mediatable.utils.arrays import UInt8s

WINDOW_RADIUS = 3
"""A cut's change must be a peak among this many frames on each side, unlike motion and flashes."""
MIN_CHANGE = 12.0
"""In grey levels, averaged over the frame."""
MIN_PEAK_RATIO = 1.6


class _Shot[F]:
    """Keeps frames 1, 2, 4, 8... of the shot; one of the last two lies in its middle third."""

    def __init__(self, first_frame: F) -> None:
        self.first_frame, self._frame_count = first_frame, 0
        self._candidates: deque[tuple[int, F]] = deque(maxlen=2)

    def add_frame(self, frame: F) -> None:
        self._frame_count += 1
        if self._frame_count.bit_count() == 1:
            self._candidates.append((self._frame_count, frame))

    @property
    def middle_frame(self) -> F:
        return min(
            self._candidates, key=lambda candidate: abs(2 * candidate[0] - self._frame_count)
        )[1]


def find_shots[F](frames: Iterable[F], downsample: Callable[[F], UInt8s]) -> Iterator[tuple[F, F]]:
    """Yield the first frame of each shot in `frames`, and one near its middle.

    `downsample` returns a small greyscale copy of a frame.
    """
    shot: _Shot[F] | None = None
    for frame, is_cut in _detect_cuts(frames, downsample):
        if shot and is_cut:
            yield shot.first_frame, shot.middle_frame
        if shot is None or is_cut:
            shot = _Shot(frame)
        shot.add_frame(frame)
    if shot:
        yield shot.first_frame, shot.middle_frame


def _detect_cuts[F](
    frames: Iterable[F], downsample: Callable[[F], UInt8s]
) -> Iterator[tuple[F, bool]]:
    changes: deque[float] = deque([0.0] * 2 * WINDOW_RADIUS, maxlen=2 * WINDOW_RADIUS + 1)
    pending_frames: deque[F] = deque()

    def is_cut() -> bool:
        change = changes[WINDOW_RADIUS]
        return change > MIN_CHANGE and change > MIN_PEAK_RATIO * sorted(changes)[-2]

    previous = None
    for frame in frames:
        current = downsample(frame)
        is_comparable = previous is not None and previous.shape == current.shape
        changes.append(
            cv2.norm(previous, current, cv2.NORM_L1) / current.size
            if previous is not None and is_comparable
            else 0
        )
        pending_frames.append(frame)
        previous = current
        if len(pending_frames) > WINDOW_RADIUS:
            yield pending_frames.popleft(), is_cut()
    for _ in range(WINDOW_RADIUS - len(pending_frames)):
        changes.append(0)
    while pending_frames:
        changes.append(0)
        yield pending_frames.popleft(), is_cut()
