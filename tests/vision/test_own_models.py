"""A user's own module or function as the network."""

import numpy as np
import pytest
import torch
from torch import nn

from plumbing import InputError
from vision import Encoder


@pytest.fixture
def module():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 16, 16), nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU())


def test_a_module_is_read_as_in_evaluation_and_left_as_it_was(module, scribble, stock_input):
    images = [scribble(seed) for seed in range(5)]
    found, inner = (Encoder(module, layer).embed(images) for layer in (None, "0"))
    assert module.training
    assert not module[1].num_batches_tracked
    assert not module[0]._forward_hooks
    with torch.no_grad():
        np.testing.assert_allclose(found, module.eval()(stock_input(images)).flatten(1), atol=1e-5)
        np.testing.assert_allclose(inner, module[0](stock_input(images)).flatten(1), atol=1e-5)


def test_a_function_may_work_in_numpy(scribble, stock_input):
    encoder = Encoder(lambda images: [np.asarray(image).mean(axis=(0, 1)) for image in images])
    expected = stock_input([scribble(0)]).mean(dim=(1, 2))
    np.testing.assert_allclose(encoder.embed([scribble(0)]), expected, atol=1e-4)


def test_a_changed_model_gives_new_features_that_do_not_pass_for_the_old(module, scribble):
    encoder = Encoder(module)
    before, made = encoder.embed([scribble(0)]), encoder.provenance
    assert Encoder(module).matching(made).provenance == made
    with pytest.raises(InputError, match="own model Sequential"):
        Encoder().matching(made)
    module[0].bias.data += 1
    assert not np.allclose(encoder.embed([scribble(0)]), before)
    with pytest.raises(InputError, match="were made with weights"):
        encoder.check_matches(made, "old.npz")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda images: images.resize_to(8), "AttributeError.*float32 tensor"),
        (lambda images: images.mean(), r"shape \(\) for 2 images"),
        (lambda images: {"rows": images}, "a row for each"),
        (lambda images: images - images.mean(0), "different batches"),
        (lambda images: torch.rand(len(images), 9), "different batches"),
        (lambda images: images.log(), "not finite"),
        (3, "must be a name"),
    ],
)
def test_an_unfit_model_is_refused_at_once(model, message):
    with pytest.raises(InputError, match=message):
        Encoder(model)
