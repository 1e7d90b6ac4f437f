"""What is known about how a system was trained. The findings use it to describe systems and to pair them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from levtprobe.files.hashing import digest

# Two systems are a controlled pair only if both record all of these, with the same values.
RECIPE_PARTS = ("size", "vocabulary", "training data", "initial weights", "number of updates", "training settings")
# These settings are either the factor under study, another part of the recipe, or without a systematic effect.
_NOT_SETTINGS = ("with_memory", "match_probability", "data", "init_from", "model", "seed", "valid_sentences")


@dataclass(frozen=True)
class Training:
    """The fields are also settings of a systems file. None stands for unknown."""

    description: str | None = None
    distilled: bool | None = None
    with_memory: bool | None = None
    control: str | None = None  # The label of a system that, according to the user, differs in one factor only.

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> "Training":
        """A bundled model states these facts. A training run records its data's origin and its recipe."""
        data = _get_table(provenance, "data")
        is_prepared = "pairs" in data  # A fairseq data-bin does not say where its targets come from.
        distilled = provenance.get("distilled", "distilled" in data or (False if is_prepared else None))
        with_memory = provenance.get("with_memory", _get_table(provenance, "training").get("with_memory"))
        return cls(
            distilled=distilled if isinstance(distilled, bool) else None,
            with_memory=with_memory if isinstance(with_memory, bool) else None,
        )

    def updated(self, given: "Training") -> "Training":
        """The facts that a user has given replace the recorded ones."""
        return replace(self, **{name: value for name, value in asdict(given).items() if value is not None})


def summarize_recipe(provenance: Mapping[str, Any], size: Any, vocabulary: str, updates: int | None) -> dict[str, str]:
    """Return a hash for each of `RECIPE_PARTS` that a model records. `size` is the network's configuration."""
    parts = {"size": size, "vocabulary": vocabulary} | ({} if updates is None else {"number of updates": updates})
    if run := _get_table(provenance, "training"):
        distillation = _get_table(_get_table(provenance, "data"), "distilled")
        parts["training data"] = distillation.get("data", run.get("data"))  # The data before distillation.
        parts["initial weights"] = run.get("init_from")
        parts["training settings"] = {name: value for name, value in run.items() if name not in _NOT_SETTINGS}
    elif "training_data" in provenance:  # A bundled model.
        parts["training data"] = provenance["training_data"]
        parts["initial weights"] = provenance.get("started_from")
        parts["training settings"] = provenance.get("trained_by")
    return {name: digest(value) for name, value in parts.items()}


def merge_recipes(recipes: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Return the parts that all seeds record. One that differs among the seeds gets a hash of all its values."""
    merged = {}
    for name in (name for name in RECIPE_PARTS if all(name in recipe for recipe in recipes)):
        values = sorted({recipe[name] for recipe in recipes})
        merged[name] = values[0] if len(values) == 1 else digest(values)
    return merged


def merge_trainings(trainings: Sequence[Training]) -> Training:
    """Return the facts on which all seeds agree."""
    first = asdict(trainings[0])
    return Training(
        **{name: value for name, value in first.items() if all(getattr(t, name) == value for t in trainings)}
    )


def _get_table(table: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return value if isinstance(value := table.get(name), dict) else {}
