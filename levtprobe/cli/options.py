"""Options, and groups of options, that mean the same in every command. A group imports its library when it is used."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from levtprobe import bundled, limits
from levtprobe.errors import InputError
from levtprobe.model import precisions
from levtprobe.model.precisions import DeviceName

if TYPE_CHECKING:
    from levtprobe.checkpoint.load import LoadOptions
    from levtprobe.decode.decoding import Decoding as DecodingSettings
    from levtprobe.model.runtime import Runtime as RuntimeSettings

MODEL_HELP = f"A bundled name ({', '.join(bundled.MODEL_NAMES)}), a model folder or a fairseq .pt file."
REPORTS = Path("reports")
SOME_PROBES = "For some probes"
FAIRSEQ, TEXT, DECODING, SCORING = "For fairseq files", "Text", "Decoding", "Scoring"


def flag(name: str) -> str:
    """The option that a Python name stands for: --fit-src for fit_src."""
    return f"--{name.replace('_', '-')}"


def option(names: str, text: str, panel: str | None = None, default: str | bool = False, **more: Any) -> Any:
    """An option with these space-separated names. `default` describes its default in the help."""
    return Option(*names.split(), help=text, rich_help_panel=panel, show_default=default, **more)


def output_file(text: str, default: str | bool = False) -> Any:
    """`-o` for a file. A trailing slash is refused here, because `Path` would drop it."""

    def parse(name: str) -> Path:
        if name.endswith(("/", os.sep)):
            raise BadParameter(f"{name} is a folder. Name a file to write.")
        return Path(name)

    return option("--output -o", text, default=default, metavar="FILE", parser=parse)


def output_folder(text: str) -> Any:
    return option("--output -o", text, metavar="DIR")


Dictionaries = Annotated[Path | None, option("--dict", "The folder that holds dict.LANG.txt.", FAIRSEQ)]
BpeCodes = Annotated[
    list[Path] | None,
    option(
        "--bpe-codes", "BPE codes or a sentencepiece model. Give it twice for the source's and the target's.", FAIRSEQ
    ),
]
Langs = Annotated[str | None, option("--langs", "The language pair, as in en-fr.", FAIRSEQ)]
Force = Annotated[
    bool, option("--force", "Skip the checks for tokenised text, swapped sides and wrong dictionaries.", TEXT)
]
Encoded = Annotated[bool, option("--encoded", "The input is already subword tokens.", TEXT)]
Encoding = Annotated[str, option("--encoding", "The input files' encoding.", TEXT, True)]
Tokenized = Annotated[
    bool | None, option("--tokenized/--raw", "Whether the text is tokenised words.", TEXT, "as in training")
]
HypField = Annotated[
    list[str] | None,
    option(
        "--hyp-field", "The JSON field, column or WMT system that holds the outputs.", TEXT, metavar="[LABEL=]FIELD"
    ),
]
HypMarker = Annotated[
    list[str] | None,
    option("--hyp-marker", "A tag or subword marker to remove from the outputs.", TEXT, metavar="[LABEL=]MARKER"),
]
DataFolder = Annotated[
    Path | None, option("--data", "Read a split of a `prepare` folder or a data-bin.", metavar="DIR")
]
Split = Annotated[str | None, option("--split", "The split of --data.", default="test")]
Tokenize = Annotated[str | None, option("--tokenize", "sacrebleu's tokeniser for BLEU.", SCORING, "by language")]
Lowercase = Annotated[bool | None, option("--lowercase/--no-lowercase", "Ignore case in scores.", SCORING, "by model")]
Baseline = Annotated[
    str | None, option("--baseline", "The system that the others are tested against.", None, "the first")
]
Results = Annotated[Path, option("--results", "The folder of the stored results and their report.", default=True)]
Overwrite = Annotated[bool, option("--overwrite", "Replace the output if it exists.")]
Seed = Annotated[int, option("--seed", "The seed of every random choice.", default=True, min=0, max=2**32 - 1)]
MaxRounds = Annotated[int | None, option("--max-rounds", "The most rounds of refinement.", DECODING, "10; nat: 1")]
EosPenalty = Annotated[float | None, option("--eos-penalty", "The penalty on inserting nothing.", DECODING, "0")]
PolicyFile = Annotated[Path | None, option("--policy", "A decoding policy, as `tune` writes it.", DECODING)]
Beam = Annotated[int | None, option("--beam", "A teacher's beam size.", DECODING, "4", min=1, max=limits.BEAM)]
LengthBeam = Annotated[int | None, option("--length-beam", "Lengths that a CMLM or a NAT tries.", DECODING, "1")]
StopEarly = Annotated[bool, option("--stop-early", "Stop a CMLM by fairseq's default rule.", DECODING)]
Reranker = Annotated[
    str | None, option("--reranker", "A teacher that chooses among several drafts.", DECODING, metavar="MODEL")
]
BatchTokens = Annotated[
    int | None, option("--batch-tokens", "Tokens in one batch. Fewer need less memory.", DECODING, min=1)
]
Device = Annotated[DeviceName, option("--device", "Where the network runs.", DECODING, True)]
Precision = Annotated[
    precisions.Precision,
    option("--precision", "fast picks the quickest for this hardware. Only fp32 is exact.", DECODING, True),
]


def _loading(
    dictionaries: Dictionaries = None, bpe_codes: BpeCodes = None, langs: Langs = None, force: Force = False
) -> Any:
    from levtprobe.checkpoint.load import LoadOptions
    from levtprobe.text.codes import parse_codes_paths

    return LoadOptions(dictionaries, parse_codes_paths(bpe_codes), langs, force)


Loading = Annotated["LoadOptions", _loading]


def _text_loading(loading: Loading, tokenized: Tokenized = None) -> Any:
    return replace(loading, tokenized=tokenized)


def _runtime(batch_tokens: BatchTokens = None, device: Device = "auto", precision: Precision = "fp32") -> Any:
    from levtprobe.model.runtime import Runtime

    return Runtime(device, precision, batch_tokens)


def _given_decoding(
    max_rounds: MaxRounds = None,
    eos_penalty: EosPenalty = None,
    length_beam: LengthBeam = None,
    stop_early: StopEarly = False,
) -> dict[str, Any]:
    given = {"max_rounds": max_rounds, "eos_penalty": eos_penalty, "length_beam": length_beam}
    return given | {"stop_early": stop_early or None}


def _decoding(
    given: Annotated[dict[str, Any], _given_decoding], policy: PolicyFile = None, reranker: Reranker = None
) -> Any:
    from levtprobe.decode.decoding import Decoding

    return Decoding.from_options(policy, **given, reranker=reranker)


def _decoding_without_policy(given: Annotated[dict[str, Any], _given_decoding]) -> Any:
    return _decoding(given)


def _model_names(
    model: Annotated[list[str] | None, option("--model -m", MODEL_HELP, metavar="MODEL")] = None,
) -> list[str]:
    from levtprobe.checkpoint.labels import split_label

    return [split_label(spec)[1] for spec in model or ()]


def _with_argument(
    names: Annotated[list[str], _model_names],
    argument: Annotated[
        str | None, Argument(metavar="[MODEL]", help="The same as --model.", show_default=False)
    ] = None,
) -> list[str]:
    return names + _model_names(None if argument is None else [argument])


TextLoading = Annotated["LoadOptions", _text_loading]  # For the commands that read sentences.
Runtime = Annotated["RuntimeSettings", _runtime]
Decoding = Annotated["DecodingSettings | None", _decoding]  # None if no option was given.
DecodingOptions = Annotated["DecodingSettings | None", _decoding_without_policy]
Models = Annotated[list[str], _model_names]  # Their names, without labels.
ModelArgument = Annotated[list[str], _with_argument]  # The same, for commands where `-m` may be left out.


def one_model(names: list[str]) -> str:
    if len(names) != 1:
        raise InputError(f"This command takes one model, and was given {len(names) or 'none'}. Name it with -m MODEL.")
    return names[0]


def check_together(**options: object) -> None:
    """Refuse two options, named as keywords, of which only one was given."""
    if len({value is None for value in options.values()}) > 1:
        raise InputError(" and ".join(map(flag, options)) + " go together. Give both.")
