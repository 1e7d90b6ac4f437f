"""The `levtprobe` command, and the one place where errors become messages."""

import gc
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from levtprobe import __version__
from levtprobe.cli.command_builder import CommandGroup, StrictCommand, with_groups
from levtprobe.cli.console import MessageHandler, say
from levtprobe.errors import InputError
from levtprobe.processes import under_torchrun

# Each command is the function `command` in the module of that name. It imports its libraries only when it runs.
COMMANDS = {
    "Decode": ("translate", "trace", "tune"),
    "Study": ("probe", "report", "perturb", "retrieve"),
    "Train": ("prepare", "train", "distill", "average"),
    "Checkpoints": ("inspect", "import_", "export", "verify"),
}

_NO_MEMORY = ("out of memory", "allocate memory", "bad_alloc", "not enough memory", "failed to map segment")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"levtprobe {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Train Levenshtein Transformers and see how their decoder behaves."""


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The application for one command line. A module with `command_for` has options that depend on the arguments."""
    app = typer.Typer(
        cls=CommandGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, callback=_root
    )
    for panel, modules in COMMANDS.items():
        for module_name in modules:
            name, module = module_name.rstrip("_"), import_module(f"levtprobe.cli.{module_name}")
            if list(arguments[:1]) == [name]:
                command = module.command_for(arguments[1:]) if hasattr(module, "command_for") else module.command
                app.command(name, cls=StrictCommand)(with_groups(command))
            else:  # The other commands are only listed, so their options are not needed.
                app.command(name, help=module.command.__doc__, rich_help_panel=panel)(lambda: None)
    return app


def _explain(error: Exception) -> str | None:
    """The message for an error that is not a fault of levtprobe's."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
        return "Out of memory. Try a smaller --batch-tokens."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename and error.strerror else f"{error}."
    return None


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    log = logging.getLogger("levtprobe")
    log.handlers, log.propagate = [MessageHandler()], False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        try:
            build_app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="levtprobe")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except Exception as error:
        message = _explain(error)
        if message is None:
            raise
        say(f"Error: {message}", "red")
        return 1
    return 0


def _run_and_exit_at_once() -> NoReturn:
    """Skip Python's shutdown, in which a communication thread can abort the process or wait for the other processes."""
    status = 1
    try:
        status = run()
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def main() -> None:
    if sys.stdout is None:
        sys.exit("Error: standard output is closed.")
    sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # Importing torch and keeping traces make many objects, and few become garbage.
    if under_torchrun():
        _run_and_exit_at_once()
    status = run()
    if status:  # Output that could not be written must not fail again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if "triton" not in sys.modules:  # torch.optim imports it, and it would report its frozen objects as leaks.
        gc.freeze()  # Otherwise the garbage collector would scan every object again at exit.
    sys.exit(status)
