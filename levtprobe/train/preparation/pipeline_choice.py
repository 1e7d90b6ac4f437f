"""Choosing a corpus's text pipeline: the first one under which a perfect model would reproduce the targets."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from levtprobe.corpus.pairs import Langs, Pair
from levtprobe.corpus.parts import Part
from levtprobe.errors import InputError
from levtprobe.metrics.normal_form import ENOUGH, round_trip_bleu
from levtprobe.text import checks
from levtprobe.text.config import ROLES, TextConfig, sides
from levtprobe.text.normalization import undo_decomposition
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import SPECIALS, Vocabulary
from levtprobe.train.preparation.raw_corpus import RawCorpus

log = logging.getLogger(__name__)

Subwords = Literal["bpe", "sentencepiece"]

_MARGIN = 0.25  # The choice is made on a sample, and has to hold for the whole training set.
_FEWEST_LOWER_CASE_LETTERS = 1_000


def columns(pairs: Sequence[Pair]) -> tuple[list[str], list[str]]:
    return undo_decomposition([source for source, _ in pairs]), undo_decomposition([target for _, target in pairs])


def check_parts(text: RawCorpus, parts: Sequence[Part], config: TextConfig, pipeline: Pipeline | None) -> None:
    """Refuse a part that is in subwords, has its sides swapped, or lacks the segmentation of a reused `pipeline`."""
    for part, pairs in zip(parts, text.part_samples, strict=True):
        for role, path, lines in zip(ROLES, (part.src, part.ref), columns(pairs), strict=True):
            name = str(path) if part.ref else f"The {role} side of {part.src}"
            if checks.form_of(lines) == "subwords":
                raise InputError(f"{name} is already split into subwords. Give raw text. {checks.OVERRIDE}")
            checks.check_not_swapped(lines, name, config, role)
            if pipeline is not None:
                checks.check_segmented(lines, name, getattr(pipeline, role))


def tokenized_sides(text: RawCorpus, parts: Sequence[Part]) -> list[bool]:
    """Whether the sources, and the targets, are tokenised throughout the corpus."""
    found = []
    for column, role in enumerate(ROLES):
        forms = [checks.form_of(columns(pairs)[column]) for pairs in text.part_samples]
        found.append("tokenized" in forms and "raw" not in forms)
        if "tokenized" in forms and "raw" in forms:
            odd = parts[forms.index("tokenized")].src
            log.warning(f"The {role} side of {odd} is tokenised, unlike other parts. The model will learn both forms.")
    return found


def choose_pipeline(
    text: RawCorpus, parts: Sequence[Part], langs: Langs, lowercase: bool, subwords: Subwords | None
) -> Pipeline:
    """A pipeline without codes or dictionaries. Moses with BPE comes first, as in the paper."""
    sources, targets = columns(text.sample)
    tokenized = tokenized_sides(text, parts)
    given = " ".join(line for lines, flag in zip((sources, targets), tokenized, strict=True) if flag for line in lines)
    moses = TextConfig.for_languages(
        *langs,
        lowercase=lowercase or sides(_is_lower_case(sources), _is_lower_case(targets)),
        # A source may come with either apostrophe, so it is always straightened. A target keeps its own.
        straighten_apostrophes="source" if text.has_curly_apostrophes else True,
        tokenized=sides(*tokenized),
        escape=not given or any(entity in given for entity in ("&apos;", "&quot;")),
        split_hyphens=" @-@ " in given,
    )
    pieces = replace(moses, subwords="sentencepiece", moses=False, escape=False, split_hyphens=False)
    # Composing also takes some letters apart, such as Devanagari's with a nukta, so the last choice does without it.
    configs = [own for own in (moses, pieces, replace(pieces, compose="source")) if subwords in (None, own.subwords)]
    pipelines = [Pipeline(config, Vocabulary(SPECIALS), Vocabulary(SPECIALS), None) for config in configs]
    return next((own for own in pipelines[:-1] if _restores(own, targets)), pipelines[-1])


def _restores(pipeline: Pipeline, targets: Sequence[str]) -> bool:
    """13a judges every language here. The tokenisers for Chinese and Thai would not notice wrong spaces."""
    side = pipeline.target
    return round_trip_bleu(list(map(side.round_trip, targets)), targets, "13a", side.lowercase) >= ENOUGH + _MARGIN


def _is_lower_case(lines: Sequence[str]) -> bool:
    text = "".join(lines)
    return text.islower() and sum(map(str.islower, text)) > max(_FEWEST_LOWER_CASE_LETTERS, len(text) / 4)
