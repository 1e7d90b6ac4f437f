"""The XML parser for TMX and XLIFF. It streams, because a TMX file can be larger than memory."""

import codecs
from collections.abc import Iterator
from typing import IO, Any

from levtprobe.errors import InputError

Element = Any  # An lxml element.
Unit = dict[str, str]  # One segment's text by language code, the source first.

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_UNIT_TAGS = ("tu", "trans-unit", "unit")
_ENTITIES = "declares XML entities, which are refused as unsafe. Export it without them."


def unit_elements(handle: IO[bytes], name: str, encoding: str) -> Iterator[tuple[Element, Element]]:
    """Each translation unit's element, with the document's root. A unit is discarded once the next is asked for."""
    from lxml import etree

    options = {"resolve_entities": False, "load_dtd": False, "remove_comments": True, "remove_pis": True}
    try:
        # Without --encoding, the XML declaration gives the encoding.
        given = None if encoding == "utf-8" else codecs.lookup(encoding).name.removesuffix("-sig")
        events = etree.iterparse(handle, ("start", "end"), encoding=given, no_network=True, **options)
        root = next(events)[1]
        _check_root(root, name)
        for event, element in events:
            if event == "end" and tag_of(element) in _UNIT_TAGS:
                if (entity := next(element.iter(etree.Entity), None)) is not None:
                    raise InputError(f"{name}, line {element.sourceline}: replace the entity {entity} by its text.")
                yield element, root
                element.clear()
                while (done := element.getprevious()) is not None and tag_of(done) in _UNIT_TAGS:
                    element.getparent().remove(done)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not known for XML. Try utf-8, cp1252 or utf-16.") from None
    except etree.XMLSyntaxError as error:
        if "amplification" in error.msg:
            raise InputError(f"{name} {_ENTITIES}") from None
        problem = error.msg.replace("\n", "")
        raise InputError(
            f"{name} is not well-formed XML: {problem}. Export it again, or name its encoding with --encoding."
        ) from None


def _check_root(root: Element, name: str) -> None:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(f"{name} {_ENTITIES}")
    if tag_of(root) not in ("tmx", "xliff"):
        raise InputError(f"{name} is neither TMX nor XLIFF: its root element is {tag_of(root)}.")


def tag_of(element: Element) -> str:
    """An element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]
