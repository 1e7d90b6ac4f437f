"""How often the test over seeds marks two equal systems as different: python benchmarks/seeds.py

Each system's score for a sentence is the sum of the sentence's difficulty, the seed's luck and noise. The luck is
given as a multiple of the standard error that the noise alone causes. A test should mark at most 5% of the trials.
"""

import numpy as np
from tabulate import tabulate

from levtprobe.results.seeds import mean_of_seeds
from levtprobe.results.significance import Sample, compare, estimate
from levtprobe.results.statistics import STATISTICS

SENTENCES, TRIALS = 200, 1000
SEEDS, LUCK = (1, 2, 3, 5), (0, 1, 4)


def system(seeds, luck, difficulty, trial, rng):
    """Half of the noise belongs to the system, and half to the seed."""
    noise = (rng.normal(size=SENTENCES) + rng.normal(size=(seeds, SENTENCES))) / np.sqrt(2)
    scores = difficulty + noise + rng.normal(0, luck / np.sqrt(SENTENCES), (seeds, 1))
    rows = (np.column_stack([np.arange(SENTENCES), own, np.ones(SENTENCES)]) for own in scores)
    found = estimate([Sample(STATISTICS["ratio"], own) for own in rows], trial)
    return mean_of_seeds(found, str(rng.random())) if seeds > 1 else found[0]


def marked(seeds, luck, rng):
    count = 0
    for trial in range(TRIALS):
        difficulty = rng.normal(0, 3, SENTENCES)
        count += compare(*(system(seeds, luck, difficulty, trial, rng) for _ in range(2)), trial).p_value < 0.05
    return 100 * count / TRIALS


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    table = [[seeds, *(marked(seeds, luck, generator) for luck in LUCK)] for seeds in SEEDS]
    print(tabulate(table, ["Seeds", *(f"Luck {luck}" for luck in LUCK)], "pipe", floatfmt=".1f"))
