import io
import random
from collections import Counter

import pytest
from subword_nmt.learn_bpe import learn_bpe

from levtprobe import bundled
from levtprobe.files.reading import read_lines
from levtprobe.train.preparation.bpe_learning import learn_codes


def subword_nmt(words, merges):
    codes = io.StringIO()
    learn_bpe(io.StringIO(" ".join(words)), codes, merges)
    return codes.getvalue().encode()


def test_the_codes_are_subword_nmts_on_the_sample():
    words = " ".join(read_lines(bundled.SAMPLE_SOURCE) + read_lines(bundled.SAMPLE_REFERENCE)).split()
    assert learn_codes(Counter(words), 900) == subword_nmt(words, 900)


@pytest.mark.parametrize("seed", range(10))
def test_the_codes_are_subword_nmts_on_repetitive_words(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("aaabé", k=rng.randint(1, 9))) for _ in range(200)]
    assert learn_codes(Counter(words), 1000) == subword_nmt(words, 1000)


def test_nothing_to_merge():
    assert learn_codes({"a": 5, "bc": 1}, 10) == b"#version: 0.2\n"
