import lzma
import random
from fractions import Fraction

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from levtprobe.errors import InputError
from levtprobe.memory.distance import distances
from levtprobe.memory.retrieve import retrieve, similarity


def brute_force(query, sources, against_itself):
    """(similarity, row), in exact arithmetic."""
    best, words = (Fraction(0), -1), query.split()
    for row, source in enumerate(map(str.split, sources)):
        if source and (source != words or not against_itself):
            value = 1 - Fraction(Levenshtein.distance(words, source), max(len(words), len(source)))
            best = (value, row) if value > best[0] else best
    return best


def random_lines(rng, count, vocabulary, shortest, longest):
    words, weights = [f"w{n}" for n in range(vocabulary)], [1 / (n + 1) for n in range(vocabulary)]
    return [" ".join(rng.choices(words, weights, k=rng.randint(shortest, longest))) for _ in range(count)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("a b c d e", "a b x y z", 0.4),
        ("a b c d e", "a b c", 0.6),
        ("a b", "b a", 0.0),
        ("The cat sleeps.", "The cat eats.", 0.75),
        ("The cat", "the cat", 0.5),
        ("Don’t touch the cafe\u0301", " Don't  touch the café\t", 1.0),
        ("", "a", 0.0),
        ("", "", 0.0),
    ],
)
def test_similarity(a, b, expected):
    assert similarity(a, b) == similarity(b, a) == expected


def test_words_follow_the_language():
    assert similarity("l'ami", "l'eau", "fr") == 0.5
    assert similarity("l'ami", "l'eau", None) == 0
    assert similarity("l'ami", "l'eau", "fra") == 0.5
    assert similarity("老师和他们一起读书", "学生和他们一起读书", "zh") == 0.8


@pytest.mark.parametrize("size", [1, 63, 64, 65, 128, 200])
def test_distances_equal_rapidfuzz(size):
    rng, places = np.random.default_rng(size), np.zeros(4, np.uint64)
    for length in (1, 7, 64, 150):
        query, others = rng.integers(4, size=size, dtype=np.uint32), rng.integers(4, size=(37, length), dtype=np.uint32)
        found = distances(query, others.ravel(), np.arange(0, others.size, length, dtype=np.uint64), length, places)
        assert found.tolist() == [Levenshtein.distance(query.tolist(), other) for other in others.tolist()]


@pytest.mark.parametrize(
    ("count", "vocabulary", "shortest", "longest"),
    [(1500, 30, 4, 5), (600, 5, 0, 8), (600, 400, 0, 30), (60, 12, 50, 140), (25, 3, 250, 600)],
)
@pytest.mark.parametrize("itself", [False, True])
def test_equals_brute_force(count, vocabulary, shortest, longest, itself):
    rng = random.Random(vocabulary)
    sources = random_lines(rng, count, vocabulary, shortest, longest)
    queries = random_lines(rng, 40, vocabulary + 2, shortest, longest) + sources[:20]
    expected = [brute_force(query, sources, itself) for query in queries]
    for threshold in ("0", "0.4", "0.6", "1"):
        reached = [value >= Fraction(threshold) for value, _ in expected]
        rows = [row if hit else -1 for (_, row), hit in zip(expected, reached, strict=True)]
        values = np.array([float(value) for value, _ in expected])
        for score_misses in (True, False):
            found = retrieve(
                queries, sources, threshold=float(threshold), score_misses=score_misses, against_itself=itself
            )
            assert found.rows.tolist() == rows
            assert found.similarities.tolist() == (values if score_misses else values * reached).tolist()


@pytest.mark.parametrize("score_misses", [True, False])
@pytest.mark.parametrize(("fifths", "threshold"), [(2, 0.4), (3, 0.6)])
def test_exactly_the_threshold_is_a_match(fifths, threshold, score_misses):
    for times in range(1, 30):
        query, source = "a " * 5 * times, "a " * fifths * times
        found = retrieve([query, query + "a"], [source], threshold=threshold, score_misses=score_misses)
        assert found.rows.tolist() == [0, -1]
        assert found.similarities[0] == similarity(query, source) == threshold


def test_the_same_words_are_no_match_only_in_a_corpus_searched_against_itself():
    lines = ["It's a cat.", "It’s a  cat. ", "It's a dog.", "It's a cat.", "", "", "Goodbye"]
    found = retrieve(lines, lines)
    assert found.rows.tolist() == [2, 2, 0, 2, -1, -1, -1]
    assert found.similarities.tolist() == [0.8] * 4 + [0] * 3
    assert retrieve(lines, list(lines)).rows.tolist() == [0, 0, 2, 0, -1, -1, 6]


def test_domains():
    queries, sources = ["a b c d"] * 3, ["a b c x", "a b x x"]
    assert retrieve(queries, sources, ["law", "chat", "news"], ["chat", "law"]).rows.tolist() == [1, 0, -1]
    assert retrieve(queries, sources, ["law", "chat", "news"]).rows.tolist() == [0, 0, 0]
    with pytest.raises(InputError, match="--domains"):
        retrieve(queries, sources, None, ["chat", "law"])
    with pytest.raises(InputError, match="line up"):
        retrieve(queries, sources, ["law"], ["chat", "law"])


def test_nothing_to_search():
    assert retrieve([], ["a"]).rows.tolist() == []
    assert retrieve(["a", ""], []).rows.tolist() == [-1, -1]


def test_many_queries_keep_their_order_and_report_progress():
    lines, calls = [f"a{n // 2} b{n // 2} c{n}" + " d" * (n // 2 % 3) for n in range(1000)], []
    found = retrieve(lines, lines, progress=lambda *call: calls.append(call[1:]))
    assert found.rows.tolist() == [n ^ 1 for n in range(1000)]
    assert calls == sorted(calls)
    assert calls[-1] == (1000, 1000)


def test_agrees_with_the_corpus_matches(shared):
    """They came from an approximate search, so ours may be better, but never worse."""
    corpus = shared / "corpus"
    columns = ((corpus / f"test.{name}").read_text("utf-8").splitlines() for name in ("en", "tm.fr", "domain"))
    given = [(query, match) for query, match, domain in zip(*columns, strict=True) if domain == "postgres" and match]
    sources, targets = (
        lzma.decompress((corpus / "train" / f"postgres.{lang}.xz").read_bytes()).decode().splitlines()
        for lang in ("en", "fr")
    )
    source_of = dict(zip(targets, sources, strict=True))
    found = retrieve([query for query, _ in given], sources)
    gains = found.similarities - [similarity(query, source_of[match]) for query, match in given]
    assert found.rows.min() >= 0
    assert gains.min() == 0
    assert np.mean(gains == 0) > 0.95
