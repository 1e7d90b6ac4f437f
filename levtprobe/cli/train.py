from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import option
from levtprobe.errors import InputError
from levtprobe.model.architectures import ARCHITECTURES
from levtprobe.model.precisions import TrainingPrecision

SAMPLE_RUN = Path("runs/sample")
Preset = Literal["tiny", "small", "base", "big"]
Arch: Any = Literal[tuple(ARCHITECTURES)]


def command(
    loading: options.Loading,
    data: Annotated[Path | None, option("--data", "A data folder, ours or fairseq's.", default="the sample")] = None,
    output: Annotated[Path | None, options.output_folder("The run's folder. A rerun resumes it.")] = None,
    preset: Annotated[Preset | None, option("--preset", "A size with its schedule.", default="small")] = None,
    max_updates: Annotated[int | None, option("--max-updates", "When to stop.", default="the preset's", min=1)] = None,
    config: Annotated[Path | None, option("--config", "A TOML file of settings that replace the preset's.")] = None,
    arch: Annotated[
        Arch | None, option("--arch", "The architecture. transformer is the teacher.", default="levt")
    ] = None,
    with_memory: Annotated[bool, option("--with-memory", "Also learn to edit the data's matches.")] = False,
    init_from: Annotated[str | None, option("--init-from", "Start from this model's weights and size.")] = None,
    plugin: Annotated[str | None, option("--plugin", "A Python file or installed plugin with an objective.")] = None,
    seed: Annotated[
        int | None, option("--seed", "The seed of every random choice.", None, "1", min=0, max=2**32 - 1)
    ] = None,
    precision: Annotated[
        TrainingPrecision | None, option("--precision", "The weights stay fp32.", default="by the hardware")
    ] = None,
    device: options.Device = "auto",
    batch_tokens: options.BatchTokens = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Train a LevT, its teacher or another decoder. With no arguments, show the workflow on the bundled sample."""
    if data is not None and output is None:
        raise InputError("Name the folder for this training run with -o MODEL.")

    from tempfile import TemporaryDirectory

    from levtprobe.bundled import SAMPLE_NOTE
    from levtprobe.model.runtime import Runtime
    from levtprobe.plugins import plugin_classes
    from levtprobe.processes import join_processes
    from levtprobe.train.inputs import open_inputs
    from levtprobe.train.loop import train
    from levtprobe.train.objectives import Objective
    from levtprobe.train.recipe import FOR_THE_SAMPLE, PRESETS, read_recipe

    runtime, objectives = Runtime(device), plugin_classes([plugin] if plugin else [], Objective)
    if plugin and len(objectives) != 1:
        raise InputError(f"The plugin {plugin} must define one training objective, and it defines {len(objectives)}.")
    given = {
        "arch": arch,
        "max_updates": max_updates,
        "with_memory": with_memory or None,
        "seed": seed,
        "precision": precision,
        "batch_tokens": batch_tokens,
    }
    with ExitStack() as stack:
        processes, default = stack.enter_context(join_processes(runtime.device, training=True)), PRESETS["small"]
        if data is None:
            from levtprobe.train.prepare import prepare_sample

            if processes.is_main:
                say(f"Training on {SAMPLE_NOTE}. This only shows the workflow: give real data with --data.", "yellow")
            scratch = TemporaryDirectory(ignore_cleanup_errors=True)  # Windows cannot delete the memory-mapped data.
            data, default = Path(stack.enter_context(scratch)) / "sample", FOR_THE_SAMPLE
            prepare_sample(data)
        dataset, init = open_inputs(data, init_from, loading)
        recipe = read_recipe(config, preset, given, init.config if init else None, default, encoding)
        progress = stack.enter_context(progress_bar(processes.is_main))
        train(dataset, recipe, output or SAMPLE_RUN, init, runtime, processes, progress, *objectives)
