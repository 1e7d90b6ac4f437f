"""TMX translation units. Each may hold any number of languages."""

from levtprobe.corpus.inline import text_of
from levtprobe.corpus.markup import XML_LANG, Element, Unit
from levtprobe.text.languages import closeness


def read_unit(element: Element, root: Element) -> Unit:
    unit: Unit = {}
    for variant in element.iterfind("{*}tuv"):
        if code := (variant.get(XML_LANG) or variant.get("lang") or "").strip().lower():  # TMX 1.1 has plain `lang`.
            unit[code] = unit.get(code) or text_of(variant.find("{*}seg"), {})
    header = next(root.iterchildren("{*}header"), element)
    source = element.get("srclang") or header.get("srclang") or ""
    return dict(sorted(unit.items(), key=lambda item: -closeness(item[0], source)))
