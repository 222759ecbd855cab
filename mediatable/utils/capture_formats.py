"""Formatters for camera settings and coordinates. NaN gives ""."""

import math

from mediatable.utils.cell_formats import format_number

MAX_FRACTIONAL_EXPOSURE_SECONDS = 0.26
"""Cameras show exposures up to 1/4 s as fractions, and longer ones as decimals."""


def format_focal_length(millimetres: float) -> str:
    """Format a focal length, as in "50 mm"."""
    return "" if math.isnan(millimetres) else f"{format_number(millimetres)} mm"


def format_aperture(f_number: float) -> str:
    """Format an aperture, as in "f/2.8". One below f/1 keeps two decimals."""
    if math.isnan(f_number):
        return ""
    return f"f/{round(float(f_number), 1 if f_number >= 1 else 2):g}"


def format_exposure(seconds: float) -> str:
    """Format an exposure time, as in "1/250 s" or "0.8 s"."""
    if 0 < seconds < MAX_FRACTIONAL_EXPOSURE_SECONDS:
        return f"1/{round(1 / float(seconds))} s"
    return "" if math.isnan(seconds) else f"{format_number(seconds)} s"


def format_iso(speed: float) -> str:
    """Format an ISO speed with its label, as in "ISO 400"."""
    return "" if math.isnan(speed) else f"ISO {speed:.0f}"


def format_degrees(degrees: float) -> str:
    """Format a signed coordinate to about a metre."""
    return "" if math.isnan(degrees) else f"{degrees:.5f}°"
