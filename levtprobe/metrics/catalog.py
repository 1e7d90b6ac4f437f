"""The metrics that `--metrics` offers."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric as SacrebleuMetric

from levtprobe.errors import InputError
from levtprobe.metrics.bertscore import BertScore
from levtprobe.metrics.metric import Metric
from levtprobe.plugins import plugin_classes

NORMALIZED = "-normalized"  # Ends the name of a metric that is computed after normalising both sides.


@dataclass(frozen=True)
class Treatment:
    """What all metrics of a table are told about the text."""

    tokenize: str = "13a"
    lowercase: bool = False
    unspaced: bool = False  # The language is written without spaces.


@dataclass
class CorpusMetric(Metric):
    """A metric for which sacrebleu counts each sentence's statistics."""

    name: str
    label: str
    make: Callable[..., SacrebleuMetric] = field(kw_only=True)  # From a `Treatment` and sacrebleu's further keywords.
    statistic: str
    explanation: str = ""
    on_words: Callable[[str], str] | None = None
    lower_is_better: bool = field(default=False, kw_only=True)
    digits = 1


def is_tokenizer_installed(name: str) -> bool:
    """MeCab, which `ja-mecab` needs, is installed with levtprobe only on the Pythons for which it has a wheel."""
    return name != "ja-mecab" or all(map(find_spec, ("MeCab", "ipadic")))


def _bleu(treatment: Treatment, **more: Any) -> SacrebleuMetric:
    if not is_tokenizer_installed(treatment.tokenize):
        raise InputError(
            f"Japanese BLEU needs mecab-python3, which is not installed: levtprobe leaves it out after Python 3.14, "
            f"the last version for which it has a wheel, and this is Python {platform.python_version()}. "
            "Use Python 3.14, or build it with `pip install 'sacrebleu[ja]'` after installing MeCab and a compiler. "
            "`probe` and `tune` also take --tokenize char, whose scores are not comparable with ja-mecab's."
        )
    try:
        return BLEU(treatment.lowercase, force=True, tokenize=treatment.tokenize, **more)
    except (RuntimeError, ImportError, OSError) as error:  # Some tokenisers download a model.
        raise InputError(f"sacrebleu cannot load its tokeniser {treatment.tokenize}: {error}") from None


def _chrf(treatment: Treatment, **more: Any) -> SacrebleuMetric:
    return CHRF(lowercase=treatment.lowercase, **more)


def _ter(treatment: Treatment, **more: Any) -> SacrebleuMetric:
    return TER(normalized=treatment.unspaced, asian_support=treatment.unspaced, **more)


def _fairseq_bleu(treatment: Treatment, **more: Any) -> SacrebleuMetric:
    return BLEU(treatment.lowercase, force=True, tokenize="none", smooth_method="none", **more)


def _split_compounds(line: str) -> str:
    """fairseq's compound_split_bleu.sh works on bytes, which matters for one accented letter between two hyphens."""
    return re.sub(rb"(\S)-(\S)", rb"\1 ##AT##-##AT## \2", line.encode()).decode()


_NOT_COMPARABLE = "It is not comparable with sacrebleu's BLEU."
_TOKENIZED = f"Tokenised BLEU is fairseq-generate's, on the model's own words. {_NOT_COMPARABLE}"
_COMPOUNDS = f"Compound-split BLEU is tokenised BLEU with hyphenated words split in three. {_NOT_COMPARABLE}"
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        CorpusMetric("bleu", "BLEU", "bleu", make=_bleu),
        CorpusMetric("chrf", "chrF", "chrf", make=_chrf),
        CorpusMetric("chrf++", "chrF++", "chrf", make=partial(_chrf, word_order=2)),
        CorpusMetric("ter", "TER", "ter", "A lower TER is better.", make=_ter, lower_is_better=True),
        CorpusMetric("bleu-tokenized", "Tokenised BLEU", "unsmoothed-bleu", _TOKENIZED, str, make=_fairseq_bleu),
        CorpusMetric(
            "bleu-compound-split",
            "Compound-split BLEU",
            "unsmoothed-bleu",
            _COMPOUNDS,
            _split_compounds,
            make=_fairseq_bleu,
        ),
    )
}
DEFAULT_METRICS = METRICS["bleu"], METRICS["chrf"]


def choose_metrics(
    given: str | Sequence[str | Metric] | None, plugins: Sequence[str | Path] = ()
) -> list[Metric] | None:
    """The metrics for names separated by commas, or for a list of names and objects. Built-in ones come first."""
    if given is None:
        return None
    entries = given.split(",") if isinstance(given, str) else given
    known = METRICS | {"bertscore": next((entry for entry in entries if type(entry) is BertScore), BertScore())}
    for own in (*(kind() for kind in plugin_classes(plugins, Metric) if hasattr(kind, "name")), *entries):
        if isinstance(own, Metric) and own.name.endswith(NORMALIZED):
            raise InputError(
                f"The suffix {NORMALIZED} is reserved for a metric's score on normalised text. Give "
                f"{type(own).__name__} another name than {own.name}."
            )
        if isinstance(own, Metric) and known.setdefault(own.name, own) is not own:
            raise InputError(f"Two metrics are called {own.name}. Give {type(own).__name__} another name.")
    names = [entry.strip().lower() if isinstance(entry, str) else entry.name for entry in entries]
    for name in names or [""]:
        if name not in known:
            raise InputError(f"There is no metric {name!r}. The metrics are {', '.join(known)}.")
    return [metric for name, metric in known.items() if name in names]


def sentence_bleu(statistics: Sequence[float]) -> float:
    """As `sacrebleu.sentence_bleu` gives it."""
    length, wanted, *counts = map(int, statistics)
    return BLEU.compute_bleu(counts[:4], counts[4:], length, wanted, "exp", effective_order=True).score


class References:
    """One sentence's references under one metric, counted once for all the outputs that are scored against them."""

    def __init__(self, metric: SacrebleuMetric, texts: Sequence[str]) -> None:
        self._metric = metric
        self._counted: Any = metric._extract_reference_info(list(map(metric._preprocess_segment, texts)))

    def statistics(self, text: str) -> tuple[float, ...]:
        return tuple(self._metric._compute_segment_statistics(self._metric._preprocess_segment(text), self._counted))
