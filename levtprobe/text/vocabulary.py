"""The table between tokens and ids, in fairseq's dictionary format."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.files.reading import decode_lines, reading
from levtprobe.text.ids import PLACEHOLDER, UNK, Ids

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
PLACEHOLDER_TOKEN = "<pld>"

_OVERWRITE = " #fairseq:overwrite"
_ROW = re.compile(r"(.*) ([-+]?[0-9]{1,30})")
_LARGEST = 128 * limits.DICTIONARY_ROWS  # Bytes.


def read_token_file(path: Path) -> bytes:
    """The content of a dictionary or of subword codes."""
    with reading(path) as handle:
        content = b"".join(islice(iter(lambda: handle.read(2**20), b""), _LARGEST // 2**20 + 1))
        if handle.read(1):
            raise InputError(f"{path} is over {_LARGEST:,} bytes, too large for a dictionary or codes. Check the path.")
    return content


def token_lines(content: bytes, path: Path) -> Iterator[str]:
    """The lines of such a file. Only the first line loses a byte-order mark, because real tokens can contain one."""
    try:
        checked = decode_lines(io.BytesIO(content), str(path))
        for _, line in zip(checked, io.BytesIO(content.removeprefix(codecs.BOM_UTF8)), strict=False):
            yield line.decode().rstrip("\r\n")
    except InputError as error:  # --encoding is for the user's sentences, and does not apply here.
        raise InputError(re.sub("Name the file's encoding.*", "Save it as UTF-8.", str(error))) from None


@dataclass(frozen=True)
class Vocabulary:
    """`symbols[i]` is the token with id i. A token that is listed twice encodes to its later id."""

    symbols: tuple[str, ...] = field(repr=False)
    counts: tuple[int, ...] = field(default=(), repr=False, compare=False)  # Of the rows after the specials, if known.

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        symbols, seen, blank = list(SPECIALS), set(SPECIALS), 0
        counts: list[int] = []
        for number, line in enumerate(token_lines(read_token_file(path), path), 1):
            if not (line := line.rstrip()):
                blank = blank or number
                continue
            if blank and counts:  # Was a row erased here? Every later id would be off by one.
                raise InputError(f"{path}, line {blank}: a blank line among the rows. Restore the row or remove it.")
            blank = 0
            if not (row := _ROW.fullmatch(line.removesuffix(_OVERWRITE))):
                raise InputError(
                    f"{path}, line {number}: a dictionary row is a token, one space and a count, not {line[:60]!r}. "
                    "Give the dict.LANG.txt that fairseq-preprocess wrote."
                )
            if row[1] in seen and not line.endswith(_OVERWRITE):
                raise InputError(
                    f"{path}, line {number}: {row[1][:60]!r} is already in the dictionary. "
                    f"If that is meant, end the row with{_OVERWRITE}."
                )
            if len(counts) == limits.DICTIONARY_ROWS:
                raise InputError(f"{path} has more than {limits.DICTIONARY_ROWS:,} rows, the limit for a dictionary.")
            seen.add(row[1])
            symbols.append(row[1])
            counts.append(int(row[2]))
        if not counts:
            raise InputError(f"{path} is empty. Give the dict.LANG.txt that the model was trained with.")
        return cls(tuple(symbols), tuple(counts))

    @classmethod
    def from_counts(cls, counts: Mapping[str, int]) -> "Vocabulary":
        """The most frequent token first, and ties in alphabetical order."""
        tokens = sorted(counts.keys() - set(SPECIALS), key=lambda token: (-counts[token], token))
        return cls((*SPECIALS, *tokens), tuple(int(counts[token]) for token in tokens))

    def rows(self) -> Iterator[tuple[str, int]]:
        """Each token after the special ones, with its count."""
        tokens = self.symbols[len(SPECIALS) :]
        return zip(tokens, self.counts or [1] * len(tokens), strict=True)

    def dumps(self) -> str:
        rows, seen = [], set(SPECIALS)
        for token, count in self.rows():
            rows.append(f"{token} {count}{_OVERWRITE if token in seen else ''}\n")
            seen.add(token)
        text = "".join(rows)  # A reader drops one leading byte-order mark, so a token's own needs another before it.
        return "\ufeff" + text if text.startswith("\ufeff") else text

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, tokens: Iterable[str]) -> Ids:
        """An unknown token becomes UNK, and so does a sentence marker or padding spelled out in the text."""
        ids = self._ids
        return tuple([ids.get(token) or ids.get(unicodedata.normalize("NFC", token), UNK) for token in tokens])

    def decode(self, ids: Iterable[int]) -> list[str]:
        symbols = self.symbols
        return [PLACEHOLDER_TOKEN if index == PLACEHOLDER else symbols[index] for index in ids]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols) if symbol not in SPECIALS[:UNK]}
