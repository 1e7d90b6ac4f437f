import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.errors import InputError
from levtprobe.text.printable import printable

if TYPE_CHECKING:
    from levtprobe.checkpoint.load import LoadOptions

Format = Literal["text", "json"]
_ARGUMENTS = Argument(metavar="[MODEL | DATA...]", help="A model, or data folders to compare.", show_default=False)


def command(
    names: options.Models,
    loading: options.Loading,
    arguments: Annotated[list[str] | None, _ARGUMENTS] = None,
    data: Annotated[list[Path] | None, options.option("--data", "A data folder. Repeat it.", metavar="DIR")] = None,
    form: Annotated[Format, options.option("--format", "json has every setting.", default=True)] = "text",
) -> None:
    """Describe a model, or compare the training sets of data folders, such as one before and after distillation."""
    from levtprobe.checkpoint.describe import describe, facts
    from levtprobe.checkpoint.labels import split_label
    from levtprobe.train.data import is_data_folder

    folders = [*(data or ()), *(Path(name) for name in arguments or () if is_data_folder(Path(name)))]
    names += [split_label(name)[1] for name in arguments or () if Path(name) not in folders]
    if folders and names:
        raise InputError(f"{names[0]} is not a data folder. Give either one model or data folders.")
    if folders:
        _compare(folders, loading, form)
        return
    model = loading.load(options.one_model(names or ["levt"]))
    if form == "json":
        print(json.dumps(facts(model), indent=2))
    else:
        print(*(printable(f"{heading:14} {line}") for heading, line in describe(model)), sep="\n")


def _compare(folders: list[Path], loading: "LoadOptions", form: Format) -> None:
    from tabulate import tabulate

    from levtprobe.train.data import MANIFEST, open_dataset
    from levtprobe.train.data_statistics import FREQUENT, RARE, compare_data

    # The options are for fairseq's folders. If there is none, `open_dataset` says so.
    is_mixed = not all((folder / MANIFEST).exists() for folder in folders)
    datasets = [
        open_dataset(own)
        if is_mixed and (own / MANIFEST).exists()
        else open_dataset(own, loading.langs, loading.bpe_codes)
        for own in folders
    ]
    with progress_bar() as progress:
        found = [asdict(own) for own in compare_data(datasets, progress)]
    if len({own["pairs"] for own in found}) > 1:
        say("These sets differ in size, which itself changes the vocabulary and the share of rare words.", "yellow")
    if len({own.pipeline.target.vocabulary for own in datasets}) > 1:
        say("These sets have different subwords, so their token counts differ in unit.", "yellow")
    if form == "json":
        print(json.dumps([{"data": str(folder)} | own for folder, own in zip(folders, found, strict=True)], indent=2))
        return
    rows = {
        "pairs": ("Training pairs", ","),
        "source_tokens": ("Source tokens", ","),
        "target_tokens": ("Target tokens", ","),
        "length_ratio": ("Length ratio (target / source)", ".3f"),
        "target_words": ("Target words", ","),
        "vocabulary": ("Distinct target words", ","),
        "rare_share": (f"Target words seen under {RARE} times", ".2%"),
        "aligned_pairs": ("Pairs aligned", ","),
        "translations": (f"Translations of a source word seen {FREQUENT}+ times", ".2f"),
        "translation_entropy": ("Their entropy (bits)", ".3f"),
    }
    table = [
        [label, *("n/a" if own[name] is None else format(own[name], style) for own in found)]
        for name, (label, style) in rows.items()
    ]
    headers = ["", *(printable(str(folder)) for folder in folders)]
    print(tabulate(table, headers, disable_numparse=True, colalign=["left", *["right"] * len(folders)]))
