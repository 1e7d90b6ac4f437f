from pathlib import Path
from typing import Annotated

from typer import Argument

from levtprobe.cli import options
from levtprobe.cli.console import say
from levtprobe.cli.options import option


def command(
    names: options.Models,
    loading: options.TextLoading,
    kind: Annotated[str, Argument(help="subword, word, random, no-accuracy or no-fluency.")],
    ref: Annotated[Path, option("--ref", "The references to damage.")],
    output: Annotated[Path, options.output_file("Where to write the damaged tokens, for --init.")],
    rate: Annotated[
        str | None, option("--rate", "The share to remove (0.15 or 15), or `paired`.", default="0.1")
    ] = None,
    seed: options.Seed = 1,
    overwrite: options.Overwrite = False,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write the damaged references that the probes start from."""
    from levtprobe.study.perturb import parse_damage, write_damaged
    from levtprobe.text.segments import read_references

    damage, references = parse_damage(kind, rate), read_references(ref, (), encoding, encoded)[0]
    model = loading.load(options.one_model(names or ["levt"]))
    written = write_damaged(model, references, damage, seed, output, overwrite, loading.force)
    say(f"Wrote {', '.join(map(str, written))}.")
