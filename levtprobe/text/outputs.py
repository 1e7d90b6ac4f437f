"""Another system's translations, whether they are raw text, tokenised words or subwords."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from levtprobe import limits
from levtprobe.text.checks import check_form, check_not_swapped, check_segmented, form_of, is_sentencepiece_text
from levtprobe.text.moses import Detokenizer
from levtprobe.text.normalization import single_spaced
from levtprobe.text.sampling import sample
from levtprobe.text.segments import Segments
from levtprobe.text.side import Side
from levtprobe.text.subwords import JOINER, WORD_START, Bpe, SentencePiece
from levtprobe.text.unspaced import is_unsegmented


class Output(tuple[str, ...]):
    """A translation's tokens, together with the text that is scored. Detokenising them might not give that text."""

    text: str
    words: str | None  # The words as they were given, if tokenised BLEU must count those and not the tokens' words.

    @classmethod
    def of(cls, tokens: Iterable[str], text: str, words: str | None = None) -> "Output":
        output = cls(tokens)
        output.text = text
        output.words = words
        return output

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Output) and self.text == other.text and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class Outputs(NamedTuple):
    lines: list[Output]
    # How they were given: as this side's own tokens, as other subwords or tokenised words, or as finished text.
    form: Literal["tokens", "words", "text"]
    removed_markers: Sequence[str] = ()


def is_in_tokens_of(file: Segments, side: Side) -> bool:
    """Whether the lines are subwords of this side's dictionary."""
    sentences = [line.split() for line in file.lines]
    if not side.has_subwords or side.unknown_tokens(sentences).keys() - {"<unk>"}:
        return False
    if side.config.subwords == "sentencepiece":
        return any(WORD_START in line for line in file.lines)
    return form_of(file.lines) != "raw" or any(f"{JOINER} " in line for line in file.lines)


def join_subwords(lines: list[str]) -> list[str]:
    """Join BPE or sentencepiece tokens into words. Return `lines` itself if it holds no subwords."""
    if form_of(lines) != "subwords":
        return lines
    subwords = SentencePiece(None) if is_sentencepiece_text(lines) else Bpe(None)
    return [single_spaced(" ".join(subwords.join(line.split()))) for line in lines]


def as_outputs(file: Segments, side: Side, force: bool = False, references: Segments | None = None) -> Outputs:
    """The lines as text to score, and as this side's tokens. Finished text is scored as it is.

    If `references` are tokens, their words are fixed, so the words of a file in the same form are kept too.
    """
    if is_in_tokens_of(file, side):
        return Outputs([Output.of(tokens, side.detokenize(tokens)) for tokens in map(str.split, file.lines)], "tokens")
    lines = join_subwords(file.lines)
    has_subwords = lines is not file.lines
    if not force:
        check_not_swapped(lines, file.name, side.config, side.role)
        check_segmented(lines, file.name, side)
    is_tokenized = not side.tokenized and form_of(lines) == "tokenized"
    if side.tokenized and not force:
        check_form(lines, file.name, side)
    texts = _detokenized(lines, side) if is_tokenized else lines
    sentences = side.read(texts, file.name, encoded=False, longest=limits.POSITIONS)
    if is_tokenized and side.config.moses and side.has_subwords:
        # Tokenising again could move a word's boundaries, so the given words are kept if they suit the dictionary.
        as_given = [side.subwords.split(line.split()) for line in lines]
        sentences = min(as_given, sentences, key=lambda tokens: side.unknown_tokens(tokens).total())
    keeps_words = references is not None and _has_same_word_form(lines, references)
    if keeps_words and is_tokenized and not side.has_subwords:
        sentences = [side.subwords.split(line.split()) for line in lines]
    words: Sequence[str | None] = lines if keeps_words else [None] * len(lines)
    outputs = list(map(Output.of, sentences, texts, words))
    return Outputs(outputs, "words" if has_subwords or is_tokenized else "text")


def _has_same_word_form(lines: list[str], references: Segments) -> bool:
    """Return whether `references` are tokens, and `lines` have space-separated words of the same form."""
    if not references.encoded or is_unsegmented(sample(lines, 200)):
        return False
    return form_of(lines) != "raw" or form_of(join_subwords(references.lines)) == "raw"


def _detokenized(lines: Sequence[str], side: Side) -> list[str]:
    join = side.join_words if side.config.moses else Detokenizer(side.config.moses_lang(side.role))
    return [join(line.split()) for line in lines]
