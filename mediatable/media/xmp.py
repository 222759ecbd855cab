"""Reading and editing XMP packets, keeping whatever else they hold."""

import copy
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

import xxhash
from lxml import etree

from mediatable.errors import MediaTableError
from mediatable.media.bucket_keywords import KEYWORDS as KEYWORDS
from mediatable.media.bucket_keywords import set_bucket_keywords
from mediatable.media.file_identity import FileIdentity
from mediatable.utils.files import decode_for_display
from mediatable.utils.xml import Element, parse_xml

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "xmpTPg": "http://ns.adobe.com/xap/1.0/t/pg/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "darktable": "http://darktable.sf.net/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "mediatable": "urn:mediatable:xmp:1:/",
}
UNTERMINATED_NAMESPACE_PATTERN = re.compile(rb"""(urn:mediatable:xmp:1:)(?=["'])""")
"""Release 0.1.0's spelling of our namespace, to which Exiv2 appends a slash when it saves."""
FILE_IDENTITY = "mediatable:file"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
TOOLKIT = "{adobe:ns:meta/}xmptk"
MAX_BYTES = 64 << 20
PACKET_HEADER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'.encode()
PACKET_TRAILER = b'\n<?xpacket end="w"?>'
EMPTY_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">\n'
    f' <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/>\n'
    "</x:xmpmeta>"
).encode()


@lru_cache(1024)
def _qualify_name(name: str) -> str:
    prefix, local_name = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local_name}"


def _get_property_attributes(description: Element) -> list[str]:
    """Return the names of the attributes of `description` that are properties."""
    syntax_prefixes = (f"{{{NAMESPACES['rdf']}}}", XML_LANG, "about")
    return [str(tag) for tag in description.attrib if not str(tag).startswith(syntax_prefixes)]


class Xmp:
    """An editable XMP packet parsed from `data`. `source` names it in error messages."""

    def __init__(self, data: bytes = EMPTY_PACKET, source: str = "XMP") -> None:
        self._root = parse_xml(UNTERMINATED_NAMESPACE_PATTERN.sub(rb"\1/", data), source)
        rdf_element = next(self._root.iter(_qualify_name("rdf:RDF")), None)
        if rdf_element is None:
            raise MediaTableError(f"{source} is not XMP.")
        self.rdf_element = rdf_element

    @classmethod
    def read(cls, path: bytes) -> Xmp:
        """Parse the sidecar at `path`. A blank file gives an empty packet."""
        if os.path.getsize(path) > MAX_BYTES:
            raise MediaTableError(f"{decode_for_display(path)} is larger than 64 MB.")
        with open(path, "rb") as file:
            data = file.read()
        return cls(data, decode_for_display(path)) if data.strip() else cls()

    def get_value(self, name: str) -> str | None:
        """Return the simple property `name`, which may be an attribute or an element."""
        tag = _qualify_name(name)
        for description in self.rdf_element:
            if text := description.get(tag):
                return text
        return next((element.text for element in self._find_elements(name) if element.text), None)

    def get_items(self, name: str) -> list[str]:
        """Return the non-blank items of the list `name`. A simple property counts as one item."""
        texts = [item.text for item in self._find_items(name)] or [self.get_value(name)]
        return [stripped_text for text in texts if text and (stripped_text := text.strip())]

    def add_items(self, name: str, texts: Iterable[str]) -> None:
        """Append `texts` to the list `name`, creating it if needed."""
        for text in texts:
            etree.SubElement(self._ensure_container(name), _qualify_name("rdf:li")).text = text

    def remove_items(self, name: str, texts: Collection[str]) -> None:
        """Remove `texts` from the list `name`."""
        if texts:
            self._ensure_container(name)
            for item in self._find_items(name):
                if (item.text or "").strip() in texts and (parent := item.getparent()) is not None:
                    parent.remove(item)

    def set_items(self, name: str, texts: Sequence[str], container_type: str = "Bag") -> None:
        """Make `texts` the list `name`, an RDF `container_type`. With none it is removed."""
        if list(texts) != self.get_items(name):
            self.remove_property(name)
            language = {XML_LANG: "x-default"} if container_type == "Alt" else {}
            for text in texts:
                container = self._ensure_container(name, container_type)
                etree.SubElement(container, _qualify_name("rdf:li"), language).text = text

    def set_value(self, name: str, text: str) -> None:
        """Set the simple property `name` to `text`."""
        if text != self.get_value(name):
            self._replace_property(name).text = text

    def add_values(self, values: Mapping[str, str]) -> None:
        """Set those of the simple properties `values` that have no value, all in one step."""
        existing_tags, attributes = self.get_property_tags(), {}
        for name, text in values.items():
            if (tag := _qualify_name(name)) not in existing_tags:
                attributes[tag] = text
            elif not self.get_items(name):
                self.set_value(name, text)
        if attributes:
            self._add_description({name.partition(":")[0] for name in values}).attrib.update(
                attributes
            )

    def set_structure(self, name: str, fields: Mapping[str, str]) -> None:
        """Set the property `name` to a structure of the simple `fields`."""
        element = self._replace_property(name)
        element.set(_qualify_name("rdf:parseType"), "Resource")
        for field_name, text in fields.items():
            etree.SubElement(element, _qualify_name(field_name)).text = text

    def remove_property(self, name: str) -> None:
        """Remove the property `name`, and each description that this leaves empty."""
        if not self.has_property(name):
            return
        tag = _qualify_name(name)
        for description in list(self.rdf_element.iterchildren(etree.Element)):
            elements = description.findall(tag)
            if elements or tag in description.attrib:
                description.attrib.pop(tag, "")
                for element in elements:
                    description.remove(element)
                if not len(description) and not _get_property_attributes(description):
                    self.rdf_element.remove(description)

    def get_property_tags(self) -> set[str]:
        """Return the names of all top-level properties, as `{namespace}name`."""
        return {
            tag
            for description in self.rdf_element.iterchildren(etree.Element)
            for tag in (
                *_get_property_attributes(description),
                *(str(element.tag) for element in description.iterchildren(etree.Element)),
            )
        }

    def has_property(self, name: str) -> bool:
        """Return whether the property `name` exists, even if it is empty."""
        tag = _qualify_name(name)
        return bool(self._find_elements(name)) or any(
            description.get(tag) is not None for description in self.rdf_element
        )

    def add_missing_properties(self, source: Xmp, excluded_names: Iterable[str] = ()) -> None:
        """Copy the top-level properties of `source` that this lacks, except `excluded_names`."""
        existing_tags = self.get_property_tags().union(map(_qualify_name, excluded_names))
        for description in source.rdf_element.iterchildren(etree.Element):
            description = copy.deepcopy(description)
            etree.strip_elements(description, etree.Entity, with_tail=False)
            description.attrib.pop("about", "")
            description.set(_qualify_name("rdf:about"), self._get_about())
            for tag in existing_tags.intersection(_get_property_attributes(description)):
                del description.attrib[tag]
            existing_tags.update(_get_property_attributes(description))
            for child in list(description.iterchildren(etree.Element)):
                if child.tag in existing_tags:  # Adobe's toolkit refuses a repeated property.
                    description.remove(child)
                existing_tags.add(str(child.tag))
            if len(description) or _get_property_attributes(description):
                self.rdf_element.append(description)
        self._unify_prefixes()

    def move_largest_property(self, target: Xmp) -> bool:
        """Move the largest top-level property to `target`. Return False if there is none."""
        candidates: list[tuple[int, str, Element]] = []
        for description in self.rdf_element.iterchildren(etree.Element):
            for tag in _get_property_attributes(description):
                candidates.append((len(description.attrib[tag]), tag, description))
            for element in description.iterchildren(etree.Element):
                candidates.append((len(etree.tostring(element)), str(element.tag), description))
        if not candidates:
            return False
        _, tag, description = max(candidates, key=lambda candidate: candidate[0])
        new_description = etree.SubElement(
            target.rdf_element,
            description.tag,
            {_qualify_name("rdf:about"): self._get_about()},
            description.nsmap,
        )
        if tag in description.attrib:
            new_description.set(tag, description.attrib.pop(tag))
        new_description.extend(description.findall(tag))
        return True

    def set_credits(self, title: str, owner: str, licence: str, page: str) -> None:
        """Set `title`, `owner`, `licence` and the source `page`, keeping any existing value."""
        lists = {
            "dc:title": ("Alt", title),
            "dc:creator": ("Seq", owner),
            "dc:rights": ("Alt", licence),
        }
        for name, (container_type, text) in lists.items():
            if text and not self.get_items(name):
                self.set_items(name, [text], container_type)
        if page and not self.get_value("dc:source"):
            self.set_value("dc:source", page)

    def set_buckets(self, buckets: Sequence[str], predicted: Sequence[str] = ()) -> None:
        """Write `buckets` as keywords, marking those that are also in `predicted`.

        Only keywords that an earlier call added are removed.
        """
        set_bucket_keywords(self, buckets, predicted)

    def get_file_identity(self) -> FileIdentity | None:
        """Return the file for which `set_buckets` added keywords, if that is recorded."""
        return FileIdentity.parse(self.get_value(FILE_IDENTITY) or "")

    def set_file_identity(self, identity: FileIdentity) -> None:
        """Record that the keywords that `set_buckets` added describe the file `identity`."""
        self.set_value(FILE_IDENTITY, identity.to_text())

    def get_toolkit(self) -> str:
        """Return the name of the XMP toolkit that saved the packet last, or ""."""
        return self._root.get(TOOLKIT, "")

    def indent(self) -> None:
        """Put each element on a line of its own, without which darktable misreads `a.xmp`."""
        etree.indent(self._root, " ")

    def mark_generated(self) -> None:
        """Record a checksum in place of the toolkit's name. Call this after the last edit."""
        self.indent()
        self._root.set(TOOLKIT, self._compute_generated_mark())

    def is_generated(self) -> bool:
        """Return whether nothing has changed the packet since `mark_generated`."""
        toolkit = self.get_toolkit()
        return toolkit.startswith("MediaTable") and toolkit == self._compute_generated_mark()

    def to_bytes(self) -> bytes:
        """Serialize the packet as UTF-8."""
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def to_packet(self) -> bytes:
        """Serialize with the wrapper that an embedded packet has."""
        return PACKET_HEADER + etree.tostring(self._root, encoding="utf-8") + PACKET_TRAILER

    def _find_elements(self, name: str) -> list[Element]:
        """Return the elements of the top-level property `name`. `findall` is far slower."""
        return [
            element
            for element in self.rdf_element.iter(_qualify_name(name))
            if (parent := element.getparent()) is not None
            and parent.getparent() is self.rdf_element
        ]

    def _find_items(self, name: str) -> list[Element]:
        return [
            item
            for element in self._find_elements(name)
            for container in element
            for item in container.iterchildren(_qualify_name("rdf:li"))
        ]

    def _compute_generated_mark(self) -> str:
        return f"MediaTable {xxhash.xxh3_64_hexdigest(etree.tostring(self.rdf_element))}"

    def _unify_prefixes(self) -> None:
        """Give each namespace one prefix. Exiv2 refuses a packet that has both `xap` and `xmp`."""
        prefixes = {uri: prefix for prefix, uri in NAMESPACES.items()}
        for _, declaration in etree.iterwalk(self.rdf_element, ("start-ns",)):
            prefix, uri = declaration or ("", "")
            if prefix and prefix not in prefixes.values():
                prefixes.setdefault(uri, prefix)
        etree.cleanup_namespaces(self.rdf_element, {name: uri for uri, name in prefixes.items()})

    def _get_about(self) -> str:
        """Return the packet's subject, on which all its descriptions must agree."""
        description = next(self.rdf_element.iterchildren(etree.Element), None)
        return "" if description is None else description.get(_qualify_name("rdf:about"), "")

    def _ensure_container(self, name: str, container_type: str = "Bag") -> Element:
        for element in self._find_elements(name):
            for container in element.iterchildren(etree.Element):
                return container
        existing_items = self.get_items(name)
        container = etree.SubElement(
            self._replace_property(name), _qualify_name(f"rdf:{container_type}")
        )
        self.add_items(name, existing_items)
        return container

    def _replace_property(self, name: str) -> Element:
        """Remove the property `name`, and return a new, empty element for it."""
        self.remove_property(name)
        prefix = name.partition(":")[0]
        for description in self.rdf_element.iterchildren(_qualify_name("rdf:Description")):
            if NAMESPACES[prefix] in description.nsmap.values():
                return etree.SubElement(description, _qualify_name(name))
        return etree.SubElement(self._add_description([prefix]), _qualify_name(name))

    def _add_description(self, prefixes: Iterable[str]) -> Element:
        """Append an empty description that has a prefix for each namespace in `prefixes`."""
        declared_uris = self.rdf_element.nsmap.values()
        return etree.SubElement(
            self.rdf_element,
            _qualify_name("rdf:Description"),
            {_qualify_name("rdf:about"): self._get_about()},
            {
                name: NAMESPACES[name]
                for name in sorted(prefixes)
                if NAMESPACES[name] not in declared_uris
            },
        )
