"""Video clips, decoded as one picture per shot."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import dropwhile
from typing import BinaryIO

import av
import numpy as np

from mediatable.errors import DecodeError
from mediatable.media.base import TRUNCATED_MESSAGE, InputSpec, MediaFile, UnsupportedFormatError
from mediatable.media.resample import downsample_by_two
from mediatable.media.shots import find_shots
from mediatable.media.video_frames import convert_frame, read_frame_orientation
from mediatable.media.video_timeline import (
    RESTARTING_CONTAINERS,
    KeyPacket,
    Timeline,
    build_key_packet_index,
    detect_restarts,
    open_container,
)
from mediatable.utils.arrays import Pixels, UInt8s

SAMPLE_GRID_SIZE = 32
MAX_SHOTS = 20_000
SEEK_TOLERANCE_SECONDS = 0.0005


class VideoFile(MediaFile):
    """A video `file` of `size` bytes. Raises UnsupportedFormatError if FFmpeg cannot open it.

    It decodes one frame: the first, until `seek` or `iterate_shots` selects another.
    """

    is_video = True

    def __init__(self, file: BinaryIO, size: int) -> None:
        try:
            self._container = open_container(file)
        except av.FFmpegError as error:
            raise UnsupportedFormatError from error
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise DecodeError("It has no video that can be decoded")
        self._stream = stream
        codec = stream.codec_context
        codec.thread_count = 1  # The pool has a thread for each core already.
        self._start_seconds = float((stream.start_time or 0) * (stream.time_base or 0))
        self._frame: av.VideoFrame | None = None
        super().__init__(
            file,
            size,
            max(round(codec.width * (stream.sample_aspect_ratio or 1)), 1),
            max(codec.height, 1),
        )

    @cached_property
    def _has_restarts(self) -> bool:
        return self._container.format.name in RESTARTING_CONTAINERS and detect_restarts(
            self.path, (self.size, self.modified)
        )

    def _decode_frames(
        self, on_progress: Callable[[], None] = lambda: None, start: KeyPacket | None = None
    ) -> Iterator[av.VideoFrame]:
        """Yield frames from the current position or `start`, skipping damaged packets."""
        # `seek` must compute the same times, so both rely on the probes.
        timeline = Timeline(start.shift if start else 0, lambda: self._has_restarts)
        with suppress(av.FFmpegError):
            if start:
                self._container.seek(start.byte_offset, unsupported_byte_offset=True)
            packets = self._container.demux(self._stream)
            if start:  # The end of the previous frame may come first.
                packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
            for packet in packets:
                on_progress()
                timeline.shift_packet(packet)
                try:
                    frames = self._stream.decode(packet)
                except av.FFmpegError:
                    continue
                for frame in frames:
                    frame.pts = (packet.dts or 0) if frame.pts is None else frame.pts
                    yield frame

    def _decode_frames_from(self, seconds: float) -> Iterator[av.VideoFrame]:
        """Yield frames from about the last key frame before `seconds`."""
        target_seconds = seconds + self._start_seconds if seconds else 0
        timestamp = int(target_seconds / (self._stream.time_base or 1))
        if self._has_restarts:
            key_packets = build_key_packet_index(self.path, (self.size, self.modified))
            index = bisect_right(key_packets, timestamp, key=lambda packet: packet.pts)
            return self._decode_frames(
                start=key_packets[index - 1] if index else KeyPacket(0, 0, 0)
            )
        with suppress(av.FFmpegError):
            self._container.seek(timestamp, stream=self._stream)
        return self._decode_frames()

    def _get_frame_time(self, frame: av.VideoFrame) -> float:
        return max(float((frame.pts or 0) * (self._stream.time_base or 0)) - self._start_seconds, 0)

    def iterate_shots(self, on_progress: Callable[[], None]) -> Iterator[tuple[float, float]]:
        """Select and yield each shot's (start, keyframe) time, calling `on_progress` per packet."""
        shot_count = 0
        for shot_count, (first_frame, middle_frame) in enumerate(
            find_shots(self._decode_frames(on_progress), _sample_luma), 1
        ):
            self._frame = middle_frame
            if shot_count > MAX_SHOTS:
                raise DecodeError(f"More than {MAX_SHOTS:,} shots")
            yield round(self._get_frame_time(first_frame), 3), self._get_frame_time(middle_frame)
        if not shot_count:
            raise DecodeError(TRUNCATED_MESSAGE)

    def seek(self, seconds: float) -> None:
        """Select the frame at `seconds`."""
        if not seconds:
            return
        # With no index, a seek may overshoot or miss a key frame; then retry from earlier.
        for start_seconds in dict.fromkeys([seconds, max(seconds - 10, 0), 0]):
            has_key_frame = False
            for frame in self._decode_frames_from(start_seconds):
                self._frame, has_key_frame = frame, has_key_frame or bool(frame.key_frame)
                if self._get_frame_time(frame) > seconds - SEEK_TOLERANCE_SECONDS:
                    break
            if (
                has_key_frame
                and self._frame
                and self._get_frame_time(self._frame) < seconds + SEEK_TOLERANCE_SECONDS
            ):
                return

    def decode_reduced(self, input_spec: InputSpec, size: tuple[int, int]) -> tuple[Pixels, bool]:
        """Scale the selected frame to `size`. The result always meets `input_spec`."""
        if (frame := self._frame or next(self._decode_frames(), None)) is None:
            raise DecodeError(TRUNCATED_MESSAGE)
        self._frame = frame
        pixels = convert_frame(frame, size, input_spec.colour)
        return downsample_by_two(pixels) if input_spec.halved else pixels, True

    def get_embedded_orientation(self) -> int:
        """Return the EXIF orientation that equals the selected frame's display matrix."""
        return read_frame_orientation(self._frame) if self._frame else 1

    def close(self) -> None:
        """Close the container."""
        self._container.close()


@cache
def _get_luma_depth(format_name: str) -> int:
    """Return the bit depth of the format's luma plane, or 0 if it has none in native byte order."""
    pixel_format = av.VideoFormat(format_name)
    has_plane = format_name.startswith("yuv") and not pixel_format.is_big_endian
    return pixel_format.components[0].bits if has_plane else 0


def _sample_luma(frame: av.VideoFrame) -> UInt8s:
    """Return a sparse grid from the luma plane of `frame`, at negligible cost beside decoding."""
    if not (bit_depth := _get_luma_depth(frame.format.name)):
        frame, bit_depth = frame.reformat(2 * SAMPLE_GRID_SIZE, 2 * SAMPLE_GRID_SIZE, "gray"), 8
    plane = frame.planes[0]
    luma = np.frombuffer(plane, "u1" if bit_depth == 8 else "u2").reshape(plane.height, -1)
    grid = luma[
        :: max(plane.height // SAMPLE_GRID_SIZE, 1),
        : plane.width : max(plane.width // SAMPLE_GRID_SIZE, 1),
    ]
    return np.array(grid if bit_depth == 8 else grid >> (bit_depth - 8), np.uint8)
