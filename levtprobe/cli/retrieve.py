from pathlib import Path
from typing import Annotated

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import option
from levtprobe.errors import InputError


def command(
    src: Annotated[Path, option("--src", "The sentences to look up.")],
    memory_src: Annotated[Path, option("--memory-src", "The memory's sources, or a bilingual file such as a TMX.")],
    output: Annotated[Path, options.output_file("Where to write the matches, for --tm.")],
    memory_ref: Annotated[Path | None, option("--memory-ref", "The translations of the memory's sources.")] = None,
    tm_scores: Annotated[
        Path | None, option("--tm-scores", "Where to write similarities.", None, "OUTPUT.scores")
    ] = None,
    domains: Annotated[Path | None, option("--domains", "The domain of each line of --src.")] = None,
    memory_domains: Annotated[Path | None, option("--memory-domains", "Matches then stay within a domain.")] = None,
    threshold: Annotated[float | None, option("--threshold", "The least similarity of a match.", default="0.4")] = None,
    langs: Annotated[str | None, option("--langs", "The language pair.", default="from the files")] = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
    overwrite: options.Overwrite = False,
) -> None:
    """Find each sentence's best fuzzy match in a translation memory."""
    from levtprobe.memory.files import MemoryFiles, find_languages, retrieve_file
    from levtprobe.memory.retrieve import THRESHOLD

    if domains and not memory_domains:
        raise InputError("--domains has no effect without --memory-domains. Give both, or neither.")
    if langs and encoded and memory_ref:
        raise InputError("--langs has no effect with --encoded, whose words are already split. Leave one out.")
    memory = MemoryFiles(memory_src, memory_ref, memory_domains, encoding, encoded)
    scores, pair = tm_scores or Path(f"{output}.scores"), find_languages(src, memory, langs)
    threshold = THRESHOLD if threshold is None else threshold
    with progress_bar() as show:
        texts = retrieve_file(src, domains, memory, output, scores, pair, threshold, overwrite, show).texts
    say(
        f"{sum(map(bool, texts)):,} of {len(texts):,} lines have a match of similarity {threshold:g} or more, "
        f"over {'the given' if encoded else pair[0]} words. Wrote {output} and {scores}."
    )
