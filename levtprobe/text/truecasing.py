"""Moses' truecasing: a sentence's first word gets its usual case, and output gets its first capital back."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.text.vocabulary import read_token_file, token_lines

_ENTRY = re.compile(r"(\S+) \((\d+)(?:/\d+)?\)")


def read_truecase_model(path: Path) -> bytes:
    """A model as train-truecaser.perl or sacremoses writes it, with lines such as `the (91/100) The (9)`."""
    lines = [line for line in token_lines(read_token_file(path), path) if line.strip()]
    if not lines or not all(map(_ENTRY.match, lines)):
        raise InputError(f"{path} is not a Moses truecasing model, whose lines look like `the (91/100) The (9)`.")
    return "\n".join(lines).encode()


class Truecaser:
    """Follows truecase.perl. Without the model, `counts` of the dictionary's words decide first words only."""

    def __init__(self, model: bytes | None, counts: Iterable[tuple[str, int]]) -> None:
        from sacremoses import MosesDetruecaser, MosesTruecaser

        if model is not None:
            counts = ((word, int(count)) for word, count in _ENTRY.findall(model.decode()))
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for word, count in counts:
            spellings[word.lower()][word] += count
        self._best = {word: own.most_common(1)[0][0] for word, own in spellings.items()}
        self._known = None if model is None else {word for own in spellings.values() for word in own}
        self._truecaser, self._detruecaser = MosesTruecaser(), MosesDetruecaser()

    def truecase(self, words: Sequence[str]) -> list[str]:
        # A known word keeps its case inside a sentence. A dictionary lacks rare names, so there all words are known.
        self._truecaser.model = {"best": self._best, "known": set(words) if self._known is None else self._known}
        return list(self._truecaser.truecase(" ".join(words), use_known=True))

    def detruecase(self, words: Sequence[str]) -> list[str]:
        return list(self._detruecaser.detruecase(" ".join(words)))
