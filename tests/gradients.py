import torch


def assert_same_with_gradients(ours, theirs, inputs, tolerance=1e-5):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance, check_dtype=False)
    weights = torch.randn(ours.shape)
    gradients = [torch.autograd.grad(result, inputs, weights.to(result.dtype)) for result in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=tolerance)
