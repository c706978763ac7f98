"""Inferred lexicons, and the tables made from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conventions import Posterior
from experiments.reporting import Analysis, Plot, Provenance, Section
from experiments.reporting.charts import draw_lexicons, spread_out
from plumbing import check_choice

from .fitting import area_under_curve
from .post_test import SIZES, PostTest, summarise_agreement
from .report import write_sections
from .tables import Play

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
                    area_under_curve(
                        np.asarray(scores)[players, n], self.post_test.lexicons[players]
                    )
                    for n, players in enumerate(pooled.transpose(2, 0, 1))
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
        shown = spread_out(self.counts.shape[2])

        def draw() -> "Figure":
            # Words in the order of the objects that they are used for, and rare ones last.
            uses = self.counts[entries].sum(axis=(1, 2))
            order = entries[np.lexsort([uses.argmax(axis=1), uses.sum(axis=1) < uses.max() / 4])]
            maps = self.posterior.applicability[order][:, :, shown].numpy()
            titles = [f"Epoch {n + 1}" for n in shown]
            if self.post_test is not None and self.post_test.answered[order].any():
                maps = np.concatenate([maps, self.post_test.lexicons[order, :, None]], axis=2)
                titles.append("Post-test")
            return draw_lexicons(
                maps.transpose(1, 2, 0, 3),
                rows=["Player 0", "Player 1"],
                columns=titles,
                signals=self.play.vocabulary["word"][order].tolist(),
                objects=self.play.objects,
                scale="Applicability",
            )

        return Plot(name, draw, f"Game {game}, in condition {self.games['condition'][game]}.")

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
        }

    def sections(self) -> list[Section]:
        return write_sections(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "lexicons": self.cells.round(4),
            "words": self.words.round(4),
            "epochs": self.epochs,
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
        table = self.play.vocabulary.take(entry).assign(player=player, epoch=epoch + 1)
        if referent:
            table["object"] = pd.Index(self.play.objects).take(referent[0])
        table = table.assign(**{n: v.ravel() for n, v in zip(arrays, values, strict=True)})
        return table[self._played[entry, epoch]].reset_index(drop=True)
