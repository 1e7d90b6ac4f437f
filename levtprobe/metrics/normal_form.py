"""The normalisation behind a table's second row, for references in another form than the outputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from sacrebleu.metrics import BLEU

from levtprobe.files.hashing import digest
from levtprobe.metrics.catalog import is_tokenizer_installed
from levtprobe.text.normalization import (
    CURLY_APOSTROPHE,
    Step,
    compose,
    normalize,
    single_spaced,
    straighten_apostrophes,
)
from levtprobe.text.sampling import sample
from levtprobe.text.side import Side

ENOUGH = 99.0  # The BLEU that a perfect model must be able to reach.

_SAMPLE_LINES = 1_000
_INNER_APOSTROPHE = re.compile(rf"(?<=\w)['{CURLY_APOSTROPHE}](?=\w)")


def round_trip_bleu(outputs: Sequence[str], references: Sequence[str], tokenize: str, lowercase: bool) -> float:
    """BLEU over the n-gram orders that occur, so that a perfect copy of very short lines scores 100."""
    tokenize = tokenize if is_tokenizer_installed(tokenize) else "char"
    if not any(map(str.strip, references)) or list(outputs) == list(references):
        return 100.0
    metric = BLEU(lowercase, force=True, tokenize=tokenize, effective_order=True)
    return float(metric.corpus_score(outputs, [references]).score)


def get_round_trip_unit(tokenize: str) -> str:
    """Return the name of what `round_trip_bleu` computes. Without the tokeniser, it counts characters."""
    return "BLEU" if is_tokenizer_installed(tokenize) else "character-level BLEU"


@dataclass(frozen=True)
class NormalForm:
    """One function for the outputs of every system and for the references."""

    steps: dict[str, Step]
    retokenizers: dict[str, Side]  # The pipelines that text also passes through, by a hash of what they do to it.
    ceiling: float  # The lowest BLEU that a perfect output of one of the models gets without this normalisation.

    def __call__(self, text: str) -> str:
        for step in self.steps.values():
            text = step(text)
        for side in self.retokenizers.values():
            text = side.round_trip(text)
        return text

    @property
    def description(self) -> str:
        steps = [*self.steps, *(["the spacing of the models' detokenisers"] if self.retokenizers else [])]
        return f"{', '.join(steps[:-1])} and {steps[-1]}"

    @property
    def identity(self) -> list[str]:
        return [*self.steps, *self.retokenizers]


def find_normal_form(
    sides: Sequence[Side], references: Sequence[Sequence[str]], tokenize: str, lowercase: bool
) -> NormalForm | None:
    """The lightest normalisation after which every model could reach `ENOUGH`. None if they all can without any."""
    samples = [sample(lines, _SAMPLE_LINES) for lines in references]
    perfect = [([_perfect_output(side, line) for line in lines], lines) for side in sides for lines in samples]

    def ceiling(step: Step) -> float:
        pairs = ((list(map(step, outputs)), list(map(step, lines))) for outputs, lines in perfect)
        return min(round_trip_bleu(outputs, lines, tokenize, lowercase) for outputs, lines in pairs)

    if (as_given := ceiling(str)) >= ENOUGH:
        return None
    light = NormalForm(_collect_steps(sides), {}, as_given)
    if ceiling(light) >= ENOUGH:
        return light
    return replace(light, retokenizers=dict(sorted({word_rules(side): side for side in sides}.items())))


def find_output_normal_form(
    sides: Sequence[Side],
    references: Sequence[Sequence[str]],
    output_files: Sequence[Sequence[str]],
    tokenize: str,
    lowercase: bool,
) -> NormalForm | None:
    """Return a normalisation if apostrophes or accent encodings cost one of `output_files` over 1% of its BLEU."""
    for outputs, reference_lines in product(output_files, references):
        pairs = sample(list(zip(outputs, reference_lines, strict=True)), _SAMPLE_LINES)
        as_given, normalized = (
            round_trip_bleu([step(pair[0]) for pair in pairs], [step(pair[1]) for pair in pairs], tokenize, lowercase)
            for step in (single_spaced, normalize)
        )
        if 100 * as_given < ENOUGH * normalized:
            return NormalForm(_collect_steps(sides), {}, 100.0)
    return None


def _collect_steps(sides: Sequence[Side]) -> dict[str, Step]:
    steps: dict[str, Step] = {"composed accents": compose, "straight apostrophes": straighten_apostrophes}
    return steps | dict(sorted({name: step for side in sides for name, step in side.normalization.items()}.items()))


def word_rules(side: Side) -> str:
    """A hash that is equal for two sides that split a line into the same words."""
    config = side.config
    moses = config.moses and not side.tokenized and [config.moses_lang(side.role), config.escape, config.split_hyphens]
    return digest([moses, side.lowercase, side.truecase, list(side.normalization)])[:8]


def _perfect_output(side: Side, line: str) -> str:
    """A model may have both kinds of apostrophe in its dictionary, but it writes the kind that its corpus had."""
    apostrophe = CURLY_APOSTROPHE if side.writes_curly_apostrophes else "'"
    written = side.round_trip(_INNER_APOSTROPHE.sub(apostrophe, line))
    # --lowercase deals with case, so a line that differs only in case counts as written.
    return line if written.lower() == line.lower() else written
