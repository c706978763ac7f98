"""Planted effects, answers worked out by other means, and data that supports only some tests."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.stats import entropy

from experiments.analyses.language import content
from experiments.analyses.language.analysis import ANALYSES, load_corpus
from experiments.analyses.language.result import Chance
from experiments.analyses.language.structure import Parses
from sketchcomm import InputError, TextEncoder, language
from tests.report_checks import find_small_text

from .corpora import as_export, play

QUICK = {"permutations": 99}
PLANTED = {
    "length": "below",
    "replies": "below",
    "feedback": "above",
    "dropped_words": "below",
    "distinctiveness": "above",
    "entropy": "below",
    "separation": "above",
}


def saved(result, tmp_path):
    report = result.save(tmp_path / "out")
    return json.loads(report.with_name("results.json").read_text()), report.read_text()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    trials = play(games=16, repetitions=5)
    folder, asks = as_export(trials, tmp_path_factory.mktemp("planted") / "export")
    return language(folder, **QUICK), trials.assign(asks=asks)


def test_every_planted_effect_is_found(planted):
    result, trials = planted
    fields, rounds = result.results(), trials.groupby("repetition")
    assert {name: fields[name]["test"]["side"] for name in PLANTED} == PLANTED
    assert fields["words"] == pytest.approx(
        rounds["text"].agg(lambda t: t.str.split().str.len().mean())
    )
    assert fields["replies"]["trials"] == pytest.approx(rounds["asks"].mean())
    assert fields["reduction"]["PRON"] == 1
    assert fields["ngrams"]["3"][0] == "it be a"
    assert fields["feedback"]["b"] < 0
    assert fields["replies"]["z"] < -2


def test_the_report_opens_with_findings_and_can_be_read_on_a_phone(planted, browser, tmp_path):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(planted[0].save(tmp_path / "out").as_uri())
        text = page.inner_text("body")
        assert page.locator("figure.plot").count() == 9
        assert not any("_" in title for title in page.locator("h2, th").all_inner_texts())
        assert find_small_text(page) == []
    assert text.index("They shortened") < text.index("Means, with 95%")
    assert "simulated" in text


def test_replies_are_read_from_a_chat_table(tmp_path):
    trials = play(games=3)
    folder, asks = as_export(trials, tmp_path / "export")
    chat = pd.read_csv(folder / "messages.csv").drop(columns="sender")
    replies = language(chat, **QUICK).results()["replies"]
    assert replies["trials"] == pytest.approx(asks.groupby(trials["repetition"]).mean())


def test_the_worked_parse():
    arms_out_in_front = Parses(np.zeros(4, int), np.array([-1, 0, 0, 2]))
    assert arms_out_in_front.mean_paths(np.ones((4, 1))).item() == pytest.approx(10 / 6)


def test_paths_agree_with_a_search_of_the_graph():
    rng, heads, chosen, expected = np.random.default_rng(0), [], [], []
    for size in rng.integers(2, 15, 40):
        order, head = rng.permutation(size), np.empty(size, int)
        head[order] = [np.r_[order[:n], -1][rng.integers(n + 1)] for n in range(size)]
        edges = csr_array((np.ones(size), (range(size), head % (size + 1))), (size + 1,) * 2)
        some = rng.permutation(size)[: rng.integers(2, size + 1)]
        paths = shortest_path(edges.toarray(), directed=False)
        expected.append(np.mean([paths[couple] for couple in combinations(some, 2)]))
        heads.append(head)
        chosen.append(np.isin(range(size), some))
    parses = Parses(np.repeat(range(40), list(map(len, heads))), np.concatenate(heads))
    assert parses.mean_paths(np.concatenate(chosen)[:, None])[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("block", [128, 3])
def test_entropy_and_separation_agree_with_their_definitions(block, monkeypatch):
    monkeypatch.setattr(content, "_GAMES_A_BLOCK", block)
    corpus = load_corpus(play(games=7).sample(frac=0.9, random_state=0))[1]
    trials, chance = corpus.trials, Chance(19, np.random.default_rng(0))

    def d_prime(rows):
        one, other = np.array(list(combinations(rows.index, 2))).T
        cosines = (corpus.vectors[one] * corpus.vectors[other]).sum(axis=1)
        same = corpus.game[one] == corpus.game[other]
        within, across = cosines[same], cosines[~same]
        return (within.mean() - across.mean()) / np.sqrt((within.var() + across.var()) / 2)

    found = content.measure_separation(corpus, chance)
    assert found.table["d_prime"].tolist() == pytest.approx(
        trials.groupby("target").apply(d_prime).tolist(), rel=1e-4
    )
    without = [
        trials[trials["pair"] != pair].groupby("target").apply(d_prime).mean()
        for pair in set(trials["pair"])
    ]
    margin = found.values["high"] - found.values["d_prime"]
    assert margin == pytest.approx(2.4469 * np.sqrt(6 * np.var(without)), rel=1e-3)
    words = corpus.words[~corpus.words["stop"]].join(trials[["pair", "target"]], on="message")
    own = words.groupby(["target", "pair"])["lemma"].agg(lambda w: entropy(w.value_counts()))
    found = content.measure_entropy(corpus, chance)
    assert found.table["entropy"].tolist() == pytest.approx(own.groupby("target").mean().tolist())


def test_with_swapped_roles_a_sender_is_compared_with_themselves():
    trials = play(swap=True, repetitions=6)
    trials["text"] += np.where(trials["sender"] == "A", " you know", "")
    corpus = load_corpus(trials)[1]
    for earlier, later in (corpus.successions(), corpus.firsts_and_lasts()):
        places, survives = corpus.follow_words(earlier, later)
        assert survives[corpus.words["lemma"][places] == "know"].all()
    assert set(corpus.repetition[later] - corpus.repetition[earlier]) == {4}
    assert language(trials, **QUICK).results()["separation"]["test"]["side"] == "above"


def test_stages_give_one_answer_however_their_repetitions_are_counted():
    first, second = play(games=7), play(games=7, seed=1)
    second["trial"] += 100
    afresh = pd.concat([first.assign(stage=1), second.assign(stage=2)], ignore_index=True)
    running = afresh.assign(repetition=afresh["repetition"] + 4 * (afresh["stage"] - 1))
    one, other = (language(trials, **QUICK).results() for trials in (afresh, running))
    assert (len(one["words"]), len(other["words"])) == (4, 8)
    for name in ("feedback", "dropped_words", "distinctiveness", "entropy", "separation"):
        assert one[name] == other[name]
        assert one[name]["test"]["pairs"] == 7
    assert one["feedback"]["n"] == 7 * 2 * 4 * 3


def test_games_that_stop_early_do_not_pass_for_reduction():
    trials = play(repetitions=5).assign(text="the ghost")
    trials = trials[(trials["pair"] > "g2") | (trials["repetition"] < 4)]
    fields = language(trials, TextEncoder(language="en"), **QUICK).results()
    assert set(fields["reduction"].values()) == {0}
    assert fields["length"]["test"]["side"] == "inside"


NEED_TARGETS = {"feedback", "dropped_words", "distinctiveness", "entropy", "separation"}
LIMITED = {
    "no outcomes": (play().drop(columns="correct"), {"feedback"}),
    "no errors": (play().assign(correct=1), {"feedback"}),
    "no feedback": (play().assign(feedback=False), {"feedback"}),
    "no targets": (play().drop(columns="target"), NEED_TARGETS),
    "one board": (play().assign(target="board"), NEED_TARGETS),
    "one target": (play(targets=1), {"distinctiveness"}),
    "own targets": (play().assign(target=lambda t: t.pair + t.target), {"entropy", "separation"}),
    "one game": (play(games=1), {"entropy", "separation"}),
    "three games": (play(games=3), set()),
    "two repetitions": (play(repetitions=2), set()),
    "a turn each": (play(repetitions=2, swap=True), NEED_TARGETS - {"entropy", "separation"}),
    "one repetition": (play(repetitions=1), set(ANALYSES) - {"length"}),
}


@pytest.mark.parametrize("case", LIMITED)
def test_what_cannot_be_analysed_is_said_and_the_rest_is_given(case):
    trials, lacking = LIMITED[case]
    result = language(trials, **QUICK)
    assert set(result.unsupported) == lacking | {"replies"}
    assert all(result.results()[name] is None for name in lacking)
    findings, *notes = result.sections()[0].blocks
    assert len(findings.sentences) == len(ANALYSES) - len(result.unsupported)
    assert not any(word in " ".join(findings.sentences) for word in ("nan", "inf", "None"))
    assert "Not analysed, because" in notes[0].text
    assert ("there is no test" in findings.sentences[0]) == (case in ("one game", "three games"))


def test_the_smallest_study_is_saved(tmp_path):
    fields, report = saved(language(play(games=2, repetitions=2, targets=2), **QUICK), tmp_path)
    assert fields["length"]["test"]["low"] is None
    assert "With 2 games there is no test" in report


def test_empty_long_and_strange_messages(tmp_path):
    trials = play(games=7)
    long = "<b>a ghost</b> with a long arm " * 500
    trials.loc[[0, 5, 8, 13], "text"] = ["", "👻👻", long, "?"]
    fields, report = saved(language(trials, **QUICK), tmp_path)
    assert fields["counts"]["left_out"] == {"blank description": 2}
    assert fields["feedback"]["n"] == 7 * 4 * 3 - 3
    assert "<b>a ghost" not in report


def test_another_language_gets_no_english_tags():
    trials = play(games=7)
    for english, german in {"it is": "es ist", " a ": " ein ", "with": "mit"}.items():
        trials["text"] = trials["text"].str.replace(english, german)
    result = language(trials, TextEncoder(language="de"), **QUICK)
    fields = result.results()
    assert set(result.unsupported) == {"replies", "parts_of_speech", "dropped_words"}
    assert fields["reduction"] is None
    assert fields["ngrams"]["3"][0] == "es ist ein"
    assert fields["separation"]["test"]["side"] == "above"


def test_input_without_words_is_refused():
    with pytest.raises(InputError, match="No description is left"):
        language(play(games=2).assign(text=""))
