"""Refusing the decoding options that do not apply to a model."""

from collections.abc import Collection, Iterable

from levtprobe.decode.decoding import Decoding
from levtprobe.errors import InputError
from levtprobe.model.architectures import ARCHITECTURES, Architecture
from levtprobe.model.model import Model

# The other settings need a policy file.
_OPTIONS = ("max_rounds", "eos_penalty", "length_beam", "stop_early", "reranker", "beam")


def check_options(
    decoding: Decoding | None, beam: int | None, architectures: Collection[Architecture], subject: str
) -> None:
    """Refuse a decoding option that applies to none of these architectures. `subject` names the models."""
    if decoding is not None and not any(own.stages for own in architectures):
        given = "--max-rounds, --eos-penalty, --length-beam, --stop-early, --reranker and --policy"
        raise InputError(f"{given} do not apply to {subject}.")
    names = [*(decoding.changed() if decoding else ()), *(["beam"] if beam is not None else ())]
    check_settings(names, architectures, subject)


def check_settings(names: Iterable[str], architectures: Collection[Architecture], subject: str) -> None:
    for name in names:
        if not any(name in own.settings for own in architectures):
            shown = f"--{name.replace('_', '-')}" if name in _OPTIONS else f"The decoding setting {name}"
            others = ", ".join(arch for arch, own in ARCHITECTURES.items() if name in own.settings)
            raise InputError(f"{shown} does not apply to {subject}. It is for these architectures: {others}.")


def this_model(model: Model) -> str:
    return f"this model, whose architecture is {model.config.arch}"


def check_start(model: Model, option: str) -> None:
    """Refuse --init or --constraints if the model cannot work from it. A model that rewrites would lose the terms."""
    able = [name for name, own in ARCHITECTURES.items() if own.start]
    if option == "--constraints":
        able = [name for name in able if "gap-filling" in ARCHITECTURES[name].offers]
    if model.config.arch not in able:
        raise InputError(
            f"{option} does not apply to {this_model(model)}. It is for these architectures: {', '.join(able)}."
        )
