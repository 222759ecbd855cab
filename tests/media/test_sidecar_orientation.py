import os

import numpy as np
import pytest
from PIL import Image

from mediatable.media.decode import open_media
from mediatable.media.portable import convert_unless_portable
from mediatable.media.resample import apply_orientation
from mediatable.media.thumbnails import ThumbnailCache
from tests.support.media import load_export, load_photo, measure_error

PHOTO = load_photo()


def write_picture(path, orientation, pixels=PHOTO):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if path.suffix == ".tif" else {"quality": 95}
    Image.fromarray(pixels).save(path, exif=exif.tobytes(), **options)
    return path


def write_sidecar(path, orientation):
    path.with_name(f"{path.name}.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/"'
        f' tiff:Orientation="{orientation}"/></rdf:RDF></x:xmpmeta>'
    )


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "heic", "avif"])
@pytest.mark.parametrize(("embedded", "override"), [(1, 6), (6, 1), (6, 6), (6, 8), (5, 2), (3, 7)])
def test_sidecar_orientation_replaces_embedded_one(tmp_path, extension, embedded, override):
    write_sidecar(path := write_picture(tmp_path / f"a.{extension}", embedded), override)
    expected = apply_orientation(PHOTO, override)
    with open_media(os.fsencode(path)) as media:
        assert media.get_embedded_orientation() == embedded
        assert measure_error(media.decode_pixels(500), expected) < 3
        assert media.upright_size == expected.shape[1::-1]
    if extension in ("jpg", "png", "tif"):
        assert measure_error(load_export(path), expected) < 3


def test_sidecar_that_repeats_the_orientation_needs_no_conversion(tmp_path):
    write_sidecar(path := write_picture(tmp_path / "a.jpg", 1), 1)
    assert convert_unless_portable(os.fsencode(path), 0, ".jpg") is None


def test_cached_thumbnail_follows_the_sidecar(tmp_path):
    cache = ThumbnailCache(tmp_path / "cache")
    path = write_picture(tmp_path / "a.jpg", 1, load_photo((1500, 1000)))
    write_sidecar(path, 1)
    before = cache.render(os.fsencode(path), 120)
    write_sidecar(path, 3)
    assert measure_error(cache.render(os.fsencode(path), 120), np.rot90(before, 2)) < 1
