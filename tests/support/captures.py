"""Generators of the files that a camera writes for one capture."""

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from tests.support import SAMPLES

TAKEN = "2020:05:17 10:20:30"
PHOTOMETRIC_CFA = 32803


def make_exif_tags(taken, camera, **settings):
    """Return the tags for `taken` and `camera`, and for `settings` by their EXIF names."""
    details = {ExifTags.Base[name]: value for name, value in settings.items()}
    details |= {ExifTags.Base.DateTimeOriginal: taken} if taken else {}
    tags = {ExifTags.Base.Model: camera} if camera else {}
    return tags | ({ExifTags.IFD.Exif: details} if details else {})


def load_scene(scene):
    return Image.open(SAMPLES / f"{scene}.jpg").convert("RGB").resize((400, 280))


def write_jpeg(path, scene="cat", taken=TAKEN, camera="Model 1", tags=(), quality=85, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif.update(make_exif_tags(taken, camera, **settings) | dict(tags))
    load_scene(scene).save(path, "JPEG", exif=exif.tobytes(), quality=quality)
    return path


def write_dng(path, scene="cat", taken=TAKEN, camera="Model 1"):
    """Write `scene` to `path` as linear values under a Bayer filter, with no preview."""
    path.parent.mkdir(parents=True, exist_ok=True)
    linear = (np.asarray(load_scene(scene)) / 255) ** 2.2 * 65535
    y, x = np.indices(linear.shape[:2])
    tags = ImageFileDirectory_v2()
    for name, tag_type, value in (
        ("PhotometricInterpretation", 3, PHOTOMETRIC_CFA),
        ("CFARepeatPatternDim", 3, (2, 2)),
        ("DNGVersion", 1, b"\1\4\0\0"),
    ):
        tags.tagtype[ExifTags.Base[name]] = tag_type
        tags[ExifTags.Base[name]] = value
    tags[0x828E] = b"\0\1\1\2"  # CFAPattern: red, green, green, blue.
    tags.update(make_exif_tags(taken, camera))
    mosaic = linear[y, x, y % 2 + x % 2].astype(np.uint16)
    Image.fromarray(mosaic).save(path, "TIFF", tiffinfo=tags)
    # Pillow overwrites PhotometricInterpretation with that of a grey image.
    entry = b"\x06\x01\x03\0\x01\0\0\0"
    cfa_entry = entry + PHOTOMETRIC_CFA.to_bytes(2, "little")
    path.write_bytes(path.read_bytes().replace(entry + b"\x01\0", cfa_entry, 1))
    return path


def write_pair(directory, stem="a", scene="cat", taken=TAKEN):
    """Write a JPEG and a RAW file of one capture, and return their paths."""
    return (
        write_jpeg(directory / f"{stem}.JPG", scene, taken),
        write_dng(directory / f"{stem}.dng", scene, taken),
    )


def write_random_picture(path, seed, **options):
    """Write a picture of smooth random colours, which resembles no other."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((160, 120), Image.Resampling.BICUBIC).save(path, **options)
    return path
