"""Reading the decision heads at some states."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from levtprobe.decode.edits import as_read
from levtprobe.decode.head_cache import best_columns, by_length
from levtprobe.decode.rule_inputs import Floats
from levtprobe.inspection.states import State
from levtprobe.model.network import LENGTH_CLASSES, EncoderOutput, Network, copy_source
from levtprobe.model.packing import Index, Packed, batches, row_tensor, to_device
from levtprobe.model.threads import map_in_threads
from levtprobe.text.ids import EOS, Ids

# A pass keeps the whole vocabulary's scores for each token, so a GPU uses this small batch size too.
BATCH_TOKENS = 2048


class Comparison(NamedTuple):
    """One state's decisions, with its own source and with another."""

    own: Index  # The likeliest class of each decision.
    other: Index
    distances: Floats  # For each decision, the total variation distance between the two distributions.


def log_probs(network: Network, states: Sequence[State]) -> Iterator[Tensor]:
    """For each state in order, (decisions, classes). A token that the decoder never writes has -inf."""
    for batch in batches(states, map(_size, states), BATCH_TOKENS):
        passes = _passes(network, batch, normalised=True)
        yield from _in_order((own.members, own.scores.split(own.sizes)) for own in passes)


def decisions(network: Network, states: Sequence[State]) -> Iterator[list[int]]:
    """For each state in order, the likeliest class of each decision."""

    def decide(batch: list[State]) -> list[NDArray[Any]]:
        passes = _passes(network, batch, normalised=False)
        return _in_order((own.members, own.by_state(best_columns(own.scores))) for own in passes)

    for found in map_in_threads(decide, list(batches(states, map(_size, states), BATCH_TOKENS)), network.device):
        yield from (own.tolist() for own in found)


def with_other_sources(network: Network, states: Sequence[State], sources: Sequence[Ids]) -> Iterator[Comparison]:
    """For each state in order, how its decisions change when it reads the other source."""

    def compare(own: _Pass, other: _Pass) -> tuple[list[int], Iterable[Comparison]]:
        first, second = best_columns(own.scores), best_columns(other.scores)
        distances = own.scores.exp_().sub_(other.scores.exp_()).abs_().sum(1) / 2
        return own.members, map(Comparison, *map(own.by_state, (first, second, distances)))

    def compare_batch(batch: list[tuple[State, State]]) -> list[Comparison]:
        return _in_order(map(compare, *(_passes(network, side, normalised=True) for side in zip(*batch, strict=True))))

    pairs = [(state, replace(state, source=source)) for state, source in zip(states, sources, strict=True)]
    sizes = (max(map(_size, pair)) for pair in pairs)
    for found in map_in_threads(compare_batch, list(batches(pairs, sizes, BATCH_TOKENS)), network.device):
        yield from found


class _Pass(NamedTuple):
    """One head's scores for those states of a batch that have its stage."""

    members: list[int]  # Their places in the batch.
    sizes: list[int]  # How many decisions each has.
    scores: Tensor  # (decisions, classes)

    def by_state(self, values: Tensor) -> list[NDArray[Any]]:
        """One value for each decision, read from the device at once, and split up."""
        return np.split(values.cpu().numpy(), np.cumsum(self.sizes)[:-1])


def _size(state: State) -> int:
    return max(len(state.row), len(state.source))


def _in_order[T](parts: Iterable[tuple[list[int], Iterable[T]]]) -> list[T]:
    found = {place: value for members, values in parts for place, value in zip(members, values, strict=True)}
    return [found[place] for place in range(len(found))]


@torch.no_grad()
def _passes(network: Network, batch: Sequence[State], normalised: bool) -> Iterator[_Pass]:
    numbers = {source: number for number, source in enumerate(dict.fromkeys(own.source for own in batch))}
    encoded, kinds = network.encode(list(numbers)), defaultdict(list)
    for place, state in enumerate(batch):
        kinds[state.stage, state.copied].append(place)
    for (stage, _), members in kinds.items():
        states = [batch[place] for place in members]
        scores, sizes = _logits(network, states, encoded, np.array([numbers[state.source] for state in states]))
        if normalised and stage != "length":
            scores = scores.log_softmax(1)
        if stage == "token":
            decoder = network.config.architecture.decoder
            scores[:, resolve_name(decoder).banned if decoder else slice(EOS)] = -math.inf
        yield _Pass(members, sizes, scores)


def _logits(
    network: Network, states: Sequence[State], encoded: EncoderOutput, owners: Index
) -> tuple[Tensor, list[int]]:
    """The states have one stage. Also returns how many rows belong to each."""
    first = states[0]
    if first.stage == "length":
        logits = network.length_logits(encoded).index_select(0, to_device(owners, network.device))
        return torch.cat(list(_lengths(network, states, logits))), [1] * len(states)
    packed = Packed.of([copy_source(s.source, len(s.row)) if s.copied else as_read(s.row) for s in states], None, None)
    places = [np.array(state.places(network.config), np.int64) for state in states]
    rows = np.concatenate([start + own for start, own in zip(packed.spans.starts, places, strict=True)])
    features = network.decode(first.head, packed, encoded, owners, copied=first.copied)
    if first.stage == "placeholder":
        logits = network.gap_logits(features, rows)
    elif first.stage == "insert":
        logits = network.token_head(network.gap_features(features, rows))
    else:
        head = network.delete_head if first.stage == "delete" else network.token_head
        logits = head(features.index_select(0, row_tensor(rows, network.device)))
    return logits[: len(rows)].float(), list(map(len, places))


def _lengths(network: Network, states: Sequence[State], logits: Tensor) -> Iterator[Tensor]:
    """Log-probabilities whose class is the length itself, as wide for one source as for another."""
    firsts = network.first_length_class(np.array([len(state.source) for state in states]))
    width = LENGTH_CLASSES + network.config.longest_source * network.config.length_offset
    for first, scores in zip(firsts, logits.float().log_softmax(1).cpu().numpy(), strict=True):
        own = torch.from_numpy(by_length(first, scores))
        yield F.pad(own, (0, width - len(own)), value=-math.inf)[None]
