"""A continuous timeline for MPEG streams whose timestamps restart, as in joined recordings.

Such a stream cannot be searched by timestamp, so it gets an index of byte offsets. Building that
reads the whole file, and therefore a few probes first decide whether it is needed.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer

ALLOWED_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,dv"
"""FFmpeg also reads playlists, which would make it open other files and the network."""
RESTARTING_CONTAINERS = "mpeg", "mpegts"
TICKS_PER_SECOND = 90_000
"""The time base of `RESTARTING_CONTAINERS`."""
MAX_GAP_TICKS = 10 * TICKS_PER_SECOND
"""In a stream that restarts, a longer gap between two packets is also a discontinuity."""
WRAP_GAP_TICKS = 6 * 3600 * TICKS_PER_SECOND
"""FFmpeg takes a restart below the first timestamp for an overflow, and adds 26.5 hours."""
MIN_PROBE_OFFSET, PROBE_OFFSET_RATIO, PROBE_PACKET_COUNT = 4096, 1.15, 8


class KeyPacket(NamedTuple):
    """A packet from which decoding can start."""

    pts: int
    """On the continuous timeline."""
    byte_offset: int
    shift: int
    """The difference between `pts` and the timestamp in the file."""


def open_container(file: BinaryIO) -> InputContainer:
    """Open `file` if it is one of `ALLOWED_CONTAINERS`. Raises av.FFmpegError."""
    options = {"format_whitelist": ALLOWED_CONTAINERS, "protocol_whitelist": "none"}
    return av.open(file, "r", container_options=options)


class Timeline:
    """Shifts the timestamps of consecutive packets so that they rise, starting with `shift`.

    A discontinuity is kept if `confirm_restart` returns False.
    """

    def __init__(self, shift: int = 0, confirm_restart: Callable[[], bool] = lambda: True) -> None:
        self.shift, self._confirm_restart = shift, confirm_restart
        self._last_dts: int | None = None
        self._last_duration = 0

    def shift_packet(self, packet: av.Packet[av.VideoStream]) -> None:
        """Move `packet`, which follows the previous one in its file, to the timeline."""
        if (dts := packet.dts) is not None:
            step = 0 if self._last_dts is None else dts - self._last_dts
            if not 0 <= step <= MAX_GAP_TICKS and self._confirm_restart():
                self.shift += self._last_duration - step
            self._last_dts, self._last_duration = dts, packet.duration or 1
        if not self.shift:
            return
        if dts is not None:
            packet.dts = dts + self.shift
        if packet.pts is not None:
            packet.pts += self.shift


@lru_cache(maxsize=256)
def detect_restarts(path: bytes, stamp: tuple[int, int]) -> bool:
    """Return whether the timestamps in `path` restart. `stamp` is its size and modification time.

    The probes are at offsets in geometric progression. After a restart, the next probe has then
    seen a small part of the bytes that the previous one had, and so has an earlier timestamp.
    """
    size, timestamps = stamp[0], []
    probe_count = max(int(np.log(size / MIN_PROBE_OFFSET) / np.log(PROBE_OFFSET_RATIO)), 0)
    # The same progression back from the end finds a short last recording.
    distances = size / PROBE_OFFSET_RATIO ** np.arange(1, probe_count + 1)
    offsets = sorted({0, *map(int, distances), *map(int, size - distances[::4])})
    with open(path, "rb") as file, open_container(file) as container:
        for offset in offsets:
            with suppress(av.FFmpegError):
                container.seek(offset, unsupported_byte_offset=True)
            # Only a packet with a position has its timestamp from the file.
            packets = itertools.islice(_iterate_packets(container), PROBE_PACKET_COUNT)
            dated = (packet for packet in packets if None not in (packet.dts, packet.pos))
            timestamps += [packet.dts or 0 for packet in itertools.islice(dated, 1)]
    steps = np.diff(timestamps)
    return bool(((steps < -TICKS_PER_SECOND // 4) | (steps > WRAP_GAP_TICKS)).any())


@lru_cache(maxsize=8)
def build_key_packet_index(path: bytes, stamp: tuple[int, int]) -> list[KeyPacket]:
    """Return the key packets of `path` in order. `stamp` is its size and modification time."""
    timeline, index = Timeline(), []
    with open(path, "rb") as file, open_container(file) as container:
        for packet in _iterate_packets(container):
            timeline.shift_packet(packet)
            if packet.is_keyframe and packet.pts is not None and packet.pos is not None:
                index.append(KeyPacket(packet.pts, packet.pos, timeline.shift))
    return index


def _iterate_packets(container: InputContainer) -> Iterator[av.Packet[av.VideoStream]]:
    with suppress(av.FFmpegError):
        if isinstance(stream := container.streams.best("video"), av.VideoStream):
            yield from container.demux(stream)
