"""The decoding loop for every architecture: many sentences, each under many conditions, one round at a time."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pkgutil import resolve_name

import torch

from levtprobe.checkpoint.load import LoadOptions, Models, as_models
from levtprobe.checkpoint.locate import locate
from levtprobe.decode.beam import beam_search, length_limit
from levtprobe.decode.condition import BestOf, Condition, members
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.decoding import DEFAULT_BEAM
from levtprobe.decode.policy import KEEP_ALL, NoInsertion, Policy
from levtprobe.decode.reranker import Reranker, choose_drafts
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Round, Trace, without_markers
from levtprobe.errors import InputError
from levtprobe.model.runtime import Runtime
from levtprobe.model.threads import map_in_threads, thread_count
from levtprobe.text.ids import Ids

MoveKey = tuple[int, int, Hashable]  # A move as the sentence's number, the policy's number and the state.

# A group of sentences shares one cache. These two limits on its size are counted in batches of the network.
_GROUP_BATCHES = 3  # Of source tokens, whose keys and values are kept.
_GROUP_WORK = 48  # Of source tokens times conditions.

_ONLY_SCORE = 0  # The number of the policy that scores a hypothesis and changes nothing.


@dataclass(frozen=True)
class _Plan:
    """A condition with its policies replaced by numbers, which are much quicker to hash."""

    condition: Condition
    usual: int
    altered: dict[int, int]
    last_altered: int


@dataclass(slots=True)
class _Run:
    """One sentence under one condition."""

    sentence: int
    plan: _Plan
    start: Ids
    state: Hashable
    history: list[Round] = field(default_factory=list)


class Engine:
    """Decodes with one model, or with an ensemble of non-autoregressive models that share their dictionaries."""

    def __init__(
        self,
        models: Models,
        runtime: Runtime | None = None,
        beam: int = DEFAULT_BEAM,
        loading: LoadOptions | None = None,
    ) -> None:
        """`loading` says how to load a reranker that a condition names."""
        self.loading, self._rerankers = loading or LoadOptions(), dict[str, Reranker]()
        self.models, self.runtime, self.beam = as_models(models), runtime or Runtime(), beam
        self.architecture = self.models[0].config.architecture
        for model in self.models[1:]:
            if model.config.architecture != self.architecture or self.architecture.autoregressive:
                raise InputError("The models of an ensemble must have one architecture, and cannot be autoregressive.")
            for name in ("length_offset", "copy_source"):
                if getattr(model.config, name) != getattr(self.models[0].config, name):
                    raise InputError(f"The models of an ensemble must agree in the setting {name}.")
            if model.pipeline.fingerprint != self.models[0].pipeline.fingerprint:
                raise InputError("The models of an ensemble need the same dictionaries and subword codes.")
        self.networks = [model.network(self.runtime) for model in self.models]
        self.longest_source = min(model.config.longest_source for model in self.models)
        self.longest_target = min(model.config.longest_target for model in self.models)

    def decode(self, sentences: Sequence[Sentence], conditions: Sequence[Condition | BestOf]) -> Iterator[list[Trace]]:
        """For each sentence in order, one trace for each condition. Conditions do not affect a beam search."""
        if self.architecture.autoregressive:
            outputs = beam_search(self.models[0], [sentence.source for sentence in sentences], self.runtime, self.beam)
            for sentence, output in zip(sentences, outputs, strict=True):
                hit_limit = len(output) == length_limit(self.models[0].config, sentence.source)
                yield [Trace((), output, hit_beam_limit=hit_limit)] * len(conditions)
            return
        numbers = {Policy(KEEP_ALL, NoInsertion(), capped=False): _ONLY_SCORE}
        plans = [_plan(condition, numbers) for entry in conditions for condition in members(entry)]

        names = [entry.reranker if isinstance(entry, BestOf) else None for entry in conditions]
        rerankers = [self.reranker(name) if name else None for name in names]

        @torch.inference_mode()
        def refine(group: list[Sentence]) -> list[list[Trace]]:
            traces = iter(_Group(self, group, list(numbers)).refine(plans))
            drafts = [[[next(traces) for _ in members(entry)] for entry in conditions] for _ in group]
            return choose_drafts(group, conditions, rerankers, drafts)

        groups = self._groups(sentences, max(1, len(plans)))
        for found in map_in_threads(refine, groups, self.networks[0].device):
            yield from found

    def reranker(self, name: str) -> Reranker:
        if name not in self._rerankers:
            self._rerankers[name] = Reranker(self.loading.read(locate(name)), self.models[0], self.runtime)
        return self._rerankers[name]

    def _groups(self, sentences: Sequence[Sentence], conditions: int) -> list[list[Sentence]]:
        """Split the sentences, in order, into groups of about equal size. Each thread gets the same number."""
        sizes, batch_tokens = [len(sentence.source) + 2 for sentence in sentences], self.runtime.pass_tokens
        count = math.ceil(sum(sizes) / (batch_tokens * min(_GROUP_BATCHES, _GROUP_WORK / conditions)))
        if sum(sizes) * conditions > batch_tokens // 2:
            count += -count % thread_count(self.networks[0].device)
        share = sum(sizes) / max(1, count)
        placed = zip(accumulate(sizes, initial=0), sentences, strict=False)
        return [[sentence for _, sentence in run] for _, run in groupby(placed, lambda pair: pair[0] // share)]


def _plan(condition: Condition, numbers: dict[Policy, int]) -> _Plan:
    altered = {
        number: numbers.setdefault(policy, len(numbers))
        for number, policy in condition.altered.items()
        if number <= condition.max_rounds
    }
    return _Plan(condition, numbers.setdefault(condition.policy, len(numbers)), altered, max(altered, default=0))


class _Group:
    def __init__(self, engine: Engine, sentences: Sequence[Sentence], policies: Sequence[Policy]) -> None:
        self.engine, self.sentences, self.policies = engine, sentences, policies
        sources = list(dict.fromkeys(sentence.source for sentence in sentences))
        if max(map(len, sources)) > engine.longest_source:
            raise InputError(f"A source is longer than the model's limit of {engine.longest_source} tokens.")
        kind: type[Decoder] = resolve_name(str(engine.architecture.decoder))
        self.decoder = kind(engine.networks, sources, engine.runtime.pass_tokens, engine.longest_target)
        self.played: dict[MoveKey, Round] = {}

    def refine(self, plans: Sequence[_Plan]) -> list[Trace]:
        runs = []
        for index, sentence in enumerate(self.sentences):
            for plan in plans:
                start = tuple(plan.condition.start(sentence)) if sentence.source else ()
                if len(start) > self.engine.longest_target:
                    raise InputError(f"The start of line {sentence.line + 1} is longer than the model's positions.")
                runs.append(_Run(index, plan, start, self.decoder.start(sentence, start, plan.condition)))
        active = [run for run in runs if self.sentences[run.sentence].source and run.plan.condition.max_rounds]
        number = 0
        while active:
            number += 1
            moves = [(run.sentence, run.plan.altered.get(number, run.plan.usual), run.state) for run in active]
            for run, played in zip(active, self.play(moves), strict=True):
                run.history.append(played)
                run.state = played.state
            active = self._still_active(active, number)
        stages = self.engine.architecture.stages
        traces = [
            Trace(r.start, without_markers(r.history[-1].after) if r.history else r.start, r.history, stages)
            for r in runs
        ]
        asking = [place for place, run in enumerate(runs) if run.plan.condition.score_output and run.history]
        moves = [(runs[place].sentence, _ONLY_SCORE, runs[place].state) for place in asking]
        for place, played in zip(asking, self.play(moves), strict=True):
            traces[place].output_scores = played
        return traces

    def _still_active(self, active: list[_Run], number: int) -> list[_Run]:
        going_on, settled = [], []
        for run in active:
            if number < run.plan.last_altered or not self.decoder.has_settled(run.history[-1]):
                going_on.append(run)
            else:
                settled.append(run)
        # An unchanged round stops a sentence, unless a probe altered that round. So the usual policy is checked too.
        settled = [run for run in settled if run.plan.altered]
        for run, usual in zip(settled, self.play([(r.sentence, r.plan.usual, r.state) for r in settled]), strict=True):
            if not self.decoder.has_settled(usual):
                going_on.append(run)
            else:  # Drop the rounds that only waited for an altered round, if that round then made no difference.
                while run.plan.altered and len(run.history) > 1 and run.history[-1].repeats(run.history[-2]):
                    run.history.pop()
        return [run for run in going_on if number < run.plan.condition.max_rounds]

    def play(self, keys: Sequence[MoveKey]) -> list[Round]:
        """One round for each move. Rounds are cached, so a cycle or a state that two conditions share is free."""
        new = [key for key in dict.fromkeys(keys) if key not in self.played]
        moves = [Move(self.sentences[sentence], self.policies[policy], state) for sentence, policy, state in new]
        self.played.update(zip(new, self.decoder.play(moves) if moves else (), strict=True))
        return [self.played[key] for key in keys]
