from pathlib import Path
from typing import Annotated, Literal

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import option
from levtprobe.errors import InputError
from levtprobe.limits import DICTIONARY_ROWS, POSITIONS
from levtprobe.text.printable import printable

MOST_MERGES = DICTIONARY_ROWS // 2
_SETS, _FILTERS = "Held-out sets", "Filters"
Subwords = Literal["bpe", "sentencepiece"]


def command(
    src: Annotated[
        Path, option("--src", "Source sentences, a bilingual file such as a TMX, or a TOML list of domains.")
    ],
    output: Annotated[Path, options.output_folder("The folder to write.")],
    ref: Annotated[Path | None, option("--ref", "The translations of --src, line by line.")] = None,
    domains: Annotated[Path | None, option("--domains", "Each line's domain name.")] = None,
    langs: Annotated[str | None, option("--langs", "The language pair, as in en-fr.", default="from the files")] = None,
    merges: Annotated[
        int | None, option("--merges", "BPE merges or sentencepiece pieces.", None, "32000", min=0, max=MOST_MERGES)
    ] = None,
    subwords: Annotated[Subwords | None, option("--subwords", "bpe follows Moses.", None, "bpe if exact")] = None,
    lowercase: Annotated[bool, option("--lowercase", "Train on lower-cased text.")] = False,
    vocabulary: Annotated[str | None, option("--vocabulary -m", "Reuse this model's text pipeline.")] = None,
    matches: Annotated[bool, option("--matches", "Retrieve each pair's translation-memory match.")] = False,
    valid: Annotated[int | None, option("--valid-size", "Pairs for each domain.", _SETS, "200 or 5%", min=0)] = None,
    test: Annotated[int | None, option("--test-size", "Pairs for each domain.", _SETS, "1000 or 5%", min=0)] = None,
    exclude: Annotated[list[Path] | None, option("--exclude", "Drop these sources, such as a test set.", _SETS)] = None,
    max_length: Annotated[
        int, option("--max-length", "In subword tokens.", _FILTERS, True, min=1, max=POSITIONS)
    ] = 250,
    max_ratio: Annotated[float, option("--max-ratio", "Of the two sides' lengths in words.", _FILTERS, True)] = 3.0,
    columns: Annotated[str | None, option("--columns", "A TSV file's two columns, as in 1,2.", options.TEXT)] = None,
    workers: Annotated[int | None, option("--workers", "Processes.", default="every core", min=1, max=256)] = None,
    encoding: options.Encoding = "utf-8",
    force: options.Force = False,
    seed: options.Seed = 1,
    dictionaries: options.Dictionaries = None,
    bpe_codes: options.BpeCodes = None,
) -> None:
    """Turn a parallel corpus into training data, a validation set and a test set."""
    from tabulate import tabulate

    from levtprobe.corpus.parts import find_parts
    from levtprobe.text.languages import parse_langs
    from levtprobe.train.prepare import Preparation, prepare

    parts, listed = find_parts(src, ref, domains, encoding, columns)
    pair = parse_langs(langs) if langs is not None else listed
    if listed and pair != listed:
        raise InputError(f"{src} gives the languages as {'-'.join(listed)}. Leave out --langs, or change the file.")
    pipeline = None
    if vocabulary is not None:
        from levtprobe.checkpoint.load import load_model

        fairseq_langs = langs if Path(vocabulary).is_file() else None
        pipeline = load_model(vocabulary, dictionaries, bpe_codes, fairseq_langs, force=force).pipeline
    elif dictionaries or bpe_codes:
        raise InputError("--dict and --bpe-codes describe the model given as --vocabulary, and there is none.")
    sizes, excluded = (max_length, max_ratio, valid, test), tuple(exclude or ())
    plan = Preparation(pair, merges, pipeline, *sizes, excluded, matches, seed, workers, lowercase, subwords, force)
    with progress_bar() as progress:
        manifest = prepare(parts, output, plan, progress)

    pairs = manifest.provenance["pairs"]
    rows = [[printable(domain), *counts.values()] for domain, counts in pairs.items()]
    if len(rows) > 1:
        rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    headers = [name.replace("_", " ") for name in next(iter(pairs.values()))]
    print(tabulate(rows, ["domain", *headers], disable_numparse=[0], intfmt=","))
    text, provenance = manifest.text, manifest.provenance
    origin = "the model's dictionary" if pipeline else "sentencepiece"
    if provenance["merges"] is not None:
        origin = f"{provenance['merges']:,} merges"
    remarks = {"lower-cased": text.lowercase, "already tokenised": text.tokenized}
    say(
        f"Wrote {output}: {text.source_lang}-{text.target_lang}"
        + "".join(f", {remark}" + ("" if on is True else f" ({on} only)") for remark, on in remarks.items() if on)
        + f", {provenance['vocabulary'][1]:,} target tokens from {origin}. "
        f"A model that wrote its training targets exactly would score {provenance['round_trip_bleu']:.1f} "
        f"{provenance['round_trip_unit']}."
    )
