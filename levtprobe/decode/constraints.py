"""Terms that must survive decoding: they start in the hypothesis, and are never deleted, split or rewritten."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from levtprobe.decode.condition import BestOf, Condition
from levtprobe.decode.edits import slots
from levtprobe.decode.policy import DeleteRule, FillRule, InsertRule, Policy
from levtprobe.decode.rule_inputs import DeleteScores, GapScores, Sentence, TokenScores
from levtprobe.text.ids import UNK, Ids
from levtprobe.text.side import Side
from levtprobe.text.subwords import JOINER, WORD_START


def locate(terms: Sequence[Ids], tokens: Ids) -> list[range]:
    """The first places at which the terms stand in order. The rules below make sure that they always do."""
    spans, start = [], 0
    for term in terms:
        start = next(place for place in range(start, len(tokens)) if tokens[place : place + len(term)] == term)
        spans.append(range(start, start := start + len(term)))
    return spans


@dataclass(frozen=True)
class _NeverDelete:
    rule: DeleteRule

    def __call__(self, sentence: Sentence, tokens: Ids, scores: DeleteScores) -> list[bool]:
        held = set(chain(*locate(sentence.terms, tokens)))
        return [flag and place not in held for place, flag in enumerate(self.rule(sentence, tokens, scores))]


@dataclass(frozen=True)
class _NeverSplit:
    rule: InsertRule
    reads_distribution: bool

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        inside = set(chain(*(span[1:] for span in locate(sentence.terms, tokens))))
        return [0 if place in inside else gap for place, gap in enumerate(self.rule(sentence, tokens, scores))]


@dataclass(frozen=True)
class _NeverRefill:
    rule: FillRule

    def __call__(self, sentence: Sentence, tokens: Ids, scores: TokenScores) -> list[int]:
        held = set(chain(*locate(sentence.terms, tokens)))
        words = zip(slots(tokens), self.rule(sentence, tokens, scores), strict=True)
        return [UNK if place in held else word for place, word in words]


def _protect(policy: Policy) -> Policy:
    insert = _NeverSplit(policy.insert, policy.reads_distribution)
    return replace(policy, delete=_NeverDelete(policy.delete), insert=insert, fill=_NeverRefill(policy.fill))


def _start(sentence: Sentence) -> Ids:
    return tuple(chain(*sentence.terms))


def _constrain(condition: Condition) -> Condition:
    altered = {number: _protect(policy) for number, policy in condition.altered.items()}
    return replace(condition, start=_start, policy=_protect(condition.policy), altered=altered)


def constrained(entry: Condition | BestOf) -> Condition | BestOf:
    """The same condition, started from each sentence's terms and unable to change them."""
    if isinstance(entry, BestOf):
        return replace(entry, conditions=tuple(map(_constrain, entry.conditions)))
    return _constrain(entry)


def spell(output: Ids, terms: Sequence[Sequence[str]], side: Side) -> list[str]:
    """The output's tokens, with each term as the user wrote it and no neighbouring piece glued to it."""
    tokens = side.vocabulary.decode(output)
    for term, span in zip(terms, locate([side.vocabulary.encode(term) for term in terms], output), strict=True):
        tokens[span.start : span.stop] = term
        if span.start:
            tokens[span.start - 1] = tokens[span.start - 1].removesuffix(JOINER)
        if term[0].startswith(WORD_START) and span.stop < len(tokens) and tokens[span.stop][0].isalnum():
            tokens[span.stop] = WORD_START + tokens[span.stop]
    return tokens


def restore(text: str, terms: Sequence[str], side: Side) -> str:
    """Undo what tokenising and detokenising did to each term's spaces, apostrophes and case."""
    start = 0
    for term in terms:
        words = [side.join_words([word]) for word in side.subwords.join(side.tokenize(term))]
        pattern = (r"(?<!\w)" if words[0][:1].isalnum() else "") + re.escape(words[0])
        for left, right in pairwise(words):
            pattern += (r"\s+" if (left[-1:] + right[:1]).isalnum() else r"\s*") + re.escape(right)
        pattern += r"(?!\w)" if words[-1][-1:].isalnum() else ""
        if found := re.compile(pattern, re.IGNORECASE if side.truecase else 0).search(text, start):
            text, start = text[: found.start()] + term + text[found.end() :], found.start() + len(term)
    return text
