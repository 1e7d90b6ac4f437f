"""The list of built-in probes, and the probes that plugins add to it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from levtprobe.errors import InputError, suggestion
from levtprobe.metrics.catalog import DEFAULT_METRICS, Metric
from levtprobe.plugins import plugin_classes
from levtprobe.probes.base import SCORES, Claim, Column, Probe
from levtprobe.results.layout import Layout, Table

# Each probe's file in experiments/ and its class, in the order of the paper and of the report.
_BUILT_IN = (
    "quality:Quality",
    "tm_matches:TmMatches",
    "length:Length",
    "duplicates:Duplicates",
    "invalid_words:InvalidWords",
    "top_lengths:TopLengths",
    "sampled_length:SampledLengths",
    "external_length:ExternalLength",
    "subwords:Subwords",
    "pld_accuracy:PldAccuracy",
    "token_match:TokenMatch",
    "no_accuracy:NoAccuracy",
    "no_fluency:NoFluency",
    "forced_deletion:ForcedDeletion",
    "blame:Blame",
    "calibration:Calibration",
    "convergence:Convergence",
    "buckets:Buckets",
    "source_use:SourceUse",
    "layers:Layers",
    "attention_heads:AttentionHeads",
    "post_edit:PostEdit",
    "speed:Speed",
)
PROBES: dict[str, type[Probe]] = {
    kind.name: kind for kind in (resolve_name(f"levtprobe.probes.experiments.{entry}") for entry in _BUILT_IN)
}


def available_probes(plugins: Iterable[str | Path]) -> dict[str, type[Probe]]:
    """The built-in probes and then the plugins', by name. A class without a name of its own is only a base class."""
    probes = dict(PROBES)
    for kind in plugin_classes(plugins, Probe):
        kind.check_class()
        if "name" in vars(kind) and probes.setdefault(kind.name, kind) is not kind:
            raise InputError(f"Two probes are called {kind.name}. Give the plugin's {kind.__name__} another name.")
    return probes


def probe_named(name: str, probes: dict[str, type[Probe]]) -> type[Probe]:
    if name not in probes:
        raise InputError(f"There is no probe {name!r}. {suggestion(name, probes, 'probes')}")
    return probes[name]


def layout_of(probe: Probe, metrics: Sequence[Metric] = DEFAULT_METRICS) -> Layout:
    return build_layout(probe, list(map(_score_column, metrics)))


def build_layout(probe: Probe, scores: Sequence[Column]) -> Layout:
    """Return the probe's description of its report, with `SCORES` replaced by `scores`."""
    declared = probe.tables()
    tables = (
        replace(table, columns=[new for column in table.columns for new in (scores if column == SCORES else [column])])
        for table in ([declared] if isinstance(declared, Table) else declared)
    )
    return Layout(
        tables=tuple(tables),
        figure=probe.figure(),
        trends=tuple(probe.trends()),
        place=list(PROBES).index(probe.name) if probe.name in PROBES else None,
        explorer=probe.explorer,
        baseline=probe.baseline,
        claims=tuple(_apply_first_score(claim, scores[0]) for claim in probe.claims()),
        questions=tuple(probe.questions()),
        scores=tuple(scores) if "metrics" in probe.reads else (),
        headline=probe.headline,
    )


def _score_column(metric: Metric) -> Column:
    column = Column(metric.name, metric.label or metric.name, metric.digits, explanation=metric.explanation)
    return replace(column, best="lowest" if metric.lower_is_better else "highest")


def _apply_first_score(claim: Claim, score: Column) -> Claim:
    """A claim about `SCORES` is about the first of them, and its "above" means better."""
    if claim.column != SCORES:
        return claim
    is_above = (claim.direction == "above") == (score.best == "highest")
    return replace(claim, column=score, direction="above" if is_above else "below")
