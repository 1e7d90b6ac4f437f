"""One language of a text pipeline: raw text into tokens, and tokens into words and text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise

import regex

from levtprobe.errors import InputError
from levtprobe.limits import CACHED_WORDS
from levtprobe.text.config import Role, SideFile, TextConfig, applies
from levtprobe.text.ids import UNK, Ids
from levtprobe.text.moses import Detokenizer, Tokenizer
from levtprobe.text.normalization import (
    CURLY_APOSTROPHE,
    Step,
    normalize,
    single_spaced,
    steps_for,
    straighten_apostrophes,
)
from levtprobe.text.printable import printable
from levtprobe.text.subwords import WORD_START, Span, Subwords
from levtprobe.text.truecasing import Truecaser
from levtprobe.text.unspaced import has_unspaced_script, word_parts
from levtprobe.text.vocabulary import Vocabulary

_PIECE_CHARACTERS = 16  # No real word averages more for each of its pieces.
_WORD_OR_MARK = regex.compile(r"<pld>|<unk>|\w+(?:[-·]\w+|(?<=\d)[.,]\d+)*|.")
_CONTINUATION_BYTE = regex.compile("<0x[89AB].>")


class Side:
    def __init__(
        self,
        role: Role,
        config: TextConfig,
        vocabulary: Vocabulary,
        subwords: Subwords,
        files: Mapping[SideFile, bytes],
    ) -> None:
        self.role, self.config, self.vocabulary, self.subwords = role, config, vocabulary, subwords
        self.lang = config.lang(role)
        self.lowercase, self.truecase = applies(config.lowercase, role), applies(config.truecase, role)
        self.tokenized = applies(config.tokenized, role)
        self.has_subwords = config.subwords != "none"  # Without them, the side belongs to no model.
        self._moses = config.moses and not self.tokenized
        self._truecase_model = files.get("truecase-model.source" if role == "source" else "truecase-model.target")
        self._inner_spans = lru_cache(CACHED_WORDS)(self._split_run)

    def tokenize(self, raw: str) -> list[str]:
        if self.subwords.codes is None:
            raise InputError(
                "This model has no BPE codes, so it cannot read raw text. Name them (or its sentencepiece model) "
                "with --bpe-codes, or give subword tokens and pass --encoded."
            )
        return self.subwords.split(self.split_words(raw))

    def split_words(self, raw: str) -> list[str]:
        """All of `tokenize` but the last step, which splits words into subwords."""
        text = self.normalize(raw)
        words = self._tokenizer(text) if self._moses else text.split()
        if self.lowercase:
            return [word.lower() for word in words]
        return self._truecaser.truecase(words) if self.truecase else words

    def normalize(self, text: str) -> str:
        for step in self.normalization.values():
            text = step(text)
        return single_spaced(text)

    def detokenize(self, tokens: Sequence[str]) -> str:
        return self.join_words(self.subwords.join(tokens))

    def join_words(self, words: Sequence[str]) -> str:
        """The reverse of `split_words`."""
        if self.truecase and not self.tokenized:
            words = self._truecaser.detruecase(words)
        return self._detokenizer(words) if self._moses else single_spaced(" ".join(words))

    def round_trip(self, raw: str) -> str:
        """What a model would write if it produced exactly this line's tokens."""
        if self.subwords.codes is None or self.config.subwords == "bpe":  # BPE's pieces always add up to the word.
            return self.join_words(self.split_words(raw))
        return self.detokenize(self.tokenize(raw))

    def read(
        self, lines: Sequence[str], name: str, *, encoded: bool, longest: int, first_line: int = 1
    ) -> list[list[str]]:
        """The tokens of a user's lines, which come from the file `name`. A line over `longest` tokens is refused."""
        sentences = []
        for number, line in enumerate(lines, first_line):
            # BPE takes quadratic time on one enormous word, which cannot fit anyway.
            enormous = not encoded and max(map(len, line.split()), default=0) > _PIECE_CHARACTERS * max(longest, 100)
            tokens = [] if enormous else line.split() if encoded else self.tokenize(line)
            if enormous or len(tokens) > longest:
                size = f"{len(line):,} characters" if enormous else f"{len(tokens):,} tokens"
                raise InputError(
                    f"{name}, line {number}: {size}, and the model takes at most {longest:,} tokens. "
                    "Split or shorten the line."
                )
            sentences.append(tokens)
        return sentences

    def unknown_tokens(self, sentences: Sequence[Sequence[str]]) -> Counter[str]:
        """How often each token that the dictionary lacks occurs."""
        counts = Counter(chain.from_iterable(sentences if self.has_subwords else ()))
        ids = self.vocabulary.encode(counts)
        return Counter({token: counts[token] for token, index in zip(counts, ids, strict=True) if index == UNK})

    def words(self, tokens: Sequence[str]) -> list[str]:
        """The pieces joined into words, still escaped. There is one for each of `word_spans`."""
        if self._spaces_mark_words(tokens):
            return self.subwords.join(tokens)
        return [self.subwords.join(tokens[start:end])[0] for start, end in self.word_spans(tokens)]

    def word_spans(self, tokens: Sequence[str], split_punctuation: bool = True) -> list[Span]:
        """The tokens of each word. A word never ends inside a token, so a token that covers two words is one.

        Moses has already split punctuation off. Without Moses that is done here, unless `split_punctuation` is false.
        """
        runs = self.subwords.spans(tokens)
        if self._spaces_mark_words(tokens, split_punctuation):
            return runs
        return [
            (start + inner_start, start + inner_end)
            for start, end in runs
            for inner_start, inner_end in self._inner_spans(tuple(tokens[start:end]), split_punctuation)
        ]

    def is_subword(self, tokens: Sequence[str]) -> list[bool]:
        """Whether each token is a piece of a longer word. A dangling last piece is one."""
        flags = [end - start > 1 for start, end in self.word_spans(tokens) for _ in range(start, end)]
        if tokens and self.subwords.is_unfinished(tokens[-1]):
            flags[-1] = True
        return flags

    def unescape(self, word: str) -> str:
        return self._detokenizer.unescape(word) if self.config.moses and "&" in word else word

    def readable_tokens(self, ids: Ids) -> list[str]:
        """The tokens as a trace shows them: unescaped, and safe to print."""
        return [printable(self.unescape(token)) for token in self.vocabulary.decode(ids)]

    def moses_words(self, tokens: Sequence[str]) -> list[str]:
        """Unescaped words with their punctuation split off, even for a model that was trained without Moses."""
        text = " ".join(self.subwords.join(tokens))
        if has_unspaced_script(text):
            return [part for part in word_parts(self.unescape(text)) if part.strip()]
        return list(map(self.unescape, text.split() if self.config.moses else self._tokenizer(normalize(text))))

    def _spaces_mark_words(self, tokens: Sequence[str], split_punctuation: bool = True) -> bool:
        return (self.config.moses or not split_punctuation) and not has_unspaced_script("".join(tokens))

    def _split_run(self, tokens: tuple[str, ...], split_punctuation: bool) -> list[Span]:
        """The words within a run of tokens that has no space in it."""
        if len(tokens) == 1 or self._spaces_mark_words(tokens, split_punctuation):
            return [(0, len(tokens))]
        pieces = ["" if _CONTINUATION_BYTE.fullmatch(token) else self.subwords.join([token])[0] for token in tokens]
        text = "".join(pieces)
        parts = word_parts(text) if has_unspaced_script(text) else _WORD_OR_MARK.findall(text)
        boundaries, offsets = set(accumulate(map(len, parts))), list(accumulate(map(len, pieces)))
        starts = [place for place in range(1, len(tokens)) if pieces[place] and offsets[place - 1] in boundaries]
        return list(pairwise([0, *starts, len(tokens)]))

    def whole_words(self) -> Iterator[tuple[str, int]]:
        """The dictionary's tokens that can stand as a word, each with its count."""
        for token, count in self.vocabulary.rows():
            if self.subwords.can_be_word(token):
                yield self.subwords.join([token])[0], count

    def count_pieces_per_word(self, token_counts: Iterable[tuple[str, int]]) -> float:
        """Return the mean number of tokens in a space-separated word, over tokens in unspaced scripts. 0 for none."""
        counts = [(token, count) for token, count in token_counts if has_unspaced_script(token) or token == WORD_START]
        word_count = sum(count for token, count in counts if self.subwords.can_be_word(token))
        return sum(count for token, count in counts if token != WORD_START) / max(1, word_count)

    @cached_property
    def training_pieces_per_word(self) -> float:
        """`count_pieces_per_word` of the training corpus, from the dictionary's counts.

        It is 0 if under 5% of the dictionary is in unspaced scripts, as with a few foreign names.
        """
        rows = list(self.vocabulary.rows())
        is_unspaced = 20 * sum(has_unspaced_script(token) for token, _ in rows) > len(rows)
        return self.count_pieces_per_word(rows) if is_unspaced else 0

    @cached_property
    def writes_curly_apostrophes(self) -> bool:
        """A joint dictionary also counts the source's straight apostrophes, so a tenth of curly ones is enough."""
        if straighten_apostrophes in self.normalization.values():
            return False
        rows = list(self.vocabulary.rows())
        curly = sum(count for token, count in rows if CURLY_APOSTROPHE in token)
        return 10 * curly > sum(count for token, count in rows if "'" in token or "&apos;" in token)

    @cached_property
    def normalization(self) -> dict[str, Step]:
        return steps_for(self.config, self.role)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        config = self.config
        return Tokenizer(config.moses_lang(self.role), config.moses and config.escape, config.split_hyphens)

    @cached_property
    def _detokenizer(self) -> Detokenizer:
        return Detokenizer(self.config.moses_lang(self.role))

    @cached_property
    def _truecaser(self) -> Truecaser:
        return Truecaser(self._truecase_model, self.whole_words())
