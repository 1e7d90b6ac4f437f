from pathlib import Path
from typing import Annotated

from levtprobe.cli import options
from levtprobe.cli.console import say


def command(
    names: options.ModelArgument,
    loading: options.Loading,
    output: Annotated[Path, options.output_file("The checkpoint to write, such as out/model.pt.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a fairseq checkpoint, with its dictionaries and BPE codes beside it."""
    from levtprobe.checkpoint.fairseq_export import export_model
    from levtprobe.checkpoint.locate import CONFIG, WEIGHTS, locate
    from levtprobe.files.writing import claim_output

    path = locate(name := options.one_model(names))
    if not output.is_dir():
        claim_output(output, [path, path / CONFIG, path / WEIGHTS, *loading.bpe_codes], overwrite)
    beside = export_model(loading.load(name), output, overwrite)
    say(f"Wrote {output}, with {', '.join(path.name for path in beside)} beside it.")
