"""The translations in a log of fairseq-generate, of fairseq-interactive, or of one of their forks."""

import re
from collections import defaultdict
from collections.abc import Sequence

from levtprobe.errors import InputError, counted
from levtprobe.text.checks import form_of

# S is the source, H the translation as the model wrote it, and D the same after fairseq's own detokeniser. A launcher
# may put a rank or a timestamp in front, and a terminal may have expanded the tabs.
_ENTRY = re.compile(r"(?:[^\t]*[\s:\]|>](?=[A-Z]-[0-9]+\t))?([A-Z])-([0-9]{1,12})(?:[\t ](.*))?", re.DOTALL)
_SCORE = re.compile(r" *(?:[-+]?(?:[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?|inf|nan)|None|tensor\(.*?\))(?:\t|$| +)")


def is_log(lines: Sequence[str], sentence_count: int) -> bool:
    """Return whether `lines` are a log. A text file with one line for each sentence may resemble one in a few lines."""
    entries = [line for line in lines if _ENTRY.fullmatch(line)]
    if 2 * len(entries) > len(lines):
        return True
    return any(map(str.strip, lines[sentence_count:])) and any("\t" in line for line in entries)


def parse_log(lines: Sequence[str], name: str, prefer_tokens: bool) -> tuple[list[str], dict[int, str]]:
    """Return the best translation of each sentence, and the logged sources by sentence index.

    The H- lines are used if they hold subwords or if `prefer_tokens` is set, and otherwise the D- lines.
    """
    entries = defaultdict[str, dict[int, str]](dict)
    for line_number, line in enumerate(lines, 1):
        if match := _ENTRY.fullmatch(line):
            letter, index = match[1], int(match[2])
            if letter == "S" and index in entries["S"]:
                raise InputError(f"{name}, line {line_number}: S-{index} comes twice. Give the log of one run.")
            entries[letter].setdefault(index, match[3] or "")
    tokens, texts = _remove_scores(entries["H"]), _remove_scores(entries["D"])
    if not tokens and not texts:
        raise InputError(f"{name} is a fairseq log with no H- or D- lines. Did that run finish?")
    prefer_tokens = prefer_tokens or form_of(list(tokens.values())) == "subwords"
    translations = tokens if len(tokens) + prefer_tokens > len(texts) else texts
    if missing_count := max(translations) + 1 - len(translations):
        first_index = next(index for index in range(len(translations)) if index not in translations)
        raise InputError(
            f"{name} lacks the translation of {counted(missing_count, 'sentence')}, the first being H-{first_index}. "
            "Join the logs of all shards, and run fairseq-generate without --skip-invalid-size-inputs-valid-test."
        )
    return [translations[index] for index in range(len(translations))], entries["S"]


def _remove_scores(entries: dict[int, str]) -> dict[int, str]:
    """Remove the score column if every entry has one. Mask-Predict and DisCo print none."""
    scores = {index: match[0] for index, entry in entries.items() if (match := _SCORE.match(entry))}
    # Without a tab after it, an unsigned number may be the first word of the translation.
    if len(scores) < len(entries) or not any("\t" in score or "-" in score for score in scores.values()):
        return entries
    return {index: entry.removeprefix(scores[index]) for index, entry in entries.items()}
