"""How often a report holds a false finding: python benchmarks/verdicts.py SOURCES REFERENCES

The test set stands for the population. Each trial draws some sentences, and makes equal systems: each takes each
sentence's output from one of two models at random. With seeds, each seed has its own probability of taking the better
model's. A trial fails if any interval of the findings misses the population's value. At most 5% of them should fail.
"""

import sys
from itertools import product

import numpy as np
from tabulate import tabulate

import levtprobe
from levtprobe.report.findings.evidence import TestFamily
from levtprobe.results.measurements import ALL_DOMAINS, Measurements
from levtprobe.results.seeds import SeedMeasurements
from levtprobe.results.significance import assign_units
from levtprobe.results.statistics import STATISTICS

TRIAL_COUNT = 400
SYSTEM_COUNT = 6
SEED_DEVIATION = 0.15  # Of a seed's probability, which is about 0.7 BLEU for the bundled models.
# The probe, condition and metric of each measurement, by the name that it has here.
SOURCES = {
    "bleu": ("quality", "default", "bleu"),
    "length-ratio": ("quality", "default", "length-ratio"),
    "duplicates": ("duplicates", "final", "duplicates-share"),
    "reference-duplicates": ("duplicates", "reference", "duplicates-share"),
    "subwords": ("subwords", "final", "share"),
    "reference-subwords": ("subwords", "reference", "share"),
}
STATISTIC_NAMES = dict.fromkeys(SOURCES, "ratio") | {"bleu": "bleu"}
# What each system is asked: a value, and what is subtracted from it.
QUESTIONS = {
    "length-ratio": None,
    "duplicates": "reference-duplicates",
    "subwords": "reference-subwords",
}


def measure_models(test_set):
    """Return (2 models, lines, columns) statistics for each of SOURCES."""
    results = levtprobe.probe(["quality", "duplicates", "subwords"], ["levt", "levt-kd"], test_set).results
    return {
        name: np.array([result.numbers().rows[condition, metric][:, 1:] for result in results if result.probe == probe])
        for name, (probe, condition, metric) in SOURCES.items()
    }


def simulate_system(tables, lines, copy_count, seed_count, rng):
    """Return the estimates of one system on `lines`, each of which occurs `copy_count` times."""
    line_numbers = np.arange(len(lines) * copy_count)
    units = assign_units((line_numbers // copy_count).tolist())
    members = []
    for _ in range(seed_count):
        probability = rng.normal(0.5, SEED_DEVIATION) if seed_count > 1 else 0.5
        models = (rng.random(len(lines)) < probability).astype(int)
        rows = {
            ("", name): np.column_stack([line_numbers, table[models, lines].repeat(copy_count, 0)])
            for name, table in tables.items()
        }
        members.append(Measurements(rows, STATISTIC_NAMES, units=units))
    numbers = SeedMeasurements(members, str(rng.random())) if seed_count > 1 else members[0]
    estimates = numbers.estimates(1)
    return {name: estimates["", ALL_DOMAINS, name] for name in tables}


def has_false_finding(systems, truths):
    system_tests = TestFamily()
    other_tests = TestFamily()
    tests = [(system_tests.add_test(system["bleu"], systems[0]["bleu"]), 0) for system in systems[1:]]
    for system, (name, baseline) in product(systems, QUESTIONS.items()):
        tests.append(
            (other_tests.add_test(system[name], system.get(baseline, 0)), truths[name] - truths.get(baseline, 0))
        )
    return any(not test.interval[0] <= truth <= test.interval[1] for test, truth in tests)


def main():
    tables = measure_models(levtprobe.TestSet.read(*sys.argv[1:3]))
    truths = {name: STATISTICS[STATISTIC_NAMES[name]].formula(t.sum((0, 1))[None])[0] for name, t in tables.items()}
    rng = np.random.default_rng(1)
    cases = {"One seed": (1, 1), "Each line five times": (5, 1), "Two seeds": (1, 2), "Three seeds": (1, 3)}
    rows = []
    for line_count in (100, 200, 1000):
        rows.append([line_count])
        for copy_count, seed_count in cases.values():
            failure_count = 0
            for _ in range(TRIAL_COUNT):
                lines = rng.integers(tables["bleu"].shape[1], size=line_count)
                systems = [simulate_system(tables, lines, copy_count, seed_count, rng) for _ in range(SYSTEM_COUNT)]
                failure_count += has_false_finding(systems, truths)
            rows[-1].append(100 * failure_count / TRIAL_COUNT)
    print(tabulate(rows, ["Distinct sentences", *cases], "pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
