"""The XMP form of EXIF tags (CIPA DC-010) and IPTC datasets (the IPTC Core schema)."""

import math
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from mediatable.media.capture_dates import DatePrecision
from mediatable.media.metadata.collector import PLACEHOLDER_PATTERN
from mediatable.media.metadata.dates import CaptureDate, parse_date
from mediatable.media.metadata.exif import EXIF_POINTER, GPS_POINTER
from mediatable.media.metadata.text import decode_text, decode_windows_text
from mediatable.media.metadata.tiff import MAX_NUMBERS, TYPE_CODES, Directory, Tiff
from mediatable.media.xmp import Xmp


def _number_names(prefix: str, first_tag: int, names: str) -> dict[int, str]:
    """Return the properties `names` of consecutive tags. A name of "-" skips a tag."""
    numbered_names = enumerate(names.split(), first_tag)
    return {tag: f"{prefix}:{name}" for tag, name in numbered_names if name != "-"}


EXIF_PROPERTIES = {
    **_number_names("tiff", 0x010F, "Make Model"),
    0x0131: "xmp:CreatorTool",
    0x829A: "exif:ExposureTime",
    0x829D: "exif:FNumber",
    **_number_names("exif", 0x8822, "ExposureProgram - SpectralSensitivity - - ISOSpeedRatings"),
    **_number_names(
        "exifEX", 0x8830, "SensitivityType StandardOutputSensitivity RecommendedExposureIndex"
    ),
    **_number_names(
        "exif",
        0x9201,
        """ShutterSpeedValue ApertureValue BrightnessValue ExposureBiasValue MaxApertureValue
        SubjectDistance MeteringMode LightSource - FocalLength""",
    ),
    0x9214: "exif:SubjectArea",
    0xA001: "exif:ColorSpace",
    **_number_names(
        "exif",
        0xA20B,
        """FlashEnergy - - FocalPlaneXResolution FocalPlaneYResolution FocalPlaneResolutionUnit
        - - - SubjectLocation ExposureIndex - SensingMethod""",
    ),
    **_number_names("exif", 0xA300, "FileSource SceneType"),
    **_number_names(
        "exif",
        0xA401,
        """CustomRendered ExposureMode WhiteBalance DigitalZoomRatio FocalLengthIn35mmFilm
        SceneCaptureType GainControl Contrast Saturation Sharpness - SubjectDistanceRange""",
    ),
    0xA420: "exif:ImageUniqueID",
    **_number_names(
        "exifEX",
        0xA430,
        "CameraOwnerName BodySerialNumber LensSpecification LensMake LensModel LensSerialNumber",
    ),
}
"""Tags that describe the encoding, such as the dimensions, stay with the file."""
GPS_PROPERTIES = _number_names(
    "exif",
    5,
    """GPSAltitudeRef GPSAltitude - GPSSatellites GPSStatus GPSMeasureMode GPSDOP GPSSpeedRef
    GPSSpeed GPSTrackRef GPSTrack GPSImgDirectionRef GPSImgDirection GPSMapDatum - - - -
    GPSDestBearingRef GPSDestBearing GPSDestDistanceRef GPSDestDistance - - - GPSDifferential""",
)
EXIF_TEXT_PROPERTIES = {0x010E: "dc:description", 0x013B: "dc:creator", 0x8298: "dc:rights"}
EXIF_DATES = {
    "exif:DateTimeOriginal": (0x9003, 0x9291, 0x9011),
    "xmp:CreateDate": (0x9004, 0x9292, 0x9012),
    "xmp:ModifyDate": (0x0132, 0x9290, 0x9010),
}
"""The tags of each date, its fraction of a second, and its offset from UTC."""
FLASH, USER_COMMENT, WINDOWS_COMMENT, GPS_TIME, GPS_DATE = 0x9209, 0x9286, 0x9C9C, 7, 29
IPTC_PROPERTIES = {
    4: "Iptc4xmpCore:IntellectualGenre",
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
IPTC_DATES = {"photoshop:DateCreated": (55, 60), "xmp:CreateDate": (62, 63)}
CONTAINER_TYPES = {
    **dict.fromkeys(("dc:title", "dc:description", "dc:rights", "exif:UserComment"), "Alt"),
    **dict.fromkeys(("dc:creator", "exif:ISOSpeedRatings", "exifEX:LensSpecification"), "Seq"),
    **dict.fromkeys(("exif:SubjectArea", "exif:SubjectLocation"), "Seq"),
    "photoshop:SupplementalCategories": "Bag",
}
TEXT_FIELD_TYPES = (2, 129)
ALL_TAGS, FIRST_TIFF_TAG = range(1 << 16), 0xFE
INVALID_XML_PATTERN = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
ISO_DATE_LENGTHS = {
    DatePrecision.YEAR: 4,
    DatePrecision.MONTH: 7,
    DatePrecision.DAY: 10,
    DatePrecision.SECOND: 19,
}

type Properties = dict[str, Sequence[str]]
"""The values of XMP properties. A simple property has one."""


def add_properties(xmp: Xmp, properties: Properties) -> None:
    """Give `xmp` those of `properties` that are not blank and for which it has no value."""
    values = {}
    for name, texts in properties.items():
        texts = [clean for text in texts if (clean := INVALID_XML_PATTERN.sub(" ", text).strip())]
        if texts and name not in CONTAINER_TYPES:
            values[name] = texts[0]
        elif texts and not xmp.get_items(name):
            container_type = CONTAINER_TYPES[name]
            xmp.set_items(name, texts[:1] if container_type == "Alt" else texts, container_type)
    xmp.add_values(values)


def format_date(date: CaptureDate) -> str:
    """Return `date` in ISO 8601, as far as it is known, with no time zone."""
    return datetime.fromtimestamp(date.seconds, UTC).isoformat()[: ISO_DATE_LENGTHS[date.precision]]


def format_coordinate(degrees: float, directions: str) -> str:
    """Return `degrees` as whole degrees and minutes. `directions` is "NS" or "EW"."""
    whole_degrees, minutes = divmod(round(abs(degrees) * 60, 8), 60)
    return f"{whole_degrees:.0f},{minutes:.8f}{directions[degrees < 0]}"


def map_iptc(texts: Mapping[int, Sequence[str]]) -> Properties:
    """Return the properties for `texts`, the datasets of IPTC's record 2 by number."""
    properties: Properties = {name: texts.get(n, ()) for n, name in IPTC_PROPERTIES.items()}
    for name, numbers in IPTC_DATES.items():
        date_text, time_text = (texts.get(number, [""])[0] for number in numbers)
        properties[name] = _format_date_parts(f"{date_text} {time_text}", "", time_text[6:])
    return properties


def add_exif_properties(xmp: Xmp, tiffs: Iterable[Tiff]) -> None:
    """Give `xmp` the tags of `tiffs`, whose data must be readable, for which it has no value."""
    for tiff in tiffs:
        main_directory = tiff.read_directory(tiff.first_offset, ALL_TAGS)
        if max(main_directory.entries, default=0) < FIRST_TIFF_TAG:  # CR3 stores GPS on its own.
            add_properties(xmp, _map_gps(main_directory))
        exif_entries = tiff.read_subdirectory(main_directory, EXIF_POINTER, ALL_TAGS).entries
        directory = main_directory._replace(entries={**main_directory.entries, **exif_entries})
        add_properties(xmp, _map_tags(directory, EXIF_PROPERTIES) | _map_texts(directory))
        add_properties(xmp, _map_gps(tiff.read_subdirectory(directory, GPS_POINTER, ALL_TAGS)))
        if isinstance(bits := directory.get_number(FLASH), int) and not xmp.has_property(
            "exif:Flash"
        ):
            fields = {
                "exif:Fired": bool(bits & 1),
                "exif:Return": bits >> 1 & 3,
                "exif:Mode": bits >> 3 & 3,
                "exif:Function": bool(bits & 32),
                "exif:RedEyeMode": bool(bits & 64),
            }
            xmp.set_structure("exif:Flash", {name: str(value) for name, value in fields.items()})


def _map_tags(directory: Directory, names: Mapping[int, str]) -> Properties:
    return {names[tag]: _format_values(directory, tag) for tag in directory.entries if tag in names}


def _format_values(directory: Directory, tag: int) -> list[str]:
    field_type, count, _ = directory.entries[tag]
    if field_type in TEXT_FIELD_TYPES:
        return [directory.get_text(tag) or ""]
    with suppress(struct.error):
        layout = directory.byte_order + TYPE_CODES[field_type]
        values = struct.iter_unpack(
            layout, directory.get_bytes(tag) if count <= MAX_NUMBERS else b""
        )
        return ["/".join(map(str, value)) for value in values]
    return []


def _map_texts(directory: Directory) -> Properties:
    """Return the dates and the free texts of `directory`, except cameras' placeholders."""
    texts = {name: directory.get_text(tag) or "" for tag, name in EXIF_TEXT_PROPERTIES.items()}
    texts["exif:UserComment"] = _decode_user_comment(directory) or decode_windows_text(
        directory.get_bytes(WINDOWS_COMMENT)
    )
    properties: Properties = {
        name: [text]
        for name, text in texts.items()
        if not PLACEHOLDER_PATTERN.fullmatch(text.strip())
    }
    for name, tags in EXIF_DATES.items():
        properties[name] = _format_date_parts(*(directory.get_text(tag) or "" for tag in tags))
    return properties


def _decode_user_comment(directory: Directory) -> str:
    """Return the comment, whose first eight bytes name its character set, or "" if it is binary."""
    data = directory.get_bytes(USER_COMMENT)
    if data.startswith(b"UNICODE\0") and not data.startswith((b"\xfe\xff", b"\xff\xfe"), 8):
        encoding = "utf-16-le" if directory.byte_order == "<" else "utf-16-be"
        text = data[8:].decode(encoding, "ignore").partition("\0")[0]
    elif data.startswith(b"JIS\0"):
        text = data[8:].partition(b"\0")[0].decode("iso2022_jp", "ignore")
    else:
        text = decode_text(data[8:])
    return "" if INVALID_XML_PATTERN.search(text) else text.strip()


def _format_date_parts(text: str, fraction: str, utc_offset: str) -> list[str]:
    if not (date := parse_date(text)):
        return []
    text = format_date(date)
    if date.precision == DatePrecision.SECOND:
        if re.fullmatch("[0-9]{1,9}", fraction := fraction.strip()):
            text += f".{fraction}"
        if match := re.fullmatch("([-+][01][0-9]):?([0-5][0-9])", utc_offset.strip()):
            text += ":".join(match.groups())
    return [text]


def _map_gps(directory: Directory) -> Properties:
    """Return all of the GPS `directory` but the position."""
    properties = _map_tags(directory, GPS_PROPERTIES)
    if len(time := directory.get_numbers(GPS_TIME)) == 3 and all(map(math.isfinite, time)):
        text = f"{directory.get_text(GPS_DATE)} {':'.join(f'{int(part):02}' for part in time)}"
        properties["exif:GPSTimeStamp"] = _format_date_parts(text, "", "+00:00")
    return properties
