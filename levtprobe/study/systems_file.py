"""`--systems FILE.toml`: a list of systems, each with its own decoding settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from levtprobe import limits
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import named_in, path_in
from levtprobe.decode.decoding import Decoding
from levtprobe.errors import InputError, suggestion
from levtprobe.files.settings import build, read_table
from levtprobe.model.precisions import Precision
from levtprobe.output_files.output_file import OutputFile
from levtprobe.results.training import Training
from levtprobe.study.system_specs import SystemSpec, model_systems
from levtprobe.text.codes import parse_codes_paths

_DECODING, _TRAINING = ([field.name for field in fields(kind)] for kind in (Decoding, Training))


@dataclass(frozen=True)
class _Entry:
    """One [[system]] table, without the fields of `Decoding` and `Training`."""

    label: str
    model: str | list[str] | None = None
    hyp: str | list[str] | None = None
    hyp_field: str | int | None = None
    hyp_marker: str | list[str] | None = None
    policy: str | None = None
    beam: int | None = None
    precision: Precision | None = None
    dict: str | None = None
    bpe_codes: str | list[str] | None = None
    langs: str | None = None


def read_systems(
    path: Path, loading: LoadOptions, defaults: SystemSpec, encoding: str = "utf-8"
) -> list[list[SystemSpec]]:
    """The specs of each [[system]] table. A system's own settings replace those of `defaults`."""
    table = read_table(path, encoding)
    entries = table.pop("system", None)
    if table or not isinstance(entries, list) or not entries or not all(isinstance(own, dict) for own in entries):
        found = f"has {min(table)} outside them" if table else "has none"
        raise InputError(f"{path} should hold only [[system]] tables, and {found}.")
    groups = []
    for number, given in enumerate(entries, 1):
        where, known = f"{path}, system {number}", [*(field.name for field in fields(_Entry)), *_DECODING, *_TRAINING]
        if unknown := given.keys() - known:
            raise InputError(
                f"{where}: there is no setting {min(unknown)}. {suggestion(min(unknown), known, 'settings')}"
            )
        settings = {name: given.pop(name) for name in _DECODING if name in given}
        training = build(Training, {name: given.pop(name) for name in _TRAINING if name in given}, where)
        entry = build(_Entry, given, where)
        with _located(where):
            specs = _specs(entry, settings, path.parent, loading, defaults, encoding)
        groups.append([replace(spec, training=training) for spec in specs])
    return groups


@contextmanager
def _located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _specs(
    entry: _Entry, settings: dict[str, Any], folder: Path, loading: LoadOptions, defaults: SystemSpec, encoding: str
) -> list[SystemSpec]:
    place = partial(path_in, folder)
    given = entry.model or entry.hyp
    if not entry.label.strip() or not given or (entry.model is not None and entry.hyp is not None):
        raise InputError("a system needs a label, and either model or hyp.")
    names = [given] if isinstance(given, str) else given
    if entry.hyp:
        if settings or entry != _Entry(
            entry.label, hyp=entry.hyp, hyp_field=entry.hyp_field, hyp_marker=entry.hyp_marker
        ):
            raise InputError("a file of outputs is not decoded, so it takes no setting for a model or for decoding.")
        files = (OutputFile(place(name), entry.hyp_field, entry.hyp_marker or (), encoding) for name in names)
        return [SystemSpec(entry.label, runtime=defaults.runtime, outputs=file) for file in files]
    if entry.hyp_field is not None or entry.hyp_marker is not None:
        raise InputError("hyp_field and hyp_marker describe a file of outputs, and this system is a model.")
    if entry.beam is not None and not 1 <= entry.beam <= limits.BEAM:
        raise InputError(f"beam must be from 1 to {limits.BEAM}, not {entry.beam}.")
    policy = Decoding.from_options(place(entry.policy)) if entry.policy else None
    codes_paths = tuple(place(str(path)) for path in parse_codes_paths(entry.bpe_codes))
    own = {"dictionaries": entry.dict and place(entry.dict), "bpe_codes": codes_paths}
    own_loading: dict[str, Any] = {name: value for name, value in (own | {"langs": entry.langs}).items() if value}
    paths = [named_in(folder, name) for name in names]
    decoding = build(Decoding, settings, "its settings", policy or defaults.decoding)
    specs = model_systems(
        [(entry.label, str(path)) for path in paths],
        replace(loading, **own_loading),
        decoding=decoding.from_folder(folder) if "reranker" in settings else decoding,
        runtime=replace(defaults.runtime, precision=entry.precision or defaults.runtime.precision),
        beam=entry.beam or defaults.beam,
        own_settings=(*settings, *(policy.changed() if policy else ()), *(["beam"] if entry.beam else ())),
    )
    LoadOptions(**own_loading).check_used([spec.path for spec in specs if spec.path])
    return specs
