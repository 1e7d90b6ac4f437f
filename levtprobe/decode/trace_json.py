"""Traces as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levtprobe.decode.edits import slots
from levtprobe.decode.trace import Round, Trace
from levtprobe.text.vocabulary import Vocabulary


def steps(trace: Trace, vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """The hypothesis after each stage of each round."""
    return [{"round": n, "stage": stage, "tokens": vocabulary.decode(tokens)} for n, stage, tokens in trace.steps()]


def edits(played: Round, vocabulary: Vocabulary) -> dict[str, Sequence[Any]]:
    """A round's decisions, each list with the model's probabilities beside it (empty if that head did not run).

    Every decoder's round is given as a LevT's edits; see `Round`. `deleted` has a flag for each token and `gaps` a
    length for each gap after deletion. `filled` has a token for each `<pld>` and `<unk>` after insertion. The
    probabilities are of deleting, of that length and of that token.
    """
    deletion, places = played.delete_scores, slots(played.placed)
    return {
        "deleted": list(map(int, played.deleted)),
        "delete_p": _rounded([] if deletion is None else deletion.probabilities),
        "gaps": list(played.gaps),
        "gap_p": _rounded(np.exp(_gap_log_probs(played))),
        "filled": vocabulary.decode(played.after[place] for place in places),
        "fill_p": _rounded(np.exp(_fill_log_probs(played, places))),
    }


def _gap_log_probs(played: Round) -> ArrayLike:
    scores, gaps = played.gap_scores, played.gaps
    if scores is None or len(scores.nothing) != len(gaps):
        return []
    if scores.log_probs is not None:
        return scores.log_probs[np.arange(len(gaps)), np.minimum(gaps, scores.log_probs.shape[1] - 1)]
    # Any other length was set by the cap, not by the model.
    return np.select([np.equal(gaps, 0), gaps == scores.best], [scores.nothing, scores.best_log_prob], -np.inf)


def _fill_log_probs(played: Round, places: Sequence[int]) -> ArrayLike:
    if played.token_scores is None or (log_probs := played.token_scores.log_probs) is None:
        return []
    return log_probs if len(log_probs) == len(places) else log_probs[places]  # A NAT scores every position.


def _rounded(probabilities: ArrayLike) -> list[float]:
    rounded: list[float] = np.asarray(probabilities, np.float64).round(2).tolist()
    return rounded
