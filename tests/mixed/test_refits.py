import pickle

import numpy as np
import pandas as pd
import pytest

from experiments.stats.mixed import MixedModel, fit, products
from plumbing import InputError

SLOPES = "y ~ poly(x, 2) + (1 + x | g) + (1 + x | h)"


def study(n_g, n_h, seed=0):
    """Series of five points, some missing, with responses whose variances are often zero."""
    rng = np.random.default_rng(seed)
    rows = [(g, h, x) for g in range(n_g) for h in rng.choice(n_h, 2, False) for x in range(5)]
    table = pd.DataFrame(rows, columns=["g", "h", "x"]).sample(frac=0.93, random_state=seed)
    responses = rng.normal(size=(12, len(table)))
    for codes in (table.g, table.h):
        for column in (1, table.x.to_numpy() / 3):
            effects = rng.choice([0, 0, 1], (12, 1)) * rng.normal(size=(12, codes.max() + 1))
            responses += effects[:, codes] * column
    return table.assign(y=responses[0]), responses


@pytest.fixture(params=["by pattern", "by level"])
def either_way(request, monkeypatch):
    if request.param == "by level":
        monkeypatch.setattr(products, "_MAX_TABLE_VALUES", 0)


@pytest.mark.parametrize(("n_g", "n_h"), [(3, 2), (40, 14), (90, 110)])
@pytest.mark.parametrize("formula", [SLOPES, "y ~ x + (1 | g) + (1 | h)"])
def test_each_refit_is_the_separate_fit(formula, n_g, n_h):
    table, responses = study(n_g, n_h)
    responses = responses[: 3 if n_h > 100 else None]
    refits = MixedModel(formula, table).refit(responses)
    separate = [fit(table.assign(y=y), formula) for y in responses]
    assert any(result.singular for result in separate)
    np.testing.assert_allclose(refits.t, [result.fixed.t for result in separate], atol=1e-4)
    np.testing.assert_allclose(refits.b, [result.fixed.b for result in separate], atol=1e-5)


def test_a_refit_does_not_depend_on_its_batch(either_way):
    table, responses = study(30, 12)
    model = MixedModel(SLOPES, table)
    together = model.refit(responses).t
    alone = pickle.loads(pickle.dumps(model)).refit(y[None] for y in responses[::-1]).t
    np.testing.assert_allclose(alone[::-1], together, atol=1e-8)


def test_a_response_without_residuals_spoils_no_other():
    table, responses = study(30, 12)
    model = MixedModel(SLOPES, table)
    t = model.refit(np.vstack([np.ones(len(table)), np.sin(table.g), responses[0]])).t
    assert np.isnan(t[:2]).all()
    np.testing.assert_allclose(t[2], model.fit().fixed.t, atol=1e-5)


def test_rows_that_the_fit_leaves_out_are_ignored():
    table, responses = study(30, 12)
    gappy = table.assign(x=table.x.mask(np.arange(len(table)) < 7))
    expected = MixedModel(SLOPES, table[7:]).refit(responses[:, 7:]).t
    np.testing.assert_allclose(MixedModel(SLOPES, gappy).refit(responses).t, expected, atol=1e-8)


def test_unusable_responses_are_refused():
    table, responses = study(10, 4)
    model = MixedModel(SLOPES, table)
    assert model.refit([]).t.shape == (0, 3)
    with pytest.raises(InputError, match="shape"):
        model.refit(responses[:, 1:])
    with pytest.raises(InputError, match="missing or infinite"):
        model.refit(responses * np.nan)
