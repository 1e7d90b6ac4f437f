import platform

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from levtprobe.decode.beam import best_continuations_by_torch
from levtprobe.kernels import onednn
from levtprobe.kernels.beam_step import best_continuations
from levtprobe.kernels.int8 import Int8Product
from levtprobe.kernels.shortlist import Shortlist
from levtprobe.kernels.sparse import SparseProduct
from levtprobe.model import layers
from levtprobe.model.config import Dropout, StackConfig
from levtprobe.model.linear import Linear
from levtprobe.model.runtime import Runtime
from tests.gradients import assert_same_with_gradients

on_x86 = pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="oneDNN is used on x86-64")


def randomised(module, spread=0.2):
    for parameter in module.parameters():
        parameter.detach().normal_(0, spread)
    return module


@on_x86
@pytest.mark.parametrize(("precision", "dense"), [("fp32", onednn.PackedProduct), ("int8", Int8Product)])
def test_this_torch_runs_the_fast_products(levt, precision, dense):
    network = levt.network(Runtime("cpu", precision))
    layer = network.layers("token")[0]
    assert {type(own) for own in (layer.up, layer.own.query, network.token_head)} == {dense}
    assert type(layer.down) is SparseProduct
    assert (network.shortlist is not None) == (precision == "fp32")
    assert "Trainable" in Linear(4, 4)(torch.ones(2, 4)).grad_fn.name()


@pytest.mark.parametrize(("inputs", "outputs", "bias", "relu"), [(6, 10, True, True), (10, 2, False, False)])
def test_linear_equals_torchs(inputs, outputs, bias, relu):
    layer, x = randomised(Linear(inputs, outputs, bias, relu)), torch.randn(8, inputs, requires_grad=True)
    expected = F.linear(x, layer.weight, layer.bias)
    assert_same_with_gradients(layer(x), expected.relu() if relu else expected, [x, *layer.parameters()])


@pytest.mark.parametrize("shift", [-9, -1.5, 0, 9])
def test_the_sparse_product_equals_the_dense_one(shift):
    weight, bias, x = torch.randn(128, 192) / 16, torch.randn(128), (torch.randn(300, 192) + shift).relu()
    x[7, 100] = torch.nan
    found, expected = SparseProduct(weight, bias)(x), F.linear(x, weight, bias)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-5, equal_nan=True)


@pytest.mark.parametrize("bf16", [False, True])
def test_sparse_training_gives_the_dense_gradients(monkeypatch, bf16):
    layer, x = randomised(layers.Layer(StackConfig(128, 192, 1, 2), "relu", Dropout()), 0.1), torch.randn(40, 128)
    with torch.autocast("cpu", enabled=bf16):
        assert "Sparse" not in layer._feed_forward(x.requires_grad_()).grad_fn.name()
    layer.up.bias.detach().sub_(2)
    with torch.autocast("cpu", enabled=bf16):
        sparse = layer._feed_forward(x)
        monkeypatch.setattr(layers, "trains_sparsely", lambda *_: False)
        dense = layer._feed_forward(x)
    assert "Sparse" in sparse.grad_fn.name()
    inputs = [x, *layer.up.parameters(), *layer.down.parameters()]
    assert_same_with_gradients(sparse, dense, inputs, 0.06 if bf16 else 1e-5)


@on_x86
def test_int8_equals_integer_arithmetic_and_each_row_has_its_own_scale():
    weight, bias, x = torch.randn(50, 64), torch.randn(50), torch.randn(24, 64) * torch.logspace(-3, 3, 24)[:, None]
    weight[0], weight[1], x[0], x[1] = 1, 0, 1, 0  # The largest sums that there can be, and no scale at all.

    def rounded(matrix, largest):
        steps = matrix.abs().amax(1, keepdim=True) / largest
        return ((matrix / steps).round() * steps).nan_to_num().double()

    product, expected = Int8Product(weight, bias, relu=True), (rounded(x, 127) @ rounded(weight, 63).T + bias).relu()
    torch.testing.assert_close(product(x), expected.float(), atol=1e-5, rtol=1e-4)
    assert torch.equal(product(x[8:16]), product(x)[8:16])


@on_x86
@pytest.mark.parametrize(("words", "spread"), [(5, 1), (1000, 1), (333, 0.003)])
def test_the_shortlist_never_misses_the_best_word(words, spread):
    """With a small spread the words are so alike that int8 cannot tell them apart."""
    weight, x = torch.randn(32) + spread * torch.randn(words, 32), torch.randn(200, 32)
    weight[-1] = weight[3]  # A tie, which the first word wins.
    scores, shortlist = x.double() @ weight.double().T, Shortlist(weight)
    scores[:, :3] = scores[:, -1] = -torch.inf
    assert shortlist.best(x, slice(3)).tolist() == scores.argmax(1).tolist()
    assert shortlist.among(x, scores.float()).tolist() == scores.argmax(1).tolist()
    if spread < 1:
        assert (shortlist.rough(x)[:, 3:words].argmax(1) + 3 != scores.argmax(1)).sum() > 100


@on_x86
def test_the_shortlist_gives_a_word_for_any_input():
    x = torch.tensor([torch.nan, torch.inf, 0.0])[:, None].expand(3, 32)
    assert all(3 <= word < 21 for word in Shortlist(torch.randn(21, 32)).best(x, slice(3)).tolist())


@pytest.mark.parametrize(("words", "width", "count"), [(64, 1, 4), (203, 4, 4), (9, 3, 12)])
def test_the_beams_kernel_equals_torchs_operators(words, width, count):
    logits, sums = 5 * torch.randn(24, words), -torch.rand(5, width).numpy()
    found, expected = (choose(logits, sums, 2, count) for choose in (best_continuations, best_continuations_by_torch))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("error", [AttributeError, RuntimeError])
def test_without_the_private_operators_products_use_torch(monkeypatch, request, error):
    def raise_error(*arguments):
        raise error

    monkeypatch.setattr(onednn, "product", raise_error)
    for function in (onednn.is_available, onednn._has_private_operators):
        function.cache_clear()
        request.addfinalizer(function.cache_clear)
    layer = randomised(Linear(32, 16))
    x = torch.randn(8, 32)
    torch.testing.assert_close(layer.frozen()(x), F.linear(x, layer.weight, layer.bias))
    assert Runtime("cpu", "fast").precision == "fp32"
