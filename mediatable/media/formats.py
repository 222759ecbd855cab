"""Recognizing pictures and videos by extension or magic bytes."""

import re

STILL_EXTENSIONS = frozenset(
    b".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .tif .tiff".split()
    + b".avif .avifs .heic .heif .hif .jxl .jp2 .j2k .j2c .jpf .jpx".split()
    + b".psd .psb .tga .pbm .pgm .ppm .pnm".split()
)
RAW_EXTENSIONS = frozenset(
    b""".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf
    .pef .raf .rw2 .rwl .sr2 .srf .srw""".split()
)
VIDEO_EXTENSIONS = frozenset(
    b""".3g2 .3gp .avi .dv .flv .m2t .m2ts .m2v .m4v .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .ogv
    .tod .ts .vob .webm .wmv""".split()
)
EXTENSIONS = STILL_EXTENSIONS | RAW_EXTENSIONS | VIDEO_EXTENSIONS
SHARED_EXTENSION_PATTERNS = {
    # TypeScript. Transport packets start with G, and a recording may start inside one.
    b".ts": re.compile(
        rb"(?=.*\0).{0,203}?G(?:(?:.{187}G){4}|(?:.{191}G){4}|(?:.{203}G){4})", re.DOTALL
    ),
    b".mts": re.compile(rb".*\0", re.DOTALL),  # TypeScript modules.
    b".mod": re.compile(rb"\0\0\x01\xba"),  # Go and Fortran modules, and tracker music.
}
"""For each video extension that other files have too, what the first bytes of a video match."""
SIGNATURE_BYTES = 2048
IGNORED_EXTENSIONS = frozenset(b".csv .json .txt .xml .thm .part .crdownload .mtlib".split())
"""Never opened: label files number in the millions, and the others duplicate real pictures."""

MIN_PREVIEWED_BYTES = 500_000
"""A smaller file is decoded so fast that its embedded preview would gain little."""

SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1|avi[fs])",
    "JPEGXL": rb"\0\0\0\x0cJXL \r\n\x87\n",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n....ftypjp[2xh] |\xff\x4f\xff\x51",
    "PSD": rb"8BPS\0[\x01\x02]",
}
"""The magic bytes of each family of still image formats. HEIF includes AVIF."""
WEAK_SIGNATURES = {"BMP": rb"BM", "NETPBM": rb"P[1-6][\s#]", "JPEGXL_CODESTREAM": rb"\xff\x0a"}
"""These are too short to tell a picture from the other files in a directory."""
_SIGNATURE_PATTERN = re.compile(
    b"|".join(
        b"(?P<%s>%s)" % (name.encode(), signature)
        for name, signature in (SIGNATURES | WEAK_SIGNATURES).items()
    ),
    re.DOTALL,
)
SYSTEM_DIRECTORY_NAMES = frozenset(
    [
        b"@eaDir",
        b"__MACOSX",
        b"$RECYCLE.BIN",
        b"$Recycle.Bin",
        b"#recycle",
        b"System Volume Information",
    ]
)


def get_extension(name: bytes) -> bytes:
    """Return `name` from its last dot, in lower case, or its last byte if it has no dot."""
    return name[name.rfind(b".") :].lower()


def has_picture_extension(name: bytes) -> bool:
    """Return whether `name` has the extension of a still image, RAW file or video."""
    return get_extension(name) in EXTENSIONS


def is_backup_file(name: bytes) -> bool:
    """Return whether `name` is the copy that exiftool or an editor keeps of a file it rewrites."""
    return name.lower().endswith((b"_original", b"_exiftool_tmp", b".bak", b".orig", b"~"))


def identify_format(magic_bytes: bytes) -> str | None:
    """Return the key in `SIGNATURES` or `WEAK_SIGNATURES` that `magic_bytes` start with, if any."""
    match = _SIGNATURE_PATTERN.match(magic_bytes)
    return match.lastgroup if match else None


def has_picture_signature(magic_bytes: bytes) -> bool:
    """Return whether a file that starts with `magic_bytes` is in a known still image format."""
    return identify_format(magic_bytes) in SIGNATURES


def is_system_file(name: bytes) -> bool:
    """Return whether `name` is hidden, or a system's thumbnail or recycle bin directory."""
    return name.startswith(b".") or name in SYSTEM_DIRECTORY_NAMES
