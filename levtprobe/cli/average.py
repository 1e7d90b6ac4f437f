from pathlib import Path
from typing import Annotated

from typer import Argument

from levtprobe.cli import options
from levtprobe.cli.console import say
from levtprobe.cli.options import option
from levtprobe.errors import InputError


def command(
    loading: options.Loading,
    output: Annotated[Path, options.output_folder("The new model folder.")],
    names: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help="The same as --model.")] = None,
    models: Annotated[list[str] | None, option("--model -m", "A model, a glob or a run's folder. Repeat it.")] = None,
    last: Annotated[int | None, option("--last", "Take only the last so many of the models.", min=2)] = None,
) -> None:
    """Average the weights of several checkpoints of one model."""
    from levtprobe.checkpoint.average import average_models
    from levtprobe.checkpoint.folder import claim_folder, save_model
    from levtprobe.checkpoint.labels import resolve_models

    chosen = [spec.name for given in [*(models or []), *(names or [])] for spec in resolve_models([given])]
    if len(chosen) < (last or 2):
        raise InputError(f"Averaging needs {last or 2} models or more, and was given {len(chosen)}. Add -m MODEL.")
    chosen = chosen[-last:] if last else chosen
    claim_folder(output)
    save_model(average_models(zip(chosen, loading.load_each(chosen), strict=True)), output)
    say(f"Wrote {output}, the average of {', '.join(chosen)}.")
