import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh

from experiments.analyses.simulate import simulate
from plumbing import InputError


@pytest.mark.parametrize("model", ["reduction", "partners", "implicature", "emergence"])
def test_a_report_has_curves_and_heat_maps(model, tmp_path):
    result = simulate(model, rounds=2)
    page = result.save(tmp_path).read_text()
    assert json.loads((tmp_path / "results.json").read_text())["by_round"] == result.by_round
    assert pd.read_csv(tmp_path / "rounds.csv")["round"].tolist() == [1, 2]
    panels = [panel for plot in result.figures.values() for panel in plot.figure.axes]
    assert any(panel.lines for panel in panels)
    assert any(isinstance(one, QuadMesh) for panel in panels for one in panel.collections)
    assert "(simulated)" in page


def test_the_small_models_never_load_torch():
    program = (
        "import sys; from experiments import simulate;"
        "[simulate(m, rounds=2) for m in ('coordination', 'partners', 'implicature')];"
        "simulate('reduction', games=10);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_command_passes_its_settings(run_command, tmp_path):
    run_command(
        "simulate", "coordination", "--feedback", "target", "--rounds", 3, "--out", tmp_path
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["by_round"] == pytest.approx([0.5, 0.5, 0.6648], abs=1e-3)
    assert results["exact"]
    assert results["provenance"]["settings"]["alpha"] == 5


def test_sampled_games_fall_within_their_errors_of_the_exact_curve():
    sampled = simulate("reduction", rounds=4, games=2000, rng=1)
    assert not sampled.exact
    gaps = abs(np.subtract(sampled.by_round, simulate("reduction", rounds=4).by_round))
    assert (gaps <= 4 * sampled.rounds["mean_length_se"] + 1e-9).all()
    assert 0 < sampled.rounds["mean_length_se"].max() < 0.01


def test_standard_errors_cover_the_sampling_of_particles():
    settings = {"objects": 3, "particles": 10, "games": 400, "rounds": 2}
    runs = pd.concat([simulate("emergence", rng=n, **settings).rounds for n in range(30)])
    by_round = runs.groupby("round")
    ratio = by_round["symmetric"].std() / by_round["symmetric_se"].mean()
    assert ratio.between(0.5, 1.5).all()


def test_particles_approach_the_grid():
    sampled = simulate("implicature", particles=40_000, rounds=1).summary()
    exact = simulate("implicature", rounds=1).summary()
    np.testing.assert_allclose(sampled["value"], exact["value"], atol=0.01)
    assert sampled["effective_sample_size"].between(1000, 40_001).all()


@pytest.mark.parametrize("model", ["coordination", "emergence"])
def test_a_larger_game_is_sampled_and_says_so(model, capsys):
    result = simulate(model, objects=4, words=4, rounds=6, games=50)
    assert "too many lexicons" in capsys.readouterr().err
    assert not result.exact
    assert result.by_round[0] == pytest.approx(0.25, abs=0.01)
    assert result.by_round[-1] > 0.3
    sizes = result.rounds["effective_sample_size"]
    assert sizes.iloc[0] == pytest.approx(10_000)
    assert sizes.iloc[-1] < 2000


def test_too_few_particles_are_pointed_out():
    assert "use more particles" in simulate("emergence", particles=20, games=5, rounds=2).html()


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("drift", {}, "Choose from coordination"),
        ("partners", {"alpha": 2}, "partners has no setting `alpha=`. Its settings are: `rounds"),
        ("partners", {"partner_sd": -1}, "`partner_sd=` must be a number from 0"),
        ("partners", {"partner_sd": 10, "community_sd": 10}, "Lower one of them"),
        ("reduction", {"games": 1}, "`games=` must be a whole number from 2"),
        ("reduction", {"rounds": 2.5}, "`rounds=` must be a whole number"),
        ("coordination", {"objects": 1}, "`objects=` must be a whole number from 2"),
        ("emergence", {"objects": 30, "words": 30, "particles": 10**6}, "Use fewer particles"),
    ],
)
def test_bad_settings_say_what_to_change(model, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(model, **settings)
