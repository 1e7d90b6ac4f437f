"""Beam search for an autoregressive teacher, with the results of fairseq's default generator.

Each step keeps the `beam` best continuations. An ending counts if it is among the step's `beam` best candidates of
either kind. A sentence stops at `beam` endings, and the one with the best mean log-probability is its output.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from levtprobe.decode.beam_cache import BeamCache
from levtprobe.decode.decoding import DEFAULT_BEAM
from levtprobe.errors import InputError
from levtprobe.kernels.beam_step import best_continuations
from levtprobe.model.config import ModelConfig
from levtprobe.model.model import Model
from levtprobe.model.network import Network
from levtprobe.model.packing import Index, batches, padded_size, to_device
from levtprobe.model.runtime import Runtime
from levtprobe.model.threads import map_in_threads, thread_count
from levtprobe.text.ids import EOS, Ids

log = logging.getLogger(__name__)

Scores = NDArray[np.float32]

_CACHED_PASSES = 8  # A batch is expected to cache about this many passes' worth of tokens.
_SHORTEST = 16  # A shorter source counts as this long, which bounds the hypotheses in a batch, and so their logits.
_CPU_ROWS = 128  # The hypotheses whose logits a CPU makes at once, so that they stay in its cache.


def length_limit(config: ModelConfig, source: Ids) -> int:
    """The longest output: fairseq's 200 tokens, more for a long source, and never past the model's positions."""
    return min(max(200, 2 * len(source) + 10), config.decoder.max_positions - 1)


def beam_search(model: Model, sources: Sequence[Ids], runtime: Runtime, beam: int = DEFAULT_BEAM) -> list[Ids]:
    """Translate sentences, given without markers. An empty source has an empty output."""
    config = model.config
    if not config.architecture.autoregressive:
        raise InputError("Beam search needs an autoregressive teacher, and this model is a LevT.")
    if beam < 1:
        raise InputError("--beam must be at least 1.")
    for number, source in enumerate(sources, 1):
        if len(source) > config.longest_source:
            raise InputError(
                f"Sentence {number} has {len(source):,} tokens, and the model takes at most "
                f"{config.longest_source:,}. Split or shorten it."
            )
    network, budget = model.network(runtime), _CACHED_PASSES * runtime.pass_tokens
    outputs: dict[Ids, Ids] = {(): ()}
    distinct = sorted(dict.fromkeys(tuple(source) for source in sources if len(source)), key=len)
    sizes = [beam * max(_SHORTEST, len(source) + 2) for source in distinct]
    threads = thread_count(network.device)
    share = sum(sizes) // (threads * math.ceil(sum(sizes) / budget / threads) or 1)  # The threads get equal work.
    groups = list(batches(distinct, sizes, share + max(sizes, default=0)))[::-1]  # The slowest go first.
    searches = map_in_threads(lambda some: _search(network, some, beam, budget), groups, network.device)
    for some, found in zip(groups, searches, strict=True):
        outputs.update(zip(some, found, strict=True))
    results = [outputs[tuple(source)] for source in sources]
    if cut := sum(len(result) == length_limit(config, source) for source, result in zip(sources, results, strict=True)):
        log.warning("The teacher reached its length limit in %d of %d sentences, which are cut.", cut, len(sources))
    return results


@dataclass
class _Beams:
    """The search's state, with one row for each sentence that is still going."""

    sentences: Index
    limits: Index
    endings: Index  # How many hypotheses have ended.
    best: Scores  # The best mean log-probability among them.
    scores: Scores  # (sentences, hypotheses), each a sum of log-probabilities.
    parents: Index  # (sentences, hypotheses)
    tokens: Index  # (sentences, hypotheses, 1 + length), starting with </s>.

    @classmethod
    def start(cls, limits: Index) -> "_Beams":
        n = len(limits)
        best, scores = np.full(n, -np.inf, np.float32), np.zeros((n, 1), np.float32)
        zeros = np.zeros((n, 1), np.int64)
        return cls(np.arange(n), limits, np.zeros(n, np.int64), best, scores, zeros, zeros[:, :, None] + EOS)

    def take(self, rows: Index) -> "_Beams":
        return _Beams(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.inference_mode()
def _search(network: Network, sources: list[Ids], beam: int, budget: int) -> list[Ids]:
    outputs: list[Ids] = [()] * len(sources)
    limits = np.array([length_limit(network.config, source) for source in sources], np.int64)
    make_cache = getattr(network, "beam_cache", BeamCache)  # A network that is being inspected brings its own.
    waiting: list[tuple[_Beams, BeamCache]] = [(_Beams.start(limits), make_cache(network, sources))]
    while waiting:
        beams, cache = waiting.pop()
        while count := len(beams.sentences):
            # Long outputs split the batch, before its cache or the rows that one step reads grow too large.
            if count > 1 and (cache.rows_wanted(beam) > 2 * budget or beams.tokens.size > 3 * budget):
                waiting += [(beams.take(half), cache.part(half)) for half in np.array_split(np.arange(count), 2)]
                break
            going = np.flatnonzero(_advance(beams, cache, beam, outputs))
            if len(going) < count:
                beams = beams.take(going)
                cache.keep(going)
    if not all(outputs):
        raise InputError("The teacher's scores are not finite numbers. Use a checkpoint from before it diverged.")
    return outputs


def _advance(beams: _Beams, cache: BeamCache, beam: int, outputs: list[Ids]) -> NDArray[np.bool_]:
    """Add one token, and put each better ending in `outputs`. Returns which sentences go on."""
    length = beams.tokens.shape[2] - 1
    features = cache.step(beams.parents, beams.tokens[:, :, -1])
    ends, scores, parents, tokens = _candidates(cache.network, features, beams.scores, beam)
    if length:
        scores[beams.limits == length] = -np.inf
        cutoff = np.sort(np.concatenate([ends, scores], 1), 1)[:, -beam:][:, :1]
        ends = np.where(ends >= cutoff, ends, -np.inf)
        beams.endings += np.isfinite(ends).sum(1)
        means = ends.max(1) / np.float32(length + 1)
        for row in np.flatnonzero(means > beams.best):
            beams.best[row] = means[row]
            outputs[beams.sentences[row]] = tuple(beams.tokens[row, ends[row].argmax(), 1:].tolist())
    history = beams.tokens[np.arange(len(parents))[:, None], parents]
    beams.scores, beams.parents, beams.tokens = scores, parents, np.concatenate([history, tokens[:, :, None]], 2)
    return (beams.endings < beam) & np.isfinite(scores).any(1)


def _candidates(network: Network, features: Tensor, sums: Scores, beam: int) -> tuple[Scores, Scores, Index, Index]:
    """Each hypothesis's score if it ends here; then the scores, parents and tokens of the best continuations."""
    (sentences, width), words = sums.shape, network.config.target_vocabulary
    on_cpu = features.device.type == "cpu"
    step, parts = max(1, _CPU_ROWS // width) if on_cpu else sentences, []
    for start in range(0, sentences, step):
        some = sums[start : start + step]
        rows = features[start * width :][: padded_size(some.size)]
        if short := padded_size(some.size) - len(rows):
            rows = F.pad(rows, (0, 0, 0, short))
        choose = best_continuations if on_cpu else best_continuations_by_torch
        parts.append(choose(network.token_head(rows), some, EOS, min(beam, width * words)))
    ends, best, places = map(np.concatenate, zip(*parts, strict=True))
    return ends, best, places // words, places % words


def best_continuations_by_torch(logits: Tensor, sums: Scores, end: int, count: int) -> tuple[Scores, Scores, Index]:
    """What `best_continuations` gives, on any device."""
    totals = logits[: sums.size].float().log_softmax(1).add_(to_device(sums.reshape(-1, 1), logits.device))
    ends = totals[:, end].clone()
    totals[:, : end + 1] = -torch.inf
    best, places = totals.view(len(sums), -1).topk(count)
    return ends.view(sums.shape).cpu().numpy(), best.cpu().numpy(), places.cpu().numpy()
