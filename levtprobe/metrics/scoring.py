"""How a set of models is scored on a test set. All of them get the same treatment, so their numbers compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric as SacrebleuMetric

from levtprobe.errors import InputError
from levtprobe.metrics.catalog import (
    DEFAULT_METRICS,
    METRICS,
    NORMALIZED,
    CorpusMetric,
    Metric,
    Treatment,
    is_tokenizer_installed,
)
from levtprobe.metrics.normal_form import (
    ENOUGH,
    find_normal_form,
    find_output_normal_form,
    get_round_trip_unit,
    word_rules,
)
from levtprobe.text.languages import script_of
from levtprobe.text.outputs import join_subwords
from levtprobe.text.sampling import sample
from levtprobe.text.side import Side
from levtprobe.text.unspaced import is_unsegmented

# sacrebleu's tokeniser for each script in which its default, 13a, would take a whole clause for one word.
_TOKENIZERS = {"Hans": "zh", "Hant": "zh", "Hani": "zh", "Jpan": "ja-mecab", "Kore": "ko-mecab"}
_TOKENIZERS |= dict.fromkeys(("Thai", "Laoo", "Khmr", "Mymr", "Tibt"), "char")
# The letters that show each of those scripts. Japanese comes before Chinese, whose characters it also uses.
_LETTERS = {"Jpan": "Hira", "Kore": "Hang"} | {name: name for name in ("Hani", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")}


@dataclass(frozen=True)
class ScoringOptions:
    """The user's choices. None leaves the choice to the models' language and case."""

    metrics: Sequence[Metric] | None = None
    tokenize: str | None = None
    lowercase: bool | None = None

    def __post_init__(self) -> None:
        if self.tokenize is not None and self.tokenize not in BLEU.TOKENIZERS:
            raise InputError(f"--tokenize takes one of {', '.join(BLEU.TOKENIZERS)}, not {self.tokenize!r}.")


def default_tokenizer(lang: str, lines: Sequence[str]) -> str:
    """The tokeniser for a language. For a name such as `tgt`, the script of the `lines` decides."""
    script = script_of(lang)
    if script is None:
        text = "".join(sample(lines, 200))
        shares = {name: len(regex.findall(rf"\p{{{letters}}}", text)) for name, letters in _LETTERS.items()}
        script = next((name for name, count in shares.items() if 10 * count > len(text)), None)
    return _TOKENIZERS.get(script or "", "13a")


class Scoring:
    """`sides` are the models' target sides, and `references` holds the lines of each reference file.

    `output_files` holds the text of each system that is given by its outputs.
    """

    def __init__(
        self,
        sides: Sequence[Side],
        references: Sequence[Sequence[str]],
        options: ScoringOptions | None = None,
        encoded: bool = False,
        output_files: Sequence[Sequence[str]] = (),
    ) -> None:
        options = options or ScoringOptions()
        self.metrics, self._encoded = options.metrics or DEFAULT_METRICS, encoded
        self._count, self._made = len(references), dict[str, SacrebleuMetric]()
        self._tokenized = not encoded and any(side.tokenized for side in sides)
        defaults = sorted({default_tokenizer(side.lang, references[0]) for side in sides})
        if len(defaults) > 1 and options.tokenize is None:
            raise InputError(
                f"The models' languages need different tokenisers ({', '.join(defaults)}). See --tokenize."
            )
        default = "none" if defaults[0] == "13a" and any(side.tokenized for side in sides) else defaults[0]
        lowercase = any(side.lowercase for side in sides) if options.lowercase is None else options.lowercase
        self.treatment = Treatment(options.tokenize or default, lowercase, defaults[0] in ("zh", "ja-mecab"))
        self._word_rules = sorted({word_rules(side) for side in sides if any(own.on_words for own in self.metrics)})
        if len(self._word_rules) > 1:
            raise InputError(
                "Tokenised BLEU counts each model's own words, and these models split words differently, so their "
                "scores would not compare. Probe them one at a time, or leave that metric out of --metrics."
            )
        if self._word_rules and is_unsegmented(sample(references[0], 200)) and not encoded:
            raise InputError(
                "Tokenised BLEU counts space-separated words, and these references have no spaces between their "
                "words. Leave that metric out of --metrics."
            )
        # An installed tokeniser that cannot be loaded is refused now. A missing one is refused where BLEU is requested.
        self.has_bleu = is_tokenizer_installed(self.treatment.tokenize)
        if self.has_bleu:
            self.sacrebleu("bleu")
        self.normal_form = None
        if not encoded and all(side.has_subwords for side in sides):
            self.normal_form = find_normal_form(sides, references, self.treatment.tokenize, lowercase)
        if self.normal_form is None and output_files:
            if encoded:
                references = [
                    [sides[0].join_words(line.split()) for line in join_subwords(list(lines))] for lines in references
                ]
            self.normal_form = find_output_normal_form(
                sides, references, output_files, self.treatment.tokenize, lowercase
            )

    def named(self, name: str) -> Metric:
        """A chosen or built-in metric. The name may be that of its normalised twin."""
        name = name.removesuffix(NORMALIZED)
        return METRICS.get(name) or next(metric for metric in self.metrics if metric.name == name)

    def sacrebleu(self, name: str) -> SacrebleuMetric:
        metric = self.named(name)
        assert isinstance(metric, CorpusMetric)
        if metric.name not in self._made:  # Blank references only tell the signature how many there are.
            self._made[metric.name] = metric.make(self.treatment, references=[[""]] * self._count)
        return self._made[metric.name]

    @cached_property
    def reported(self) -> list[str]:
        """The names of the chosen metrics, each followed by that of its normalised twin if the references need one."""
        suffixes = ("", NORMALIZED) if self.normal_form else ("",)
        return [own.name + suffix for own in self.metrics for suffix in suffixes if not (suffix and own.on_words)]

    def signatures(self, metrics: Sequence[Metric]) -> dict[str, str]:
        def signature(metric: Metric) -> str:
            is_sacrebleus = isinstance(metric, CorpusMetric)
            return str(self.sacrebleu(metric.name).get_signature()) if is_sacrebleus else metric.signature()

        return {own.label or own.name: text for own in metrics if (text := signature(own))}

    def settings(self) -> dict[str, Any]:
        """How the treatment differs from the defaults. Two results may share a table only if this is equal."""
        settings = {
            "tokenize": None if self.treatment.tokenize == "13a" else self.treatment.tokenize,
            "lowercase": self.treatment.lowercase,
            "normal_form": self.normal_form and self.normal_form.identity,
        }
        return {name: value for name, value in settings.items() if value}

    def chosen_metrics(self) -> list[str] | None:
        """Identifies the choice of `--metrics` in a result's key. None stands for the default."""
        if tuple(self.metrics) == DEFAULT_METRICS:
            return None
        return [
            *(metric.name for metric in self.metrics),
            *self._word_rules,
            *filter(None, (own.signature() for own in self.metrics)),
        ]

    def warnings(self) -> Iterator[str]:
        """Why these scores may not compare with others'."""
        if self._encoded:
            yield "The references were given as subwords and detokenised, which can raise the scores."
        if self._tokenized:
            yield "Outputs and references are tokenised text, so the scores do not compare with those on raw text."
        if self.normal_form is not None:
            cause = (
                "The references are in a form that a model's text pipeline does not write, which limits it to about "
                f"{self.normal_form.ceiling:.0f} {get_round_trip_unit(self.treatment.tokenize)}."
                if self.normal_form.ceiling < ENOUGH
                else "A file of outputs differs from the references in its apostrophes or in the Unicode form of its "
                "accents, which lowers its scores."
            )
            yield (
                f"{cause} The scores marked as normalised are computed after giving "
                f"both the outputs and the references {self.normal_form.description}."
            )
