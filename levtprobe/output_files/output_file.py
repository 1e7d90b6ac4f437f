"""A file of another system's outputs: detecting its format, and extracting one translation for each sentence."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz.fuzz import ratio

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.files.reading import check_parallel, name_of, read_lines, suffix_of
from levtprobe.output_files.fields import keep_letters, select_field
from levtprobe.output_files.generate_log import is_log, parse_log
from levtprobe.output_files.markers import detect_and_remove_markers, remove_markers
from levtprobe.output_files.records import Columns, parse_json, parse_table
from levtprobe.output_files.structure import check_structure
from levtprobe.text.checks import OVERRIDE
from levtprobe.text.normalization import undo_decomposition
from levtprobe.text.outputs import join_subwords
from levtprobe.text.sampling import sample
from levtprobe.text.segments import Segments, align_to_sources, manifest_of
from levtprobe.text.wmt import Key, is_wmt, parse_wmt_outputs

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'^\s*(?:\[\s*)*[{\[]\s*"')
_XML_START = re.compile(r"\s*<(?:\?xml|dataset|mteval|tstset|refset|doc)\b", re.IGNORECASE)
_DELIMITERS = {"\t": re.compile(r"^\s*\S[^\t]*\t\s*\S"), "|||": re.compile(r" \|\|\| ")}
_MIN_SOURCE_SIMILARITY = 70  # In percent. Unknown words and normalisation change a logged source a little.


@dataclass(frozen=True, eq=False)
class Translations(Segments):
    """The translations of an `OutputFile`, one for each line of the test set."""

    context: Sequence[str] = ()  # Each line's source and references, separated by line feeds.
    recorded_sources: dict[int, str] = field(default_factory=dict)  # As a log or a WMT file has them, by line index.
    removed_markers: Sequence[str] = ()  # A description of each.

    def check(self, sources: Segments) -> None:
        """Raise InputError if the file is for other `sources`, or if most lines hold more than a translation."""
        mismatches = [
            index
            for index, text in sample(list(self.recorded_sources.items()), 200)
            if ratio(keep_letters(text), keep_letters(sources.lines[index])) < _MIN_SOURCE_SIMILARITY
        ]
        if 2 * len(mismatches) > min(200, len(self.recorded_sources)):
            raise InputError(
                f"The sources do not fit {self.name}: the source S-{min(mismatches)} is not line {min(mismatches) + 1} "
                f"of {sources.name}. Give the outputs for this test set. {OVERRIDE}"
            )
        check_structure(join_subwords(self.lines), self.context, self.name)


class OutputFile:
    """A system's outputs, given as a path or as lines, in any of the formats that `--hyp` reads.

    `field` names a JSON field, a column or a WMT system, as `--hyp-field` does. `markers` are as for `--hyp-marker`.
    """

    def __init__(
        self,
        content: Path | str | Iterable[str],
        field: str | int | None = None,
        markers: str | Sequence[str] = (),
        encoding: str = "utf-8",
        *,
        encoded: bool = False,
        name: str = "the outputs",
    ) -> None:
        self.field = None if field is None else str(field)
        self.markers = [markers] if isinstance(markers, str) else markers
        self.encoded = encoded
        self.path = Path(content) if isinstance(content, str | Path) else None
        self.name = name_of(self.path) if self.path else name
        self.suffix = suffix_of(self.path) if self.path else ""
        if self.path is None:
            self.lines = list(content)  # type: ignore[arg-type]
            if not all(isinstance(line, str) for line in self.lines):
                raise InputError(f"Some of {name} are not strings. Give one string for each sentence, or a path.")
        elif manifest_of(self.path).is_file():
            perturbed = Segments.read(self.path, encoding, encoded)
            self.lines = perturbed.lines
            self.encoded = perturbed.encoded
        else:  # A JSON or XML document may be one line.
            is_document = self.suffix in _JSON_SUFFIXES or is_wmt(self.path)
            max_line_length = limits.DOCUMENT_BYTES if is_document else limits.LINE_CHARACTERS
            self.lines = read_lines(self.path, encoding, max_line_length=max_line_length)

    def extract(self, sources: Segments, references: Sequence[Segments] = (), keys: Sequence[Key] = ()) -> Translations:
        """Return the translations of `sources`, whose WMT segment ids are `keys`.

        Whatever the sources or the references look like is text, and is never taken for a format or a marker.
        """
        files = [sources, *references]
        sentence_count = _count_sentences(sources.lines)
        lines, name = self.lines, self.name
        recorded_sources: dict[int, str] = {}
        if (self.path and is_wmt(self.path)) or _is_document(_XML_START, lines, files):
            lines, recorded_sources = parse_wmt_outputs("\n".join(lines), name, self.field, keys)
        else:
            if is_log(lines, sentence_count) and not any(is_log(file.lines, sentence_count) for file in files):
                lines, recorded_sources = parse_log(lines, name, any(file.encoded for file in references))
            if (columns := self._parse_columns(lines, files)) is not None:
                record_count = max(map(len, columns.values()), default=sentence_count)
                if not sentence_count <= record_count <= len(sources.lines):
                    check_parallel({sources.name: len(sources.lines), f"the table of records in {name}": record_count})
                lines = select_field(columns, self.field, name, sources.lines)
            elif self.field is not None:
                raise InputError(
                    f"{name} has no fields or columns, so --hyp-field {self.field} does not apply to it. Write "
                    "--hyp-field LABEL=FIELD for one system alone. A comma-separated file needs the suffix .csv."
                )
        name = name if lines is self.lines else f"the translations in {name}"
        lines = remove_markers(align_to_sources(Segments(name, lines), sources).lines, self.markers, name)
        context = list(map("\n".join, zip(*(join_subwords(file.lines) for file in files), strict=True)))
        lines, detected_markers = detect_and_remove_markers(lines, context)
        return Translations(
            name,
            lines if self.encoded else undo_decomposition(lines),
            self.encoded,
            context=context,
            recorded_sources={index: text for index, text in recorded_sources.items() if index < sentence_count},
            removed_markers=[*(f"the marker {marker}" for marker in self.markers), *detected_markers],
        )

    def _parse_columns(self, lines: Sequence[str], files: Sequence[Segments]) -> Columns | None:
        """Return None for plain text. `files` are the sources and the references."""
        if not lines:
            return None
        sentence_count = _count_sentences(files[0].lines)

        def has_format(pattern: re.Pattern[str]) -> bool:
            is_text = self.field is None and any(_is_frequent(pattern, file.lines) for file in files)
            return _is_frequent(pattern, lines) and not is_text

        if self.suffix in _JSON_SUFFIXES or has_format(_JSON_START) or _is_document(_JSON_START, lines, files):
            return parse_json(lines, self.name, sentence_count)
        delimiter = next((delimiter for delimiter, pattern in _DELIMITERS.items() if has_format(pattern)), None)
        if delimiter is None and self.suffix == ".csv":
            delimiter = ";" if _is_frequent(re.compile(";"), lines) else ","
        return None if delimiter is None else parse_table(lines, self.name, sentence_count, delimiter)


def _count_sentences(lines: Sequence[str]) -> int:
    """Return the number of `lines` without the trailing blank ones."""
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)


def _is_frequent(pattern: re.Pattern[str], lines: Sequence[str]) -> bool:
    lines = sample([line for line in lines if line.strip()], 1000)
    return 2 * sum(bool(pattern.search(line)) for line in lines) > len(lines)


def _is_document(start: re.Pattern[str], lines: Sequence[str], files: Sequence[Segments]) -> bool:
    """Return whether `lines` begin with `start`, unlike `files`, and are not one line for each sentence."""
    matches = [bool(start.match("\n".join(text[:20]))) for text in (lines, *(file.lines for file in files))]
    return matches[0] and not any(matches[1:]) and _count_sentences(lines) != _count_sentences(files[0].lines)
