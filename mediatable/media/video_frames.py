"""Turning a decoded video frame into progressive sRGB pixels."""

from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type as SideDataType

from mediatable.media.cicp import MAX_UINT16, ColourEncoding
from mediatable.media.samples import SampleFormat, convert_samples
from mediatable.utils.arrays import Pixels


def convert_frame(frame: av.VideoFrame, size: tuple[int, int], colour: bool) -> Pixels:
    """Return `frame` at `size`, as (width, height), in sRGB or without `colour` in grey."""
    interpolation = "AREA"
    if frame.interlaced_frame and frame.height > 1:
        frame = _extract_field(frame)
        interpolation = "BICUBIC" if size[1] > frame.height else interpolation
    encoding = ColourEncoding(frame.color_primaries, frame.color_trc)
    pixel_format = "rgb48le" if encoding.needs_conversion else "rgb24" if colour else "gray"
    converted = frame.reformat(*size, pixel_format, interpolation=interpolation)
    if encoding.needs_conversion:
        sample_format = SampleFormat("RGB", MAX_UINT16, encoding)
        return convert_samples(converted.to_ndarray(), sample_format, size, colour)
    return np.array(converted.to_ndarray(), np.uint8, order="C")


def _extract_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the top field of `frame`: half of its rows, all from one instant.

    A motion-adaptive filter would need the neighbouring frames, which a seek does not decode.
    """
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 90_000)
    )
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def read_frame_orientation(frame: av.VideoFrame) -> int:
    """Return the EXIF orientation that is nearest to the display matrix of `frame`."""
    if (side_data := frame.side_data.get(SideDataType.DISPLAYMATRIX)) is None:
        return 1
    # The matrix takes (x, y) to (a x + c y, b x + d y), with y pointing down.
    a, b, _, c, d = map(int, np.frombuffer(bytes(side_data), np.int32)[:5])
    is_transposed = abs(b) > abs(a)
    flips = (c < 0, b < 0) if is_transposed else (a < 0, d < 0)
    return (
        4 * is_transposed
        + [(False, False), (True, False), (True, True), (False, True)].index(flips)
        + 1
    )
