"""A metric as a plugin: the share of outputs that equal one of their references.

levtprobe probe quality --plugin examples/exact_match.py --metrics bleu,exact
"""

import levtprobe


class ExactMatch(levtprobe.Metric):
    name = "exact"
    label = "Exact match"

    def score(self, source, output, references):
        return float(output in references)
