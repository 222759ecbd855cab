"""Parsing XML that comes from users' files."""

from lxml import etree

from mediatable.errors import MediaTableError

Element = etree._Element


def parse_xml(data: bytes, source: str) -> Element:
    """Parse `data` and return its root element. `source` names it in error messages.

    Entities are left unresolved, so a document cannot cause another file to be read.
    """
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        return etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise MediaTableError(f"{source} is not valid XML: {error.msg}.") from error
