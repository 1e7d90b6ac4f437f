import json
import random
import subprocess
from itertools import combinations

import pytest

from levtprobe.text.alignment import align, align_packed

LIBNAT = """
import json, sys, torch
from fairseq.models.nat.levenshtein_utils import _get_del_targets, _get_ins_targets

def padded(sentences):
    return torch.tensor([[0, *s, 2] + [1] * (40 - len(s)) for s in sentences])

hypotheses, targets = zip(*json.load(sys.stdin))
delete = [row[1:1 + len(h)] for row, h in zip(_get_del_targets(padded(hypotheses), padded(targets), 1).tolist(), hypotheses)]
kept = [[token for token, gone in zip(h, flags) if not gone] for h, flags in zip(hypotheses, delete)]
masks, _, gaps = _get_ins_targets(padded(kept), padded(targets), 1, 3)
gaps = [row[:len(k) + 1] for row, k in zip(gaps.tolist(), kept)]
missing = [row[mask].tolist() for row, mask in zip(padded(targets), masks)]
print(json.dumps(list(zip(delete, gaps, missing))))
"""  # noqa: E501


def random_pairs(count, longest):
    """Small alphabets, so that ties are common."""
    rng = random.Random(0)
    sizes = [rng.choice([1, 2, 3, 5, 20]) for _ in range(count)]
    return [[rng.choices(range(4, 4 + size), k=rng.randint(0, longest)) for _ in "xy"] for size in sizes]


def subsequences(tokens):
    return {part for size in range(len(tokens) + 1) for part in combinations(tokens, size)}


@pytest.mark.parametrize(
    ("hypothesis", "target", "delete", "gaps"),
    [
        ("a", "aa", [0], [0, 1]),
        ("a", "aba", [0], [0, 2]),
        ("ab", "aabb", [0, 0], [0, 1, 1]),
        ("ad", "abcd", [0, 0], [0, 2, 0]),
        ("aa", "a", [0, 1], [0, 0]),
        ("ab", "ba", [1, 0], [0, 1]),
        ("abbbc", "abc", [0, 0, 1, 1, 0], [0, 0, 0, 0]),
        ("abc", "cba", [1, 1, 0], [0, 2]),
        ("", "", [], [0]),
        ("a", "", [1], [0]),
        ("", "a" * 300, [], [300]),
    ],
)
def test_worked_examples(hypothesis, target, delete, gaps):
    edits = align(list(hypothesis.encode()), list(target.encode()))
    assert (edits.delete, edits.gaps) == (delete, gaps)


def test_edits_are_minimal_and_reach_the_target():
    for hypothesis, target in random_pairs(1500, 7):
        edits = align(hypothesis, target)
        kept = [token for token, gone in zip(hypothesis, edits.delete, strict=True) if not gone]
        assert len(kept) == max(map(len, subsequences(hypothesis) & subsequences(target)))
        missing, result = iter(edits.missing), []
        for gap, token in zip(edits.gaps, [*kept, None], strict=True):
            result += [next(missing) for _ in range(gap)] + [token]
        assert result == [*target, None]
        assert next(missing, None) is None


def test_a_batch_with_markers_equals_single_pairs():
    pairs = random_pairs(300, 12)
    arguments = []
    for side in zip(*pairs, strict=True):
        arguments += [[token for sentence in side for token in (0, *sentence, 2)], [len(s) + 2 for s in side]]
    delete, missing = align_packed(*arguments)
    edits = [align(*pair) for pair in pairs]
    assert delete.tolist() == [flag for edit in edits for flag in (False, *edit.delete, False)]
    assert [token for token, flag in zip(arguments[2], missing, strict=True) if flag] == [
        token for edit in edits for token in edit.missing
    ]


def test_wrong_lengths_are_refused():
    with pytest.raises(ValueError, match="lengths"):
        align_packed([4], [2], [4], [1])


def test_labels_equal_libnat(fairseq_python):
    pairs = random_pairs(10_000, 30)
    done = subprocess.run([fairseq_python, "-c", LIBNAT], input=json.dumps(pairs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for pair, expected in zip(pairs, json.loads(done.stdout.splitlines()[-1]), strict=True):
        edits = align(*pair)
        assert [edits.delete, edits.gaps, edits.missing] == expected, pair
