"""The precision and the source of a capture date. Libraries store the members' values."""

from enum import IntEnum


class DatePrecision(IntEnum):
    """The smallest unit that a capture date states. The date is the start of that period."""

    UNKNOWN = 0
    YEAR = 1
    MONTH = 2
    DAY = 3
    SECOND = 4

    @property
    def title(self) -> str:
        """The name that users see, empty for `UNKNOWN`."""
        return self.name.capitalize() if self else ""


class DateSource(IntEnum):
    """Where a capture date was read."""

    UNKNOWN = 0
    SIDECAR = 1
    EXIF_ORIGINAL = 2
    EXIF_DIGITIZED = 3
    XMP = 4
    IPTC = 5
    PNG = 6
    RAW = 7
    VIDEO = 8
    VIDEO_HEADER = 9
    TAKEOUT = 10
    FILE_NAME = 11
    WEB_SERVICE = 12

    @property
    def title(self) -> str:
        """The name that users see, empty for `UNKNOWN`."""
        return _SOURCE_TITLES[self]

    @property
    def is_embedded(self) -> bool:
        """Whether the date is stored in the file itself, and so is evidence of its identity."""
        return DateSource.EXIF_ORIGINAL <= self <= DateSource.VIDEO_HEADER


_SOURCE_TITLES = {
    DateSource.UNKNOWN: "",
    DateSource.SIDECAR: "XMP sidecar",
    DateSource.EXIF_ORIGINAL: "EXIF",
    DateSource.EXIF_DIGITIZED: "EXIF (digitized)",
    DateSource.XMP: "XMP",
    DateSource.IPTC: "IPTC",
    DateSource.PNG: "PNG text",
    DateSource.RAW: "RAW header",
    DateSource.VIDEO: "Video tags",
    DateSource.VIDEO_HEADER: "Video header",
    DateSource.TAKEOUT: "Google Takeout",
    DateSource.FILE_NAME: "File name",
    DateSource.WEB_SERVICE: "Web service",
}
