import numpy as np
import pytest

from experiments.stats.mixed.criterion import invert, product


@pytest.mark.parametrize("size", [1, 2, 3])
def test_stacks_agree_with_numpy(size):
    left, right = np.random.default_rng(0).normal(size=(2, 500, size, size))
    np.testing.assert_allclose(product(left[:3, None].mT, right), left[:3, None].mT @ right)
    inverse, log_determinant = invert(left)
    np.testing.assert_allclose(inverse, np.linalg.inv(left))
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(left)[1], atol=1e-10)
