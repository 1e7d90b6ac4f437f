"""Averaging the weights of checkpoints."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from levtprobe.errors import InputError
from levtprobe.model.model import Model


def average_models(named: Iterable[tuple[str, Model]]) -> Model:
    """The mean of models of one shape and vocabulary, in single precision. They are read one at a time."""
    remaining = iter(named)
    first_name, first = next(remaining)
    totals = {name: tensor.to(torch.float64, copy=True) for name, tensor in first.weights.items()}
    members: list[dict[str, Any]] = [{"fingerprint": first.fingerprint, "updates": first.updates}]
    for model_name, model in remaining:
        if difference := _difference(first, model):
            raise InputError(f"{first_name} and {model_name} cannot be averaged: they differ in {difference}.")
        for name, total in totals.items():
            total += model.weights[name]
        members.append({"fingerprint": model.fingerprint, "updates": model.updates})
    weights = {name: (total / len(members)).float() for name, total in totals.items()}
    updates = max((member["updates"] for member in members if member["updates"] is not None), default=None)
    return replace(first, weights=weights, updates=updates, provenance={"average_of": members})


def _difference(one: Model, other: Model) -> str | None:
    ours, theirs = one.pipeline, other.pipeline
    if (ours.source.vocabulary, ours.target.vocabulary) != (theirs.source.vocabulary, theirs.target.vocabulary):
        return "their vocabulary"
    if ours.fingerprint != theirs.fingerprint:
        return "their languages, tokenising or subword codes"
    first, second = one.config.identity, other.config.identity
    return next((f"the setting {name}" for name in first | second if first.get(name) != second.get(name)), None)
