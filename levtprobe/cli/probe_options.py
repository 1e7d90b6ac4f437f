"""The options of `probe` that come from the probes themselves: each dataclass field of a probe is one option."""

from argparse import ArgumentError, ArgumentParser
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from inspect import Parameter
from typing import Annotated, Any, get_type_hints

import msgspec
from typer import Argument

from levtprobe.cli import options
from levtprobe.cli.command_builder import with_parameters
from levtprobe.cli.options import flag
from levtprobe.errors import InputError
from levtprobe.plugins import installed_plugins
from levtprobe.probes.base import Probe
from levtprobe.probes.registry import available_probes, probe_named

_PREFIX = "probe_option_"


@dataclass(frozen=True)
class ProbeChoice:
    """The probes that the user named, and the text of each of their options that was given."""

    known: dict[str, type[Probe]]
    plugins: Sequence[str]
    names: Sequence[str]
    given: Mapping[str, Any]

    def probes(self, has_init: bool) -> list[Probe]:
        named = [probe_named(name, self.known) for name in self.names if name != "all"]
        kinds = [kind for kind in self.known.values() if kind in named or ("all" in self.names and kind.in_all)]
        return [self._make(kind).from_init() if has_init and kind in named else self._make(kind) for kind in kinds]

    def _make(self, kind: type[Probe]) -> Probe:
        values, given = {}, self.given
        for field in fields(kind):
            if field.name in given:
                parse = field.metadata.get("parse")
                values[field.name] = parse(given[field.name]) if parse else _parse(kind, field.name, given[field.name])
            elif field.default is field.default_factory is MISSING:
                raise InputError(f"{kind.name} needs {flag(field.name)}.")
        return kind(**values)


def _parse(kind: type[Probe], name: str, text: Any) -> Any:
    """The option as the field's type. It is tried as one value, and then as a list separated by commas."""
    if (hint := get_type_hints(kind)[name]) in (tuple, list):
        raise InputError(f"{kind.name} must say what its field {name} holds, as in tuple[float, ...].")
    for value in (text, [part.strip() for part in str(text).split(",")]):
        try:
            return msgspec.convert(value, hint, strict=False, dec_hook=lambda wanted, given: wanted(given))
        except msgspec.ValidationError:
            continue
    raise InputError(f"{flag(name)} {text} is not a valid value for {kind.name}. See `levtprobe probe --help`.")


def probe_group(arguments: Sequence[str], taken: Sequence[str]) -> Any:
    """A group of options that gives a `ProbeChoice`. The plugins are read first, because they add options."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--plugin", action="append", default=[])
    try:
        plugins = [*installed_plugins(), *parser.parse_known_args(arguments)[0].plugin]
    except ArgumentError:
        raise InputError("--plugin needs a Python file.") from None
    known = available_probes(plugins)

    def group(names: list[str], plugin: object, **values: Any) -> ProbeChoice:
        given = {name.removeprefix(_PREFIX): value for name, value in values.items() if value is not None}
        return ProbeChoice(known, plugins, [name for own in names for name in own.split(",")], given)

    names = Annotated[list[str], Argument(metavar="NAME...", help=f"all, or any of: {', '.join(known)}.")]
    plugin = Annotated[list[str] | None, options.option("--plugin", "A Python file of probes or metrics.")]
    fixed = [_keyword("names", names, Parameter.empty), _keyword("plugin", plugin)]
    return with_parameters(group, [*fixed, *_probe_options(known.values(), taken)])


def _probe_options(kinds: Iterable[type[Probe]], taken: Sequence[str]) -> Iterator[Parameter]:
    """One option for each field. Probes whose fields have the same name share the option."""
    owners = defaultdict(list)
    for kind in kinds:
        for field in (field for field in fields(kind) if field.init and field.metadata.get("help", "") is not None):
            if flag(field.name) in taken:
                raise InputError(f"{kind.name} has a field {field.name}, but `probe` has that option. Rename it.")
            owners[field.name].append((kind.name, field))
    for name, owned in owners.items():
        default, is_switch = owned[0][1].default, isinstance(owned[0][1].default, bool)
        text = f"{', '.join(owner for owner, _ in owned)}: {owned[0][1].metadata.get('help', '')}"
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
        flags = f"{flag(name)}/{flag('no_' + name)}" if is_switch else flag(name)
        text += "" if default in (None, MISSING, ()) else f" Default: {shown}"
        option = options.option(flags, text, options.SOME_PROBES)
        yield _keyword(_PREFIX + name, Annotated[bool | None, option] if is_switch else Annotated[str | None, option])


def _keyword(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
