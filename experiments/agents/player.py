"""What a model must do to take a seat in a game, whatever its messages are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from plumbing import InputError, name_some


@dataclass(frozen=True)
class Turn:
    """What a player knows as a trial opens. The target is not part of it.

    context : the names of the objects in view
    sender, receivers : the players' names
    block : which pass through the targets this is, counted upwards
    """

    context: tuple[str, ...]
    sender: str = "sketcher"
    receivers: tuple[str, ...] = ("viewer",)
    block: int = 0


@dataclass(frozen=True)
class Trial[Message]:
    """A finished trial, as feedback shows it.

    turn : how it opened
    message, target : what was sent, and the object that it was meant for
    choices : by receiver, the object chosen. One who gave no answer is absent.
    """

    turn: Turn
    message: Message
    target: str
    choices: Mapping[str, str]


class Player[Message](Protocol):
    """One seat in one game. Any class with these three methods is a player.

    All that a player learns comes through `learn`, so a new one can be rebuilt from a game's
    history with `teach`. Calls come one at a time, and may be slow. A player that has only one
    role raises `InputError` in the other.
    """

    def send(self, turn: Turn, target: str) -> Message:
        """A message that should lead the receivers to `target`."""

    def choose(self, turn: Turn, message: Message) -> str:
        """The object of `turn.context` that the message seems to mean."""

    def learn(self, trial: Trial[Message], *, sent: bool) -> None:
        """Take feedback on a trial, in which this player either `sent` or received."""


def play_trial[Message](
    players: Mapping[str, Player[Message]],
    turn: Turn,
    target: str,
    message: Message | None = None,
    *,
    feedback: bool = True,
) -> Trial[Message]:
    """Have the sender send, each receiver choose, and then all of them learn.

    players : by name
    turn, target : the trial to play
    message : a recorded message, in which case the sender need not be among `players`
    feedback : whether they learn from the trial
    """
    if message is None:
        message = players[turn.sender].send(turn, target)
    choices = {name: players[name].choose(turn, message) for name in turn.receivers}
    for name, choice in choices.items():
        if choice not in turn.context:
            raise InputError(
                f"The player {name} chose {choice!r}, which is not in view:"
                f" {name_some(turn.context)}."
            )
    trial = Trial(turn, message, target, choices)
    if feedback:
        teach(players, [trial])
    return trial


def teach[Message](
    players: Mapping[str, Player[Message]], history: Iterable[Trial[Message]]
) -> None:
    """Give `players`, by name, the feedback on those trials of `history` that they took part in."""
    for trial in history:
        for name in (trial.turn.sender, *trial.turn.receivers):
            if name in players:
                players[name].learn(trial, sent=name == trial.turn.sender)
