"""Searching the decoding settings on one part of a validation set, and judging them on another."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from levtprobe import bundled
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import locate
from levtprobe.decode.applicable import this_model
from levtprobe.decode.decoding import MOST_CANDIDATES, Decoding, LengthRule
from levtprobe.decode.engine import Engine
from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError
from levtprobe.metrics import formulas
from levtprobe.metrics.catalog import METRICS
from levtprobe.metrics.formulas import Values
from levtprobe.metrics.scoring import ScoringOptions
from levtprobe.model.config import ModelConfig, StackConfig
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.progress import Progress, silent
from levtprobe.results.significance import Sample, assign_units, compare, estimate
from levtprobe.results.statistics import STATISTICS
from levtprobe.study.encoded_test_set import EncodedTestSet, Resources
from levtprobe.study.line import Line
from levtprobe.study.system import System
from levtprobe.study.test_set import TestSet

log = logging.getLogger(__name__)

HELD_OUT = 0.3
FEWEST_LINES = 10

_PENALTIES = (0.0, 1.0, 2.0, 3.0, 4.0)
_THRESHOLDS = (0.4, 0.5, 0.6, 0.7)
_SCALES = (1.0, 1.1, 1.2)
_CANDIDATES = (4, 8, MOST_CANDIDATES)
_CARRIED = 3  # How many of the best settings each stage of the search passes on to the next.

Part = tuple[System, Sequence[int]]  # A model on a test set, and the lines to use.


@dataclass(frozen=True)
class Option:
    """A setting that no cheaper one beats on the search lines."""

    decoding: Decoding
    cost: float  # The tokens that it sends through the decoder, and a reranker's work, over plain decoding's.
    search_bleu: float
    bleu: float  # This and the rest are on the held-out lines.
    gain: float
    gain_low: float | None  # These three are None if there are too few held-out lines for them.
    gain_high: float | None
    p_value: float | None


@dataclass(frozen=True)
class Tuning:
    options: list[Option]  # From the cheapest to the best, with plain decoding first.
    best: Option
    tried: int
    search_lines: int
    held_out_lines: int
    signature: str  # Of the held-out BLEU.


def tune(
    model: Model | str | Path,
    valid: TestSet,
    test: TestSet | None = None,
    runtime: Runtime | None = None,
    max_rounds: int = 10,
    max_cost: float | None = None,
    seed: int = 1,
    progress: Progress = silent,
    *,
    tokenize: str | None = None,
    lowercase: bool | None = None,
    force: bool = False,
    reranker: str | Path | None = None,
    loading: LoadOptions | None = None,
) -> Tuning:
    """Without `test`, a random part of `valid` is held out. Only the search lines decide the choice.

    With a `reranker`, the drafts are also tried with that teacher choosing among them.
    """
    engine, plain = Engine(model, runtime, loading=loading), Decoding(max_rounds)
    loaded = engine.models[0]
    if "candidates" not in engine.architecture.settings:
        raise InputError(f"tune searches a LevT's decoding policy. It does not apply to {this_model(loaded)}.")
    teacher = None if reranker is None else _portable_name(reranker)
    if teacher:
        engine.reranker(teacher)  # A wrong one is refused before the search.

    def system_on(lines: TestSet) -> System:
        data = EncodedTestSet(lines, loaded.pipeline, loaded.config, Resources(), seed, force)
        scoring = lines.scoring([data.side], ScoringOptions(None, tokenize, lowercase))
        scoring.sacrebleu("bleu")  # A missing tokeniser is refused before any decoding.
        if scoring.normal_form is not None:
            log.warning(f"{lines.references.name} limits this model to about {scoring.normal_form.ceiling:.0f} BLEU.")
        return System(data, scoring, fit=loaded.lengths)

    search, held_out = _parts(system_on(valid), system_on(test) if test else None, seed)
    scores: dict[Decoding, tuple[float, float]] = {}

    def measure(stage: int, part: Part, settings: Sequence[Decoding]) -> Values:
        def show(share: float) -> None:
            progress("Searching" if stage < 3 else "Checking", stage + share, 4)

        return _measure(engine, part, settings, show)

    def affordable() -> list[Decoding]:
        """The best first."""
        within = (d for d, (_, cost) in scores.items() if max_cost is None or cost <= max_cost * scores[plain][1])
        return sorted(within, key=lambda decoding: (-scores[decoding][0], scores[decoding][1]))

    def explore(stage: int, settings: Iterable[Decoding]) -> list[Decoding]:
        new = [decoding for decoding in dict.fromkeys(settings) if decoding not in scores]
        totals = measure(stage, search, new).sum(1)
        scores.update(zip(new, zip(formulas.bleu(totals[:, 1:]), totals[:, 0], strict=True), strict=True))
        return affordable()[:_CARRIED]

    rules: tuple[LengthRule, ...] = ("model", "source") if loaded.lengths is None else ("model", "ratio", "regression")
    grid = (replace(plain, eos_penalty=e, delete_threshold=t) for e in _PENALTIES for t in _THRESHOLDS)
    best = explore(0, [plain, *grid])
    # A longer first draft needs less of a penalty.
    best += [replace(decoding, eos_penalty=max(0.0, decoding.eos_penalty - 1)) for decoding in best[:1]]
    best = explore(1, (replace(d, first_length=rule, first_scale=s) for d in best for rule in rules for s in _SCALES))
    several = [replace(decoding, candidates=count) for decoding in best for count in _CANDIDATES]
    explore(2, [*several, *(replace(decoding, reranker=teacher) for decoding in several)])

    frontier = [plain]
    for decoding in sorted(affordable(), key=lambda decoding: scores[decoding][1]):
        if scores[decoding][0] > scores[frontier[-1]][0]:
            frontier.append(decoding)
    lines = np.array(held_out[1])[:, None]
    units = assign_units(held_out[0].data.test.sources.lines)
    tables = measure(3, held_out, frontier)
    samples = [Sample(STATISTICS["bleu"], np.hstack([lines, table[:, 1:]]), units) for table in tables]
    estimates, options = estimate(samples, seed), []
    for decoding, own in zip(frontier, estimates, strict=True):
        (search_bleu, cost), gain = scores[decoding], compare(own, estimates[0], seed)
        assert own.value is not None and gain is not None
        options.append(Option(decoding, float(cost / scores[plain][1]), float(search_bleu), own.value, *gain))
    signature = held_out[0].scoring.signatures([METRICS["bleu"]])["BLEU"]
    return Tuning(options, options[-1], len(scores), len(search[1]), len(held_out[1]), signature)


def _parts(system: System, judged: System | None, seed: int) -> tuple[Part, Part]:
    """The lines to search on and the lines to judge on. No source is in both."""
    data, valid = system.data, system.data.test
    if judged is None:
        judged, distinct = system, list(dict.fromkeys(data.sources[number] for number in valid.numbers))
        np.random.default_rng(seed).shuffle(distinct)
        unseen = set(distinct[: round(HELD_OUT * len(distinct))])
        held_out = [number for number in valid.numbers if data.sources[number] in unseen]
    else:
        held_out, unseen = judged.data.test.numbers, set(judged.data.sources)
    search = [number for number in valid.numbers if data.sources[number] and data.sources[number] not in unseen]
    if len(search) < FEWEST_LINES:
        raise InputError(
            f"{valid.sources.name} leaves {len(search)} line(s) to search on besides the held-out sentences, "
            f"and tune needs {FEWEST_LINES}. Give a larger validation set that does not overlap the test set."
        )
    return (system, search), (judged, held_out)


def _measure(engine: Engine, part: Part, settings: Sequence[Decoding], show: Callable[[float], None]) -> Values:
    """(settings, lines, 11): the cost, then the BLEU statistics."""
    system, numbers = part
    entries = [decoding.condition(system.fit, system.start()) for decoding in settings]
    decoded = engine.decode(list(map(system.data.sentence, numbers)), entries)
    teachers = [engine.reranker(own.reranker).teacher.config if own.reranker else None for own in settings]
    table = np.zeros((len(settings), len(numbers), 1 + formulas.BLEU_COLUMNS))
    for place, (number, traces) in enumerate(zip(numbers, decoded, strict=True)):
        line = Line(system, number)
        for index, (trace, teacher) in enumerate(zip(traces, teachers, strict=True)):
            reranking = _reranking_work(teacher, line, trace) / _work(engine.models[0].config.decoder) if teacher else 0
            table[index, place] = _cost(trace.drafts or [trace]) + reranking, *line.bleu(trace.output)
        show((place + 1) / len(numbers))
    return table


def _cost(traces: Sequence[Trace]) -> int:
    """The tokens of the distinct hypotheses that the decoder reads."""
    read = {tokens for trace in traces for r in trace.history for tokens in (r.before, r.kept, r.placed)}
    read |= {trace.output for trace in traces if trace.output_scores}
    return sum(len(tokens) + 2 for tokens in read)


def _work(stack: StackConfig) -> int:
    """The multiplications in a stack's matrices for one token. An encoder's are counted as a decoder's."""
    return stack.layers * stack.dim * (6 * stack.dim + 2 * stack.ffn_dim)


def _reranking_work(teacher: ModelConfig, line: Line, trace: Trace) -> int:
    """The teacher reads the source and each distinct output, and scores its whole vocabulary at every token."""
    if len(outputs := {draft.output for draft in trace.drafts}) < 2:
        return 0
    for_each_token = _work(teacher.decoder) + teacher.decoder.dim * teacher.target_vocabulary
    return _work(teacher.encoder) * (len(line.source) + 1) + for_each_token * sum(len(own) + 1 for own in outputs)


def _portable_name(name: str | Path) -> str:
    """A model's name that holds wherever the policy file is kept."""
    path = locate(name)
    return path.name if path.parent == bundled.MODELS else str(path.absolute())
