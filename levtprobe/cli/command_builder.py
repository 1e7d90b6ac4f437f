"""From a plain function to a Typer command that shares groups of options with other commands.

A parameter annotated as `Annotated[T, group]`, where `group` is a function, stands for all the options of `group`.
The command receives what `group` returns. Options with the same parameter name are one option.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter
from typing import Any

from typer.core import TyperCommand, TyperGroup

from levtprobe.errors import InputError

_METAVARS = {"bool": "", "int": "INTEGER", "float": "FLOAT", "str": "TEXT", "path": "PATH"}


def _group_of(parameter: Parameter) -> Callable[..., Any] | None:
    return next(filter(inspect.isfunction, getattr(parameter.annotation, "__metadata__", ())), None)


def options_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = _group_of(parameter)
        found |= options_of(group) if group else {name: parameter.replace(kind=Parameter.KEYWORD_ONLY)}
    return found


def _call(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    groups = {name: _group_of(parameter) for name, parameter in inspect.signature(function).parameters.items()}
    return function(**{name: _call(group, values) if group else values[name] for name, group in groups.items()})


def with_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def command(**values: Any) -> None:
        _call(function, values)

    return with_parameters(command, list(options_of(function).values()))


def with_parameters(function: Any, parameters: list[Parameter]) -> Callable[..., Any]:
    """Make a function that takes keywords look as if it declared these parameters."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function  # type: ignore[no-any-return]


class _MetavarHelp:
    """Shows a conventional metavar in the help, where Typer would show a Python type such as `<list[Path]>`."""

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "argument":
                parameter.display_type_rich = lambda ctx: None
            elif parameter.metavar is None:
                type_name = parameter.display_type(ctx).strip("<>").removeprefix("list[").rstrip("]")
                parameter.metavar = _METAVARS.get(type_name.lower().removesuffix(" range"), f"[{type_name}]")
        super().format_help(ctx, formatter)  # type: ignore[misc]


class CommandGroup(_MetavarHelp, TyperGroup):
    pass


class StrictCommand(_MetavarHelp, TyperCommand):
    """Refuses an option that takes one value and is given twice. By default, the last value would win silently."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and (not option.is_flag or option.secondary_opts):
                names = " or ".join([option.opts[0], *option.secondary_opts])
                raise InputError(f"{names} was given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)
