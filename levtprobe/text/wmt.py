"""Test sets as WMT and IWSLT publish them: SGML or XML with one <seg> for each sentence."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.files.reading import read_lines, suffix_of
from levtprobe.text.normalization import single_spaced

Key = tuple[str, str, int]  # A document's id, a segment's id, and how often that pair of ids came before.
Texts = dict[Key, str]

_SUFFIXES = (".sgm", ".sgml", ".xml")
# The SGML files are not well-formed XML: they have bare `&` and `<` in their text. So the tags are found by pattern.
_ATTRIBUTES = r"""((?:\s(?:[^<>"']|"[^<"]*"|'[^<']*')*?)?)"""
_TAG = re.compile(
    rf"<!--.*?(?:-->|\Z)|<seg{_ATTRIBUTES}(?:/>|>(.*?)(</seg>|(?=<seg\s)|\Z))"
    rf"|<(srcset|refset|tstset|doc|src|ref|hyp){_ATTRIBUTES}/?>",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>|&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


@dataclass
class WmtFile:
    sources: Texts = field(default_factory=dict)
    references: dict[str, Texts] = field(default_factory=dict)  # By translator, in alphabetical order.
    outputs: dict[str, Texts] = field(default_factory=dict)  # By system, from <hyp> or <tstset>.
    domains: Texts = field(default_factory=dict)

    def first_texts(self) -> Texts:
        """The sources. A file of references alone gives its first ones, as for testing the reverse direction."""
        return self.sources or next(iter(self.references.values()), {})


def is_wmt(path: Path) -> bool:
    return suffix_of(path) in _SUFFIXES


def read_wmt(path: Path, encoding: str = "utf-8") -> WmtFile:
    """As in sacrebleu, test suites are left out, and so are sources for which the file has no reference."""
    wmt = _parse_wmt("\n".join(read_lines(path, encoding)), str(path))
    wmt.references = wmt.references or ({} if wmt.sources else dict(sorted(wmt.outputs.items())))
    return wmt


def parse_wmt_outputs(
    content: str, name: str, system: str | None, keys: Sequence[Key]
) -> tuple[list[str], dict[int, str]]:
    """Return one system's translations, and the file's sources by line index if it has them.

    They follow the order of `keys`, the test set's segment ids, if the file uses the same ids.
    """
    wmt = _parse_wmt(content, name)
    if wmt.sources and wmt.references and not wmt.outputs:
        raise InputError(f"{name} is a test set, with no <hyp> element. Give it as --src, and a submission as --hyp.")
    systems = wmt.outputs or wmt.references or {"": wmt.sources}
    if system is None and len(systems) == 1:
        system = next(iter(systems))
    if system is None or system not in systems:
        problem = f"holds {len(systems)} systems" if system is None else f"has no system {system!r}"
        raise InputError(f"{name} {problem}. Choose one with --hyp-field: {', '.join(systems)}.")
    texts = systems[system]
    order = keys if keys and (texts.keys() >= set(keys) or texts.keys() < set(keys)) else list(wmt.sources or texts)
    if missing_key := next((key for key in order if key not in texts), None):
        raise InputError(
            f"{name}: {system} lacks segment {missing_key[1]} of document {missing_key[0]}. Give its complete output."
        )
    sources = {index: wmt.sources[key] for index, key in enumerate(order) if key in wmt.sources}
    return [texts[key] for key in order], sources


def _parse_wmt(content: str, name: str) -> WmtFile:
    wmt, seen = WmtFile(), Counter[object]()
    languages: dict[str, set[str]] = defaultdict(set)
    for kind, attributes, text in _segments(name, content):
        if "testsuite" in attributes:
            continue
        author = next(filter(None, map(attributes.get, ("system", "translator", "sysid", "refid"))), "")
        ids = attributes.get("docid", ""), attributes.get("id", "")
        key = *ids, seen[kind, author, ids]
        seen[kind, author, ids] += 1
        languages[author if kind == "hyp" else kind].add(attributes.get("lang") or attributes.get("language", ""))
        if kind.startswith("src"):
            wmt.sources[key] = text
        else:
            (wmt.references if kind.startswith("ref") else wmt.outputs).setdefault(author, {})[key] = text
        if "domain" in attributes:
            wmt.domains[key] = attributes["domain"]
    if not seen:
        raise InputError(f"{name} holds no <seg> elements, so it is not a WMT test set. Rename it if it is plain text.")
    if mixed := next((own for own in languages.values() if len(own) > 1), None):
        raise InputError(f"{name} mixes the languages {', '.join(sorted(mixed))}. Give the file for one pair.")
    wmt.references = dict(sorted(wmt.references.items()))
    if wmt.references:
        translated = {key for texts in wmt.references.values() for key, text in texts.items() if text}
        wmt.sources = {key: text for key, text in wmt.sources.items() if key in translated}
    return wmt


def _segments(file_name: str, content: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """For each segment: the name of its set, the attributes that it has or inherits, and its text."""
    kind, of_set, of_document = "srcset", dict[str, str](), dict[str, str]()
    for tag in _TAG.finditer(content):
        of_segment, text, closing, name, of_element = tag.groups()
        own = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(of_segment or of_element or "")}
        if name and name.lower() == "doc":
            of_document = own | {"docid": own.get("docid") or own.get("id", "")}
        elif name:
            kind, of_set = name.lower(), own
        elif closing == "":
            line = content.count("\n", 0, tag.start()) + 1
            raise InputError(f"{file_name}, line {line}: this <seg> is never closed. Is the file cut short?")
        elif of_segment is not None:
            yield kind, of_set | of_document | own, single_spaced(_CHARACTER_DATA.sub(_unescape, text or ""))


def _unescape(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1] is None else match[1]
