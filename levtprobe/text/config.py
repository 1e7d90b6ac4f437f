"""The settings of a text pipeline, as config.json and dataset.json store them."""

from dataclasses import dataclass
from typing import Any, Literal

from levtprobe.text.languages import base_language, check_language, without_region

Role = Literal["source", "target"]
Sides = bool | Role  # Where a step applies. True means both sides.
Romanian = Literal["as-written", "comma-below", "no-diacritics"]
SideFile = Literal[
    "truecase-model.source",
    "truecase-model.target",
    "bpe-vocabulary.source",
    "bpe-vocabulary.target",
    "subword-model.target",
]

ROLES: tuple[Role, Role] = ("source", "target")
TARGET_CODES: SideFile = "subword-model.target"  # Present only if the two languages have different subword models.


def sides(source: bool, target: bool) -> Sides:
    """The setting for a step that applies to these sides."""
    return source if source == target else "source" if source else "target"


def applies(setting: Sides, role: Role) -> bool:
    return setting is True or setting == role


@dataclass(frozen=True)
class TextConfig:
    source_lang: str
    target_lang: str
    subwords: Literal["bpe", "sentencepiece", "none"] = "bpe"  # "none" is for outputs that come without a model.
    moses: bool = True
    escape: bool = True  # ' is &apos; and so on.
    split_hyphens: bool = False  # peut-être is peut @-@ être.
    lowercase: Sides = False
    compose: Sides = True  # Unicode NFC.
    straighten_apostrophes: Sides = True
    normalize_punctuation: Sides = False  # Moses' normalize-punctuation.
    romanian: Romanian = "as-written"  # How a Romanian side spells its diacritics.
    truecase: Sides = False
    tokenized: Sides = False  # The text is read and written as space-separated words, so Moses is skipped.
    split_unknown_pieces: bool = False  # A BPE piece that the dictionary lacks is split into smaller ones.
    moses_langs: tuple[str, str] | None = None  # The codes that Moses is given, if they are not the two above.
    files: tuple[SideFile, ...] = ()  # The files that are stored beside the dictionaries.
    check_codes: bool = True  # False if --force accepted codes that do not fit the dictionary.

    optional_after = "lowercase"  # See `to_table`.

    def __post_init__(self) -> None:
        check_language(self.source_lang)
        check_language(self.target_lang)

    @classmethod
    def for_languages(cls, source_lang: str, target_lang: str, **settings: Any) -> "TextConfig":
        """The settings of a new pipeline. Moses knows only standard codes, so it is given `fr` for `fra`."""
        standard = base_language(source_lang), base_language(target_lang)
        is_standard = standard == (without_region(source_lang), without_region(target_lang))
        return cls(source_lang, target_lang, moses_langs=None if is_standard else standard, **settings)

    def lang(self, role: Role) -> str:
        return self.source_lang if role == "source" else self.target_lang

    def moses_lang(self, role: Role) -> str:
        return self.moses_langs[ROLES.index(role)] if self.moses_langs else self.lang(role)
