from pathlib import Path
from typing import Annotated

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar


def command(
    names: options.Models,
    loading: options.Loading,
    runtime: options.Runtime,
    data: Annotated[Path, options.option("--data", "What `prepare` wrote, or a fairseq data-bin.", metavar="DIR")],
    output: Annotated[Path, options.output_folder("The new data folder. A rerun resumes it.")],
    beam: options.Beam = None,
    text: Annotated[bool, options.option("--text", "Also write the new pairs as text, in DIR/train.LANG.")] = False,
) -> None:
    """Replace a data set's training targets with the translations of an autoregressive teacher, given with -m."""
    from levtprobe.decode.decoding import DEFAULT_BEAM
    from levtprobe.processes import join_processes
    from levtprobe.train.distill import distill, write_training_text
    from levtprobe.train.inputs import open_inputs

    dataset, teacher = open_inputs(data, options.one_model(names), loading)
    assert teacher is not None
    with join_processes(runtime.device) as processes, progress_bar(processes.is_main) as progress:
        distill(teacher, dataset, output, beam or DEFAULT_BEAM, runtime, processes, progress)
        if text:
            processes.on_main(lambda: write_training_text(output))
