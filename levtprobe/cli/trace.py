from pathlib import Path
from typing import Annotated

from typer import Argument

from levtprobe.cli import options
from levtprobe.cli.options import option
from levtprobe.errors import InputError


def command(
    names: options.Models,
    loading: options.TextLoading,
    decoding: options.Decoding,
    runtime: options.Runtime,
    sentence: Annotated[str, Argument(help="The source sentence.")],
    init: Annotated[str | None, option("--init", "The initial hypothesis.")] = None,
    term: Annotated[list[str] | None, option("--term", "A term to keep. Repeat it for several.")] = None,
    explain: Annotated[
        bool, option("--explain", "Also show the tokens that drove each edit, and the runners-up.")
    ] = False,
    html: Annotated[Path | None, option("--html", "Write the explanation as a page.", metavar="FILE")] = None,
    overwrite: options.Overwrite = False,
    encoded: options.Encoded = False,
    policy: options.PolicyFile = None,
) -> None:
    """Show each step of one sentence's decoding. Several -m make an ensemble."""
    from levtprobe.cli.trace_view import print_trace
    from levtprobe.cli.unknown_tokens import UnknownTokens
    from levtprobe.decode.translator import Translator
    from levtprobe.files.writing import claim_file, write_text

    if (explain or html) and len(names) > 1:
        raise InputError("--explain looks inside one model, not an ensemble. Give one -m.")
    reranker = decoding.reranker if decoding else None
    if html is not None:
        claim_file(html, [policy, *loading.bpe_codes, *map(Path, [*names, *filter(None, [reranker])])], overwrite)
    elif overwrite:
        raise InputError("--overwrite applies only with --html. Leave it out.")
    models = list(loading.load_each(names or ["levt"], reranker))
    if models[0].config.architecture.autoregressive:
        raise InputError(f"trace shows rounds of edits, and a {models[0].config.arch} has none.")
    starts, terms = None if init is None else [init], [term] if term else None
    [translation] = Translator(models, decoding, runtime, loading=loading).translate([sentence], starts, terms, encoded)
    print_trace(sentence, translation, models[0].pipeline.target)
    if explain or html:
        from levtprobe.cli.explanation_view import print_edits, render_edits
        from levtprobe.inspection.inspector import Inspector
        from levtprobe.inspection.wording import in_words

        edits = [in_words(own, models[0].pipeline) for own in Inspector(models[0], None, runtime).explain(translation)]
        if explain:
            print_edits(edits)
        if html is not None:
            write_text(html, render_edits(sentence, translation.text, edits))
    unknown = UnknownTokens()
    unknown.add(translation, init is not None)
    unknown.report("--init")
