"""From tables of play to lexicons."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.metrics import roc_auc_score

from conventions import Posterior
from experiments.reporting import Analysis, Plot, Provenance, Section, plural
from experiments.study.exclusions import Exclude, read_exclusions
from plumbing import InputError, check_choice, check_count, check_number, name_some, say

from .accuracy import AccuracyModel, model_accuracy
from .fitting import count_uses, fit_players
from .post_test import SIZES, PostTest, measure_post_test, summarise_agreement
from .reading import MAX_TRIAL, Play, Source, check_cells, read_play
from .report import plot_lexicons, write_sections

EPOCH_LENGTH = 16
MAX_EPOCHS = 200
# The source kept games of at least 90 trials out of 96.
_FINISHED_SHARE = 90 / 96
_INACCURATE = "last-quarter accuracy below"


@dataclass(repr=False)
class InferredLexicons(Analysis):
    """Each player's lexicon by epoch. `cells`, `words`, `epochs` and `games` are data frames."""

    play: Play
    epoch: np.ndarray
    games: pd.DataFrame
    posterior: Posterior
    counts: np.ndarray
    post_test: PostTest | None
    provenance: Provenance
    title = "Lexicons inferred from play"

    def __post_init__(self) -> None:
        self.simulated = self.play.simulated

    @cached_property
    def words(self) -> pd.DataFrame:
        """A row for each game, word, player and epoch."""
        entropy = self.posterior.entropy.double().numpy()
        return self._lay_out(
            uses=self.counts.sum(axis=-1),
            entropy=entropy,
            entropy_change=np.diff(entropy, axis=-1, prepend=np.nan),
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each game, word, player, epoch and object."""
        names = ("mean", "sd", "z", "applicability")
        values = {name: getattr(self.posterior, name).double().numpy() for name in names}
        if self.post_test is not None:
            answered, marked = self.post_test.answered[..., None], self.post_test.lexicons
            values["post_test"] = np.where(answered, marked, np.nan)[:, :, None]
        return self._lay_out(count=self.counts, **values)

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """Accuracy, the used words' entropy and both AUCs, over the games that are kept."""
        table = pd.DataFrame(index=pd.RangeIndex(1, self.counts.shape[2] + 1, name="epoch"))
        table = table.join(self.game_epochs.groupby("epoch")[["accuracy", "entropy"]].mean())
        if self.post_test is not None:
            kept = self.play.vocabulary["game"].isin(self._kept.index).to_numpy()
            pooled = (self.post_test.answered & kept[:, None])[..., None] & self._played[:, None]
            for name, scores in {"auc": self.posterior.z, "counting_auc": self.counts}.items():
                table[name] = [
                    _area_under_curve(self.post_test.lexicons[rows], np.asarray(scores)[rows, n])
                    for n, rows in enumerate(pooled.transpose(2, 0, 1))
                ]
        return table.reset_index()

    @cached_property
    def game_epochs(self) -> pd.DataFrame:
        """Accuracy and the used words' mean entropy, for each kept game in each epoch."""
        trials = self.play.trials.assign(epoch=self.epoch + 1)
        table = trials.groupby(["game", "epoch"]).agg(
            condition=("condition", "first"), accuracy=("correct", "mean")
        )
        used = self.words[self.words["uses"] > 0]
        table = table.join(used.groupby(["game", "epoch"])["entropy"].mean()).reset_index()
        return table[table["game"].isin(self._kept.index)]

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """Games, and the kept games' post-test measures, by condition."""
        table = self.games.groupby("condition").agg(
            games=("trials", "size"), left_out=("left_out", lambda why: int((why != "").sum()))
        )
        kept = self._kept.groupby("condition")
        table = table.join(kept["accuracy"].mean())
        if self.post_test is not None:
            table = table.join([kept[SIZES].mean(), kept["coverage"].median()])
        return table.rename(columns={"coverage": "median_coverage"}).reset_index()

    @cached_property
    def accuracy_model(self) -> AccuracyModel:
        """Accuracy by trial and condition. Inaccurate games stay, or a rise would be planted."""
        why = self.games["left_out"]
        games = why.index[(why == "") | why.str.startswith(_INACCURATE)]
        return model_accuracy(self.play.trials[self.play.trials["game"].isin(games)])

    @property
    def agreement(self) -> dict[str, Any] | None:
        """Consistency between directions and alignment between partners, over all games."""
        if self.post_test is None:
            return None
        return summarise_agreement(self.post_test.players, self.games)

    def plot_game(self, game: str | int, name: str = "lexicons") -> Plot:
        """Heat maps of one game's two players, epoch by epoch, beside their post-test."""
        game = str(game)
        check_choice("game", game, self.games.index)
        entries = np.flatnonzero(self.play.vocabulary["game"] == game)
        # Words in the order of the objects that they are used for, and rare ones last.
        uses = self.counts[entries].sum(axis=(1, 2))
        order = entries[np.lexsort([uses.argmax(axis=1), uses.sum(axis=1) < uses.max() / 4])]
        answers = self.post_test
        return plot_lexicons(
            name,
            f"Game {game}, in condition {self.games['condition'][game]}.",
            self.posterior.applicability[order].numpy(),
            answers.lexicons[order] if answers and answers.answered[order].any() else None,
            players=self.play.players[order[0]].tolist(),
            words=self.play.vocabulary["word"][order].tolist(),
            objects=self.play.objects,
        )

    def summary(self) -> pd.DataFrame:
        return self.epochs

    def results(self) -> dict[str, Any]:
        left_out = self.games["left_out"]
        curves = self.epochs.drop(columns="epoch").to_dict("list")
        return {
            "n_games": len(self.games),
            "n_kept": len(self._kept),
            "left_out": left_out[left_out != ""].to_dict(),
            "by_epoch": curves,
            "conditions": self.conditions.to_dict("records"),
            "post_test": self.agreement,
            "accuracy_model": self.accuracy_model.results(),
        }

    def sections(self) -> list[Section]:
        tables = {name: getattr(self, name) for name in ("games", "conditions", "epochs")}
        return write_sections(
            **tables,
            game_epochs=self.game_epochs,
            agreement=self.agreement,
            accuracy=self.accuracy_model,
            plot_game=self.plot_game,
            settings=self.provenance.settings,
            assumed_words=bool(self.play.n_assumed),
            simulated=self.simulated,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "lexicons": self.cells.round(4),
            "words": self.words.round(4),
            "epochs": self.epochs,
            "accuracy": self.accuracy_model.rows,
            "conditions": self.conditions,
            "games": self.games.reset_index(),
        }
        return tables | ({} if self.post_test is None else {"players": self.post_test.players})

    @property
    def _kept(self) -> pd.DataFrame:
        return self.games[self.games["left_out"] == ""]

    @cached_property
    def _played(self) -> np.ndarray:
        """(n_entries, n_epochs): whether that word's game had any trial in that epoch."""
        used = pd.DataFrame(self.counts.any(axis=(1, 3)))
        return used.groupby(self.play.vocabulary["game"]).transform("any").to_numpy()

    def _lay_out(self, **arrays: np.ndarray) -> pd.DataFrame:
        """Arrays of (n_entries, player, n_epochs[, n_objects]) as rows, for the epochs played."""
        values = np.broadcast_arrays(*arrays.values())
        entry, player, epoch, *referent = np.indices(values[0].shape).reshape(values[0].ndim, -1)
        table = self.play.vocabulary.take(entry)
        table = table.assign(player=self.play.players[entry, player], epoch=epoch + 1)
        if referent:
            table["object"] = pd.Index(self.play.objects).take(referent[0])
        table = table.assign(**{n: v.ravel() for n, v in zip(arrays, values, strict=True)})
        return table[self._played[entry, epoch]].reset_index(drop=True)


def lexicon(
    trials: Source,
    *,
    vocabulary: Source | None = None,
    post_test: Source | None = None,
    words: int = 16,
    epochs: int | None = None,
    min_accuracy: float = 0.75,
    min_trials: int | None = None,
    exclude: Exclude = None,
    prior_sd: float = 5.0,
    steps: int = 600,
    rate: float = 0.05,
    rng: int | np.random.Generator = 0,
) -> InferredLexicons:
    """Infer each player's lexicon in each epoch of a word game, and check it against a post-test.

    trials : the played trials, as a file or a data frame
    vocabulary : each game's words, used or not
    post_test : what the players said their words mean
    words : how many words a game had, where no vocabulary is given
    epochs : how many to cut the longest game into; by default each has 16 trials
    min_accuracy : summaries leave out games whose last quarter is less accurate
    min_trials : and games with fewer trials; by default 15/16 of the median game's
    exclude : and these games, as names or a file. Every game is fitted all the same.
    prior_sd : the prior SD of a log fit
    steps, rate : Adam's number of steps, and its learning rate
    rng : the seed
    """
    check_count("words", words, 1, 1000)
    check_count("steps", steps, 2, 1_000_000)
    check_number("min_accuracy", min_accuracy, 0, 1)
    if min_trials is not None:
        check_count("min_trials", min_trials, 0, MAX_TRIAL)
    play = read_play(trials, vocabulary, post_test, words)
    epoch = _assign_epochs(play.trials["trial"].to_numpy(), epochs)
    check_cells(len(play.vocabulary), len(play.objects), epoch.max() + 1)
    games = _judge_games(play.trials, min_accuracy, min_trials, read_exclusions(exclude))
    fit: dict[str, Any] = {"prior_sd": prior_sd, "steps": steps, "rate": rate}
    posterior = fit_players(play, epoch, rng=np.random.default_rng(rng), **fit)
    answers = None
    if play.answers is not None:
        answers = measure_post_test(play.answers, play.vocabulary["game"], play.players)
        games = games.join(answers.games)
    provenance = Provenance.record(
        "lexicon",
        inputs=[trials, vocabulary, post_test, exclude],
        seed=rng,
        words=None if vocabulary is not None else words,
        epochs=int(epoch.max()) + 1,
        min_accuracy=min_accuracy,
        min_trials=min_trials,
        **fit,
    )
    counts = count_uses(play, epoch)
    return InferredLexicons(play, epoch, games, posterior, counts, answers, provenance)


def _area_under_curve(truth: np.ndarray, scores: np.ndarray) -> float:
    has_both = truth.any() and not truth.all()
    return float(roc_auc_score(truth.ravel(), scores.ravel())) if has_both else np.nan


def _assign_epochs(trial: np.ndarray, epochs: int | None) -> np.ndarray:
    last = int(trial.max())
    if epochs is not None:
        check_count("epochs", epochs, 1, min(last, MAX_EPOCHS))
        return (trial - 1) * epochs // last
    if last > EPOCH_LENGTH * MAX_EPOCHS:
        raise InputError(
            f"Trial {last:,} would make more than {MAX_EPOCHS} epochs. Number each game's trials"
            " from 1, or give `epochs=`."
        )
    # A last epoch of a few trials would say little, and it gives the headline AUC.
    n_epochs = max(1, (last + EPOCH_LENGTH // 2) // EPOCH_LENGTH)
    return np.minimum((trial - 1) // EPOCH_LENGTH, n_epochs - 1)


def _judge_games(
    trials: pd.DataFrame, min_accuracy: float, min_trials: int | None, named: frozenset[str]
) -> pd.DataFrame:
    """Each game's accuracy, and why it is left out of the summaries ("" if it is not)."""
    by_game = trials.groupby("game")
    games = by_game.agg(
        condition=("condition", "first"), trials=("trial", "size"), accuracy=("correct", "mean")
    )
    late = trials[trials["trial"] > 0.75 * by_game["trial"].transform("max")]
    games["last_quarter_accuracy"] = late.groupby("game")["correct"].mean()
    if min_trials is None:
        min_trials = math.ceil(_FINISHED_SHARE * games["trials"].median())
    reasons = {
        "excluded by name": games.index.isin(named),
        f"fewer than {min_trials} trials": games["trials"] < min_trials,
        f"{_INACCURATE} {min_accuracy:g}": (games["last_quarter_accuracy"] < min_accuracy),
    }
    games["left_out"] = np.select(list(reasons.values()), list(reasons), "")
    if unknown := named.difference(games.index):
        say(f"Not among the games, so not excluded: {name_some(sorted(unknown))}.")
    for reason, count in games.loc[games["left_out"] != "", "left_out"].value_counts().items():
        say(f"Fitted, but left out of the summaries: {plural(count, 'game')} ({reason}).")
    return games
