"""From summed sentence statistics to scores. The formulas are sacrebleu's, written for many resamples at once."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

BLEU_COLUMNS = 10  # The two lengths, then the matches and the totals for 1- to 4-grams.


def bleu(totals: Values) -> Values:
    """Corpus BLEU for each row of totals, with sacrebleu's default smoothing."""
    length, wanted, matches, ngrams = totals[:, 0], totals[:, 1], totals[:, 2:6], totals[:, 6:10]
    smoothed = np.where(matches > 0, matches, 0.5 ** (matches == 0).cumsum(1))
    log_score = np.log(smoothed / np.maximum(ngrams, 1)).mean(1) + np.minimum(0, 1 - wanted / np.maximum(length, 1))
    return np.where((matches[:, 0] > 0) & (ngrams[:, 3] > 0), 100 * np.exp(log_score), 0.0)


def unsmoothed_bleu(totals: Values) -> Values:
    """As in fairseq, an n-gram order without a match makes the score 0."""
    return np.where((totals[:, 2:6] > 0).all(1), bleu(totals), 0.0)


def ter(totals: Values) -> Values:
    """Each row holds the number of edits and the references' mean length."""
    edits, length = totals[:, 0], totals[:, 1]
    return 100 * np.where(length > 0, edits / np.where(length > 0, length, 1), edits > 0)


def chrf(totals: Values) -> Values:
    """Corpus chrF2 for each row of totals: (hypothesis, reference, matching) counts for each order."""
    found, wanted, matches = totals[:, 0::3], totals[:, 1::3], totals[:, 2::3]
    orders = np.maximum(((found > 0) & (wanted > 0)).sum(1), 1)
    precision, recall = ((matches / np.maximum(counts, 1)).sum(1) / orders for counts in (found, wanted))
    return 100 * 5 * precision * recall / np.maximum(4 * precision + recall, 1e-300)
