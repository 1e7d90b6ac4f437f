"""Rules that see the reference. Each aligns the hypothesis with it by a longest common subsequence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

from levtprobe.decode.edits import fill, slots
from levtprobe.decode.rule_inputs import DeleteScores, GapScores, MaskScores, Sentence, TokenScores
from levtprobe.text.alignment import align
from levtprobe.text.ids import MAX_GAP, Ids


def gap_labels(tokens: Ids, reference: Ids) -> list[int]:
    """The training labels for a subsequence of the reference."""
    return [min(gap, MAX_GAP) for gap in align(tokens, reference).gaps]


def stretches(tokens: Ids, reference: Ids) -> Iterator[tuple[range, list[int]]]:
    """Between each two aligned tokens: the places that match nothing, and the reference tokens that are missing."""
    edits = align(tokens, reference)
    missing, start = iter(edits.missing), 0
    anchors = [place for place, deleted in enumerate(edits.delete) if not deleted]
    for end, gap in zip([*anchors, len(tokens)], edits.gaps, strict=True):
        yield range(start, end), list(islice(missing, gap))
        start = end + 1


def oracle_delete(sentence: Sentence, tokens: Ids, scores: DeleteScores) -> list[bool]:
    """Delete exactly the tokens that match nothing."""
    return align(tokens, sentence.reference).delete


@dataclass(frozen=True)
class OracleLength:
    """Bring each stretch up to the reference's length. From an empty hypothesis, that is the reference's length."""

    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        gaps = [0] * (len(tokens) + 1)
        for unmatched, missing in stretches(tokens, sentence.reference):
            gaps[unmatched.stop] = max(0, len(missing) - len(unmatched))
        return gaps


def oracle_fill(sentence: Sentence, tokens: Ids, scores: TokenScores) -> list[int]:
    """Write the reference's tokens into each stretch that has the reference's length.

    In a stretch of another length no token is the right one, and the fault is not the token head's: its choice stays.
    """
    return _chosen(tokens, scores, right_tokens(tokens, sentence.reference))


def right_tokens(tokens: Ids, reference: Ids) -> dict[int, int]:
    """The reference's token for each place in a stretch that has the reference's length."""
    right: dict[int, int] = {}
    for unmatched, missing in stretches(tokens, reference):
        if len(unmatched) == len(missing):
            right.update(zip(unmatched, missing, strict=True))
    return right


def _chosen(tokens: Ids, scores: TokenScores, right: dict[int, int]) -> list[int]:
    return [right.get(place, own) for place, own in zip(slots(tokens), scores.best, strict=True)]


def oracle_fill_fixed_length(sentence: Sentence, tokens: Ids, scores: TokenScores) -> list[int]:
    """For a decoder that cannot change its length: write the reference if the length is right.

    Otherwise the model's own tokens are aligned, and each stretch that has the reference's length is corrected.
    """
    if len(tokens) == len(sentence.reference):
        return _chosen(tokens, scores, dict(enumerate(sentence.reference)))
    return _chosen(tokens, scores, right_tokens(fill(tokens, scores.best).after, sentence.reference))


def oracle_mask(sentence: Sentence, tokens: Ids, scores: MaskScores) -> list[int]:
    """Mask as many tokens as the schedule says, but those that match nothing first."""
    wrong = align(tokens, sentence.reference).delete
    return sorted(range(len(tokens)), key=lambda place: (not wrong[place], scores.log_probs[place]))[: scores.count]


def oracle_insert(sentence: Sentence, tokens: Ids, scores: TokenScores) -> list[int]:
    """For an Insertion Transformer: spread a stretch's missing tokens evenly over it, so one gap gets the middle one.

    In a stretch that is longer than the reference's, no token is the right one, and the model's choice stays.
    """
    right = {}
    for unmatched, missing in stretches(tokens, sentence.reference):
        if len(unmatched) <= len(missing):
            for number, place in enumerate(unmatched, 1):
                right[place] = missing[number * (len(missing) + 1) // (len(unmatched) + 1) - 1]
    return _chosen(tokens, scores, right)


@dataclass(frozen=True, eq=False)
class Aimed:
    """An oracle that takes another text for the reference. `targets` holds one for each line."""

    oracle: Callable[[Sentence, Ids, Any], Any]
    targets: Sequence[Ids]
    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: Any) -> Any:
        return self.oracle(replace(sentence, reference=self.targets[sentence.line]), tokens, scores)
