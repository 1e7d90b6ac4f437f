"""Splitting words into subwords and joining them again, with subword-nmt's BPE or a sentencepiece model."""

import io
import re
from collections.abc import Sequence, Set
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any

from levtprobe.limits import CACHED_WORDS
from levtprobe.text.unspaced import split_unspaced
from levtprobe.text.vocabulary import PLACEHOLDER_TOKEN

JOINER = "@@"  # Ends every BPE piece but a word's last.
WORD_START = "▁"  # Begins a word's first sentencepiece piece.

Span = tuple[int, int]


class Bpe:
    """`codes` is as `read_codes` returns it. Only splitting needs it. A piece outside `allowed` is split further."""

    file_name = "bpe.codes"

    def __init__(self, codes: bytes | None, allowed: Set[str] | None = None) -> None:
        self.codes, self._allowed = codes, allowed
        self._pieces = lru_cache(CACHED_WORDS)(self.segment)

    def split(self, words: Sequence[str]) -> list[str]:
        return list(chain.from_iterable(map(self._pieces, words)))

    def spans(self, tokens: Sequence[str]) -> list[Span]:
        ends = [end for end, token in enumerate(tokens, 1) if not token.endswith(JOINER) or end == len(tokens)]
        return list(pairwise([0, *ends]))

    def join(self, tokens: Sequence[str]) -> list[str]:
        if not tokens:
            return []
        return "\n".join([*tokens[:-1], tokens[-1].removesuffix(JOINER)]).replace(JOINER + "\n", "").split("\n")

    def is_unfinished(self, token: str) -> bool:
        """Whether the token is marked as not being the last piece of its word."""
        return token.endswith(JOINER)

    def can_be_word(self, token: str) -> bool:
        return not token.endswith(JOINER)

    def segment(self, word: str) -> tuple[str, ...]:
        pieces = tuple(self._library.segment_tokens([word]))
        self._library.cache.clear()  # Its own cache has no bound.
        return pieces

    @cached_property
    def _library(self) -> Any:
        from subword_nmt.apply_bpe import BPE

        assert self.codes is not None
        header, _, merges = self.codes.decode().partition("\n")
        # The library exits on an empty list, so that case gets a merge that no word holds.
        return BPE(io.StringIO(header + "\n" + (merges or "\t \t")), vocab=self._allowed)


class WholeWords(Bpe):
    """No subwords. Only a run of words in a script without spaces is split."""

    def split(self, words: Sequence[str]) -> list[str]:
        return list(split_unspaced(words))


class SentencePiece:
    """`codes` is the model file's content. Only splitting needs it."""

    file_name = "sentencepiece.model"

    def __init__(self, codes: bytes | None) -> None:
        self.codes = codes

    def split(self, words: Sequence[str]) -> list[str]:
        return list(self.library.encode(" ".join(words), out_type=str))

    def spans(self, tokens: Sequence[str]) -> list[Span]:
        starts = [
            index
            for index, token in enumerate(tokens)
            if not index or token.startswith((WORD_START, PLACEHOLDER_TOKEN))
        ]
        return list(pairwise([*starts, len(tokens)]))

    def join(self, tokens: Sequence[str]) -> list[str]:
        words = ("".join(tokens[start:end]) for start, end in self.spans(tokens))
        return [_BYTES.sub(_decode_bytes, word).replace(WORD_START, " ").strip() for word in words]

    def is_unfinished(self, token: str) -> bool:
        return False

    def can_be_word(self, token: str) -> bool:
        return token.startswith(WORD_START)

    @cached_property
    def library(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.codes)


Subwords = Bpe | SentencePiece

_BYTES = re.compile("(?:<0x[0-9A-F]{2}>)+")  # How a model with byte fallback spells a character that it lacks.


def _decode_bytes(match: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", match[0])).decode(errors="replace")
