import random

import numpy as np
import pytest
import sacrebleu

from levtprobe.metrics.catalog import METRICS, References, Treatment, sentence_bleu
from levtprobe.results.statistics import STATISTICS

WORDS = [
    "a",
    "A",
    "bc",
    "d'e",
    "f,",
    "3.5",
    "4-",
    "-g",
    ".",
    "&amp;",
    "(h)",
    "é",
    "1,",
    ",2",
    "<skipped>",
    "\u00a0",
    "..",
]
SACREBLEU = {
    "bleu": sacrebleu.BLEU(force=True),
    "chrf": sacrebleu.CHRF(),
    "chrf++": sacrebleu.CHRF(word_order=2),
    "ter": sacrebleu.TER(),
    "bleu-tokenized": sacrebleu.BLEU(force=True, tokenize="none", smooth_method="none"),
}


def random_lines(rng, count):
    return [" ".join(rng.choices(WORDS[: rng.randint(1, len(WORDS))], k=rng.randint(0, 9))) for _ in range(count)]


@pytest.mark.parametrize("name", SACREBLEU)
def test_each_formula_equals_sacrebleus_on_random_text(name):
    rng, metric = random.Random(0), METRICS[name].make(Treatment())
    for _ in range(300):
        size = rng.randint(1, 3)
        outputs, *references = (random_lines(rng, size) for _ in range(rng.randint(2, 3)))
        rows = [References(metric, own).statistics(output) for output, *own in zip(outputs, *references, strict=True)]
        score = STATISTICS[METRICS[name].statistic].formula(np.sum(rows, axis=0, keepdims=True, dtype=float))[0]
        assert score == pytest.approx(SACREBLEU[name].corpus_score(outputs, references).score, abs=1e-9)


def test_sentence_bleu_equals_sacrebleus():
    rng, metric = random.Random(1), METRICS["bleu"].make(Treatment())
    for output, reference in zip(random_lines(rng, 300), random_lines(rng, 300), strict=True):
        statistics = References(metric, [reference]).statistics(output)
        assert sentence_bleu(statistics) == sacrebleu.sentence_bleu(output, [reference]).score
