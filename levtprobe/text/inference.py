"""Reading a text pipeline's settings from its dictionaries. fairseq does not record them, but the tokens show most."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from levtprobe.text.codes import is_learned, is_sentencepiece
from levtprobe.text.config import Romanian, TextConfig, sides
from levtprobe.text.languages import base_language
from levtprobe.text.normalization import CEDILLAS, COMMAS_BELOW, CURLY_APOSTROPHE, ROMANIAN_VOWELS
from levtprobe.text.subwords import JOINER, WORD_START
from levtprobe.text.vocabulary import Vocabulary

Counts = dict[str, int]  # A dictionary's learned tokens in its own order, which puts frequent ones first.

_ESCAPED = re.compile(rf"&(apos|quot|amp|lt|gt|#\d+);|^&\w*{JOINER}$")
_FEWEST_TOKENS = 100  # A smaller dictionary may lack a kind of letter by chance.
_MOST_FREQUENT = 200


def infer_config(langs: tuple[str, str], vocabularies: Sequence[Vocabulary], codes: bytes | None) -> TextConfig:
    source, target = ({t: count for t, count in own.rows() if is_learned(t)} for own in vocabularies)
    tokens = source | target
    escaped = any(map(_ESCAPED.search, tokens))
    marked = sum(token.startswith(WORD_START) - token.endswith(JOINER) for token in tokens)
    settings: dict[str, Any]
    if is_sentencepiece(codes) if codes else marked > 0:
        escaped = escaped or {"apos", f"{WORD_START}&"} <= tokens.keys()
        moses = escaped or (_splits_punctuation(source) and _splits_punctuation(target))
        escaped = escaped or (moses and not any(re.search("['\"]", token) for token in tokens))
        hyphens = moses and (f"{WORD_START}@-@" in tokens or "@-@" in tokens)
        settings = {"subwords": "sentencepiece", "moses": moses, "escape": escaped, "split_hyphens": hyphens}
    else:
        settings = {
            "escape": escaped or not any(re.search("['\"&]", token) for token in tokens),
            "split_hyphens": any(token in tokens for token in ("@-@", f"@-{JOINER}", f"@{JOINER}")),
            "split_unknown_pieces": _has_vocabulary_threshold(source) and _has_vocabulary_threshold(target),
        }
    romanian = [own for lang, own in zip(langs, (source, target), strict=True) if base_language(lang) == "ro"]
    return TextConfig.for_languages(
        *langs,
        **settings,
        lowercase=sides(_is_lower_case(source), _is_lower_case(target)),
        truecase=sides(_is_truecased(source), _is_truecased(target)),
        straighten_apostrophes=sides(not _is_all_curly(source), not _is_all_curly(target)),
        romanian=_romanian_spelling(romanian[0]) if romanian else "as-written",
    )


def _splits_punctuation(counts: Counts) -> bool:
    """After Moses, a comma or a full stop with a space before it is among the most frequent pieces."""
    first = list(counts)[: min(_MOST_FREQUENT, len(counts) // 10)]
    ranks = {token: rank for rank, token in enumerate(first)}
    return any(ranks.get(WORD_START + mark, len(first)) < ranks.get(mark, len(first)) for mark in ",.")


def _has_vocabulary_threshold(counts: Counts) -> bool:
    """subword-nmt's --vocabulary-threshold splits every rare piece, so only single characters stay rare.

    A cut-off in fairseq-preprocess drops the rare characters too, and there the missing pieces are unknown.
    """
    characters = [count for token, count in counts.items() if len(token.removesuffix(JOINER)) == 1]
    longer = sorted(count for token, count in counts.items() if len(token.removesuffix(JOINER)) > 1)
    if not longer or not characters:
        return False
    if len(set(counts.values())) == 1:  # The counts say nothing, and a split piece does less harm than an unknown one.
        return True
    rarest = longer[len(longer) // 500]  # Filtering the corpus after BPE leaves a few pieces under the threshold.
    return rarest >= 5 and rarest > 2 * min(characters)


def _is_lower_case(counts: Counts) -> bool:
    cased = [token for token in counts if token.lower() != token.upper()]
    return len(cased) > _FEWEST_TOKENS and sum(token != token.lower() for token in cased) <= len(cased) // 1000


def _is_truecased(counts: Counts) -> bool:
    """In ordinary text, about half of all sentences start with a frequent word in capitals, such as `The`.

    Truecasing leaves few of those, while names keep their capitals.
    """
    words = Counter[str]()
    for token, count in counts.items():
        words[token.removeprefix(WORD_START)] += count
    lower = [word for word, _ in words.most_common(_MOST_FREQUENT) if word.isalpha() and word.islower()]
    if _is_lower_case(counts) or len(lower) < _MOST_FREQUENT / 4 or words["."] < _FEWEST_TOKENS:
        return False
    return sum(words[word.capitalize()] for word in lower if len(word) > 1) < 0.05 * words["."]


def _is_all_curly(counts: Counts) -> bool:
    """Whether the dictionary has curly apostrophes and no straight ones, which would then be unknown tokens."""
    return any(CURLY_APOSTROPHE in token for token in counts) and not any(
        "'" in token or "apos" in token for token in counts
    )


def _romanian_spelling(counts: Counts) -> Romanian:
    def share(letters: str) -> float:
        total = sum(count for token, count in counts.items() if not set(letters).isdisjoint(token))
        return total / max(1, sum(counts.values()))

    if len(counts) < _FEWEST_TOKENS:
        return "as-written"
    if share(CEDILLAS + COMMAS_BELOW + ROMANIAN_VOWELS) < 0.002:  # The other language may add a few, in names.
        return "no-diacritics"
    return "comma-below" if share(COMMAS_BELOW) and not share(CEDILLAS) else "as-written"
