import pytest
import torch

from levtprobe.kernels.dropout import dropout, seeded_dropout
from tests.gradients import assert_same_with_gradients


@pytest.mark.parametrize("dim", [5, 32])
def test_it_drops_its_share_of_every_column_independently_and_keeps_the_mean(dim):
    first, second = (dropout(torch.ones(20_001, dim), 0.3) for _ in range(2))
    assert (first == 0).float().mean(0).tolist() == pytest.approx([0.3] * dim, abs=0.015)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7], abs=1e-4)
    neighbours = torch.cat([first[1:], first[:-1], second[1:]], 1)
    assert (neighbours.T.corrcoef() - torch.eye(3 * dim)).abs().max() < 0.04


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_backward_pass_uses_the_same_mask(dtype):
    x, plus = torch.randn(9, 32, dtype=dtype, requires_grad=True), torch.randn(9, 32, requires_grad=True)
    with seeded_dropout(3):
        mask = dropout(torch.ones(9, 32), 0.5)
    with seeded_dropout(3):
        assert_same_with_gradients(dropout(x, 0.5, plus), plus + x * mask, [x, plus])


def test_bf16_is_rounded_as_torch_rounds_it():
    x = torch.randn(500, 32).bfloat16()
    found = dropout(x, 0.1)
    assert torch.equal(found, (x.float() * (1 / (1 - torch.tensor(0.1)))).bfloat16() * (found != 0))
