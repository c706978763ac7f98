import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from experiments.analyses.match.analysis import (
    count_confusions,
    score_drawings,
    tally_by_repetition,
)
from experiments.study.cropping import crop_alike
from experiments.study.resemblance import _pool


def test_scores_and_confusions_by_hand():
    labels = pd.DataFrame(
        {"id": ["1", "2", "3"], "target": ["a", "b", "b"], "context": ["a|b", "a|b", "c|b|a"]}
    )
    values = np.array([[0.5, 0.1, 0.9], [0.2, 0.7, 0.0], [0.4, 0.4, 0.0]])
    scores = score_drawings(labels, values, ["a", "b", "c"])
    assert list(scores["rank"]) == [2, 1, 2]
    assert list(scores["correct"]) == [0, 1, 0]
    assert list(scores["correct_in_context"]) == [1, 1, 0]
    assert list(scores["margin"]) == pytest.approx([0.4, 0.5, 0.2])
    assert count_confusions(scores, ["a", "b", "c"]).to_numpy().tolist() == [[0, 0, 1], [1, 1, 0]]


def test_control_drawings_are_kept_out_of_the_repetitions():
    rows = [(pair, "a", n, r + n) for pair, r in [("p", 0.1), ("q", 0.3)] for n in range(3)]
    rows += [("p", "control", n, 9.0) for n in range(2)]
    scores = pd.DataFrame(rows, columns=["pair", "target", "repetition", "similarity"])
    tally = tally_by_repetition(scores.assign(id=scores.index.astype(str), correct=1))
    assert list(tally["similarity"]) == pytest.approx([0.2, 1.2, 2.2])
    assert list(tally["similarity_se"]) == pytest.approx([0.1] * 3)


@pytest.mark.parametrize("side", [7, 14, 28])
def test_pooling_is_torchs(side):
    maps = np.random.default_rng(0).normal(size=(2, 3, side, side))
    expected = torch.nn.functional.adaptive_max_pool2d(torch.from_numpy(maps), 7)
    np.testing.assert_array_equal(_pool(maps), expected)


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 30), st.integers(1, 30))
def test_a_crop_is_the_same_wherever_the_ink_lies_and_lesions_share_its_frame(x, y, width, height):
    def canvas(left, top):
        image = np.full((100, 100), 255, np.uint8)
        image[top : top + height, left : left + width] = 0
        return image

    lesioned = canvas(x, y)
    lesioned[:, x + width // 2 :] = 255
    intact, partial = crop_alike([canvas(x, y), lesioned])
    np.testing.assert_array_equal(intact, next(crop_alike([canvas(5, 5)])))
    assert (partial >= intact).all()
    assert (partial == 255).sum() > (intact == 255).sum()


@pytest.mark.parametrize("maker", ["pair", "participant"])
def test_standard_errors_are_over_people_and_not_their_drawings(maker):
    scores = pd.DataFrame({maker: list("ppqq"), "similarity": [0.1, 0.1, 0.3, 0.3]})
    scores = scores.assign(id=list("abcd"), target=list("abab"), repetition=0, correct=1)
    assert tally_by_repetition(scores)["similarity_se"][0] == pytest.approx(0.1)
