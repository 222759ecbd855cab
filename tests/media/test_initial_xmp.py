"""A new sidecar's metadata, from each kind of embedded tag."""

import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from mediatable.media.initial_xmp import read_initial_xmp, remove_pixel_properties
from mediatable.media.xmp import KEYWORDS, Xmp
from tests.support import write_noise_image
from tests.support.xmp_programs import make_packet


def make_iptc_segment(*datasets):
    iptc = b"".join(
        b"\x1c\x02%c%s%s" % (tag, len(text).to_bytes(2), text) for tag, text in datasets
    )
    block = b"Photoshop 3.0\08BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
    return b"\xff\xed" + (len(block) + 2).to_bytes(2) + block


def assert_properties(path, expected):
    xmp = Xmp(read_initial_xmp(bytes(path)).to_bytes())
    assert {name: "; ".join(xmp.get_items(name)) for name in expected} == expected


def test_exif_is_mapped(tmp_path):
    exif = Image.Exif()
    exif.update({0x010E: "SONY DSC", 0x010F: "Sony", 0x013B: "Ann\1Lee", 0x4746: 3})
    exif[0x9C9E] = "quay;boats".encode("utf-16-le")
    exif.get_ifd(0x8769).update(
        {
            0x9003: "2020:01:02 03:04:05",
            0x9291: "67",
            0x9011: "+09:00",
            0x829A: IFDRational(1, 250),
            0x8827: 400,
            0x9209: 0x19,
            0x9286: b"ASCII\0\0\0A comment",
            0xA431: "12345",
            0xA434: "50mm",
        }
    )
    position = {1: "S", 2: (33.0, 30.0, 15.0), 3: "E", 4: (151.0, 0.0, 0.0), 6: IFDRational(25, 2)}
    exif.get_ifd(0x8825).update(position)
    path = write_noise_image(tmp_path / "a.jpg", exif=exif)
    expected = {
        "dc:description": "",
        "tiff:Make": "Sony",
        "dc:creator": "Ann Lee",
        "xmp:Rating": "3",
        KEYWORDS: "quay; boats",
        "exif:DateTimeOriginal": "2020-01-02T03:04:05.67+09:00",
        "exif:ExposureTime": "1/250",
        "exif:ISOSpeedRatings": "400",
        "exif:UserComment": "A comment",
        "exifEX:BodySerialNumber": "12345",
        "exifEX:LensModel": "50mm",
        "exif:GPSLatitude": "33,30.25000000S",
        "exif:GPSLongitude": "151,0.00000000E",
        "exif:GPSAltitude": "25/2",
    }
    assert_properties(path, expected)
    assert b"<exif:Mode>3</exif:Mode>" in read_initial_xmp(bytes(path)).to_bytes()


def test_iptc_fills_what_xmp_lacks(tmp_path):
    long_keyword, caption = "k" * 80, "First line\n" + "x" * 2500
    segment = make_iptc_segment(
        (5, b"Old title"),
        (25, b"V?let"),
        (25, long_keyword[:64].encode()),
        (25, b"only here"),
        (55, b"19990102"),
        (80, b"Ann"),
        (80, b"Bo"),
        (105, b"Headline"),
        (120, caption.encode()),
    )
    packet = make_packet(["Výlet", long_keyword], title="New title")
    expected = {
        "dc:title": "New title",
        KEYWORDS: f"Výlet; {long_keyword}; only here",
        "photoshop:DateCreated": "1999-01-02",
        "exif:DateTimeOriginal": "",
        "dc:creator": "Ann; Bo",
        "photoshop:Headline": "Headline",
        "dc:description": caption,
    }
    assert_properties(write_noise_image(tmp_path / "a.jpg", extra=segment, xmp=packet), expected)


@pytest.mark.parametrize("xmp_date", ["2019-01-01", "2020-01-02T03:04:05+1:00"])
def test_sidecar_neither_overrides_date_nor_repeats_edits(tmp_path, xmp_date):
    (exif := Image.Exif()).get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    (xmp := Xmp()).set_value("exif:DateTimeOriginal", xmp_date)
    xmp.set_value("tiff:Orientation", "6")
    xmp.set_structure("xmpMM:DerivedFrom", {"xmpMM:DocumentID": "1"})
    for name in ("darktable:history", "darktable:colorlabels"):
        xmp.add_items(name, ["1"])
    xmp.add_items("xmpMM:History", ["event"] * 10)
    packet = xmp.to_bytes().replace(b">event<", b"><rdf:Description/><")
    path = write_noise_image(tmp_path / "a.jpg", exif=exif, xmp=packet)
    remove_pixel_properties(xmp := read_initial_xmp(bytes(path)))
    assert xmp.get_value("exif:DateTimeOriginal") == "2020-01-02T03:04:05"
    assert {tag.partition("}")[2] for tag in xmp.get_property_tags()} == {
        "DateTimeOriginal",
        "colorlabels",
    }


def test_packet_has_no_repeated_property_or_second_prefix(tmp_path):
    """Exiv2 reads nothing from a packet with either."""
    label = b'<rdf:Description xmlns:xap="http://ns.adobe.com/xap/1.0/"><xap:Label>%s</xap:Label>'
    descriptions = b"".join(label % text + b"</rdf:Description>" for text in (b"Red", b"Blue"))
    packet = make_packet(["own"]).replace(b"</rdf:RDF>", descriptions + b"</rdf:RDF>")
    (exif := Image.Exif())[0x4746] = 3
    xmp = read_initial_xmp(bytes(write_noise_image(tmp_path / "a.jpg", exif=exif, xmp=packet)))
    assert (xmp.get_value("xmp:Label"), xmp.get_value("xmp:Rating")) == ("Red", "3")
    assert b"Blue" not in xmp.to_bytes()
    assert xmp.to_bytes().count(b'"http://ns.adobe.com/xap/1.0/"') == 1
