from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import option
from levtprobe.errors import InputError


def command(
    names: options.Models,
    loading: options.TextLoading,
    runtime: options.Runtime,
    output: Annotated[Path, options.output_file("The policy file to write, for --policy.")],
    src: Annotated[Path | None, option("--src", "The validation sources.")] = None,
    ref: Annotated[list[Path] | None, option("--ref", "Their references. Repeat it for several.")] = None,
    data: options.DataFolder = None,
    split: Annotated[str | None, option("--split", "The split to search on.", default="valid, judged on test")] = None,
    test_src: Annotated[Path | None, option("--test-src", "Sources to judge on.", default="30% of --src")] = None,
    test_ref: Annotated[list[Path] | None, option("--test-ref", "Their references.")] = None,
    max_cost: Annotated[float | None, option("--max-cost", "A multiple of plain decoding's work.", min=1)] = None,
    max_rounds: options.MaxRounds = None,
    reranker: options.Reranker = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = None,
    seed: options.Seed = 1,
    overwrite: options.Overwrite = False,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Search for the decoding policy with the best BLEU, and show what each gain costs."""
    from tabulate import tabulate

    from levtprobe.decode.decoding import Decoding
    from levtprobe.files.writing import claim_file, write_text
    from levtprobe.results.significance import FEWEST_FOR_TEST
    from levtprobe.study.data_folder import own_files, split_names
    from levtprobe.study.data_options import DataOptions
    from levtprobe.study.test_set import TestSet
    from levtprobe.study.tuning import tune

    if src is None and data is None:
        raise InputError("tune needs a validation set. Give --src and --ref, or --data.")
    if test_ref and test_src is None:
        raise InputError("--test-src and --test-ref go together. Give both.")
    name, split = options.one_model(names or ["levt"]), split or ("valid" if data else None)
    inputs = [
        src,
        *(ref or ()),
        test_src,
        *(test_ref or ()),
        *loading.bpe_codes,
        Path(name),
        Path(reranker or name),
        *own_files(data),
    ]
    claim_file(output, inputs, overwrite)
    plain = Decoding(max_rounds)
    search = DataOptions(src, ref or (), encoded=encoded, encoding=encoding, folder=data, split=split)
    test = TestSet.read(test_src, test_ref or (), encoded=encoded, encoding=encoding) if test_src else None
    loading = replace(loading, data=data)
    [loaded] = loading.load_each([name], reranker)
    valid = search.read(loaded.pipeline)
    if data and not test and split != "test" and "test" in split_names(data):
        test = DataOptions(folder=data).read(loaded.pipeline)
    with progress_bar() as show:
        scoring: dict[str, Any] = {"tokenize": tokenize, "lowercase": lowercase, "force": loading.force}
        tuning = tune(
            loaded,
            valid,
            test,
            runtime,
            plain.rounds,
            max_cost,
            seed,
            show,
            reranker=reranker,
            loading=loading,
            **scoring,
        )
    write_text(output, tuning.best.decoding.dumps())

    headers = "eos\npenalty", "delete\nabove", "first\nlength", "drafts", "cost", "search\nBLEU", "held-out\nBLEU"
    rows = [
        (
            f"{o.decoding.eos_penalty:g}",
            f"{o.decoding.delete_threshold:g}",
            f"{o.decoding.first_length} x{o.decoding.first_scale:g}",
            f"{o.decoding.candidates}{', reranker' if o.decoding.reranker else ''}",
            f"{o.cost:.2f}x",
            f"{o.search_bleu:.2f}",
            f"{o.bleu:.2f}",
            f"{o.gain:+.2f}" + ("" if o.gain_low is None else f" [{o.gain_low:+.2f}, {o.gain_high:+.2f}]"),
        )
        for o in tuning.options
    ]
    print(tabulate(rows, [*headers, "held-out gain\n[95% interval]"], disable_numparse=True))
    best = tuning.best
    test_result = f"a test needs {FEWEST_FOR_TEST} lines" if best.p_value is None else f"p = {best.p_value:.3f}"
    say(
        f"Tried {tuning.tried} settings on {tuning.search_lines:,} lines. The last row, written to {output}, "
        f"gains {best.gain:+.2f} BLEU ({test_result}) on {tuning.held_out_lines:,} lines that the search did not see."
    )
    say(f"BLEU signature: {tuning.signature}")
