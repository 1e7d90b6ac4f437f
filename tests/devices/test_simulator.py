"""The simulated device behaves as CUDA's documentation says that a GPU does."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.devices.simulator import DEVICE, simulate


@pytest.fixture(params=[False, True], ids=["autograd", "inference"])
def waits(request):
    """torch divides operations differently in inference mode, so each rule is tested in both modes."""
    with simulate() as waits, torch.inference_mode(request.param):
        yield waits


@pytest.fixture
def x(waits):
    return torch.tensor([[1.0, 0.0], [3.0, 4.0]]).to(DEVICE, non_blocking=True)


REFUSED = {
    "sum": lambda x: x + torch.ones(2),
    "product": lambda x: F.linear(x, torch.ones(2, 2)),
    "cat": lambda x: torch.cat([x, torch.ones(1, 2)]),
    "index_select": lambda x: x.index_select(0, torch.tensor([0])),
    "embedding": lambda x: F.embedding(torch.tensor([0]), x),
    "a CPU tensor with an index on the device": lambda x: torch.ones(2)[x.argmax(1)],
    "a CPU scalar changed in place": lambda x: torch.tensor(1.0).add_(x.sum()),
}


@pytest.mark.parametrize("name", REFUSED)
def test_mixed_operands_are_refused(x, name):
    with pytest.raises(RuntimeError, match="same device"):
        REFUSED[name](x)


def test_numpy_is_refused(x):
    for convert in (x.numpy, lambda: np.asarray(x)):
        with pytest.raises(TypeError, match="NumPy"):
            convert()


COUNTED = {  # An operation, its reads and its blocking uploads.
    "arithmetic": (lambda x: (x @ x.t() * torch.tensor(2.0)).softmax(1).double(), 0, 0),
    "index on the device": (lambda x: x[torch.arange(2, device=DEVICE)], 0, 0),
    "non-blocking upload": (lambda x: x.copy_(torch.ones(2, 2), non_blocking=True), 0, 0),
    "cpu": (lambda x: x.cpu(), 1, 0),
    "copy to the CPU": (lambda x: torch.empty(2, 2).copy_(x), 1, 0),
    "item": (lambda x: x.sum().item(), 1, 0),
    "float": (lambda x: float(x[0, 0]), 1, 0),
    "bool": (lambda x: bool(x.any()), 1, 0),
    "tolist": (lambda x: x.tolist(), 1, 0),
    "nonzero": (lambda x: x.nonzero(), 1, 0),
    "where": (lambda x: torch.where(x > 0), 1, 0),
    "mask": (lambda x: x[x > 0], 1, 0),
    "unique": (lambda x: x.unique(), 1, 0),
    "to": (lambda x: torch.ones(2).to(DEVICE), 0, 1),
    "tensor": (lambda x: torch.tensor([1, 2], device=DEVICE), 0, 1),
    "new_tensor": (lambda x: x.new_tensor([1, 2]), 0, 1),
    "index on the CPU": (lambda x: x[torch.tensor([1, 0])], 0, 1),
}


@pytest.mark.parametrize("name", COUNTED)
def test_waits_are_counted(waits, x, name):
    operation, reads, uploads = COUNTED[name]
    operation(x)
    assert (waits.reads.total(), waits.uploads.total()) == (reads, uploads)


def test_views_share_their_numbers_and_copies_do_not(x):
    copy = x.cpu()
    x[:, 1] = 7
    x.t()[0].mul_(2)
    assert x.device.type != "cpu"
    assert (x.tolist(), copy.tolist()) == ([[2, 7], [6, 7]], [[1, 0], [3, 4]])


def test_tied_weights_stay_tied_and_get_their_gradient():
    layers = torch.nn.Sequential(*(torch.nn.Linear(1, 1, bias=False) for _ in range(2)))
    layers[0].weight = layers[1].weight = torch.nn.Parameter(torch.tensor([[3.0]]))
    with simulate():
        [weight] = layers.to(DEVICE).parameters()
        layers(torch.ones(1, 1, device=DEVICE)).sum().backward()
        assert (weight.grad.device, weight.grad.item()) == (DEVICE, 6)
