"""A model with changed activations or earlier exits. The engine decodes with it as with any other."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from levtprobe.errors import InputError, suggestion
from levtprobe.files.hashing import digest
from levtprobe.inspection.names import activation_names
from levtprobe.inspection.network import Change, InspectedNetwork, SharedWork
from levtprobe.model.config import HEADS, Head, ModelConfig
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime


@dataclass(frozen=True, eq=False, kw_only=True)
class ChangedModel(Model):
    base: Model = field(repr=False)
    changes: Mapping[str, Change]
    shared: SharedWork | None = field(default=None, repr=False)

    storable = False

    @classmethod
    def of(
        cls,
        model: Model,
        changes: Mapping[str, Change],
        config: ModelConfig | None = None,
        shared: SharedWork | None = None,
    ) -> "ChangedModel":
        """The changes are added to any that the model has already."""
        names = activation_names(model.config)
        for name in changes.keys() - names:
            raise InputError(f"This model has no activation {name!r}. {suggestion(str(name), names, 'activations')}")
        base, earlier = (model.base, model.changes) if isinstance(model, ChangedModel) else (model, {})
        parts = {own.name: getattr(model, own.name) for own in fields(Model) if own.name != "config"}
        return cls(config or model.config, **parts, base=base, changes={**earlier, **changes}, shared=shared)

    @cached_property
    def fingerprint(self) -> str:
        """A tensor or a function is not hashed, so a model that has one never reuses stored results."""
        changes = {
            name: own if isinstance(own, int | float) else uuid.uuid4().hex for name, own in self.changes.items()
        }
        return digest([self.base.fingerprint, self.config.identity, changes])

    def network(self, runtime: Runtime) -> InspectedNetwork:
        return InspectedNetwork(self.base.network(runtime), self.config, self.changes, shared=self.shared)


def with_exit(model: Model, depth: int, head: Head | None = None) -> ChangedModel:
    """The model with one of a LevT's heads, or with all heads, reading the decoder after at most `depth` layers."""
    config = model.config
    if config.architecture.stages != HEADS:
        return ChangedModel.of(model, {}, replace(config, decoder=replace(config.decoder, layers=depth)))
    first, second, third = (
        min(config.route(own)[1], depth) if head in (own, None) else config.route(own)[1] for own in HEADS
    )
    return ChangedModel.of(model, {}, replace(config, exits=(first, second, third)))
