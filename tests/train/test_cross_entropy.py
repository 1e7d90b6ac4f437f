import pytest
import torch
import torch.nn.functional as F

from levtprobe.train.cross_entropy import cross_entropy
from levtprobe.train.objectives import sample
from tests.gradients import assert_same_with_gradients


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("rows", "smoothing"), [(5, 0.1), (8, 0.0), (0, 0.1)])
def test_cross_entropy_equals_torchs(rows, smoothing):
    logits, labels = torch.randn(8, 11, requires_grad=True), torch.randint(11, (rows,))
    loss, probabilities = cross_entropy(logits, labels, smoothing)
    torch.testing.assert_close(probabilities, logits[:rows].softmax(1))
    expected = F.cross_entropy(logits[:rows], labels, reduction="sum", label_smoothing=smoothing)
    assert_same_with_gradients(loss, expected, [logits])


def test_sampling_follows_the_weights():
    weights = torch.tensor([0.0, 1.0, 0.0, 3.0, 0.0]).expand(400, 5)
    assert sample(weights, torch.arange(400) / 400).bincount(minlength=5).tolist() == [0, 100, 0, 300, 0]
