"""The public interface to inspection."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from levtprobe.checkpoint.load import as_models
from levtprobe.decode.decoding import Decoding
from levtprobe.decode.translator import Translation, Translator
from levtprobe.errors import InputError
from levtprobe.inspection import decisions, occlusion
from levtprobe.inspection.changed_model import ChangedModel
from levtprobe.inspection.names import activation_names
from levtprobe.inspection.network import Change, InspectedNetwork
from levtprobe.inspection.states import State, states_of
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime


class Inspector:
    """Looks inside one model. `changes` maps an activation's name to a number, a tensor or a function of it."""

    def __init__(
        self, model: Model | str | Path, changes: Mapping[str, Change] | None = None, runtime: Runtime | None = None
    ) -> None:
        loaded, *others = as_models(model)
        if others:
            raise InputError("An Inspector looks inside one model, not an ensemble.")
        self.model, self.runtime = ChangedModel.of(loaded, changes or {}), runtime or Runtime()
        self.names = activation_names(loaded.config)

    def changed(self, changes: Mapping[str, Change]) -> "Inspector":
        """An inspector with these changes as well."""
        return Inspector(self.model, changes, self.runtime)

    def translate(
        self, sources: Sequence[str], init: Sequence[str] | None = None, decoding: Decoding | None = None
    ) -> list[Translation]:
        """Decode with the changes. `self.model` does the same in `Translator`, `Engine` and `probe`."""
        return Translator(self.model, decoding, self.runtime).translate(sources, init)

    def states(self, translation: Translation) -> list[State]:
        """Each input that a head read, in order."""
        if translation.source and translation.trace.stages != self.model.config.architecture.stages:
            raise InputError(f"This translation was not made by a {self.model.config.arch}.")
        if len(translation.vocabulary) != self.model.config.target_vocabulary:
            raise InputError("This translation was made with another vocabulary.")
        return list(states_of(self.model.config, translation.source, translation.trace))

    def state(self, translation: Translation, round: int, stage: str) -> State:
        states = {(state.round, state.stage): state for state in self.states(translation)}
        if (round, stage) not in states:
            known = ", ".join(f"{number} {name}" for number, name in states) or "none"
            raise InputError(f"No head ran for {stage} in round {round}. The rounds and stages that ran are: {known}.")
        return states[round, stage]

    def activations(self, state: State) -> dict[str, Tensor]:
        """Everything that the network computes at this state, by name, and the head's `log_probs`."""
        self._check(state)
        record: dict[str, list[Tensor]] = {}
        model = self.model
        network = InspectedNetwork(model.base.network(self.runtime), model.config, model.changes, record)
        [log_probs] = decisions.log_probs(network, [state])
        return {name: value for name, (value,) in record.items()} | {"log_probs": log_probs.cpu()}

    def decisions(self, state: State) -> list[int]:
        """The likeliest class of each decision: 1 to delete and 0 to keep, a length, or a token's id."""
        self._check(state)
        return next(decisions.decisions(self.model.network(self.runtime), [state]))

    def explain(self, translation: Translation) -> list[occlusion.Explanation]:
        """For each edit, the tokens that drove it, and the runners-up."""
        occlusion.check_size(states := self.states(translation))
        network = self.model.network(self.runtime)
        return [explanation for state in states for explanation in occlusion.explain(network, state)]

    def _check(self, state: State) -> None:
        if state.stage not in (self.model.config.architecture.stages or ("token",)) or state.stage == "mask":
            raise InputError(f"A {self.model.config.arch} has no head for the stage {state.stage}.")
