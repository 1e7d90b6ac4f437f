"""Worked examples, and each formula against its reference implementation."""

from itertools import permutations

import numpy as np
import pytest

from levtprobe import Line, Round, Sentence, Step, System, TestSet, TokenScores
from levtprobe.decode.trace import NEW
from levtprobe.metrics import formulas
from levtprobe.probes.common import measures, oracles
from levtprobe.probes.common.layouts import band
from levtprobe.probes.experiments import blame, buckets, convergence, duplicates, pld_accuracy
from levtprobe.study.encoded_test_set import EncodedTestSet, Resources
from levtprobe.text.ids import PLACEHOLDER

A, B, C, D, X = range(10, 15)


def line_for(levt, source, reference):
    test = TestSet([source], [reference])
    return Line(
        System(EncodedTestSet(test, levt.pipeline, levt.config, Resources(), 1), test.scoring([levt.pipeline.target])),
        0,
    )


def round_of(before, kept, origins, after):
    """A round that keeps these positions of `before`, and then makes `after`, whose tokens have these origins."""
    tokens = tuple(before[place] for place in kept)
    placed = tuple(PLACEHOLDER if origin == NEW else tokens[origin] for origin in origins)
    deletion, placeholders = Step("delete", before, tokens, kept), Step("placeholder", tokens, placed, origins)
    return Round([deletion, placeholders, Step("token", placed, after, range(len(after)))])


def test_duplicates():
    assert measures.count_duplicates("abbbc") == 2
    tokens = ["chat", "de", "de", "chat", "chat"]
    assert dict(duplicates.counts(tokens, [token == "de" for token in tokens])) == {
        "duplicates": 2,
        "duplicates-no-stop": 1,
        "duplicates-stop-removed": 2,
    }


def test_only_whole_words_are_stop_words(levt):
    line = line_for(levt, "Yes.", "Oui.")
    assert line.stop_flags(("L&apos;", "mon@@", "de", "de", "chat", "le@@")) == [True, False, False, True, False, False]


def test_invalid_words(levt):
    line = line_for(levt, "Zorglub sleeps.", "Il roupillote.")
    output = ("l&apos;", "zorg@@", "lub", "roupillote", "peut-être", "dor@@", "mt", "42", ",", "chxa@@")
    assert line.invalid_words(output) == ["dormt", "chxa"]


def test_placeholder_accuracy_is_three_in_four():
    assert dict(pld_accuracy.gap_counts([0, 0, 2, 0], [0, 1, 2, 0])) == {
        "accuracy": (3, 4),
        "accuracy-nonzero": (1, 2),
        "accuracy-always-zero": (2, 4),
        "signed-error": (-1, 4),
    }


def test_matched_tokens_ignore_order_within_a_gap():
    played = round_of((A, D), [0, 1], [0, NEW, NEW, 1], (A, C, B, D))
    missing = [tokens for _, tokens in oracles.stretches((A, D), (A, B, C, D))]
    assert list(map(measures.count_shared, played.inserted(), missing)) == [0, 2, 0]
    assert measures.count_shared((A, A, A, B), (A, A, C)) == 2


def test_gap_labels_stop_at_255():
    assert oracles.gap_labels((A,), (B,) * 300 + (A, C)) == [255, 1]


def test_oracles():
    sentence = Sentence((5,), reference=(A, B, C, D))
    assert oracles.oracle_delete(sentence, (A, X, D), None) == [False, True, False]
    assert oracles.OracleLength()(sentence, (A, X, D), None) == [0, 0, 1, 0]
    placed = (A, X, PLACEHOLDER, D, PLACEHOLDER)
    assert oracles.oracle_fill(sentence, placed, TokenScores([98, 99])) == [C, 99]
    assert oracles.oracle_fill(sentence, (A, PLACEHOLDER, D), TokenScores([98])) == [98]


def test_put_back_counts_only_the_same_gap():
    played = round_of((A, B, C, D), [1, 3], [0, NEW, NEW, 1], (B, A, C, D))
    assert convergence.put_back(played) == 1


def test_bands_and_buckets_include_their_lower_edge():
    assert [band(value) for value in (0.39, 2 / 5, 0.59, 3 / 5)] == ["under-0.4", *["0.4-to-0.6"] * 2, "0.6-and-over"]
    assert [buckets.Scale("", "", (1, 2, 5)).bucket(n) for n in (1, 2, 4, 5, 99)] == [
        "1",
        *["2-to-4"] * 2,
        *["5-and-over"] * 2,
    ]


def test_bleu_is_on_detokenised_text(levt):
    line = line_for(levt, "A cat.", "L'ami d'un voisin n'a qu'un chat.")
    output = tuple(levt.pipeline.target.tokenize("L'ami d'un cousin n'a qu'un chat."))
    assert formulas.bleu(np.array([line.bleu(output)], float))[0] == pytest.approx(48.89, abs=0.005)


HEADS = ("deletion", "placeholder", "token")


def test_shapley_values_equal_the_mean_over_orders():
    rng = np.random.default_rng(0)
    values = {frozenset(swap): rng.random() for swap in blame.swaps(HEADS)}
    for head in HEADS:
        befores = [frozenset(order[: order.index(head)]) for order in permutations(HEADS)]
        expected = np.mean([values[before | {head}] - values[before] for before in befores])
        weights = blame.shapley_weights(head, HEADS)
        assert sum(
            weights[name] * values[frozenset(swap)] for swap, name in blame.swaps(HEADS).items()
        ) == pytest.approx(expected)
