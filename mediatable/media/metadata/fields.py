"""The fields of a picture's metadata."""

import math
from typing import NamedTuple

from mediatable.media.capture_dates import DatePrecision, DateSource


class Metadata(NamedTuple):
    """A picture's descriptive fields. An unknown one is empty, 0 or NaN."""

    camera: str = ""
    taken: float = math.nan
    """The camera's local time, as seconds since 1970 with no time zone."""
    rating: float = math.nan
    keywords: tuple[str, ...] = ()
    """The flat keywords, and each level of `hierarchical_keywords`."""
    title: str = ""
    owner: str = ""
    taken_precision: DatePrecision = DatePrecision.UNKNOWN
    taken_source: DateSource = DateSource.UNKNOWN
    lens: str = ""
    focal_length: float = math.nan
    """In millimetres; not the 35 mm equivalent."""
    aperture: float = math.nan
    """The f-number."""
    exposure: float = math.nan
    """In seconds."""
    iso: float = math.nan
    caption: str = ""
    latitude: float = math.nan
    """In degrees, negative in the south."""
    longitude: float = math.nan
    """In degrees, negative in the west."""
    location: str = ""
    """The town and the country, such as "Arezzo, Italy"."""
    content_identifier: str = ""
    """The identifier that the still and the video of an Apple Live Photo share."""
    orientation: int = 0
    """The EXIF orientation, from 1 to 8, with which a sidecar overrides the file's own."""
    hierarchical_keywords: tuple[str, ...] = ()
    """Paths such as "Nature|Birds|Heron"."""
    rights: str = ""
    """The copyright notice."""

    def to_columns(self) -> dict[str, float | bytes]:
        """Return the value for each library column that has `Role.METADATA`, by its key."""
        return {
            "camera": self.camera.encode(),
            "taken": self.taken,
            "taken_precision": int(self.taken_precision),
            "taken_source": int(self.taken_source),
            "rating": self.rating,
            "keywords": "\n".join(self.keywords).encode(),
            "keyword-paths": "\n".join(self.hierarchical_keywords).encode(),
            "title": self.title.encode(),
            "owner": self.owner.encode(),
            "lens": self.lens.encode(),
            "focal_length": self.focal_length,
            "aperture": self.aperture,
            "exposure": self.exposure,
            "iso": self.iso,
            "caption": self.caption.encode(),
            "latitude": self.latitude,
            "longitude": self.longitude,
            "location": self.location.encode(),
            "content_identifier": self.content_identifier.encode(),
            "orientation": self.orientation,
        }


EMPTY_METADATA = Metadata()
