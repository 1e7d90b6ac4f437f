"""The network as a cached function of (source, hypothesis). This is the only part of refinement that sees a tensor."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from levtprobe.decode.rule_inputs import DeleteScores, Floats, GapScores, InsertionScores, TokenScores
from levtprobe.decode.score_table import ScoreTable
from levtprobe.model.config import Head
from levtprobe.model.network import LENGTH_CLASSES, Network
from levtprobe.model.packing import Index, Packed, Spans, batches, to_device
from levtprobe.text.ids import BOS, EOS, PAD, PLACEHOLDER, UNK, Ids

State = tuple[int, Ids]  # The source's number and the hypothesis.

PADDING = slice(PAD, PAD + 1)  # For `banned`.
_CPU_LOGITS, _GPU_LOGITS = 2**21, 2**26  # Vocabulary logits made at once. On a CPU they stay in the cache.


def _combine(logits: Sequence[Tensor]) -> Tensor:
    """One model's logits as they are, or the log of an ensemble's mean probabilities."""
    if len(logits) == 1:
        return logits[0]
    return torch.stack([part.float().log_softmax(1) for part in logits]).logsumexp(0) - math.log(len(logits))


def best_columns(scores: Tensor) -> Tensor:
    """`scores.argmax(1)`. On a CPU, NumPy's version is several times as fast as torch's."""
    return torch.from_numpy(scores.float().numpy().argmax(1)) if scores.device.type == "cpu" else scores.argmax(1)


def by_length(first: int, log_probs: Floats) -> Floats:
    """The length head's scores, indexed by length. Its class 0 stands for the length `first`."""
    scores = np.full(max(first, 0) + LENGTH_CLASSES, -np.inf, np.float32)
    np.maximum.at(scores, (first + np.arange(LENGTH_CLASSES)).clip(min=0), log_probs)
    return scores


def _build_delete_scores(log_odds: Floats, log_probs: None) -> DeleteScores:
    return DeleteScores(log_odds)


def _build_token_scores(best: Index, log_probs: Floats | None) -> TokenScores:
    return TokenScores(best.tolist(), log_probs)


class HeadCache:
    """Scores for the hypotheses of one group of sources. Call `score_*`, then read the tables."""

    def __init__(self, networks: Sequence[Network], sources: Sequence[Ids], pass_tokens: int) -> None:
        self.networks, self.pass_tokens = networks, pass_tokens
        self.source_lengths = np.array(list(map(len, sources)))
        self.encoder_outputs = [network.encode_in_batches(sources, pass_tokens) for network in networks]
        self.one_pass = all(
            network.config.route("delete") == network.config.route("placeholder") for network in networks
        )
        self.shortlist = networks[0].shortlist if len(networks) == 1 else None
        rows = (_CPU_LOGITS if networks[0].device.type == "cpu" else _GPU_LOGITS) / networks[0].config.target_vocabulary
        self.logit_rows = max(64, 2 ** round(math.log2(rows)))
        self.deletions = ScoreTable(_build_delete_scores, np.float32)
        self.gaps = ScoreTable(GapScores, np.float32, np.int64, np.float32)
        self.tokens = ScoreTable(_build_token_scores, np.int64)
        self.insertions: dict[State, InsertionScores] = {}

    def score_deletions(self, states: Iterable[State], in_full: Collection[State]) -> None:
        self._score_edits("delete", [state for state in states if state not in self.deletions.spans], in_full)

    def score_gaps(self, states: Iterable[State], in_full: Collection[State]) -> None:
        """Whole distributions are large, so they are kept only for `in_full` and for empty hypotheses."""
        missing = [s for s in states if s not in (self.gaps.log_probs if s in in_full else self.gaps.spans)]
        self._score_edits("placeholder", missing, in_full)

    def score_tokens(self, states: Iterable[State], confidences: bool, banned: slice) -> None:
        """Score the placeholders and unknown words. A `banned` token is never the best."""
        cached = self.tokens.log_probs if confidences else self.tokens.spans
        for batch, packed, owners in self._passes([state for state in states if state not in cached]):
            rows = np.flatnonzero(packed.tokens == UNK)
            tokens, log_probs = self._best_tokens(self._features("token", packed, owners, rows), confidences, banned)
            spans = Spans.of(packed.spans.count(rows))
            self.tokens.append_rows(batch, spans, tokens)
            if confidences:
                self.tokens.log_probs.update(zip(batch, map(log_probs[:, 0].__getitem__, spans.slices()), strict=True))

    def score_insertions(self, states: Iterable[State]) -> None:
        """An Insertion Transformer's class for inserting nothing is PAD."""
        for batch, packed, owners in self._passes(state for state in states if state not in self.insertions):
            members = zip(self.networks, self._features("token", packed, owners), strict=True)
            features = [network.gap_features(x, packed.gap_rows()) for network, x in members]
            tokens, log_probs = self._best_tokens(features, True, PADDING)
            for state, own in zip(batch, Spans.of(packed.spans.lengths - 1).slices(), strict=True):
                best, nothing = log_probs[own].T
                ones, both = np.ones(len(best), np.int64), log_probs[own, ::-1]
                self.insertions[state] = InsertionScores(nothing, ones, best, both, tokens[own])

    def rewrite(self, states: Iterable[State], copied: bool) -> dict[State, TokenScores]:
        """The best token at every position of sentences that have their markers already. Any token can be the best."""
        found = {}
        for batch, packed, owners in self._passes(states, add_markers=False):
            tokens, log_probs = self._best_tokens(self._features("token", packed, owners, None, copied), True, slice(0))
            for state, own in zip(batch, packed.spans.slices(), strict=True):
                found[state] = TokenScores(tokens[own].tolist(), log_probs[own, 0])
        return found

    @cached_property
    def lengths(self) -> list[GapScores]:
        """For each source, the length head's scores as those of an empty hypothesis's one gap."""
        members = zip(self.networks, self.encoder_outputs, strict=True)
        logits = _combine([network.length_logits(encoder_output) for network, encoder_output in members])
        firsts, tables = self.networks[0].first_length_class(self.source_lengths), logits.float().log_softmax(1)
        return [GapScores.of(by_length(*pair)[None]) for pair in zip(firsts, tables.cpu().numpy(), strict=False)]

    def _score_edits(self, head: Head, states: list[State], in_full: Collection[State]) -> None:
        """Where the deletion and placeholder heads read the same features, one pass serves both."""
        for batch, packed, owners in self._passes(states):
            features = self._features(head, packed, owners)
            if self.one_pass or head == "delete":
                self._keep_deletions(batch, packed, features)
            if self.one_pass or head == "placeholder":
                self._keep_gaps(batch, packed, features, in_full)

    def _passes(self, states: Iterable[State], add_markers: bool = True) -> Iterator[tuple[list[State], Packed, Index]]:
        """The distinct states, in batches of similar length."""
        ordered = sorted(dict.fromkeys(states), key=lambda state: len(state[1]))
        for batch in batches(ordered, (len(tokens) + 2 for _, tokens in ordered), self.pass_tokens):
            packed = Packed.of([tokens for _, tokens in batch], *((BOS, EOS) if add_markers else (None, None)))
            packed.tokens[packed.tokens == PLACEHOLDER] = UNK
            yield batch, packed, np.array([source for source, _ in batch])

    def _features(
        self, head: Head, packed: Packed, owners: Index, rows: Index | None = None, copied: bool = False
    ) -> list[Tensor]:
        members = zip(self.networks, self.encoder_outputs, strict=True)
        return [network.decode(head, packed, encoded, owners, rows, copied) for network, encoded in members]

    def _keep_deletions(self, batch: list[State], packed: Packed, features: list[Tensor]) -> None:
        logits = _combine([net.delete_head(x) for net, x in zip(self.networks, features, strict=True)])
        pairs = logits.float().cpu().numpy()
        without_markers = Spans(packed.spans.starts + 1, packed.spans.lengths - 2)
        self.deletions.append_rows(batch, without_markers, pairs[:, 1] - pairs[:, 0])

    def _keep_gaps(
        self, batch: list[State], packed: Packed, features: list[Tensor], in_full: Collection[State]
    ) -> None:
        left = packed.gap_rows()
        logits = _combine([net.gap_logits(x, left) for net, x in zip(self.networks, features, strict=True)])
        log_probs = logits.float().log_softmax(1)
        nothing = log_probs[:, 0].clone()
        log_probs[:, 0] = -math.inf
        best = best_columns(log_probs)
        best_log_prob = log_probs.gather(1, best[:, None])[:, 0]
        log_probs[:, 0] = nothing
        spans = Spans.of(packed.spans.lengths - 1)
        columns = torch.stack([nothing, best.float(), best_log_prob]).cpu().numpy()  # One copy from the device.
        self.gaps.append_rows(batch, spans, columns[0], columns[1].astype(np.int64), columns[2])
        full_indices = [index for index, state in enumerate(batch) if not state[1] or state in in_full]
        if full_indices:  # One copy from the device serves them all.
            full_spans = spans.take(np.array(full_indices))
            table = log_probs.index_select(0, to_device(full_spans.rows(), log_probs.device)).cpu().numpy()
            for index, rows in zip(full_indices, Spans.of(full_spans.lengths).slices(), strict=True):
                self.gaps.log_probs[batch[index]] = table[rows]

    def _best_tokens(self, features: Sequence[Tensor], confidences: bool, banned: slice) -> tuple[Index, Floats]:
        """Each row's best token. With `confidences`, also (rows, 2) log-probabilities: that token's and PAD's."""
        tokens, scores = [], []
        for piece in zip(*(x.split(self.logit_rows) for x in features), strict=True):
            if self.shortlist is not None and not confidences:
                tokens.append(self.shortlist().best(piece[0], banned))
                continue
            logits = _combine([net.token_head(x) for net, x in zip(self.networks, piece, strict=True)])
            table = logits.float().log_softmax(1) if confidences else None
            logits[:, banned] = -math.inf
            # The shortlist also settles near ties here, so that asking for confidences never changes a token.
            tokens.append(self.shortlist().among(piece[0], logits) if self.shortlist else best_columns(logits))
            if table is not None:
                scores.append(torch.stack([table.gather(1, tokens[-1][:, None])[:, 0], table[:, PAD]], 1))
        return torch.cat(tokens).cpu().numpy(), torch.cat(scores).cpu().numpy() if scores else np.empty((0, 2), "f")
