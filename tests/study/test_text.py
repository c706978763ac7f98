"""Text through the loader, `dynamics`, `features`, `lesion` and `measure`."""

import json

import numpy as np
import pandas as pd
import pytest

from experiments.server.exporting import Export
from experiments.study.messages import load_messages
from sketchcomm import (
    Encoder,
    InputError,
    Sketch,
    Stroke,
    TextEncoder,
    annotate,
    dynamics,
    embed_utterances,
    lesion,
    match,
    measure,
    power,
    write_ndjson,
)

NOUNS = ["rabbit", "monk", "dancer", "ghost", "chair", "bird", "boat", "tree", "dog", "house"]
SERIES = pd.DataFrame(
    {
        "game": "g",
        "target": "A",
        "repetition": [1, 2, 3, 4, 5],
        "text": ["the <b>rabbits</b> on a box", "of the", "", "a sitting rabbit", "the rabbit"],
    }
)


@pytest.fixture(scope="module")
def cued(shared_data):
    return shared_data / "refbank" / "hawkins2020_characterizing_cued"


def simulate(keep, n_games=10):
    """Each description has four nouns, and the next has those that `keep` chooses."""
    rng, rows = np.random.default_rng(0), []
    for game, target in np.ndindex(n_games, 4):
        nouns = list(rng.choice(NOUNS, 4, replace=False))
        for repetition, some in enumerate([nouns, keep(nouns, rng)], 1):
            text = " and ".join(f"the {noun}" for noun in some)
            rows.append((f"g{game}", f"t{target}", repetition, text, True))
    return pd.DataFrame(rows, columns=["pair", "target", "repetition", "text", "simulated"])


def test_the_cued_tangram_games_give_the_reference_curves(cued):
    result = dynamics(cued, permutations=19)
    counts = result.results()["counts"]
    assert (counts["pairs"], counts["analysed"]) == (83, 5967)
    for name, reference in {
        "words": [15.66, 9.60, 6.22, 4.49, 3.98, 3.50],
        "drift": [0.792, 0.730, 0.688, 0.667, 0.651],
        "convergence": [0.792, 0.843, 0.885, 0.918, 0.924],
        "divergence": [0.686, 0.583, 0.498, 0.456, 0.431, 0.414],
    }.items():
        assert result.trends[name].curve["mean"].tolist() == pytest.approx(reference, rel=0.01)


def test_parts_of_speech_fall_as_in_the_reference(cued):
    labels = load_messages(cued, repeated=True).labels
    words = annotate(labels["text"]).join(labels["repetition"], on="message")
    counts = pd.crosstab(words["pos"], words["repetition"])
    reference = {"DET": 0.91, "PRON": 0.94, "ADP": 0.84, "VERB": 0.74, "ADJ": 0.66, "NOUN": 0.66}
    reduction = (1 - counts[6] / counts[1])[list(reference)]
    assert reduction.to_dict() == pytest.approx(reference, abs=0.02)


def test_features_of_text_give_the_same_results_as_the_text(cued, tmp_path):
    table = measure(cued)
    table = table[table["pair"].isin(table["pair"].unique()[:8])]
    file = embed_utterances(table).save(tmp_path / "text.npz")
    direct, stored = (dynamics(source, permutations=19) for source in (table, file))
    assert len(direct.trends["words"].rows) > len(direct.messages.embed())
    pd.testing.assert_frame_equal(direct.summary(), stored.summary())
    assert "Highlighted words" in direct.html()
    assert len(power(file, 8, simulations=100).table) == 3


def test_views_mark_the_words_that_survive_and_stay_text():
    messages = load_messages(SERIES, repeated=True)
    assert messages.left_out.to_numpy().tolist() == [["g_A_03", "blank description"]]
    features = messages.embed(show=messages.labels["id"])
    assert features.labels["repetition"].tolist() == [1, 4, 5]
    assert (
        "<mark>the</mark> &lt;b&gt;<mark>rabbits</mark>&lt;/b&gt; on a box"
        in messages.views["g_A_01"]
    )
    assert ">a sitting <mark>rabbit</mark><" in messages.views["g_A_04"]


def test_a_words_importance_is_the_fall_in_cosine_without_it():
    result = lesion(SERIES)
    encoder = TextEncoder(language="en")
    whole, rabbit, sitting = encoder.embed(["a sitting rabbit", "the rabbit", "he is sitting"])
    cosines = [v @ rabbit / np.linalg.norm(v) / np.linalg.norm(rabbit) for v in (whole, sitting)]
    rows = result.importance.query("id == 'g_A_04'")
    assert rows["token"].tolist() == ["a", "sitting", "rabbit"]
    expected = [0, cosines[0] - 1, cosines[0] - cosines[1]]
    assert rows["importance"].tolist() == pytest.approx(expected, abs=1e-5)
    assert result.strokes["reference"].iloc[0] == "g_A_04"
    alone = lesion(SERIES, against="intact").importance.query("id == 'g_A_05'")
    assert alone["importance"].tolist() == pytest.approx([0, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("keep", "low", "high"),
    [
        (lambda nouns, _: nouns[2:], 5, np.inf),
        (lambda nouns, _: nouns[:2], -np.inf, -5),
        (lambda nouns, rng: rng.permutation(nouns)[:2], -2.5, 2.5),
    ],
)
def test_survival_tells_which_words_speakers_keep(keep, low, high):
    assert low < lesion(simulate(keep)).results()["survival"]["recency"]["t"] < high


def test_the_lesion_report_of_text_speaks_of_words(tmp_path, run_command):
    simulate(lambda nouns, _: nouns[2:], 4).to_csv(tmp_path / "chat.csv", index=False)
    (tmp_path / "fix.csv").write_text("wrong,right\nmonk,priest\n")
    flags = ["--spelling", "fix.csv", "--language", "en", "--out", "out"]
    run_command("lesion", "chat.csv", *flags, cwd=tmp_path)
    assert "priest" in set(pd.read_csv(tmp_path / "out" / "words.csv")["token"])
    assert json.loads((tmp_path / "out" / "results.json").read_text())["n_descriptions"] == 16
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "later words matter more" in report
    assert not {"drawing", "drawings", "strokes", "layer"} & set(report.split("<script")[0].split())


def test_what_only_drawings_have_is_refused(tmp_path):
    with pytest.raises(InputError, match="`layer=` is for drawings"):
        load_messages(SERIES, Encoder(layer="fc7"))
    with pytest.raises(InputError, match="cannot resemble a picture"):
        lesion(SERIES, against="object", objects=tmp_path)
    with pytest.raises(InputError, match="Only drawings"):
        match(SERIES, tmp_path)
    with pytest.raises(InputError, match="has no repetition"):
        dynamics(SERIES.drop(columns="repetition"))


def test_measures_of_an_export_with_both_media(tmp_path):
    strokes = [
        Stroke([[50, 100.5], [150, 100.5]], 5, [1000, 1400]),
        Stroke([[50, 200.5], [110, 200.5]], 5, [2000, 3500]),
    ]
    write_ndjson([Sketch("d1", strokes), Sketch("d2")], tmp_path / "sketches.ndjson")
    (tmp_path / "as_drawn.ndjson").write_text("never read")
    (tmp_path / "trials.csv").write_text(
        "pair,trial,repetition,target,medium,sketch,text,planning_time,drawing_time,interrupted\n"
        "g,1,1,a,drawing,d1,,0.7,2.5,0\ng,2,2,a,drawing,d2,,9,9,1\n"
        "g,3,1,b,text,,it's a cat,1.5,4,0\ng,4,2,b,text,,,,,0\n"
    )
    table = measure(tmp_path).set_index("id")
    assert table.index.tolist() == ["d1", "d2", "g_b_01"]
    columns = ["repetition", "strokes", "length", "words", "seconds", "planning_time"]
    assert table[columns].astype(float).fillna(-1).to_numpy().tolist() == [
        [1, 2, 160, -1, 2.5, 0.7],
        [2, 0, 0, -1, -1, -1],
        [1, -1, -1, 4, 4, 1.5],
    ]
    assert table["ink"].tolist()[:2] == pytest.approx([(160 * 5 + 2 * 20) / 300**2, 0], rel=0.1)


def test_a_model_s_name_and_an_export_s_summary_are_told_what_to_be(tmp_path):
    with pytest.raises(InputError, match="Give an `Encoder`"):
        dynamics(SERIES, "vgg16")
    with pytest.raises(InputError, match="Give its folder"):
        dynamics(Export(tmp_path, SERIES, 0, pd.DataFrame(), []))
