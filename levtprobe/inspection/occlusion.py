"""Explaining each edit by occlusion (Zeiler and Fergus, 2014; Li, Monroe and Jurafsky, 2016).

Each token of the source and of the hypothesis is replaced by `<unk>` in turn. Its attribution is how far the edit's
log-probability then falls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from levtprobe import limits
from levtprobe.decode.rule_inputs import Floats
from levtprobe.errors import InputError
from levtprobe.inspection.decisions import log_probs
from levtprobe.inspection.states import State
from levtprobe.model.network import Network
from levtprobe.text.ids import BOS, EOS, PAD, PLACEHOLDER, UNK, Ids

RUNNERS_UP = 3


@dataclass(frozen=True)
class Explanation:
    """One deletion, insertion, fill or predicted length."""

    state: State
    decision: int  # Its row in the state's log-probabilities.
    place: int  # Its position in `state.row`. That of a gap is the position on its left.
    choice: int  # The class that was taken: 1 for a deletion, a length, or a token's id.
    probability: float
    runners_up: list[tuple[int, float]]  # The likeliest other classes, with their probabilities.
    source: Floats  # The attribution of each token of the source, in nats.
    hypothesis: Floats  # The same for each position of `state.row`. Markers and placeholders have 0.


def check_size(states: Sequence[State]) -> None:
    """The work grows with the square of the length."""
    if (longest := max((max(len(own.source), len(own.tokens)) for own in states), default=0)) > limits.EXPLAINED_TOKENS:
        raise InputError(
            f"This sentence has {longest:,} tokens, and at most {limits.EXPLAINED_TOKENS} can be explained."
        )


def explain(network: Network, state: State) -> Iterator[Explanation]:
    [table] = log_probs(network, [state])
    choices, places = state.choices or table.argmax(1).tolist(), state.places(network.config)
    is_teacher = network.config.architecture.autoregressive
    edits = [n for n, choice in enumerate(choices) if is_teacher or _is_edit(state, places[n], choice)]
    if not edits:
        return
    classes = [min(choices[n], table.shape[1] - 1) for n in edits]
    words = (
        [] if state.copied else [n for n, token in enumerate(state.row) if token not in (BOS, EOS, PLACEHOLDER, UNK)]
    )
    occluded = [replace(state, source=_without(state.source, n)) for n in range(len(state.source))]
    occluded += [replace(state, row=_without(state.row, n)) for n in words]
    scores = []
    for other, own in zip(occluded, log_probs(network, occluded), strict=True):
        rows = {place: n for n, place in enumerate(other.places(network.config))}  # An occluded token is one more slot.
        scores.append(own[[rows[places[n]] for n in edits], classes])
    drops = (table[edits, classes] - torch.stack(scores)).nan_to_num(0).T.cpu().numpy()
    for decision, choice, own_drops in zip(edits, classes, drops, strict=True):
        probabilities, hypothesis = table[decision].exp(), np.zeros(len(state.row), np.float32)
        best = probabilities.topk(min(RUNNERS_UP + 1, len(probabilities))).indices.tolist()
        others = [(other, float(probabilities[other])) for other in best if other != choice][:RUNNERS_UP]
        source, hypothesis[words] = np.split(own_drops, [len(state.source)])
        yield Explanation(
            state, decision, places[decision], choice, float(probabilities[choice]), others, source, hypothesis
        )


def _is_edit(state: State, place: int, choice: int) -> bool:
    if state.stage == "token":
        return choice != state.row[place]
    return state.stage == "length" or choice != (PAD if state.stage == "insert" else 0)


def _without(tokens: Ids, place: int) -> Ids:
    return (*tokens[:place], UNK, *tokens[place + 1 :])
