"""Several seeds of one system: their results, merged into one whose values are the means."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levtprobe.files.hashing import digest
from levtprobe.results.measurements import Address, Keys, Measurements
from levtprobe.results.result import Result
from levtprobe.results.significance import SIGNIFICANCE, Estimate, compute_seed_margin, intervals, widen_interval
from levtprobe.results.training import merge_recipes, merge_trainings


def mean_of_seeds(estimates: Sequence[Estimate], models: str) -> Estimate:
    """`models` identifies the seeds. The interval adds the error of the seeds' mean to that of the sentences."""
    first = estimates[0]
    mean = Estimate(None, None, None, first.n, first.lines, seeds=len(estimates))
    if any(estimate.value is None for estimate in estimates):
        return mean
    values = np.array([estimate.value for estimate in estimates])
    value = float(values.mean())
    lines = sorted({estimate.lines for estimate in estimates})
    bounds = min(estimate.bounds[0] for estimate in estimates), max(estimate.bounds[1] for estimate in estimates)
    mean = mean._replace(value=value, lines="+".join(lines), by_seed=values, models=models, bounds=bounds)
    if len({(estimate.lines, estimate.unit_count) for estimate in estimates}) > 1:  # They cannot be resampled together.
        return mean
    mean = mean._replace(samples=tuple(sample for estimate in estimates for sample in estimate.samples))
    if any(estimate.resamples is None for estimate in estimates):
        return mean
    resamples = np.array([estimate.resamples for estimate in estimates], np.float64).mean(0)
    [low], [high] = intervals(resamples[None])
    low, high = widen_interval(value, (low, high), compute_seed_margin([values], SIGNIFICANCE), bounds)
    return mean._replace(low=float(low), high=float(high), resamples=resamples.astype(np.float32))


@dataclass(frozen=True)
class SeedMeasurements:
    members: Sequence[Measurements]  # In the order of the models' fingerprints.
    models: str  # A hash of those.

    def estimates(self, seed: int, keys: Keys = None, by_domain: Keys = None) -> dict[Address, Estimate]:
        found = [member.estimates(seed, keys, by_domain) for member in self.members]
        shared = [address for address in found[0] if all(address in own for own in found)]
        return {address: mean_of_seeds([own[address] for own in found], self.models) for address in shared}

    @property
    def lines(self) -> set[int]:
        return set.union(*(member.lines for member in self.members))

    def on_lines(self, lines: Collection[int]) -> "SeedMeasurements":
        return replace(self, members=[member.on_lines(lines) for member in self.members])


def merge_seeds(results: Iterable[Result]) -> list[Result]:
    """The results, with each system's seeds as one. Its details are those of the seed that was given first."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        system = result.system
        key = result.table, system.label, system.seed_group, system.matches, digest(system.options)
        groups.setdefault(key if system.seed_group else result, []).append(result)
    return [_merged(seeds) if seeds[0].system.seed_group else seeds[0] for seeds in groups.values()]


def _merged(seeds: Sequence[Result]) -> Result:
    first = seeds[0]
    warnings = list(dict.fromkeys(warning for seed in seeds for warning in seed.warnings))
    if len(seeds) < first.system.seeds:
        warnings.append(f"Only {len(seeds)} of its {first.system.seeds} seeds have results. Run the probe again.")
    if any((seed.versions, seed.probe_code) != (first.versions, first.probe_code) for seed in seeds):
        warnings.append("The seeds' results were made by different versions, code or devices.")
    system = replace(
        first.system,
        model=first.system.seed_group,
        seeds=len(seeds),
        seed_group="",
        updates=None,
        training=merge_trainings([seed.system.training for seed in seeds]),
        recipe=merge_recipes([seed.system.recipe for seed in seeds]),
    )
    checks = [seed.output_check for seed in seeds if seed.output_check]
    return replace(
        first,
        system=system,
        notes=tuple(dict.fromkeys(note for seed in seeds for note in seed.notes)),
        warnings=tuple(warnings),
        cut=max(seed.cut for seed in seeds),
        output_check=max(checks, key=lambda check: check.defective_count, default=None),
        numbers=partial(_load, sorted(seeds, key=lambda seed: seed.system.model)) if len(seeds) > 1 else first.numbers,
    )


def _load(seeds: Sequence[Result]) -> SeedMeasurements:
    return SeedMeasurements([own.numbers() for own in seeds], digest([own.system.model for own in seeds]))
