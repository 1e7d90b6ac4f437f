"""The checks that prevent a wrong table or a wrong model. Each judges a whole file, and --force skips them all."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from levtprobe.errors import InputError
from levtprobe.text.config import Role, TextConfig
from levtprobe.text.languages import base_language
from levtprobe.text.sampling import sample
from levtprobe.text.side import Side
from levtprobe.text.subwords import JOINER, WORD_START
from levtprobe.text.unspaced import is_unsegmented
from levtprobe.text.vocabulary import SPECIALS

Form = Literal["raw", "tokenized", "subwords"]

SAMPLE_LINES = 2_000
OVERRIDE = "To go on all the same, pass --force."

_SUBWORDS = re.compile(rf"(?:^| )[^\s@]+{JOINER} |^{WORD_START}\w")
_MOSES_MARKS = re.compile(r"\w&apos; \w|\w &apos;\w|(?:^| )&quot; \S.* &quot;(?: |$)|\w @-@ \w")
# Moses leaves a space before a comma or a last full stop, and beside an apostrophe. People who type do not.
_SPACED = re.compile(r"\S \.(?: [\"»)])?\s*$|\w , \w|\w '(?:s|t|re|ve|ll|m|d)\b|\b(?:[cdjlmnst]|qu)' \w", re.IGNORECASE)
_ATTACHED = re.compile(r"[^\W\d][,?!:](?: |$)|\w\w\.\s*$|\w'\w|\(\w|\w\)")
_FEWEST_SPACED_LINES = 4  # Fewer may be commands such as `git add .`.
_MAX_SEGMENTED_PIECES_PER_WORD = 3  # Without segmentation, a space-separated word is a clause of more pieces.
_PASSAGE_CHARACTERS = 100
_MARGIN = 20  # In log-probability. Very close languages, such as Hindi and Marathi, stay within this margin.


def is_sentencepiece_text(lines: Sequence[str]) -> bool:
    """Return whether most non-blank `lines` have a token that starts with sentencepiece's marker."""
    return 2 * sum(f" {WORD_START}" in f" {line}" for line in lines) > sum(bool(line.strip()) for line in lines)


def form_of(lines: Sequence[str]) -> Form | None:
    """The form that a file's text is in, or None if it has too little punctuation to tell."""
    lines = sample([line for line in lines if line.strip()], SAMPLE_LINES)
    unattached = [line for line in lines if not _ATTACHED.search(line)]
    attached = len(lines) - len(unattached)
    if is_sentencepiece_text(lines) or 20 * sum(bool(_SUBWORDS.search(line)) for line in lines) > len(lines):
        return "subwords"
    spaced = [line for line in unattached if _SPACED.search(line) or _MOSES_MARKS.search(line)]
    is_common = 4 * len(spaced) > attached and 20 * len(spaced) > len(lines)
    if is_common and (len(spaced) >= _FEWEST_SPACED_LINES or any(map(_MOSES_MARKS.search, spaced))):
        return "tokenized"
    return "raw" if 2 * attached > len(lines) else None


def check_form(lines: Sequence[str], name: str, side: Side) -> None:
    """Refuse a file that is not in the form that this side of the model reads."""
    form = form_of(lines)
    if form == "subwords":
        problem = "is already split into subwords. Give raw text, or pass --encoded if every input is such tokens"
    elif form == "tokenized" and not side.tokenized:
        problem = "is already tokenised. Give raw text, or pass --tokenized to read and score tokenised text"
    elif form == "raw" and side.tokenized:
        problem = "is raw text, and the model reads tokenised text. Pass --raw to have Moses tokenise it"
    else:
        return
    raise InputError(f"{name} {problem}. {OVERRIDE}")


def check_segmented(lines: Sequence[str], name: str, side: Side) -> None:
    """Raise InputError if `lines` have no spaces between words, and the model's training text had them."""
    if not side.subwords.codes or not 0 < side.training_pieces_per_word < _MAX_SEGMENTED_PIECES_PER_WORD:
        return
    lines = [line[:_PASSAGE_CHARACTERS] for line in sample(lines, SAMPLE_LINES // 10)]
    if not is_unsegmented(lines):
        return
    pieces_per_word = side.count_pieces_per_word(Counter(t for line in lines for t in side.tokenize(line)).items())
    if pieces_per_word > 2 * side.training_pieces_per_word:
        raise InputError(
            f"{name} has no spaces between its words, and the model was trained on word-segmented text "
            f"({side.training_pieces_per_word:.1f} tokens between spaces, against {pieces_per_word:.1f} here). Segment "
            f"it with the tool that was used for the training corpus, such as jieba, MeCab or KyTea. {OVERRIDE}"
        )


def check_tokens(sentences: Sequence[Sequence[str]], name: str, side: Side, encoded: bool) -> None:
    """Refuse a file if over 5% of its tokens are unknown although the dictionary has all their characters.

    A rare character, such as an emoji, is unknown to the right dictionary too, so it does not count.
    """
    alphabet, unknown = set("".join(side.vocabulary.symbols)), side.unknown_tokens(sentences)
    foreign = [
        token
        for token in unknown.elements()
        if len(token.removesuffix(JOINER)) > 1 and token not in SPECIALS and alphabet.issuperset(token)
    ]
    total = sum(map(len, sentences))
    if len(foreign) > 4 + total / 20:
        advice = "If this is raw text, leave out --encoded; otherwise check --dict" if encoded else "Check --dict"
        raise InputError(
            f"{name}: {len(foreign) / total:.0%} of the tokens are unknown to the model's dictionary, such as "
            f"{foreign[0][:40]!r}. {advice} and --bpe-codes. {OVERRIDE}"
        )


def check_not_swapped(lines: Sequence[str], name: str, config: TextConfig, role: Role) -> None:
    """Refuse a file that is in the other language of the pair. Names look alike in both, so they are left out."""
    expected, other = config.lang(role), config.lang("target" if role == "source" else "source")
    right, wrong = base_language(expected), base_language(other)
    passages = [""]
    for line in dict.fromkeys(sample(lines, SAMPLE_LINES // 10)):
        words = " ".join(word for word in line.split() if word == word.lower() and word[0].isalpha())
        if 2 * len(words) > len(line):
            passages[-1] += f" {words}"
        if len(passages[-1]) > _PASSAGE_CHARACTERS:
            passages.append("")
    if len(passages) == 1 or right == wrong:
        return
    import py3langid

    try:
        scores = [dict(py3langid.rank(passage)) for passage in passages[:-1]]
    except OSError as error:
        raise InputError(
            f"Cannot check the language of {name}: py3langid could not unpack its model in the temporary directory "
            f"({error.strerror}). Set TMPDIR to a directory with 100 MB free. {OVERRIDE}"
        ) from None
    if right not in scores[0] or wrong not in scores[0]:
        return
    if sum(own[wrong] > own[right] + _MARGIN for own in scores) > 0.8 * len(scores):
        raise InputError(
            f"{name} reads as {other}, and should be {expected}. Check that --src, --ref and --tm are the right way "
            f"round. {OVERRIDE}"
        )
