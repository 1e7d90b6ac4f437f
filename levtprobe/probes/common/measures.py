"""Measurements that several probes report."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from levtprobe.decode.trace import Trace
from levtprobe.metrics.catalog import NORMALIZED
from levtprobe.results.measurements import Observation
from levtprobe.study.line import Hypothesis, Line
from levtprobe.study.system import System


def count_duplicates(tokens: Sequence[object]) -> int:
    """Tokens equal to the one before: `a b b b c` has two."""
    return sum(left == right for left, right in pairwise(tokens))


def count_shared(ours: Sequence[int], theirs: Sequence[int]) -> int:
    """The size of the multiset intersection."""
    return sum(min(ours.count(token), theirs.count(token)) for token in set(ours)) if ours and theirs else 0


def stages(trace: Trace, placeholders: bool) -> Iterator[tuple[str, Hypothesis]]:
    """The hypothesis after each stage of the first two rounds, and at the end."""
    unmeasured = set() if placeholders else {"placeholder", "length", "mask"}
    # A length is predicted only in round 1 from an empty start, and masking begins in round 2.
    for number, idle in ((1, {"mask", "length"} if trace.start else {"mask"}), (2, {"length"})):
        for stage in trace.stages:
            if stage not in idle and stage not in unmeasured:
                yield f"round-{number}/{stage}", trace.at(number, stage)
    yield "final", trace.output


def every_hypothesis(line: Line, trace: Trace, placeholders: bool) -> Iterator[tuple[str, Hypothesis]]:
    """The stages, and what they are compared with: the match that the system starts from, and the reference."""
    yield from stages(trace, placeholders)
    if line.system.from_matches:
        yield "unedited", line.start()
    yield "reference", line.reference


def bleu(line: Line, condition: Hashable, hypothesis: Hypothesis, name: str = "bleu") -> Iterator[Observation]:
    """BLEU under this metric's name, and normalised BLEU too if the references need it."""
    yield condition, name, line.bleu(hypothesis)
    if line.system.scoring.normal_form is not None:
        yield condition, name + NORMALIZED, line.score("bleu" + NORMALIZED, hypothesis)


def chosen_metrics(line: Line, condition: Hashable, hypothesis: Hypothesis) -> Iterator[Observation]:
    """The metrics of `--metrics`. A probe that reports them lists "metrics" in its `reads`."""
    for metric in line.system.scoring.reported:
        yield condition, metric, line.score(metric, hypothesis)


def scores(line: Line, condition: Hashable, hypothesis: Hypothesis) -> Iterator[Observation]:
    yield from chosen_metrics(line, condition, hypothesis)
    yield condition, "length-ratio", (len(hypothesis), len(line.reference))
    yield condition, "empty", not hypothesis


def outcome(line: Line, condition: str, trace: Trace) -> Iterator[Observation]:
    """Quality, length, duplicates and invalid words, for the probes that change a length."""
    yield from scores(line, condition, trace.output)
    yield condition, "first-length", len(trace.at(1, "token"))
    yield condition, "length", len(trace.output)
    yield condition, "rounds", trace.rounds
    yield condition, "duplicates", count_duplicates(trace.output)
    if line.data.lexicon is not None:
        yield condition, "invalid-words", len(line.invalid_words(trace.output))


def reference_outcome(line: Line, condition: str = "reference") -> Iterator[Observation]:
    yield condition, "length", len(line.reference)
    yield condition, "duplicates", count_duplicates(line.reference)


def stop_word_notes(system: System) -> Iterator[str]:
    if system.data.stop_words is None:
        lang = system.data.side.lang
        yield f"There is no standard stop-word list for {lang}: give --stop-words for the counts without them."


def word_notes(system: System) -> Iterator[str]:
    if system.data.is_unspaced:
        yield "This script has no spaces, so its words are those that ICU finds. A token that covers several is one."


def lexicon_notes(system: System) -> Iterator[str]:
    if system.data.lexicon is None:
        yield f"There is no standard word list for {system.data.side.lang}: give --lexicon to count invalid words."


def rewriting_notes(system: System) -> Iterator[str]:
    if "removal" not in system.offers:
        yield "This model rewrites tokens in place. A token that it changes counts as deleted."


def check_round(system: System, number: int) -> str | None:
    """Why a probe that acts in round `number` cannot run."""
    return f"it acts in round {number}; raise --max-rounds" if system.decoding.rounds < number else None
