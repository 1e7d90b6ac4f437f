from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import option
from levtprobe.errors import InputError

Romanian = Literal["as-written", "comma-below", "no-diacritics"]
Switch = bool | None


def _step(names: str, text: str) -> Any:
    return option(names, text, "How the training text was prepared")


def command(
    names: options.ModelArgument,
    loading: options.TextLoading,
    output: Annotated[Path, options.output_folder("The new model folder.")],
    fit_src: Annotated[Path | None, option("--fit-src", "Training sources, to fit the length statistics on.")] = None,
    fit_ref: Annotated[Path | None, option("--fit-ref", "Their references.")] = None,
    moses: Annotated[Switch, _step("--moses/--no-moses", "The Moses tokeniser.")] = None,
    escape: Annotated[Switch, _step("--escape/--no-escape", "Moses wrote ' as &apos;.")] = None,
    hyphens: Annotated[Switch, _step("--split-hyphens/--no-split-hyphens", "Moses' option -a.")] = None,
    lowercase: Annotated[Switch, _step("--lowercase/--no-lowercase", "Lower-casing.")] = None,
    truecase: Annotated[Switch, _step("--truecase/--no-truecase", "Truecasing, with or without its models.")] = None,
    source_truecaser: Annotated[Path | None, _step("--source-truecase-model", "Moses' truecasing model.")] = None,
    target_truecaser: Annotated[Path | None, _step("--target-truecase-model", "The same for the target.")] = None,
    punctuation: Annotated[Switch, _step("--normalize-punctuation/--no-normalize-punctuation", "As in Moses.")] = None,
    apostrophes: Annotated[Switch, _step("--straighten-apostrophes/--keep-apostrophes", "’ became '.")] = None,
    romanian: Annotated[Romanian | None, _step("--romanian", "What became of Romanian diacritics.")] = None,
    split_pieces: Annotated[Switch, _step("--split-unknown-pieces/--keep-unknown-pieces", "A BPE threshold.")] = None,
    source_pieces: Annotated[Path | None, _step("--source-bpe-vocabulary", "subword-nmt's --vocabulary.")] = None,
    target_pieces: Annotated[Path | None, _step("--target-bpe-vocabulary", "The same for the target.")] = None,
    threshold: Annotated[int | None, _step("--vocabulary-threshold", "subword-nmt's option of that name.")] = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Convert a fairseq checkpoint into a self-contained model folder, and record how its text was prepared."""
    options.check_together(fit_src=fit_src, fit_ref=fit_ref)
    if fit_src is None and (encoded or encoding != "utf-8"):
        raise InputError("--encoded and --encoding describe --fit-src and --fit-ref. Give those, or leave these out.")

    from levtprobe.checkpoint.describe import describe_side
    from levtprobe.checkpoint.folder import claim_folder, save_model
    from levtprobe.checkpoint.length_fit import fit_lengths
    from levtprobe.checkpoint.text_choices import TextChoices

    flags = moses, escape, hyphens, lowercase, truecase, punctuation, apostrophes, split_pieces
    files = (source_truecaser, target_truecaser), (source_pieces, target_pieces)
    choices = TextChoices(*flags, romanian, *files, threshold)
    claim_folder(output)
    loaded = loading.load(options.one_model(names))
    loaded = replace(loaded, pipeline=choices.apply(loaded.pipeline))
    if fit_src is not None and fit_ref is not None:
        with progress_bar() as progress:
            lengths = fit_lengths(loaded.pipeline, fit_src, fit_ref, encoded, encoding, progress, loading.force)
        loaded = replace(loaded, lengths=lengths)
    save_model(loaded, output)
    say(f"Wrote {output}.")
    for side in (loaded.pipeline.source, loaded.pipeline.target):
        say(f"Text in {side.lang}: {describe_side(side)}.")
    if loaded.pipeline.codes is None:
        say("No BPE codes were found, so it takes only --encoded input. --bpe-codes names them.", "yellow")
