"""Chat games played in browsers, through their export to the analyses of text."""

import json

import pandas as pd

from experiments import design_game, serve

from .conftest import OBJECTS
from .pages import QUICK, script_to_play, wait_for_the_end

GAMES, BLOCKS, TARGETS = 3, 4, 3  # the least that `dynamics` takes
ANY_NOUN = '${["bird", "house", "dancer", "boat", "tree", "ghost"][Math.floor(6 * random())]}'


def let_chat(context, url, seed):
    """A tab that plays by itself, with more than one word to say."""
    page = context.new_page()
    page.goto(url)
    page.evaluate(script_to_play(seed, marks=1).replace("odd <b>", f"odd {ANY_NOUN} <b>"))
    return page


def test_from_browsers_to_language_and_dynamics(new_browser, stimuli, run_command, tmp_path):
    design = design_game(
        [OBJECTS[:TARGETS]], GAMES, study="tangrams", blocks=BLOCKS, context_size=TARGETS
    )
    db, export = tmp_path / "study.db", tmp_path / "export"
    with serve(design.trials, stimuli, db, **QUICK | {"feedback_time": 0}) as server:
        for game in range(GAMES):
            context = new_browser()
            wait_for_the_end(*[let_chat(context, server.url, 2 * game + n) for n in (0, 1)])
    run_command("export", db, "--out", export)
    found = {}
    for name in ("language", "dynamics"):
        run_command(name, export, "--out", tmp_path / name, "--permutations", 19)
        found[name] = json.loads((tmp_path / name / "results.json").read_text())

    chat = pd.read_csv(export / "messages.csv")
    said, asked = (chat[chat["role"] == role] for role in ("sender", "receiver"))
    # The pages type "very very odd bird <b>123", where each of < and > counts as a symbol.
    words = (said["text"].str.count("very") + 6).groupby(said["repetition"]).mean()
    replies = asked.drop_duplicates(["pair", "trial"]).groupby("repetition").size()
    assert found["language"]["counts"]["games"] == GAMES
    assert found["language"]["words"] == words.tolist()
    assert found["language"]["replies"]["trials"] == (replies / (GAMES * TARGETS)).tolist()
    assert found["dynamics"]["words"]["n"] == GAMES * BLOCKS * TARGETS
