"""Games of reduction against WebPPL, and the cost of fitting lexicons. Needs node and npm."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from sketchcomm import design_word_games, play_planted, simulate

from .measuring import ROOT, measure_command, record, seconds

GAMES, ROUNDS = 1000, 6
WEBPPL = "webppl@0.9.15"
WEBPPL_HOME = ROOT / "out" / "webppl"


def run_webppl(games: int, *flags: str) -> dict:
    """Mean lengths, the seconds spent playing, and the seconds of the whole process."""
    script = WEBPPL_HOME / "node_modules" / ".bin" / "webppl"
    if not script.exists():
        WEBPPL_HOME.mkdir(parents=True, exist_ok=True)
        install = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([*install, "--prefix", WEBPPL_HOME, WEBPPL], check=True)
    program = Path(__file__).with_name("reduction.wppl")
    command = [script, program, "--random-seed", "0", "--", f"--games={games}"]
    start = time.perf_counter()
    output = subprocess.check_output([*command, f"--rounds={ROUNDS}", *flags])
    # WebPPL may first warn that its cache is large.
    return json.loads(output.splitlines()[-1]) | {"process_seconds": time.perf_counter() - start}


def bench_reduction(scratch: Path, full: bool) -> None:
    ours = seconds(lambda: simulate("reduction", games=GAMES, rounds=ROUNDS), repeats=3)
    command = measure_command(
        "simulate", "reduction", "--games", GAMES, "--rounds", ROUNDS, "--out", scratch / "games"
    )
    shared = run_webppl(GAMES, "--share")
    # Separate games cost the same each, once the first few have filled the recursion's cache.
    few, more = (GAMES, GAMES) if full else (10, 50)
    separate = run_webppl(more)
    played = separate["seconds"]
    if not full:
        played += (played - run_webppl(few)["seconds"]) / (more - few) * (GAMES - more)
    start_up = separate["process_seconds"] - separate["seconds"]

    exact = simulate("reduction", rounds=ROUNDS).by_round
    gap = float(np.abs(np.subtract(shared["lengths"], exact)).max())
    if gap > 4 * np.sqrt(0.25 / GAMES):
        raise SystemExit(f"WebPPL's mean lengths {shared['lengths']} are not those of {exact}.")
    record(
        "reduction",
        games=GAMES,
        rounds=ROUNDS,
        largest_gap_in_mean_length=gap,
        python_seconds=ours,
        command_seconds=command.seconds,
        webppl_sharing_beliefs={
            "playing_seconds": shared["seconds"],
            "process_seconds": shared["process_seconds"],
            "ratio_playing": shared["seconds"] / ours,
            "ratio_with_start_up_and_report": shared["process_seconds"] / command.seconds,
        },
        webppl_game_by_game={
            "games_timed": more,
            "playing_seconds": played,
            "ratio_playing": played / ours,
            "ratio_with_start_up_and_report": (played + start_up) / command.seconds,
        },
    )


def bench_lexicons(scratch: Path, games: int) -> None:
    tables = play_planted(design_word_games(games), noise=0.1).save(scratch / f"words{games}")
    out = scratch / f"lexicons{games}"
    cost = measure_command(
        *("lexicon", tables / "trials.csv", "--vocabulary", tables / "vocabulary.csv"),
        *("--post-test", tables / "post_test.csv", "--out", out),
    )
    auc = json.loads((out / "results.json").read_text())["by_epoch"]["auc"][-1]
    record(f"lexicons_{games}", games=games, seconds=cost.seconds, peak_mb=cost.peak_mb, auc=auc)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="Time all of WebPPL's games, and fit 1,000 games too."
    )
    full = parser.parse_args().full
    with tempfile.TemporaryDirectory() as scratch:
        bench_reduction(Path(scratch), full)
        for games in (100, 1000) if full else (100,):
            bench_lexicons(Path(scratch), games)


if __name__ == "__main__":
    main()
