import numpy as np
import pytest
import torch

from levtprobe.kernels.beam_step import attend_to_rows
from levtprobe.kernels.dropout import seeded_dropout
from levtprobe.model.attention import PaddedBlocks, Pattern
from levtprobe.model.packing import Spans, padded_size
from tests.gradients import assert_same_with_gradients

CPU, HEADS = torch.device("cpu"), 2


def weights_of(queries, keys, causal):
    """(heads, queries, keys)"""
    q, k = (x.float().unflatten(1, (HEADS, -1)) for x in (queries, keys))
    scores = torch.einsum("nhd,mhd->hnm", q, k) / q.shape[2] ** 0.5
    return (scores + torch.full_like(scores, -torch.inf).triu(1) if causal else scores).softmax(2)


def plain(q, kv, queries, keys, causal=False, masks=None):
    results = []
    for number, (ours, theirs) in enumerate(zip(queries.slices(), keys.slices(), strict=True)):
        k, v = kv[theirs].chunk(2, 1)
        weights = weights_of(q[ours], k, causal) * (masks[number] if masks else 1)
        results.append(torch.einsum("hnm,mhd->nhd", weights, v.float().unflatten(1, (HEADS, -1))).flatten(1))
    return torch.cat(results)


def batch(rng, dim, causal, dtype=torch.float32, longest=50):
    queries = Spans.of(rng.integers(1, longest, 7))
    keys = queries if causal else Spans.of(rng.integers(1, longest, 3))
    q = torch.randn(padded_size(int(queries.lengths.sum())), dim, dtype=dtype, requires_grad=True)
    kv = torch.randn(int(keys.lengths.sum()), 2 * dim, dtype=dtype, requires_grad=True)
    return q, kv, queries, keys if causal else keys.take(rng.integers(3, size=7))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("kind", "dim", "dtype"),
    [(Pattern, 32, "float32"), (Pattern, 96, "float32"), (Pattern, 64, "bfloat16"), (PaddedBlocks, 8, "float32")],
)
def test_equals_attention_sentence_by_sentence(kind, dim, dtype, causal):
    rng = np.random.default_rng(0)
    for _ in range(5):
        q, kv, queries, keys = batch(rng, dim, causal, getattr(torch, dtype))
        found, expected = kind(queries, keys, CPU, causal)(q, kv, HEADS, 0.0), plain(q, kv, queries, keys, causal)
        assert found.isfinite().all()
        assert_same_with_gradients(found[: len(expected)], expected, [q, kv], 1e-5 if dtype == "float32" else 0.05)


def test_huge_scores_do_not_overflow_and_nan_stays_in_its_sentence():
    q, kv, queries, keys = batch(np.random.default_rng(1), 32, True)
    q, kv = q.detach().round() * 64, kv.detach().round()
    kv[0, 0] = torch.nan
    found, expected = Pattern(queries, keys, CPU)(q, kv, HEADS, 0.0), plain(q, kv, queries, keys)
    assert expected[0, 0].isnan() and expected[queries.lengths[0] :].isfinite().all()
    torch.testing.assert_close(found[: len(expected)], expected, equal_nan=True)


@pytest.mark.parametrize("causal", [False, True])
def test_dropout_uses_one_mask_in_both_directions(causal):
    q, kv, queries, keys = batch(np.random.default_rng(2), 64, causal, longest=32)
    pattern = Pattern(queries, keys, CPU, causal)
    # With even weights, and values that are one-hot in the key's position, the result shows the mask.
    revealing = torch.zeros(len(kv), 2, HEADS, 32)
    for own in keys.slices():
        revealing[own, 1] = torch.eye(32)[: own.stop - own.start, None]
    with seeded_dropout(7):
        kept = pattern(torch.zeros_like(q), revealing.flatten(1), HEADS, 0.25).unflatten(1, (HEADS, 32)) > 0
    masks = [kept[own, :, :n].transpose(0, 1) / 0.75 for own, n in zip(queries.slices(), keys.lengths, strict=True)]
    if not causal:
        assert torch.cat([mask.flatten() for mask in masks]).mean().item() == pytest.approx(1, abs=0.03)
    with seeded_dropout(7):
        found = pattern(q, kv, HEADS, 0.25)
    expected = plain(q, kv, queries, keys, causal, masks)
    assert_same_with_gradients(found[: len(expected)], expected, [q, kv])


def test_padded_blocks_hold_at_most_twice_the_real_rows():
    for lengths in (np.full(500, 9), np.full(100, 17), np.arange(1, 300)):
        blocks = PaddedBlocks(Spans.of(lengths), Spans.of(lengths), CPU, False)
        assert len(blocks.query_rows) == len(blocks.key_rows) < 2 * lengths.sum()
        assert len(blocks.blocks) <= 6


@pytest.mark.parametrize("length", [1, 16, 21])
def test_a_hypothesis_attends_to_the_rows_that_it_lists(length):
    q, table, rows = torch.randn(8, 64), torch.randn(40, 128), np.random.default_rng(0).integers(40, size=(5, length))
    expected = plain(q, table[rows.ravel()], Spans.of(np.full(5, 1)), Spans.of(np.full(5, length)))
    torch.testing.assert_close(attend_to_rows(q.clone(), table, rows, HEADS), torch.cat([expected, q[5:]]))
