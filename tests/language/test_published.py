"""The two RefBank studies, against values from a separate script and the published directions."""

import json

import pytest

from experiments.analyses.language.analysis import load_corpus
from sketchcomm import language

from .calibration import NULLS, false_findings

CUED = "refbank/hawkins2020_characterizing_cued"


def test_the_cued_games(shared_data, run_command, tmp_path):
    run_command("language", shared_data / CUED, "--out", tmp_path / "out", "--permutations", 99)
    found = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (found["counts"]["games"], found["counts"]["descriptions"]) == (83, 5967)
    assert found["words"] == pytest.approx([15.66, 9.60, 6.22, 4.49, 3.98, 3.50], rel=0.02)
    reductions = {"DET": 0.91, "PRON": 0.94, "ADP": 0.84, "VERB": 0.74, "ADJ": 0.66, "NOUN": 0.66}
    assert {t: found["reduction"][t] for t in reductions} == pytest.approx(reductions, abs=0.02)
    replies, distinctiveness = found["replies"], found["distinctiveness"]
    assert replies["games"] == pytest.approx([0.75, 0.58, 0.34, 0.25, 0.18, 0.05], abs=0.006)
    assert (replies["b"], replies["z"]) == pytest.approx((-0.84, -9.1), rel=0.02)
    assert (found["feedback"]["b"], found["feedback"]["t"]) == pytest.approx((-0.18, -6.2), rel=0.1)
    assert (distinctiveness["b"], distinctiveness["z"]) == pytest.approx((-0.23, -6.1), rel=0.1)
    survival = list(distinctiveness["survival"].values())
    assert survival == pytest.approx([0.184, 0.160, 0.129, 0.088], abs=0.005)
    assert [found["ngrams"][n][0] for n in "123"] == ["a", "look like", "look like a"]
    assert found["dropped_words"]["mean_path"] < found["dropped_words"]["null"][0]
    assert found["entropy"]["targets_below_null"] == 12
    assert found["separation"]["low"] > found["separation"]["null"][1]


def test_groups_that_change_partners(shared_data):
    result = language(shared_data / "refbank/hawkins2023_frompartners", permutations=99)
    found = result.results()
    expected = [7.87, 6.23, 4.92, 4.14, 6.27, 4.56, 4.20, 3.27, 5.48, 3.88, 3.20, 2.82]
    assert found["words"] == pytest.approx(expected, rel=0.02)
    assert found["length"]["first"] == pytest.approx(sum(expected[::4]) / 3, rel=0.02)
    assert found["length"]["last"] == pytest.approx(sum(expected[3::4]) / 3, rel=0.02)
    assert found["length"]["test"]["pairs"] == found["separation"]["test"]["pairs"] == 23
    assert not result.unsupported


@pytest.fixture(scope="module")
def cued(shared_data):
    return load_corpus(shared_data / CUED)[1]


@pytest.mark.parametrize("null", NULLS)
def test_a_destroyed_effect_is_seldom_found(cued, null):
    """A test that rejects 5% passes with a chance of .997. The benchmark measures the rates."""
    rates = false_findings(cued, null, n_games=10, n_studies=20)
    assert rates["ours"] <= 0.2
    if null.endswith("across targets"):
        assert rates["published"] > 0.5
