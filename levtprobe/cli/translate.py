import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from levtprobe.cli import options
from levtprobe.cli.console import say
from levtprobe.cli.options import option
from levtprobe.errors import InputError

if TYPE_CHECKING:
    from levtprobe.output_files.output_file import OutputFile
    from levtprobe.text.segments import Segments
    from levtprobe.text.side import Side

Format = Literal["text", "jsonl"]


def command(
    names: options.Models,
    loading: options.TextLoading,
    decoding: options.Decoding,
    runtime: options.Runtime,
    source: Annotated[Path | None, option("--input -i", "Sentences, or a WMT file.", default="standard input")] = None,
    data: options.DataFolder = None,
    split: options.Split = None,
    output: Annotated[Path | None, options.output_file("Write here.", "standard output")] = None,
    init: Annotated[Path | None, option("--init", "Each line's initial hypothesis, or a blank for none.")] = None,
    constraints: Annotated[Path | None, option("--constraints", "Each line's terms to keep, between tabs.")] = None,
    form: Annotated[Format, option("--format", "jsonl adds every step.", default=True)] = "text",
    overwrite: options.Overwrite = False,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
    policy: options.PolicyFile = None,
    beam: options.Beam = None,
    hyp_field: options.HypField = None,
    hyp_marker: options.HypMarker = None,
) -> None:
    """Translate sentences, one on each line. Several -m make an ensemble."""
    from levtprobe.cli.unknown_tokens import UnknownTokens
    from levtprobe.decode.translator import Translator
    from levtprobe.files.writing import claim_file, write_lines
    from levtprobe.study.data_folder import DataSplit, own_files
    from levtprobe.study.system_specs import OutputOptions
    from levtprobe.text.printable import printable
    from levtprobe.text.segments import Segments, align_to_sources
    from levtprobe.text.windows import windows

    names, reranker = names or ["levt"], decoding.reranker if decoding else None
    if output is None and overwrite:
        raise InputError("--overwrite applies only with -o. Leave it out.")
    if source and data:
        raise InputError("Give either --input or --data.")
    if split is not None and data is None:
        raise InputError("--split chooses a part of --data. Give that too, or leave it out.")
    source = source or data or Path("-")
    if [source, init, constraints, policy].count(Path("-")) > 1:
        raise InputError("Only one input can be standard input. Give the others as files.")
    output = None if str(output) in ("-", "/dev/stdout") else output
    if output is not None:
        inputs = [
            source,
            init,
            constraints,
            policy,
            *loading.bpe_codes,
            *map(Path, [*names, *filter(None, [reranker])]),
            *own_files(data),
        ]
        claim_file(output, inputs, overwrite)
    loading = replace(loading, data=data)
    models = list(loading.load_each(names, reranker))
    translator = Translator(models, decoding, runtime, beam, loading=loading)
    init_file = OutputOptions((), init, hyp_field or (), hyp_marker or (), encoding, encoded).open_init()
    pipeline, unknown, cut = models[0].pipeline, UnknownTokens(), 0
    sources: Path | Segments = source
    if data is not None:
        sources = DataSplit.find(data, split or "test", pipeline.config).sentences("source")
        if not loading.force:
            sources.check_vocabulary(pipeline.source)
    starts = terms = None
    if init_file or constraints:  # Only the end of the sources shows whether they line up with these files.
        sources = Segments.read(sources, encoding, encoded) if isinstance(sources, Path) else sources
        starts = _read_starts(init_file, sources, pipeline.target, loading.force) if init_file else None
        terms = align_to_sources(Segments.read(constraints, encoding, encoded), sources) if constraints else None

    def lines() -> Iterator[str]:
        nonlocal cut
        for window, rest in windows(
            sources, [starts, terms], pipeline.source, translator.longest_source, encoded, encoding
        ):
            for translation in translator.stream(window, *rest, encoded_output=encoded):
                cut += translation.trace.cut
                unknown.add(translation, init is not None)
                yield translation.text if form == "text" else json.dumps(translation.as_json(), ensure_ascii=False)

    if output is not None:
        write_lines(output, lines())
    else:
        show = printable if sys.stdout.isatty() and form == "text" else str
        for line in lines():
            print(show(line), flush=True)
    unknown.report(init)
    if cut:
        say(f"{cut} sentence(s) were cut at the model's limit of {translator.longest_target} tokens.", "yellow")


def _read_starts(file: "OutputFile", sources: "Segments", side: "Side", force: bool) -> "Segments":
    """Extract the initial hypotheses from `file`. Another system's subwords are converted to the tokens of `side`."""
    from levtprobe.text.checks import form_of
    from levtprobe.text.outputs import as_outputs

    starts = file.extract(sources)
    if not force:
        starts.check(sources)
    if starts.encoded or form_of(starts.lines) != "subwords":
        return starts
    return replace(starts, lines=list(map(" ".join, as_outputs(starts, side, force=True).lines)), encoded=True)
