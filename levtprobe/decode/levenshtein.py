"""The Levenshtein Transformer's round: delete tokens, insert placeholders, and fill them.

Each stage edits the whole batch as one array. A round's `Step` objects are built when they are first read.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from levtprobe.decode import edits
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.head_cache import State
from levtprobe.decode.policy import is_elementwise
from levtprobe.decode.score_table import ScoreBatch
from levtprobe.decode.trace import Round, Step
from levtprobe.model.packing import Index, Packed, Spans
from levtprobe.text.ids import PLACEHOLDER, UNK, Ids


def compute_insertion_caps(source_lengths: Index) -> Index:
    """fairseq inserts only while the length with markers is under this cap, and limits each gap to it."""
    return np.maximum(10, 2 * (source_lengths + 2))


@dataclass(frozen=True)
class _StageDecisions:
    """What one stage decided for a batch: a flag, a gap length or a token for each row of `scores`."""

    scores: ScoreBatch[Any]
    values: Index

    def get_arguments(self, index: int) -> tuple[list[int], Any]:
        return self.values[self.scores.slices[index]].tolist(), self.scores[index]


class _LazyRound(Round):
    """Round `index` of a batch. It repeats the batch's edits for one hypothesis when `steps` is read."""

    score = 0.0

    def __init__(self, before: Ids, after: Ids, cut: bool, stages: Sequence[_StageDecisions], index: int) -> None:
        self.before = before
        self.after = self.state = after
        self.changed = after != before
        self.cut = cut
        self._stages = stages
        self._index = index

    @cached_property
    def steps(self) -> dict[str, Step]:  # type: ignore[override]
        deletions, gaps, fills = (stage.get_arguments(self._index) for stage in self._stages)
        deletion = edits.delete(self.before, *deletions)
        insertion = edits.open_gaps(deletion.after, *gaps, cut=self.cut)
        return {"delete": deletion, "placeholder": insertion, "token": edits.fill(insertion.after, *fills)}


class _Hypotheses:
    """A batch's current hypotheses, as one array and as the (source index, tokens) keys of the head cache."""

    def __init__(self, moves: Sequence[Move], source_indices: list[int]) -> None:
        self.moves = moves
        hypotheses = [cast(Ids, move.state) for move in moves]
        self.states: list[State] = list(zip(source_indices, hypotheses, strict=True))
        self.packed = Packed.of(hypotheses, None, None)
        self.indices_by_policy: dict[int, list[int]] = defaultdict(list)
        for index, move in enumerate(moves):
            self.indices_by_policy[id(move.policy)].append(index)

    def get_policy_flags(self, name: str) -> np.ndarray:
        """Return the boolean attribute `name` of each move's policy."""
        flags = np.empty(len(self.moves), np.bool_)
        for indices in self.indices_by_policy.values():
            flags[indices] = getattr(self.moves[indices[0]].policy, name)
        return flags

    def select_states(self, flags: np.ndarray) -> list[State]:
        return list(map(self.states.__getitem__, np.flatnonzero(flags).tolist()))

    def apply_rules(self, name: str, scores: ScoreBatch[Any], validate: Callable[[Ids, Any], None]) -> Index:
        """Return the decision of each policy's rule `name` for each row of `scores`."""
        decisions = np.empty(len(scores.columns[0]), np.int64)
        for indices in self.indices_by_policy.values():
            rule = getattr(self.moves[indices[0]].policy, name)
            if is_elementwise(rule):
                rows = scores.spans.take(np.array(indices)).rows()
                decisions[rows] = rule.decide_rows(scores.select_rows(rows))
                continue
            for index in indices:
                if (sentence_scores := scores[index]) is not None:
                    tokens = self.states[index][1]
                    answer = rule(self.moves[index].sentence, tokens, sentence_scores)
                    validate(tokens, answer)
                    decisions[scores.slices[index]] = answer
        return decisions

    def replace_tokens(self, tokens: Index, lengths: Index, is_edited: np.ndarray) -> None:
        self.packed = Packed(tokens, Spans.of(lengths))
        indices = np.flatnonzero(is_edited)
        for index, hypothesis in zip(indices.tolist(), self.packed.select_sentences(indices), strict=True):
            self.states[index] = self.states[index][0], hypothesis


class LevenshteinDecoder(Decoder):
    banned = slice(UNK)  # The markers and padding.

    def play(self, moves: Sequence[Move]) -> list[Round]:
        source_indices = [self.numbers[move.sentence.source] for move in moves]
        batch = _Hypotheses(moves, source_indices)
        deletions = self._delete_tokens(batch)
        gaps, is_cut = self._insert_placeholders(batch, self.heads.source_lengths[source_indices])
        stages = deletions, gaps, self._fill_slots(batch)
        return [
            _LazyRound(cast(Ids, move.state), after, cut, stages, index)
            for index, (move, (_, after), cut) in enumerate(zip(moves, batch.states, is_cut.tolist(), strict=True))
        ]

    def _delete_tokens(self, batch: _Hypotheses) -> _StageDecisions:
        spans = batch.packed.spans
        # The same pass of the network also scores the gaps, so it must know which distributions to keep.
        full_states = set(batch.select_states(batch.get_policy_flags("reads_distribution")))
        self.heads.score_deletions(batch.select_states(spans.lengths > 0), full_states)
        scores = self.heads.deletions.gather_scores(batch.states)
        flags = batch.apply_rules("delete", scores, edits.validate_deletions)
        counts = spans.sum_rows(flags)
        batch.replace_tokens(batch.packed.tokens[flags == 0], spans.lengths - counts, counts > 0)
        return _StageDecisions(scores, flags)

    def _insert_placeholders(self, batch: _Hypotheses, source_lengths: Index) -> tuple[_StageDecisions, np.ndarray]:
        """Return the gap lengths, and whether each hypothesis was cut at the model's last position."""
        spans = batch.packed.spans
        caps = np.where(batch.get_policy_flags("capped"), compute_insertion_caps(source_lengths), self.longest + 3)
        may_grow = spans.lengths + 2 < caps
        full_states = set(batch.select_states(batch.get_policy_flags("reads_distribution")))
        self.heads.score_gaps(batch.select_states(may_grow), full_states)
        keys = [state if grows else None for state, grows in zip(batch.states, may_grow.tolist(), strict=True)]
        scores = self.heads.gaps.gather_scores(keys)
        gaps = np.minimum(batch.apply_rules("insert", scores, edits.validate_gaps), caps.repeat(scores.spans.lengths))
        free_counts = self.longest - spans.lengths
        counts = scores.spans.sum_rows(gaps)
        is_cut = counts > free_counts
        for index in np.flatnonzero(is_cut).tolist():
            rows = scores.slices[index]
            gaps[rows] = edits.truncate_gaps(gaps[rows].tolist(), int(free_counts[index]))
        counts = np.minimum(counts, free_counts)
        positions = Spans(spans.starts, scores.spans.lengths).rows().repeat(gaps)
        batch.replace_tokens(np.insert(batch.packed.tokens, positions, PLACEHOLDER), spans.lengths + counts, counts > 0)
        return _StageDecisions(scores, gaps), is_cut

    def _fill_slots(self, batch: _Hypotheses) -> _StageDecisions:
        tokens, spans = batch.packed.tokens, batch.packed.spans
        is_slot = (tokens == PLACEHOLDER) | (tokens == UNK)
        has_slots = spans.sum_rows(is_slot) > 0
        needs_confidences = batch.get_policy_flags("confidences")
        self.heads.score_tokens(batch.select_states(has_slots & needs_confidences), True, self.banned)
        self.heads.score_tokens(batch.select_states(has_slots), False, self.banned)
        scores = self.heads.tokens.gather_scores(batch.states)
        tokens[is_slot] = words = batch.apply_rules("fill", scores, edits.validate_words)
        batch.replace_tokens(tokens, spans.lengths, has_slots)
        return _StageDecisions(scores, words)
