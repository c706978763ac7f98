"""A model in a seat. It thinks in a process of its own, so it holds up no other game."""

import itertools
import os
import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import orjson
from tqdm import tqdm
lazy from loky.backend import get_context

from experiments.agents.partners import Model, Partner, load_partner
from experiments.agents.player import Player, Trial, Turn
from plumbing import InputError
from sketches import Sketch, Stroke

from .connections import MAX_POINTS_IN_MESSAGE, Link, Move, parse_request
from .database import read_parts
from .game import Game, Round
from .messages import Message
from .plans import Abilities
from .settings import Settings

_NICENESS = 5


@dataclass(frozen=True)
class Job:
    """Learn the `lessons` that follow the first `n_taught`, and then make the `call`, if any."""

    player: int
    n_taught: int
    lessons: list[tuple[Trial[Any], bool]]
    call: tuple[Any, ...] = ()


class Forgotten(Exception):
    """The model's process has ended, and with it all that its players had learnt."""


class ModelProcess:
    """Runs every game's player, each in its own thread. It is started again if it crashes.

    name : how the database and the export know the model
    """

    def __init__(
        self, model: Model, pictures: Mapping[str, Path], objects: list[str], encoder: Any
    ) -> None:
        self.name = model if isinstance(model, str) else getattr(model, "__name__", "model")
        self._recipe = model, pictures, objects, encoder
        self._numbers = itertools.count()
        self._sending = ThreadPoolExecutor(1)
        self._pending: dict[int, Future[Any]] = {}
        self._start()
        try:
            self.abilities: Abilities = self.loaded.result()
        except BaseException as error:
            self.close()
            if isinstance(error, Forgotten):
                raise InputError("The partner's process ended while it was loading.") from error
            raise

    def submit(self, job: Job | int) -> Future[Any]:
        """Never waits. A player's number, in place of a job, says that its game is over."""
        future: Future[Any] = Future()
        self._sending.submit(self._send, job, future)
        return future

    def close(self) -> None:
        self._sending.shutdown(wait=False, cancel_futures=True)
        self._process.terminate()
        self._process.join(5)

    def _start(self) -> None:
        # Unlike multiprocessing's, loky's processes do not run the caller's script again.
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._recipe), daemon=True)
        self._process.start()
        theirs.close()
        self.loaded: Future[Any] = Future()
        self._pending = {-1: self.loaded}
        self._hearing = threading.Thread(
            target=_hear, args=(self._pipe, self._pending), daemon=True
        )
        self._hearing.start()

    def _send(self, job: Job | int, future: Future[Any]) -> None:
        if not self._hearing.is_alive():
            if isinstance(job, int):
                return
            self._start()
        number = next(self._numbers)
        self._pending[number] = future
        try:
            self._pipe.send((number, job))
        except OSError:
            self._hearing.join()
            if not future.done():
                future.set_exception(Forgotten())


def _hear(pipe: Any, pending: dict[int, Future[Any]]) -> None:
    with suppress(EOFError, OSError):
        while True:
            number, result = pipe.recv()
            future = pending.pop(number)
            (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
    while pending:
        pending.popitem()[1].set_exception(Forgotten())


def _work(
    pipe: Any, model: Model, pictures: Mapping[str, Path], objects: list[str], encoder: Any
) -> None:
    """The model's process. It ends when the server does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # Its default lock is a system semaphore, which a stopped process would leave behind.
    tqdm.set_lock(threading.RLock())
    partner: Partner
    lock = threading.Lock()
    threads: dict[int, ThreadPoolExecutor] = {}
    players: dict[int, tuple[Player[Any], int]] = {}

    def reply(number: int, work: Callable[..., Any], *arguments: Any) -> None:
        try:
            result = work(*arguments)
        except (InputError, Forgotten) as error:
            result = error
        except (Exception, SystemExit) as error:  # noqa: BLE001 (anybody's code runs here)
            result = InputError(f"The partner failed with {type(error).__name__}: {error}.")
        with lock:
            pipe.send((number, result))

    def load() -> Abilities:
        nonlocal partner
        partner = load_partner(model, pictures, encoder, objects=objects)
        return Abilities(partner.medium, partner.sends, partner.receives, partner.sends_first)

    def run(job: Job) -> Any:
        player, n_taught = players.get(job.player) or (partner.make(), 0)
        if n_taught != job.n_taught:
            raise Forgotten
        players[job.player] = player, n_taught + len(job.lessons)
        for trial, sent in job.lessons:
            player.learn(trial, sent=sent)
        result = getattr(player, job.call[0])(*job.call[1:]) if job.call else ""
        if not isinstance(result, str | Sketch):
            raise InputError(f"The partner's {job.call[0]} gave {result!r}, not text or a Sketch.")
        return result

    reply(-1, load)
    with suppress(EOFError, OSError):
        while True:
            number, job = pipe.recv()
            if isinstance(job, Job):
                threads.setdefault(job.player, ThreadPoolExecutor(1)).submit(
                    reply, number, run, job
                )
            else:
                players.pop(job, None)
                threads.pop(job, ThreadPoolExecutor(1)).shutdown(wait=False)
                reply(number, str)
    os._exit(0)


class _NoLink(Link):
    """A model is always there, and reads the game itself."""

    def send(self, message: dict[str, Any], after: Any = None) -> None:
        pass


class ModelSeat:
    """Makes a model's moves in one game, as a page makes a person's."""

    _numbers = itertools.count()

    def __init__(self, game: Game, seat: str, process: ModelProcess, settings: Settings) -> None:
        self._game, self.seat, self._process, self._settings = game, seat, process, settings
        self._number = next(self._numbers)
        self._history: list[tuple[Trial[Any], bool]] = []
        self._n_taught = 0
        self._asked: tuple[Future[Any], Job, Round] | None = None
        self._deadline = 0.0
        self._lost_in: list[Round] = []
        game.players[seat].link = _NoLink()

    def recall(self, saved: sqlite3.Connection) -> None:
        """After a restart, gather what a new player must learn to be the same one."""
        own, queue = self._game.rounds[self.seat], self._game.queues.get(self.seat, ())
        for past in own[: len(own) - len(queue)]:
            key = self._game.number, past.trial.number, past.trial.sender
            self._remember(past, Message(read_parts(saved, *key)))

    def act(self, now: float) -> None:
        """Do what is due, without waiting. Raises `InputError` or `Refused` if it cannot."""
        if self._asked:
            self._collect(now)
        if self.seat not in self._game.queues:
            return
        current = self._game.queues[self.seat][0]
        if due := current.awaits(self.seat):
            if due == "seen":
                self._remember(current, current.message)
            self._move(current, now, due)
        call: tuple[Any, ...] = ()
        if current.can_answer(self.seat):
            call = "choose", self._turn(current), self._read(current, current.message)
        elif current.is_live and current.began is None and current.trial.sender == self.seat:
            call = "send", self._turn(current), current.trial.target
        if not self._asked and (call or self._history[self._n_taught :]):
            job = Job(self._number, self._n_taught, self._history[self._n_taught :], call)
            self._asked = self._process.submit(job), job, current
            self._deadline = now + self._settings.partner_timeout

    def close(self) -> None:
        self._process.submit(self._number)

    def _collect(self, now: float) -> None:
        assert self._asked
        future, job, asked_in = self._asked
        if not future.done():
            if not self._process.loaded.done():
                self._deadline = now + self._settings.partner_timeout
            if now > self._deadline:
                limit = self._settings.partner_timeout
                raise InputError(f"The partner took longer than `partner_timeout={limit:g}`.")
            return
        self._asked = None
        if isinstance(future.exception(), Forgotten):
            self._n_taught = 0
            self._lost_in.append(asked_in)
            # Another game's player may be the cause, so it takes more than one crash.
            if self._lost_in.count(asked_in) > 2:
                raise InputError("The partner's process keeps crashing.")
            return
        result, self._n_taught = future.result(), job.n_taught + len(job.lessons)
        if job.call and asked_in.is_live:
            (self._answer if job.call[0] == "choose" else self._send)(asked_in, now, result)

    def _answer(self, current: Round, now: float, choice: Any) -> None:
        view = current.trial.views[self.seat]
        if choice not in view:
            raise InputError(f"The partner chose {choice!r}, which is not in view.")
        self._move(current, now, "answer", position=view.index(choice))

    def _send(self, current: Round, now: float, message: str | Sketch) -> None:
        is_text = current.trial.rules.medium == "text"
        if isinstance(message, str) != is_text or not getattr(message, "strokes", message):
            wanted = "text" if is_text else "a Sketch with strokes"
            raise InputError(f"The partner sent {message!r}, and this trial needs {wanted}.")
        self._move(current, now, "begin")
        if isinstance(message, str):
            self._move(current, now, "say", text=message)
        else:
            for piece in _cut_strokes(message, self._settings.canvas):
                self._move(current, now, "ink", **piece)
        if current.trial.rules.needs_submit:
            self._move(current, now, "submit")

    def _move(self, current: Round, now: float, kind: str, **fields: Any) -> None:
        n = self._game.players[self.seat].last_move + 1
        move = {"type": kind, "trial": current.trial.number, "n": n, "at": now, **fields}
        self._game.play(self.seat, cast(Move, parse_request(orjson.dumps(move))))

    def _turn(self, current: Round) -> Turn:
        trial = current.trial
        view = tuple(trial.views[self.seat])
        return Turn(view, trial.sender, tuple(trial.receivers), trial.repetition)

    def _read(self, current: Round, message: Message) -> str | Sketch:
        trial, settings = current.trial, self._settings
        if trial.rules.medium == "text":
            return message.text_by(trial.sender)
        strokes = (Stroke(np.array(one)[:, :2], settings.pen_width) for one in message.strokes())
        return Sketch(str(trial.number), tuple(strokes), (settings.canvas, settings.canvas))

    def _remember(self, current: Round, message: Message) -> None:
        trial = current.trial
        if trial.rules.feedback and current.outcomes:
            choices = {seat: one.choice for seat, one in current.outcomes.items() if one.choice}
            lesson = Trial(self._turn(current), self._read(current, message), trial.target, choices)
            self._history.append((lesson, trial.sender == self.seat))


def _cut_strokes(sketch: Sketch, side: int) -> Iterator[dict[str, Any]]:
    """A model's drawing, scaled to the canvas, as the pieces that a page would send."""
    for stroke in sketch.strokes:
        places = (stroke.points * side / max(sketch.canvas)).clip(0, side).round(1).tolist()
        for start in range(0, len(places), MAX_POINTS_IN_MESSAGE):
            points = [(x, y, 0.0) for x, y in places[start : start + MAX_POINTS_IN_MESSAGE]]
            yield {"points": points, "starts": start == 0}
