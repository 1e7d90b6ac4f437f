"""How many sentences the intervals and the paired tests need: python benchmarks/sample_size.py TEST.en TEST.fr

The test set stands for the population. Each trial draws some sentences from it. An interval should hold the whole
set's value in 95% of the trials. Two models' outputs are swapped at random, sentence by sentence, to make two systems
that are equal by construction, so a test should mark 5% of the trials.
"""

import sys

import numpy as np
from tabulate import tabulate

from levtprobe import TestSet, Translator, load_model
from levtprobe.metrics.catalog import References
from levtprobe.probes.common.measures import count_duplicates
from levtprobe.results.significance import RESAMPLES, Sample, intervals, paired_bootstrap, randomization_test
from levtprobe.results.statistics import STATISTICS

SIZES = (5, 10, 20, 50, 100, 200)
TRIALS = 4000
MEASURES = {"bleu": "bleu", "chrf": "chrf", "length ratio": "ratio", "duplicates": "ratio"}


def sentence_statistics(name, test):
    """For each measure, an array with one row of numbers for each sentence."""
    model = load_model(name)
    side, references = model.pipeline.target, test.references.lines
    scoring = test.scoring([side])
    pairs = list(zip(Translator(model).translate(test.sources.lines), references, strict=True))
    rows = {m: [References(scoring.sacrebleu(m), [r]).statistics(t.text) for t, r in pairs] for m in ("bleu", "chrf")}
    rows["length ratio"] = [(len(t.tokens), len(side.tokenize(r))) for t, r in pairs]
    rows["duplicates"] = [(count_duplicates(t.tokens), 1) for t, _ in pairs]
    return {measure: np.array(own, float) for measure, own in rows.items()}


def simulate(first, second, statistic, size, rng):
    """How often randomisation marks a difference, how often the bootstrap does, and how often the interval holds."""
    formula, counts = statistic.formula, np.zeros(3)
    truth = formula(first.sum(0)[None])[0]
    for trial in range(TRIALS):
        if trial % 100 == 0:
            weights = np.vstack([np.ones(size), rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)])
        lines, swap = rng.integers(len(first), size=size), rng.random((size, 1)) < 0.5
        systems = [np.where(flags, first[lines], second[lines]) for flags in (swap, ~swap)]
        samples = [[Sample(statistic, np.column_stack([np.arange(size), rows]))] for rows in systems]
        a, b = (formula(weights @ rows) for rows in systems)
        bootstrap = paired_bootstrap(a[0] - b[0], a[1:].astype(np.float32), b[1:].astype(np.float32))
        low, high = intervals(formula(weights @ first[lines])[None, 1:])
        counts += randomization_test(*samples, trial) < 0.05, bootstrap.p_value < 0.05, low[0] <= truth <= high[0]
    return ", ".join(f"{100 * count / TRIALS:.1f}" for count in counts)


def main():
    test, rng = TestSet.read(*sys.argv[1:3]), np.random.default_rng(1)
    first, second = (sentence_statistics(name, test) for name in ("levt", "levt-kd"))
    rows = [
        [size, *(simulate(first[m], second[m], STATISTICS[name], size, rng) for m, name in MEASURES.items())]
        for size in SIZES
    ]
    print("Marked by randomisation, marked by the bootstrap, and covered, in percent of the trials")
    print(tabulate(rows, ["Sentences", *MEASURES], "pipe"))


if __name__ == "__main__":
    main()
